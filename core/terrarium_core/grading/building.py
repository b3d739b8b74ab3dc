"""Making the world that a config names, with the task and the first state that it gives."""

from __future__ import annotations

from typing import Any

from terrarium_core.config.loading import DRAW, ConfigSource, merged
from terrarium_core.config.names import folded
from terrarium_core.config.section import Section, checked
from terrarium_core.errors import InputError, SettingError
from terrarium_core.grading.drawing import DRAWN, Drawn
from terrarium_core.grading.settings import TaskSettings
from terrarium_core.grading.task import Task, with_task
from terrarium_core.world.base import World
from terrarium_core.world.fixtures import FirstState
from terrarium_core.world.tools import Tool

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
    for key in _taken(given, kind.Settings, {DRAW}):
        problem = "should be a mapping that names a family, such as {family: mine.py:draw}"
        raise InputError(source.describe((*AT, key), problem))
    for key, record in _taken(given, kind.Settings, {DRAWN}).items():
        checked(Drawn, record, source.describe, (*AT, key))
    start = _taken(given, kind.Settings, {"world"})
    task = _taken(given, kind.Settings, set(TaskSettings.model_fields))
    settings = checked(kind.Settings, given, source.describe, AT)
    with source.locating(*AT):
        task = merged(kind.own_task(settings, seed), task)
        if kind.has_reward() and not task:
            world = kind(settings, seed)
        else:
            world = with_task(kind)(settings, seed)
            _require_free_names(kind, world)
            world.set_task(_checked_task(kind, task, source), source.config.user)
    if isinstance(own := getattr(settings, "world", None), FirstState):
        world.world_section = own
    for key, data in start.items():
        world.world_section = checked(FirstState, data or {}, source.describe, (*AT, key))
    return world


def _taken(given: dict[str, Any], own: type[Section], names: set[str]) -> dict[str, Any]:
    keys = [k for k in given if folded(k) in names and own.own_name(k) not in own.model_fields]
    return {key: given.pop(key) for key in keys}


def _require_free_names(kind: type[World], world: World) -> None:
    """A member of the world's own would be hidden by the task's, and a tool's helper with it."""
    for name in sorted({*vars(Task), *Task.__annotations__} - set(dir(World))):
        own = vars(world).get(name, getattr(kind, name, None))
        if own is not None and not isinstance(own, Tool):
            problem = f"{kind.__name__}.{name} has the name of a member of every task; rename it"
            raise SettingError(("name",), problem)


def _checked_task(kind: type[World], data: dict[str, Any], source: ConfigSource) -> TaskSettings:
    if not data:
        problem = f"the {kind.name} world has no score of its own, so it needs a task"
        raise InputError(source.describe(AT, f"{problem}: write an instruction and evals"))
    task = checked(TaskSettings, data, source.describe, AT)
    if not task.instruction and not kind.has_reward():
        raise InputError(source.describe((*AT, "instruction"), "is required"))
    return task
