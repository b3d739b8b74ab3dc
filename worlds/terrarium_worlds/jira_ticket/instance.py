"""The settings of the Jira world, its instance files and its generator."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from terrarium_core.config.ignored import IgnoredInJira
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import SettingError
from terrarium_core.world.base import Draw
from terrarium_worlds.coordination.choices import SKIP, ChoiceSettings
from terrarium_worlds.coordination.instances import (
    Amount,
    Instance,
    Name,
    Word,
    require_distinct,
    require_entries,
)

MAX_TASKS = 1000
PRIORITY_WEIGHTS = {"low": 0.25, "medium": 0.5, "high": 0.75, "critical": 1.0}
EFFORT_SHARES = {"implement": 1.0, "review": 0.5, "test": 0.7, "docs": 0.5, "triage": 0.4}
SKILLS = (
    *("backend", "frontend", "mobile", "database", "security", "devops"),
    *("api", "testing", "performance", "design", "data", "networking"),
)

Bonus = Annotated[float, Field(le=1e6), AfterValidator(lambda bonus: max(0.0, bonus))]


class SharedWeights(IgnoredInJira):
    tasks_done_bonus: Bonus = 20.0
    priority_bonus: Bonus = 20.0
    violation_penalty: Amount = 20.0
    skill_eps: float = Field(0.1, ge=1e-6, le=1e6)


class CostWeights(Section):
    load: Amount = 1.0


class Weights(SharedWeights, CostWeights):
    pass


class JiraSettings(ChoiceSettings, SharedWeights):
    max_tasks: int = Field(20, ge=1, le=MAX_TASKS)
    availability_range: OneOrMany[Annotated[int, Field(ge=0, le=10**6)]] = [4, 10]
    cost_weights: CostWeights = Field(default_factory=CostWeights)

    @model_validator(mode="after")
    def _range_is_ordered(self) -> Self:
        ends = self.availability_range
        if len(ends) not in (1, 2) or ends[0] > ends[-1]:
            raise SettingError(("availability_range",), "should be one number, or [least, most]")
        return self


class Ticket(Section):
    id: Name
    tags: list[Word] = Field(min_length=1, max_length=16)
    priority: Literal["low", "medium", "high", "critical"]
    effort: Amount


class Profile(Section):
    availability: Amount
    skills: dict[Word, Amount]


class JiraInstance(Instance):
    weights: Weights = Field(default_factory=Weights)
    tasks: list[Ticket] = Field(min_length=1, max_length=MAX_TASKS)
    profiles: dict[Name, Profile]

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        require_distinct((task.id for task in self.tasks), "tasks")
        require_entries(self.profiles, self.agents, "agent", "profiles")
        for place, task in enumerate(self.tasks):
            if task.id.lower() == SKIP:
                raise SettingError(("tasks", place, "id"), "skip means no task; use another id")
        return self


def generate(settings: JiraSettings, draw: Draw) -> dict[str, Any]:
    rng = draw.rng
    tasks: list[dict[str, Any]] = []
    for issue in range(1, math.ceil(settings.max_tasks / len(EFFORT_SHARES)) + 1):
        tags = rng.sample(SKILLS, rng.randint(1, 2))
        priority, effort = rng.choice(list(PRIORITY_WEIGHTS)), rng.randint(2, 8)
        tasks += [
            {
                "id": f"ISSUE-{issue:04}::{kind}",
                "tags": tags,
                "priority": priority,
                "effort": max(1.0, round(effort * share, 1)),
            }
            for kind, share in EFFORT_SHARES.items()
        ]
    del tasks[settings.max_tasks :]
    in_use = sorted({tag for task in tasks for tag in task["tags"]})
    least, most = settings.availability_range[0], settings.availability_range[-1]
    profiles = {}
    for name in draw.names:
        tags = rng.sample(in_use, min(len(in_use), rng.randint(1, 2)))
        skills = {tag: round(rng.uniform(0.6, 1), 3) for tag in tags}
        profiles[name] = {"availability": rng.randint(least, most), "skills": skills}
    weights = settings.model_dump(include=set(SharedWeights.model_fields))
    weights["load"] = settings.cost_weights.load
    return {"agents": draw.names, "weights": weights, "tasks": tasks, "profiles": profiles}
