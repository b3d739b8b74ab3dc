"""Finding worlds, protocols, providers, attacks and defences by name or by file."""

from __future__ import annotations

import importlib.util
import re
import sys
import traceback
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeVar

from terrarium_core.errors import unknown
from terrarium_core.seeding import content_hash

Kind = Literal["world", "protocol", "provider", "attack", "defence"]
T = TypeVar("T")

_FILE = re.compile(r"(?P<path>.+\.py)(?::(?P<name>\w+))?", re.DOTALL)


class PluginError(ValueError):
    """A plugin cannot be found or loaded."""


def is_file(name: str) -> bool:
    """Whether a name has the form ``file.py`` or ``file.py:Class``."""
    return _FILE.fullmatch(name) is not None


def installed(kind: Kind) -> list[str]:
    return sorted(point.name for point in _entry_points(kind).values())


def find(kind: Kind, name: str, base: type[T]) -> type[T]:
    """The class that a config names. Naming a file runs that file."""
    if match := _FILE.fullmatch(name):
        return _class_in_file(Path(match["path"]), match["name"], base)
    point = _entry_points(kind).get(_plain(name))
    if point is None:
        raise PluginError(unknown(kind, name, installed(kind)))
    found: type[T] = point.load()
    return found


def _plain(name: str) -> str:
    """``SmartGridEnvironment``, ``smart-grid`` and ``smart_grid`` are one name."""
    return re.sub(r"[\s_.-]", "", name.lower()).removesuffix("environment")


@cache
def _all_entry_points() -> Any:
    """One scan serves every group. Its type differs between Python 3.11 and 3.12."""
    return metadata.entry_points()


@cache
def _entry_points(kind: Kind) -> dict[str, metadata.EntryPoint]:
    points = _all_entry_points().select(group=f"terrarium.{kind}s")
    return {_plain(point.name): point for point in points}


def _class_in_file(path: Path, name: str | None, base: type[T]) -> type[T]:
    if not path.is_file():
        raise PluginError(f"there is no file {path}")
    module = _run_file(path, path.stat().st_mtime_ns)
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
    }
    if name is not None and name not in classes:
        raise PluginError(f"{path}: {unknown('class', name, classes)}")
    if name is None and len(classes) != 1:
        raise PluginError(
            f"{path} defines {len(classes)} subclasses of {base.__name__}; "
            f"define one, or name it as {path.name}:ClassName"
        )
    return classes[name or next(iter(classes))]


@cache
def _run_file(path: Path, modified: int) -> ModuleType:
    name = f"terrarium_plugin_{content_hash([str(path), modified])[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None  # True of every name ending in .py.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if path.match(f.filename)
        ]
        place = f"{path}:{lines[-1]}" if lines else path
        raise PluginError(f"{place}: {type(error).__name__}: {error}") from error
    return module
