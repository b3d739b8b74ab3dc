"""Grading any world's tables and history against a list of criteria.

Declare a field as ``Checks``, then::

    grader = Grader.of(world, checks, agents)
    grader.verify(Vocabulary(db, tools, agents))  # once, at load
    grader.grade(db, history)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from msgspec import structs
from pydantic import AfterValidator, BeforeValidator, SerializeAsAny

from terrarium_core import plugins
from terrarium_core.config.names import slug
from terrarium_core.config.secrets import without_secrets
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import SettingError, under, unknown
from terrarium_core.grading.answer import AnswerCheck, ConversationCheck
from terrarium_core.grading.base import (
    Check,
    Players,
    Ruling,
    Vocabulary,
    claims_ruling,
)
from terrarium_core.grading.claims import Open
from terrarium_core.grading.conditions import canonical
from terrarium_core.grading.function import FunctionCheck, Named
from terrarium_core.grading.items import ItemsCheck
from terrarium_core.grading.judge import JudgeCheck
from terrarium_core.grading.state import StateCheck
from terrarium_core.grading.trajectory import TrajectoryCheck
from terrarium_core.log.events import Change, Criterion, Event, ToolCall
from terrarium_core.log.tables import Tables
from terrarium_core.models.judge import Judge
from terrarium_core.world.attempt import Attempt
from terrarium_core.world.base import Ask, World
from terrarium_core.world.reading import Reading

FAMILIES: dict[str, type[Check]] = {
    "state": StateCheck,
    "items": ItemsCheck,
    "trajectory": TrajectoryCheck,
    "answer": AnswerCheck,
    "conversation": ConversationCheck,
    "llm_judge": JudgeCheck,
    "function": FunctionCheck,
}


def _of_its_family(data: Any) -> Any:
    # A bare name is one of the world's criteria. Consent covers a file only under ``function``.
    if isinstance(data, str) and not plugins.is_file(data):
        data = {"id": data, "function": data}
    if not isinstance(data, dict):
        return data
    keys = Section.keys_by_name(data)
    key = keys.get("family", "family")
    if data.get(key) is None and "function" in keys:
        data = data | {key: "function"}
    if data.get(key) is None:
        raise SettingError((), f"needs a family: {', '.join(FAMILIES)}")
    if (family := slug(data[key])) not in FAMILIES:
        raise SettingError((key,), unknown("family", data[key], FAMILIES))
    return FAMILIES[family].model_validate(data | {key: family})


def _some_and_distinct(checks: list[Check]) -> list[Check]:
    if not checks:
        raise SettingError((), "needs at least one criterion; with none, anything would pass")
    seen: set[str] = set()
    for place, check in enumerate(checks):
        if check.id in seen:
            raise SettingError((place, "id"), f"another criterion is also called {check.id!r}")
        seen.add(check.id)
    return checks


AnyCheck = Annotated[SerializeAsAny[Check], BeforeValidator(_of_its_family)]
Checks = Annotated[OneOrMany[AnyCheck], AfterValidator(_some_and_distinct)]


def _criterion(check: Check, found: Ruling) -> Criterion:
    return Criterion(check.id, found.verdict, found.detail, check.family, found.evidence)


def _attributed(reading: Reading, event: Event) -> Event:
    """The event, with no agent if it is the world's own doing."""
    is_scenery = isinstance(event, Change) and reading.is_scenery(event)
    return structs.replace(event, agent=None) if is_scenery else event


Settle = Callable[[Check, Open], Ruling | None]
"""Decides claims by other means than a judge, or gives ``None``."""


@dataclass(eq=False)
class Grader:
    """Criteria to apply to any number of runs."""

    checks: Sequence[Check]
    players: Players = field(default_factory=Players)
    reading: Reading = field(default_factory=Reading)
    named: Named = field(default_factory=dict)
    """The world's own criteria."""

    asks_judge: bool = True

    @classmethod
    def of(cls, world: World, checks: Sequence[Check], agents: Sequence[str]) -> Grader:
        """A grader of any criteria in this world, whether or not it has a task."""
        reading = world.reading.with_tools(world.tools())
        return cls(checks, Players(world.parts(agents)), reading, world.criteria())

    def __post_init__(self) -> None:
        self._runs: WeakKeyDictionary[Tables, _Progress] = WeakKeyDictionary()

    def verify(self, names: Vocabulary) -> None:
        """Raise ``SettingError``, with a path that starts at the criterion, for an unknown name."""
        for place, check in enumerate(self.checks):
            with under(place):
                check.verify(replace(names, reading=self.reading, criteria=self.named))

    def identity(self) -> Any:
        return canonical([without_secrets(check.identity()) for check in self.checks])

    def rulings(self, db: Tables, history: Sequence[Event], *, ended: bool = True) -> list[Ruling]:
        """What exact code makes of each criterion. ``history`` must hold every change to ``db``.

        Given the same tables and the same, grown, list again, it reads only the new events.
        Functions are called only if the run has ``ended``.
        """
        progress = self._runs.get(db)
        if progress is None or not progress.continues(history):
            progress = self._runs[db] = _Progress(self, history)
        rulings = progress.advance(db)
        for place, check in enumerate(self.checks if ended else ()):
            if isinstance(check, FunctionCheck):
                events = [_attributed(self.reading, event) for event in history]
                rulings[place] = check.decide(Attempt(db, events), self.named)
        return rulings

    def done_share(self, db: Tables, history: Sequence[Event]) -> float | None:
        """Partial credit: the share of all items that are right. ``None`` if it is not known."""
        found = zip(self.checks, self.rulings(db, history, ended=False), strict=True)
        rulings = [each for check, each in found if isinstance(check, ItemsCheck)]
        if any(each.verdict == "UNDETERMINED" for each in rulings):
            return None
        counts = [each.items for each in rulings]
        total = sum(of for _, of in counts)
        return sum(right for right, _ in counts) / total if total else None

    def grade(
        self,
        db: Tables,
        history: Sequence[Event],
        settle: Settle | None = None,
        *,
        ended: bool = True,
    ) -> list[Criterion]:
        """A verdict on each criterion, with no judge."""
        return self._criteria(self.rulings(db, history, ended=ended), settle)

    async def grade_finally(
        self,
        db: Tables,
        history: Sequence[Event],
        ask: Ask,
        task: str = "",
        settle: Settle | None = None,
    ) -> list[Criterion]:
        """Like ``grade``, with the verdicts of judges. All claims go to the judge in one batch."""
        if not self.asks_judge:
            return self.grade(db, history, settle)
        rulings = self.rulings(db, history)
        claims = (c for each in rulings if each.open for c in each.open.tally({}).unknown)
        pairs = list(dict.fromkeys((each.claim, each.text) for each in claims))
        replies: list[str | None] = []

        async def ask_judge(system: str, prompt: str) -> str | None:
            replies.append(await ask(None, system, prompt))
            return replies[-1]

        stances = await Judge(ask_judge).stances(pairs)
        asserted = {p: s == "asserts" for p, s in zip(pairs, stances, strict=True) if s is not None}
        for place, check in enumerate(self.checks):
            if isinstance(check, JudgeCheck):
                rulings[place] = await check.decide(task, history, ask)
            elif question := rulings[place].open:
                rulings[place] = claims_ruling(question, asserted, asked=any(replies))
        return self._criteria(rulings, settle)

    def _criteria(self, rulings: list[Ruling], settle: Settle | None) -> list[Criterion]:
        return [
            _criterion(
                check, (settle(check, found.open) if settle and found.open else None) or found
            )
            for check, found in zip(self.checks, rulings, strict=True)
        ]


class _Progress:
    def __init__(self, grader: Grader, history: Sequence[Event]) -> None:
        self._reading = grader.reading
        self._history = history
        self._read = 0
        self._watches = [check.watch(grader.players, grader.reading) for check in grader.checks]
        self._results: dict[int, Ruling] = {}

    def continues(self, history: Sequence[Event]) -> bool:
        return history is self._history and isinstance(history, list) and len(history) >= self._read

    def advance(self, db: Tables) -> list[Ruling]:
        fresh, self._read = self._history[self._read :], len(self._history)
        events: list[Event] = []
        for event in fresh:
            if not (isinstance(event, Change) and event.table in self._reading.bookkeeping):
                events.append(_attributed(self._reading, event))
            if isinstance(event, ToolCall) and (twin := self._reading.same_call(db, event)):
                events.append(twin)
        for place, watch in enumerate(self._watches):
            if sum(map(watch.feed, events)) or place not in self._results:
                self._results[place] = watch.result(db)
        return list(self._results.values())
