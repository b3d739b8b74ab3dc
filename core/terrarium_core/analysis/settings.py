"""The settings in which two runs differ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from terrarium_core.log.setup import Setup

_NOT_SETTINGS = ("experiment", "llm_models", "description")


class SettingDifference(Struct, frozen=True):
    """A config path, as ``--set`` takes it. ``None`` means that the run does not set it."""

    key: str
    a: Any
    b: Any


def setting_differences(a: Setup, b: Setup) -> list[SettingDifference]:
    """Of the settings in force at each run's end. Spelling a default out is no difference."""
    with_defaults = bool(a.resolved and b.resolved)  # Release 0.1.0 stored none.
    return list(_differences("", *(_in_force(setup, with_defaults) for setup in (a, b))))


def _in_force(setup: Setup, with_defaults: bool) -> dict[str, Any]:
    settings = setup.configs[-1]
    if with_defaults:
        # Only a world's plain values are resolved. A task's lists are as the config has them.
        worlds = (each.get("environment") for each in (setup.config, setup.resolved))
        world = {k: v for each in worlds if isinstance(each, dict) for k, v in each.items()}
        settings = _forked(setup.resolved | {"environment": world}, setup.config, settings)
    return {key: value for key, value in settings.items() if key not in _NOT_SETTINGS}


def _forked(resolved: Any, first: Any, last: Any) -> Any:
    """What was resolved from the first config, with what forks have changed since."""
    if first == last:
        return resolved
    if not (
        isinstance(resolved, dict) and isinstance(first or {}, dict) and isinstance(last, dict)
    ):
        return last
    first = first or {}
    return {k: _forked(resolved.get(k), first.get(k), last.get(k)) for k in resolved | last}


def _differences(path: str, a: Any, b: Any) -> Iterator[SettingDifference]:
    a, b = (None if side in ([], {}) else side for side in (a, b))
    if a == b:
        return
    if all(isinstance(side, list) and isinstance(side[0], dict) for side in (a, b)):
        a, b = dict(enumerate(a)), dict(enumerate(b))
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            yield from _differences(f"{path}.{key}" if path else key, a.get(key), b.get(key))
    else:
        yield SettingDifference(path, a, b)
