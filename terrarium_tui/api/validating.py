"""Checking configs and tasks, and starting a new task."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terrarium_core.config.loading import Overrides
from terrarium_core.engine.prepare import prepare
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError
from terrarium_core.paths import typed_path
from terrarium_core.runs.loops import run_blocking
from terrarium_tui.api.runs import ConfigLike, read_config

if TYPE_CHECKING:
    from terrarium_core.checks.validity import Validity


@dataclass(frozen=True)
class Validation:
    """A config that loads. ``task`` has the gates of a task, and ``runs`` the size of a sweep."""

    name: str
    scenario: Scenario | None = field(repr=False)
    task: Validity | None = None
    runs: int | None = None

    @property
    def valid(self) -> bool:
        return self.task is None or self.task.valid

    @property
    def status(self) -> str:
        return "CONFIG_VALID" if self.task is None else self.task.status

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"status": self.status, "valid": self.valid, "name": self.name}
        if self.scenario is not None:
            setup = self.scenario.setup
            fields |= {"world": setup.world, "agents": setup.agents, "hashes": setup.hashes}
        if self.runs is not None:
            fields["runs"] = self.runs
        return fields | (self.task.as_json() if self.task else {})


def validate(
    config: ConfigLike | Scenario,
    overrides: Overrides = (),
    *,
    provider: str | None = None,
    model: str | None = None,
    strict: bool = False,
    cheats: bool = True,
) -> Validation:
    """Raise ``InputError`` for a faulty config. For a task, play its gates and cheats too."""
    from terrarium_core.checks.validity import check_validity
    from terrarium_core.grading.task import Task
    from terrarium_core.sweeps.plan import check_experiment

    runs = None
    if not isinstance(config, Scenario):
        source = read_config(config).override(overrides, provider=provider, model=model)
        if (plan := check_experiment(source)) is not None:
            runs = plan.sweep.total
            # A sweep's own sections may be incomplete until its axes fill them in.
            if not (source.is_task or strict):
                return Validation(source.name, None, runs=runs)
        config = prepare(source)
    elif overrides or provider or model:
        raise TypeError("a loaded scenario is fixed; give overrides, provider and model to load()")
    task = None
    if isinstance(config.world, Task):
        task = run_blocking(check_validity(config, strict=strict, cheats=cheats))
    elif strict:
        raise InputError(f"--strict tries cheats on a task, and {config.setup.name} has no evals")
    return Validation(config.setup.name, config, task, runs)


def new_task(path: str | Path, *, team: bool = False) -> Path:
    """Write a small task that is valid under ``strict``, to edit into your own."""
    from terrarium_worlds.office.scaffold import write_task

    return write_task(typed_path(path), team=team)
