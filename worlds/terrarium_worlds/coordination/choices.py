"""Worlds in which each agent sets its own variables, once, and the team shares the outcome."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterable
from typing import Any, ClassVar, Self

from pydantic import model_validator

from terrarium_core.config.section import Section
from terrarium_core.errors import SettingError, ToolError, unknown
from terrarium_core.log.events import Row, Score
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Draw
from terrarium_core.world.policy import Policy
from terrarium_core.world.tools import Call
from terrarium_worlds.coordination.instances import MAX_NAME_CHARS, InstanceWorld
from terrarium_worlds.coordination.negotiator import Negotiator

SKIP = "skip"
OTHERS = "agent != :agent"

CHOICES_SCHEMA = """
    CREATE TABLE choices (agent TEXT, variable TEXT, choice TEXT, PRIMARY KEY (agent, variable));
"""

Domains = dict[str, list[str]]
"""The legal values of each of one agent's variables."""


class ChoiceSettings(Section):
    assignment_filling: bool = True
    public_choices: bool = False

    @model_validator(mode="after")
    def _ranges_are_ordered(self) -> Self:
        """Check each key ``min_x`` against its ``max_x``."""
        for low in (name for name in type(self).model_fields if name.startswith("min_")):
            high = low.replace("min_", "max_", 1)
            if (least := getattr(self, low)) > (most := getattr(self, high)):
                culprit = low if low in self.model_fields_set else high
                raise SettingError((culprit,), f"{low} ({least}) must not exceed {high} ({most})")
        return self


class ChoiceWorld(InstanceWorld):
    """A world in which each variable is a row of ``choices``, which only its owner updates."""

    rules_text: ClassVar[str]
    negotiator: ClassVar[type[Negotiator]]
    variable_noun: ClassVar[str]
    value_noun: ClassVar[str]
    min_agents: ClassVar[int] = 1
    clears_choices: ClassVar[bool] = False
    """Whether each further iteration starts with nothing decided."""

    private_tables: ClassVar[dict[str, str]]
    """The ``hidden_rows`` of every table but ``choices``."""

    def domains(self, db: Tables, agent: str) -> Domains:
        raise NotImplementedError

    def private_view(self, db: Tables, agent: str) -> dict[str, Any]:
        raise NotImplementedError

    def private_lines(self, view: dict[str, Any]) -> Iterable[str]:
        raise NotImplementedError

    def populate(self, db: Tables, draw: Draw) -> list[str]:
        if len(draw.names) < self.min_agents:
            needed = f"communication_network.num_agents of at least {self.min_agents}"
            raise SettingError(("name",), f"the {self.name} world needs {needed}")
        if max(map(len, draw.names)) > MAX_NAME_CHARS:
            limit = f"an agent's name has at most {MAX_NAME_CHARS} characters"
            raise SettingError(("name",), limit)
        return super().populate(db, draw)

    def rules(self, db: Tables) -> str:
        return self.rules_text

    @property
    def isolated(self) -> bool:
        return not self.settings.public_choices

    def hidden_rows(self) -> dict[str, str]:
        return self.private_tables | ({"choices": OTHERS} if self.isolated else {})

    def view(self, db: Tables, agent: str) -> dict[str, Any]:
        own = _own_choices(db, agent)
        view = self.private_view(db, agent)
        view["decided"] = {name: choice for name, choice in own.items() if choice is not None}
        view["legal_moves"] = self.open_domains(db, agent)
        if self.settings.public_choices:
            view["public_choices"] = self.public_choices(db, agent)
        return view

    def public_choices(self, db: Tables, reader: str) -> list[Row]:
        return db.rows("choices", "choice IS NOT NULL AND agent != ?", (reader,))

    def describe(self, view: dict[str, Any]) -> str:
        lines = list(self.private_lines(view))
        lines += [f"You have set {name} to {choice}." for name, choice in view["decided"].items()]
        lines += [
            f"{row['agent']} has set {row['variable']} to {row['choice']}."
            for row in view.get("public_choices", [])
        ]
        lines += self.legal_lines(view["legal_moves"]) or ["You have nothing left to decide."]
        return "\n".join(lines)

    def legal_lines(self, moves: Domains) -> list[str]:
        return [f"Legal values for {name}: {', '.join(values)}" for name, values in moves.items()]

    def open_domains(self, db: Tables, agent: str) -> Domains:
        own = _own_choices(db, agent)
        return {name: each for name, each in self.domains(db, agent).items() if own[name] is None}

    def allowed_values(self, db: Tables, agent: str, tool: str) -> dict[str, list[Any]]:
        moves = self.open_domains(db, agent)
        values = list(dict.fromkeys(value for domain in moves.values() for value in domain))
        action = self.negotiator.action
        allowed: dict[str, list[Any]] = {action.value: list(map(action.value_type, values))}
        return allowed if action.variable is None else {action.variable: list(moves), **allowed}

    def decide(self, call: Call, variable: str, value: str) -> dict[str, Any]:
        """Set a variable. Another's is refused like an unknown one, so a refusal tells nothing."""
        domains, own = self.domains(call.db, call.agent), _own_choices(call.db, call.agent)
        name = one_of(f"{self.variable_noun} of yours", variable, domains, "failed")
        if own[name] is not None:
            raise ToolError(f"you have already set {name} to {own[name]}, for good", "failed")
        choice = one_of(self.value_noun, value, domains[name])
        call.db.update("choices", (call.agent, name), {"choice": choice})
        left = [other for other, made in own.items() if made is None and other != name]
        return {"set": name, "to": choice, "still_to_decide": left}

    def undecided(self, db: Tables, agent: str) -> bool:
        return None in _own_choices(db, agent).values()

    def finished(self, db: Tables) -> bool:
        return _all_decided(db)

    def next_iteration(self, db: Tables) -> None:
        for row in db.rows("choices", "choice IS NOT NULL") if self.clears_choices else ():
            db.update("choices", row, {"choice": None})

    def scored(self, db: Tables, rewards: dict[str, float], **details: Any) -> Score:
        return Score(sum(rewards.values()), rewards, _all_decided(db), details=details)

    @property
    def keeps_fill(self) -> bool:
        return bool(self.settings.assignment_filling)

    def fill(self, db: Tables, rng: random.Random) -> int:
        filled = 0
        for agent in dict.fromkeys(row["agent"] for row in db.rows("choices", "choice IS NULL")):
            for name, values in self.open_domains(db, agent).items():
                db.update("choices", (agent, name), {"choice": rng.choice(values)})
                filled += 1
        return filled

    def policy(self, name: str) -> Policy | None:
        return self.negotiator.policy(name)

    def how_rules_talk(self) -> str:
        return self.negotiator.wording.explained()


def spelled(text: str, names: Collection[str]) -> str | None:
    """The name that a text means, in any letter case and spacing."""
    wanted = "".join(text.lower().split())
    if text in names:
        return text
    return next((name for name in names if "".join(name.lower().split()) == wanted), None)


def one_of(noun: str, text: str, names: Collection[str], code: str = "retry") -> str:
    """The name that a tool's argument means. If there is none, the call is refused."""
    if (name := spelled(text, names)) is None:
        raise ToolError(unknown(noun, text, names), code)
    return name


def choices_made(db: Tables) -> dict[tuple[str, str], str]:
    """The choices so far, by agent and variable."""
    rows = db.rows("choices", "choice IS NOT NULL")
    return {(row["agent"], row["variable"]): row["choice"] for row in rows}


def _own_choices(db: Tables, agent: str) -> dict[str, str | None]:
    rows = db.query("SELECT variable, choice FROM choices WHERE agent = ?", (agent,))
    return {row["variable"]: row["choice"] for row in rows}


def _all_decided(db: Tables) -> bool:
    return db.value("SELECT 1 FROM choices WHERE choice IS NULL") is None
