"""The settings of the seating world, its instance files and its generator."""

from __future__ import annotations

import math
import random
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from terrarium_core.config.ignored import IgnoredInSeating
from terrarium_core.config.personality import NEUTRAL, Personality
from terrarium_core.config.plans import known_agent
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import SettingError
from terrarium_core.world.base import Draw
from terrarium_worlds.coordination.instances import (
    Amount,
    Instance,
    Name,
    Word,
    require_entries,
    require_known,
)
from terrarium_worlds.is_this_seat_taken.room import COLUMNS, Room, role_at

MAX_SEATS = 4096
SPARE_SHARE = 0.35
FRIEND_CHANCE, FOE_CHANCE, ALONE_CHANCE = 0.45, 0.35, 0.3
TOLERANCES = (1.0, 2.5)
SHIFT_PER_LEVEL = 0.3 / 4
"""Of loudness and talkativeness, for each level of extraversion."""

Cost = Annotated[float, Field(le=0, ge=-1e6)]
Trait = Annotated[float, Field(ge=0, le=1)]


class SeatingSettings(IgnoredInSeating):
    aliases: ClassVar = {"layout_type": "scenario_type"}

    scenario_type: Literal["bus", "cinema", "wedding", "taxi", "airplane", "default"] = "cinema"
    cols: int | None = Field(None, ge=1, le=MAX_SEATS)
    rows: int | None = Field(None, ge=1, le=MAX_SEATS)
    empty_seat_buffer: int | None = Field(None, ge=0, le=MAX_SEATS)
    move_cost: Cost = -0.5
    social_action_cost: Cost = -0.3
    group_move_penalty: Amount = 0.25
    request_pressure: Amount = 0.4
    complaint_pressure: Amount = 0.9
    reward_convergence_threshold: Amount = 0.05
    convergence_window: int = Field(3, ge=1, le=10_000)
    persona: Personality | None = None
    personas: dict[str, Personality] = {}

    @property
    def price_of_moving(self) -> float:
        return self.group_move_penalty - self.move_cost

    def personalities(self, agents: list[str]) -> dict[str, Personality]:
        """terrarium-agents calls its agents ``agent_0``, ``agent_1`` and so on."""
        found = dict.fromkeys(agents, self.persona or Personality())
        for name, personality in self.personas.items():
            reference = name if name in agents else name.strip().lower().removeprefix("agent_")
            found[known_agent(reference, agents, ("personas", name))] = personality
        return found


class Profile(Section):
    seat: Word | None = None
    likes: OneOrMany[Word] = []
    dislikes: OneOrMany[Word] = []
    near: OneOrMany[Name] = []
    far: OneOrMany[Name] = []
    alone: bool = False
    tolerance: Amount = 1.0
    loudness: Trait = 0.0
    scent: Trait = 0.0
    talkativeness: Trait = 0.0


class SeatingInstance(Instance):
    seats: list[Annotated[list[Word], Field(min_length=1)]] = Field(min_length=1)
    profiles: dict[Name, Profile]

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if sum(map(len, self.seats)) > MAX_SEATS:
            raise SettingError(("seats",), f"has more than the limit of {MAX_SEATS:,} seats")
        require_entries(self.profiles, self.agents, "agent", "profiles")
        seats, agents = Room(self.seats).roles, dict.fromkeys(self.agents)
        roles = sorted(set(seats.values()))
        taken: dict[str, str] = {}
        for agent, profile in self.profiles.items():
            at = ("profiles", agent)
            require_known("seat", filter(None, [profile.seat]), seats, (*at, "seat"))
            if profile.seat and (first := taken.setdefault(profile.seat, agent)) != agent:
                raise SettingError((*at, "seat"), f"{first} sits there too")
            for key in ("likes", "dislikes"):
                require_known("role", getattr(profile, key), roles, (*at, key))
            for key in ("near", "far"):
                require_known("agent", getattr(profile, key), agents, (*at, key))
                if agent in getattr(profile, key):
                    raise SettingError((*at, key), "should name other agents")
        return self


def generate(settings: SeatingSettings, draw: Draw) -> dict[str, Any]:
    if not (agents := draw.names):
        raise SettingError(("name",), "this world needs communication_network.num_agents")
    plan = _floor_plan(settings, len(agents))
    seats = Room(plan).roles
    roles = sorted(set(seats.values()))
    profiles = {
        agent: _profile(draw.rng, roles, [each for each in agents if each != agent], personality)
        for agent, personality in settings.personalities(agents).items()
    }
    for agent, seat in zip(agents, draw.rng.sample(list(seats), len(seats)), strict=False):
        profiles[agent]["seat"] = seat
    return {"agents": agents, "seats": plan, "profiles": profiles}


def _floor_plan(settings: SeatingSettings, agents: int) -> list[list[str]]:
    scenario, spare = settings.scenario_type, settings.empty_seat_buffer
    if spare is None:
        spare = max(2, math.ceil(agents * SPARE_SHARE))
    cols = settings.cols or COLUMNS[scenario]
    rows = settings.rows or math.ceil((agents + spare) / cols)
    if rows * cols > MAX_SEATS:
        key = "rows" if settings.rows else "empty_seat_buffer"
        raise SettingError((key,), f"makes {rows * cols:,} seats; the limit is {MAX_SEATS:,}")
    return [[role_at(scenario, r, c, rows, cols) for c in range(cols)] for r in range(rows)]


def _profile(
    rng: random.Random, roles: list[str], others: list[str], personality: Personality
) -> dict[str, Any]:
    def one_of(names: list[str], but: list[str], chance: float = 1) -> list[str]:
        left = [name for name in names if name not in but]
        return [rng.choice(left)] if left and rng.random() < chance else []

    def trait(shift: float = 0) -> float:
        return round(min(1.0, max(0.0, rng.random() + shift)), 3)

    likes = rng.sample(roles, min(len(roles), rng.randint(1, 2)))
    near = one_of(others, [], FRIEND_CHANCE)
    shift = (personality.extraversion - NEUTRAL) * SHIFT_PER_LEVEL
    return {
        "likes": likes,
        "dislikes": one_of(roles, likes),
        "near": near,
        "far": one_of(others, near, FOE_CHANCE),
        "alone": rng.random() < ALONE_CHANCE,
        "tolerance": round(rng.uniform(*TOLERANCES), 3),
        "loudness": trait(shift),
        "scent": trait(),
        "talkativeness": trait(shift),
    }
