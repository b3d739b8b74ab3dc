"""The keys of a task, which are the same in every world."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from terrarium_core.config.plans import PlanStep
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import KeyPath, SettingError, unknown
from terrarium_core.grading.grader import Checks


class TaskSettings(Section):
    id: str = ""
    instruction: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = ""
    evals: Checks
    oracle: list[PlanStep] | None = None
    mutations: dict[str, list[PlanStep] | None] = {}
    scripts: dict[str, list[PlanStep]] = {}
    """Named behaviours, for ``--provider scripted --model NAME``."""

    solutions: OneOrMany[str] = []
    """The scripts that meet every criterion, as the oracle does."""

    cheats: dict[str, list[PlanStep]] = {}
    """The author's own plans that must not pass."""

    def plans(self) -> dict[KeyPath, list[PlanStep] | None]:
        """Every plan in the task, by where it is written."""
        return {
            ("oracle",): self.oracle,
            **{("mutations", name): plan for name, plan in self.mutations.items()},
            **{("scripts", name): plan for name, plan in self.scripts.items()},
            **{("cheats", name): plan for name, plan in self.cheats.items()},
        }

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        known = [check.id for check in self.evals]
        for name in self.mutations:
            if name not in known:
                raise SettingError(("mutations", name), unknown("criterion", name, known))
        for place, name in enumerate(self.solutions):
            if name not in self.scripts:
                raise SettingError(("solutions", place), unknown("script", name, self.scripts))
        return self
