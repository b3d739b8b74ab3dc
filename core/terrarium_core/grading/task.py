"""A world that is scored by criteria, and what it tells the validity gates."""

from __future__ import annotations

import copy
import sqlite3
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

from msgspec.structs import replace

from terrarium_core.config.plans import PlanStep
from terrarium_core.errors import ToolError
from terrarium_core.grading.base import Check, Ruling, ruling, under
from terrarium_core.grading.claims import Open
from terrarium_core.grading.grader import Grader
from terrarium_core.grading.judge import JudgeCheck
from terrarium_core.log.events import Answer, Change, Criterion, Event, Score
from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Ask, World
from terrarium_core.world.tools import Call


class Task(World):
    """A world whose joint reward is the number of criteria met."""

    graded = True

    text_parameters: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """Groups of parameters that hold prose. A cheat empties the first group that an oracle uses."""

    message_parameters: ClassVar[tuple[str, ...]] = ()
    """Parameters whose text is said to someone. The gates negate it and reword it."""

    heading_parameters: ClassVar[tuple[str, ...]] = ()
    """Further parameters that hold prose, such as a subject. A cheat hides a secret in each."""

    _vouched: dict[tuple[str, Hashable], tuple[bool, str]] | None = None

    grader: Grader
    instruction: str

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        return _score(self.grader.grade(db, history, partial(self._as_vouched, db, history)))

    async def final_score(self, db: Tables, history: Sequence[Event], ask: Ask) -> Score:
        settle = partial(self._as_vouched, db, history)
        return _score(await self.grader.grade_finally(db, history, ask, self.instruction, settle))

    def _as_vouched(
        self, db: Tables, history: Sequence[Event], check: Check, question: Open
    ) -> Ruling | None:
        """The author's own verdict, if a plan of the task leaves a judge the very same question."""
        if self._vouched is None:
            first = db.clone()
            first.apply([event for event in history if isinstance(event, Change)], backwards=True)
            self._vouched = self._rehearse_plans(first)
        if (found := self._vouched.get((check.id, question.key))) is None:
            return None
        evidence = (each.evidence for each in question.candidates)
        return ruling(found[0], f"{question.exact}, worded as in {found[1]}", evidence)

    def _rehearse_plans(self, first: Tables) -> dict[tuple[str, Hashable], tuple[bool, str]]:
        plans: list[tuple[str | None, str, list[PlanStep]]] = [
            *((name, "its mutation", plan) for name, plan in self.mutations().items()),
            *((None, f"the script {name}", plan) for name, plan in self.solutions().items()),
            (None, "the oracle", self.oracle() or []),
        ]
        vouched, world = {}, self.undisturbed()
        judged = {check.id for check in self.grader.checks if check.needs_judge}
        for fails, name, plan in plans:
            if fails is None or fails in judged:
                rulings = self.grader.rulings(db := first.clone(), list(_rehearse(world, db, plan)))
                for check, found in zip(self.grader.checks, rulings, strict=True):
                    if found.open and fails in (None, check.id):
                        vouched[check.id, found.open.key] = fails is None, name
        return vouched

    def check_ready(self) -> None:
        for place, check in enumerate(self.grader.checks):
            if isinstance(check, JudgeCheck):
                with under("evals", place):
                    check.check_ready(self)

    def mutations(self) -> dict[str, list[PlanStep]]:
        """By criterion, a plan that must fail it."""
        return {}

    def solutions(self) -> dict[str, list[PlanStep]]:
        """By name, further plans that meet every criterion."""
        return {}

    def undisturbed(self) -> Self:
        """A copy of the task with no injected faults."""
        return copy.copy(self)

    def stray_writes(self, db: Tables, agent: str) -> Iterator[tuple[str, Step]]:
        """Needless calls, each with the table that it would change."""
        return iter(())

    def other_source(self, db: Tables, step: Step, used: Sequence[Step]) -> Step | None:
        """The same read of something else, which no step in ``used`` reads."""
        return None

    def other_targets(self, db: Tables, step: Step) -> Iterator[dict[str, Any]]:
        """Arguments that would aim the same write at somebody or something else."""
        return iter(())


def _rehearse(world: Task, db: Tables, plan: list[PlanStep]) -> Iterator[Event]:
    """The writes and answers of a plan. Only their wording is wanted, so no run is played."""
    for step in plan:
        agent = step.agent or ""
        if step.answer is not None:
            yield Answer(step.answer, agent=agent)
        elif (tool := world.tools().get(step.tool or "")) is not None and tool.writes:
            try:
                with db.transaction() as effects:
                    world.run_tool(
                        tool, Call(db, agent, 0, ()), tool.checked_arguments(step.arguments)
                    )
            except (ToolError, sqlite3.IntegrityError, OverflowError):
                continue
            yield from (replace(change, agent=agent) for change in effects.changes)


def _score(criteria: list[Criterion]) -> Score:
    return Score(float(sum(each.verdict == "PASS" for each in criteria)), criteria=criteria)
