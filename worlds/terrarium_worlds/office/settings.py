"""The keys of an office task."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from terrarium_core.config.plans import PlanStep
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import KeyPath, SettingError, unknown
from terrarium_core.grading.grader import Checks
from terrarium_worlds.office.clock import Time


class Faults(Section):
    """The chance of each fault in a call. Faults are drawn from the seed."""

    transient_errors: float = Field(0, ge=0, le=1)
    stale_reads: float = Field(0, ge=0, le=1)
    tools: OneOrMany[str] = ["*"]


class Workplace(Section):
    """The office's first state: the ``preset``, then the ``fixture`` file, then ``rows``."""

    preset: str = ""
    fixture: str | None = None
    rows: dict[str, Any] = {}
    now: Time = "2026-07-24T09:00:00Z"
    faults: Faults = Field(default_factory=Faults)


class Parts(Section):
    """Who plays the task, worked out from ``agents`` and ``communication_network``."""

    players: dict[str, str] = {"agent": "agent"}
    """Who plays each of the task's parts."""

    journal: bool = False
    """Whether agents take several turns, and so need reminding of what they did."""


class TaskSettings(Section):
    id: str = ""
    world: Workplace = Field(default_factory=Workplace)
    instruction: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    evals: Checks
    oracle: list[PlanStep] | None = None
    mutations: dict[str, list[PlanStep] | None] = {}
    scripts: dict[str, list[PlanStep]] = {}
    """Named behaviours, for ``--provider scripted --model NAME``."""

    solutions: OneOrMany[str] = []
    """The scripts that meet every criterion, as the oracle does."""

    seating: Parts = Field(default_factory=Parts)

    def plans(self) -> dict[KeyPath, list[PlanStep] | None]:
        """Every plan in the task, by where it is written."""
        return {
            ("oracle",): self.oracle,
            **{("mutations", name): plan for name, plan in self.mutations.items()},
            **{("scripts", name): plan for name, plan in self.scripts.items()},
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
