"""Making the world that a config names, with the task and the first state that it gives."""

from __future__ import annotations

from typing import Any

from terrarium_core.config.loading import ConfigSource, merged
from terrarium_core.config.names import folded
from terrarium_core.config.section import Section, checked
from terrarium_core.errors import InputError
from terrarium_core.grading.settings import TaskSettings
from terrarium_core.grading.task import with_task
from terrarium_core.world.base import World
from terrarium_core.world.fixtures import FirstState

AT = ("environment",)
BARE_TASK_DEFAULTS: dict[str, Any] = {"simulation": {"max_conversation_steps": 24}}
"""For a world with no reward of its own, where a turn is a whole job and not one decision."""


def config_for(kind: type[World], source: ConfigSource) -> dict[str, Any]:
    """The config with the world's defaults under it."""
    data = kind.with_defaults(source)
    return data if kind.has_reward() else merged(BARE_TASK_DEFAULTS, data)


def make_world(kind: type[World], source: ConfigSource) -> World:
    """A key that the world's own settings have is the world's, whatever it is called."""
    given, seed = dict(source.config.environment.model_extra or {}), source.config.simulation.seed
    start = _taken(given, kind.Settings, {"world"})
    task = _taken(given, kind.Settings, set(TaskSettings.model_fields))
    settings = checked(kind.Settings, given, source.describe, AT)
    with source.locating(*AT):
        task = merged(kind.own_task(settings, seed), task)
        if kind.has_reward() and not task:
            world = kind(settings, seed)
        else:
            world = with_task(kind)(settings, seed)
            world.set_task(_checked_task(kind, task, source))
    if isinstance(own := getattr(settings, "world", None), FirstState):
        world.first_state = own
    for key, data in start.items():
        world.first_state = checked(FirstState, data or {}, source.describe, (*AT, key))
    return world


def _taken(given: dict[str, Any], own: type[Section], names: set[str]) -> dict[str, Any]:
    keys = [k for k in given if folded(k) in names and own.own_name(k) not in own.model_fields]
    return {key: given.pop(key) for key in keys}


def _checked_task(kind: type[World], data: dict[str, Any], source: ConfigSource) -> TaskSettings:
    if not data:
        problem = f"the {kind.name} world has no score of its own, so it needs a task"
        raise InputError(source.describe(AT, f"{problem}: write an instruction and evals"))
    task = checked(TaskSettings, data, source.describe, AT)
    if not task.instruction and not kind.has_reward():
        raise InputError(source.describe((*AT, "instruction"), "is required"))
    return task
