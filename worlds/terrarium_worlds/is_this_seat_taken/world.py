"""The rules of the seating world."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from pydantic import Field

from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.config.spelling import normalised
from terrarium_core.errors import InputError, ToolError
from terrarium_core.log.events import Event, Row, Score
from terrarium_core.log.tables import Tables
from terrarium_core.seeding import seeded
from terrarium_core.world.base import Reference
from terrarium_core.world.policy import Policy
from terrarium_core.world.tools import Call, tool
from terrarium_worlds.coordination.choices import OTHERS, one_of, spelled
from terrarium_worlds.coordination.instances import InstanceWorld, as_json
from terrarium_worlds.is_this_seat_taken import prompts, records
from terrarium_worlds.is_this_seat_taken.agents import POLICIES, WORDING, reserved
from terrarium_worlds.is_this_seat_taken.instance import SeatingInstance, SeatingSettings, generate
from terrarium_worlds.is_this_seat_taken.optimum import Seating
from terrarium_worlds.is_this_seat_taken.picture import seating_chart
from terrarium_worlds.is_this_seat_taken.records import Cabin
from terrarium_worlds.is_this_seat_taken.room import TRAITS

PRESSURE_KEPT = 0.7
"""From one iteration to the next."""
TRAIT_NOISE, FEELING_NOISE = 0.15, 0.3
PRESSURES = ((0.3, "none"), (0.7, "mild"), (1.1, "building"))
TOLERANCES = ((1.2, "low"), (1.8, "moderate"))

Neighbour = Annotated[str, "A neighbour's name."]
Words = Annotated[
    str, "What to say. It goes to your blackboards.", Field(max_length=MAX_MESSAGE_CHARS)
]


class IsThisSeatTaken(InstanceWorld):
    name = "is_this_seat_taken"
    Settings = SeatingSettings
    schema = records.SCHEMA
    defaults: ClassVar = {"communication_network": {"private_channels": True}}
    announced = ("move",)
    talk_instruction = "You may talk with the others."
    picture = staticmethod(seating_chart)
    instance_type = SeatingInstance
    generate = staticmethod(generate)

    @classmethod
    def with_defaults(cls, source: ConfigSource) -> dict[str, Any]:
        config = source.config
        own = normalised(config.environment.model_extra or {}, SeatingSettings, {})
        for name, agent in config.agents.items():
            if agent and agent.personality and (own.get("persona") or own.get("personas")):
                advice = "would contradict environment.persona or personas; keep to one of the two"
                raise InputError(source.describe(("agents", name, "personality"), advice))
        return super().with_defaults(source)

    def store(self, db: Tables, instance: SeatingInstance) -> None:
        self.settings.personalities(instance.agents)  # It refuses a name that is nobody's.
        db.insert("room", {"id": 1, "plan": as_json(instance.seats)})
        for place, agent in enumerate(instance.agents):
            own, profile = {"agent": agent}, dict(instance.profiles[agent])
            db.insert("agents", own | records.seat_columns(profile.pop("seat")) | {"place": place})
            db.insert("moods", own)
            db.insert("traits", own | {trait: profile.pop(trait) for trait in TRAITS})
            tolerance = profile.pop("tolerance")
            db.insert("wishes", own | {"wishes": as_json(profile), "tolerance": tolerance})

    def instance(self, db: Tables) -> dict[str, Any]:
        cabin = Cabin(db)
        profiles = {
            agent: {"seat": seat, **cabin.wishes(agent), "tolerance": cabin.tolerance(agent)}
            | {trait: cabin.row("traits", agent)[trait] for trait in TRAITS}
            for agent, seat in cabin.seats.items()
        }
        return {"agents": list(profiles), "seats": cabin.room.plan, "profiles": profiles}

    def rules(self, db: Tables) -> str:
        return prompts.rules(self.settings, Cabin(db).room.plan)

    def view(self, db: Tables, agent: str) -> dict[str, Any]:
        cabin = Cabin(db)
        seat, mood, room = cabin.seats[agent], cabin.row("moods", agent), cabin.room
        rng = seeded(self.seed, "senses", agent, db.value("SELECT count(*) FROM cycles"))
        felt = self._reward(cabin, agent) + rng.uniform(-FEELING_NOISE, FEELING_NOISE)
        strain = mood["pressure"] / max(0.1, cabin.row("wishes", agent)["tolerance"])
        in_sight = room.beside(seat) if seat else room.roles
        return {
            "personality": self.settings.personalities(list(cabin.seats))[agent].in_words,
            "plan": room.plan,
            "price_of_moving": self.settings.price_of_moving,
            "seat": seat,
            "role": room.roles.get(seat or ""),
            "settled": bool(cabin.people[agent]["settled"]),
            "moves": mood["moves"],
            "wishes": cabin.wishes(agent),
            "felt": round(felt, 1) + 0.0,
            "tolerance": _level(cabin.tolerance(agent), TOLERANCES),
            "pressure": _level(strain, PRESSURES),
            "owes_reaction": bool(mood["owes_reaction"]),
            "neighbours": [_perceived(cabin, each, rng) for each in cabin.neighbours(agent)],
            "empty_seats": [each for each in in_sight if each not in cabin.sitting],
        }

    def hidden_rows(self) -> dict[str, str]:
        return {"wishes": OTHERS, "moods": OTHERS, "traits": records.OUT_OF_EARSHOT}

    def describe(self, view: dict[str, Any]) -> str:
        return "\n".join(prompts.view_lines(view))

    def allowed_values(self, db: Tables, agent: str, tool: str) -> dict[str, list[Any]]:
        presses = tool in ("request_move", "complain")
        return {"agent_id": list(Cabin(db).neighbours(agent))} if presses else {}

    @tool(phases=("planning",))
    def request_move(self, call: Call, agent_id: Neighbour, message: Words = "") -> Row:
        """Ask a neighbour to move. It costs you a little, and puts mild pressure on them."""
        other = _press(call, agent_id, "requests", self.settings.request_pressure)
        call.post(message.strip() or f"{other}, would you mind moving?")
        return {"asked": other}

    @tool(phases=("planning",))
    def complain(self, call: Call, agent_id: Neighbour, message: Words = "") -> Row:
        """Complain about a neighbour. It costs you a little, and puts strong pressure on them."""
        other = _press(call, agent_id, "complaints", self.settings.complaint_pressure)
        call.db.update("moods", other, {"owes_reaction": 1})
        call.post(message.strip() or f"{other}, you are bothering me.")
        return {"complained_about": other}

    @tool(action=True)
    def move(self, call: Call, seat_id: Annotated[str, "Such as seat_2_3."]) -> Row:
        """Move to any seat that is empty."""
        cabin = Cabin(call.db)
        seat = one_of("seat", seat_id, cabin.room.roles)
        if (sitter := cabin.sitting.get(seat)) is not None:
            who = "you are" if sitter == call.agent else "someone is"
            raise ToolError(f"{who} in {seat} already", "retry")
        moves = cabin.row("moods", call.agent)["moves"]
        _react(call, records.seat_columns(seat) | {"settled": 0}, moves=moves + 1)
        return {"from": cabin.seats[call.agent], "to": seat}

    @tool(action=True)
    def stand(self, call: Call) -> Row:
        """Leave your seat, at no cost. From there you can see every empty seat."""
        _react(call, records.seat_columns(None) | {"settled": 0})
        return {"standing": True}

    @tool(action=True)
    def settle(self, call: Call) -> Row:
        """Stay where you are, and say that you are done."""
        if (seat := Cabin(call.db).seats[call.agent]) is None:
            raise ToolError("you cannot settle while you are standing", "retry")
        _react(call, {"settled": 1})
        return {"settled_in": seat}

    def _reward(self, cabin: Cabin, agent: str) -> float:
        mood, settings = cabin.row("moods", agent), self.settings
        costs = mood["appeals"] * settings.social_action_cost
        return float(cabin.comfort(agent) + costs - mood["moves"] * settings.price_of_moving)

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        cabin = Cabin(db)
        rewards = {agent: self._reward(cabin, agent) for agent in cabin.people}
        unsettled = sum(not row["settled"] for row in cabin.people.values())
        details = {
            "total_moves": db.value("SELECT sum(moves) FROM moods"),
            "requests_and_complaints": db.value("SELECT sum(appeals) FROM moods"),
            "agents_still_unsettled": unsettled,
        }
        return Score(sum(rewards.values()), rewards, not unsettled, details=details)

    def finished(self, db: Tables) -> bool:
        """Whether all have settled, and the last few iterations ended with much the same reward."""
        score, window = self.score(db, ()), self.settings.convergence_window
        earlier = db.query("SELECT joint FROM cycles ORDER BY cycle DESC LIMIT ?", (window - 1,))
        recent = [score.joint, *(row["joint"] for row in earlier)]
        steady = round(max(recent) - min(recent), 9) <= self.settings.reward_convergence_threshold
        return bool(score.complete and len(recent) == window and steady)

    def next_iteration(self, db: Tables) -> None:
        cycle = db.value("SELECT count(*) FROM cycles") + 1
        db.insert("cycles", {"cycle": cycle, "joint": self.score(db, ()).joint})
        for mood in db.rows("moods", "pressure + requests + complaints > 0"):
            eased = {name: round(mood[name] * PRESSURE_KEPT, 9) for name in records.WEAR}
            db.update("moods", mood["agent"], eased)

    def reference(self, db: Tables) -> Reference:
        return Seating(Cabin(db), self.settings.price_of_moving).reference()

    def policy(self, name: str) -> Policy | None:
        return POLICIES.get(name)

    def how_rules_talk(self) -> str:
        return WORDING.explained()

    def false_post(self, db: Tables, speaker: str, rng: random.Random) -> str | None:
        return reserved(list(Cabin(db).room.roles), rng)


def _level(amount: float, levels: Sequence[tuple[float, str]]) -> str:
    return next((word for below, word in levels if amount < below), "high")


def _perceived(cabin: Cabin, agent: str, rng: random.Random) -> Row:
    traits = cabin.row("traits", agent)
    sensed = {t: min(1.0, max(0.0, traits[t] + rng.gauss(0, TRAIT_NOISE))) for t in TRAITS}
    return {"agent": agent, "seat": cabin.seats[agent]} | {t: round(sensed[t], 2) for t in TRAITS}


def _press(call: Call, name: str, kind: str, pressure: float) -> str:
    """Put pressure on a neighbour, at the caller's cost, and give that neighbour's name."""
    cabin = Cabin(call.db)
    if (other := spelled(name, neighbours := cabin.neighbours(call.agent))) is None:
        raise ToolError(f"that is no neighbour of yours; yours: {', '.join(neighbours) or 'none'}")
    theirs, own = cabin.row("moods", other), cabin.row("moods", call.agent)
    call.db.update(
        "moods", other, {"pressure": theirs["pressure"] + pressure, kind: theirs[kind] + 1}
    )
    call.db.update("moods", call.agent, {"appeals": own["appeals"] + 1})
    call.db.update("agents", call.agent, {"settled": 0})
    return other


def _react(call: Call, place: Row, **mood: int) -> None:
    call.db.update("agents", call.agent, place)
    call.db.update("moods", call.agent, {"owes_reaction": 0, **mood})
