"""Finding worlds, protocols, providers, attacks and defences by name or by file."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeVar

from terrarium_core.errors import unknown
from terrarium_core.seeding import content_hash

Kind = Literal["world", "protocol", "provider", "attack", "defence", "scan", "criterion"]
T = TypeVar("T")

BUNDLED = ("terrarium_core", "terrarium_worlds")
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


def function_in_file(name: str) -> Callable[..., Any]:
    """The function that ``file.py:name`` names. It runs that file."""
    match = _FILE.fullmatch(name)
    if match is None or match["name"] is None:
        raise PluginError(f"{name}: name the function too, as file.py:name")
    module = _module_in(Path(match["path"]))
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if match["name"] not in functions:
        raise PluginError(f"{match['path']}: {unknown('function', match['name'], functions)}")
    function: Callable[..., Any] = functions[match["name"]]
    return function


def file_of(name: str) -> Path | None:
    """The file in a name of the form ``file.py`` or ``file.py:Class``."""
    return Path(match["path"]) if (match := _FILE.fullmatch(name)) else None


def code_hashes(named: Iterable[tuple[Kind, str]]) -> dict[str, str]:
    """Hashes of the bundled packages, and of the packages and files of these plug-ins.

    Nothing is imported, so it is safe for someone else's run.
    """
    hashes = {package: _package_hash(package) for package in BUNDLED}
    named = sorted(set(named))
    for kind, name in named:
        if point := _entry_points(kind).get(_plain(name)):
            package = point.module.partition(".")[0]
            hashes[package] = _package_hash(package)
    for path in dict.fromkeys(filter(None, (file_of(name) for _, name in named))):
        # Paths differ between machines, so files go by name, and namesakes share a hash.
        hashes[path.name] = files_hash([path], hashes.get(path.name, ""))
    return hashes


@cache
def _package_hash(package: str) -> str:
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        return files_hash([Path(spec.origin)] if spec and spec.origin else [])
    folders = map(Path, spec.submodule_search_locations)
    return files_hash(sorted(path for folder in folders for path in folder.rglob("*.py")))


def files_hash(paths: list[Path], earlier: str = "") -> str:
    digest = hashlib.sha256(earlier.encode())
    for path in paths:
        with contextlib.suppress(OSError, ValueError):  # A missing file is other code.
            if path.is_file():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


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


def _module_in(path: Path) -> ModuleType:
    if not path.is_file():
        raise PluginError(f"there is no file {path}")
    return _run_file(path, path.stat().st_mtime_ns)


def _class_in_file(path: Path, name: str | None, base: type[T]) -> type[T]:
    module = _module_in(path)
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
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        # Cached bytecode misses an edit made within a second, and would not be the hashed code.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if path.match(f.filename)
        ]
        place = f"{path}:{lines[-1]}" if lines else path
        raise PluginError(f"{place}: {type(error).__name__}: {error}") from error
    return module
