"""A world that is scored by criteria, and what it tells the validity gates."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

from terrarium_core.analysis.grading.base import under
from terrarium_core.analysis.grading.grader import Grader
from terrarium_core.analysis.grading.judge import JudgeCheck
from terrarium_core.config.plans import PlanStep
from terrarium_core.log.events import Criterion, Event, Score
from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Ask, World


class Task(World):
    """A world whose joint reward is the number of criteria met."""

    graded = True

    text_parameters: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """Groups of parameters that hold prose. A cheat empties the first group that an oracle uses."""

    grader: Grader
    instruction: str

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        return _score(self.grader.grade(db, history))

    async def final_score(self, db: Tables, history: Sequence[Event], ask: Ask) -> Score:
        return _score(await self.grader.grade_finally(db, history, ask, self.instruction))

    def check_ready(self) -> None:
        for place, check in enumerate(self.grader.checks):
            if isinstance(check, JudgeCheck):
                with under("evals", place):
                    check.check_ready(self)

    def mutations(self) -> dict[str, list[PlanStep]]:
        """By criterion, a plan that must fail it."""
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


def _score(criteria: list[Criterion]) -> Score:
    return Score(float(sum(each.verdict == "PASS" for each in criteria)), criteria=criteria)
