"""What the families of criteria have in common."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeGuard

from pydantic import Field

from terrarium_core.config.names import folded
from terrarium_core.config.plans import find_agent, known_agent
from terrarium_core.config.schema import tools_like
from terrarium_core.config.section import Section
from terrarium_core.errors import KeyPath, SettingError, unknown
from terrarium_core.grading.arguments import verify_arguments
from terrarium_core.grading.claims import ASK_ANOTHER, SETTLE, Open, Pair
from terrarium_core.grading.conditions import Conditions
from terrarium_core.log.events import Change, Event, Evidence, Verdict
from terrarium_core.log.tables import Tables
from terrarium_core.world.attempt import CriterionFunction
from terrarium_core.world.reading import Reading
from terrarium_core.world.tools import Tool

MAX_EVIDENCE = 10
KEYS_SUGGESTED = 1000


class Ruling(NamedTuple):
    verdict: Verdict
    detail: str
    evidence: tuple[Evidence, ...] = ()
    open: Open | None = None
    """What a judge must decide, if the verdict waits for one."""

    items: tuple[int, int] = (0, 0)
    """How many of its items are right, and of how many."""


def ruling(passed: bool, detail: str, evidence: Iterable[Evidence] = ()) -> Ruling:
    return Ruling("PASS" if passed else "FAIL", detail, tuple(islice(evidence, MAX_EVIDENCE)))


def claims_ruling(question: Open, asserted: Mapping[Pair, bool], *, asked: bool = False) -> Ruling:
    """The ruling, given what is known of the claims, and whether a judge answered at all."""
    exact = question.exact
    passed, refuted, unknown = question.tally(asserted)
    evidence = tuple(each.evidence for each in question.candidates[:MAX_EVIDENCE])
    if passed is None:
        about = f'whether it says "{unknown[0].claim}"'
        why = f"no judge has said {about}; to settle it, run: {SETTLE}"
        if asked:
            why = f"the judge could not tell {about}; to ask another, run: {ASK_ANOTHER}"
        return Ruling("UNDETERMINED", f"{exact}, but {why}", evidence, question)
    judged = " (judged by a model)" if asked else ""
    if not refuted:
        return ruling(passed, f"{exact}{judged}", evidence)
    candidate, claim = refuted[0]
    fault = f'{"does not say" if claim.wanted else "says"} "{claim.claim}"'
    return ruling(passed, f"{exact}, but {candidate.name} {fault}{judged}", evidence)


def change_evidence(change: Change) -> Evidence:
    return Evidence(change.seq, change.table, tuple(change.key))


def is_change_to(event: Event, tables: Collection[str]) -> TypeGuard[Change]:
    """Criteria hold names in lower case. SQLite lets a schema and a tool use any."""
    return isinstance(event, Change) and event.table.lower() in tables


def spelled(db: Tables, table: str) -> str:
    """A table's name as the schema has it."""
    return next((name for name in db.names() if name.lower() == table), table)


def row_name(table: str, key: Sequence[Any]) -> str:
    return f"{table} {', '.join(str(part)[:80] for part in key)}"


def missing_row(db: Tables, table: str, key: Any) -> str | None:
    """If no row has this key, that in words, with the nearest key."""
    with suppress(OverflowError):  # No row has a number that SQLite cannot hold.
        if db.peek(table, key) is not None:
            return None
    key_of = db.layout(table).key_of
    keys = (", ".join(map(str, key_of(row))) for row in db.rows(table, limit=KEYS_SUGGESTED))
    return unknown(f"{table} row", ", ".join(map(str, key_of(key))), keys)


@dataclass(frozen=True)
class Vocabulary:
    """The names that criteria may use. Each method raises ``SettingError`` at the given path."""

    db: Tables
    tools: Mapping[str, Tool | None]
    agents: Sequence[str]
    reading: Reading = field(default_factory=Reading)
    criteria: Mapping[str, CriterionFunction] = field(default_factory=dict)
    has_user: bool = True

    def table(self, name: str, at: KeyPath) -> None:
        if name not in map(folded, self.db.names()):
            raise SettingError(at, unknown("table", name, self.db.names()))

    def columns(self, table: str, names: Iterable[str], at: KeyPath, *, real: bool = False) -> None:
        known = [
            *self.db.layout(table).columns,
            *(() if real else self.reading.joined.get(table, ())),
        ]
        for name in names:
            if name not in map(folded, known):
                raise SettingError((*at, name), unknown(f"{table} column", name, known))

    def tools_like(self, patterns: Iterable[str], at: KeyPath) -> list[str]:
        return tools_like(patterns, self.tools, at)

    def parameters(self, tools: Iterable[str], names: Iterable[str], at: KeyPath) -> None:
        described = [self.tools[name] for name in tools]
        if None in described:
            return
        known = [key for tool in described if tool for key in tool.spec().parameters["properties"]]
        for name in names:
            if name not in map(folded, known):
                raise SettingError((*at, name), unknown("argument", name, known))

    def arguments(self, tools: Iterable[str], conditions: Conditions, at: KeyPath) -> None:
        described = [self.tools[name] for name in tools]
        if None not in described:
            verify_arguments([tool.spec().parameters for tool in described if tool], conditions, at)

    def agent(self, name: str | None, at: KeyPath) -> None:
        if name is not None:
            known_agent(name, list(self.agents), at)


@dataclass(frozen=True)
class Players:
    """Who plays each part that criteria name. One agent may play them all."""

    by_part: Mapping[str, str] = field(default_factory=dict)

    def of(self, part: str | None) -> str | None:
        if part is None:
            return None
        return self.by_part.get(find_agent(part, list(self.by_part)) or part, part)


class Watch:
    """One criterion's state in one run, kept so that grading again costs only what is new."""

    def feed(self, event: Event) -> bool:
        """Take the next event, and say whether the ruling may have changed."""
        return False

    def result(self, db: Tables) -> Ruling:
        raise NotImplementedError


class Pending(Watch):
    """A criterion that has no verdict until the run ends."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def result(self, db: Tables) -> Ruling:
        return Ruling("UNDETERMINED", self._reason)


class Check(Section):
    """One item of ``evals``."""

    id: str = Field(min_length=1, max_length=200)
    family: str
    description: str = ""
    prohibition: bool | None = None
    """Whether doing nothing meets it. By default this follows from its form."""

    @property
    def forbids(self) -> bool:
        return self._forbids_by_form() if self.prohibition is None else self.prohibition

    def _forbids_by_form(self) -> bool:
        return False

    @property
    def needs_judge(self) -> bool:
        return False

    def identity(self) -> dict[str, Any]:
        """What decides its verdict, however the file spelled or described it."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"description"})

    def verify(self, names: Vocabulary) -> None:
        """Raise ``SettingError`` for a name that the world lacks."""

    def watch(self, players: Players, reading: Reading) -> Watch:
        raise NotImplementedError
