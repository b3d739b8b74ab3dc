"""Where configs are: bundled with the package, or at a path."""

from __future__ import annotations

from importlib import resources
from pathlib import Path

from terrarium_core.errors import InputError, unknown
from terrarium_core.paths import exists, typed_path

BUNDLED = Path(str(resources.files("terrarium_configs")))
_DATA_FOLDERS = {"fixtures", "plans", "recordings"}


def bundled_configs() -> dict[str, Path]:
    """Bundled configs by name, such as ``jira_ticket`` or ``office/refund-triage``."""
    relative = (path.relative_to(BUNDLED) for path in BUNDLED.rglob("*.yaml"))
    ordered = sorted(relative, key=lambda path: (len(path.parts), path))
    return {
        path.with_suffix("").as_posix(): BUNDLED / path
        for path in ordered
        if _DATA_FOLDERS.isdisjoint(path.parts)
    }


def bundled_recordings() -> dict[str, Path]:
    """Runs of real models that come with the package, by name."""
    return {path.stem: path for path in sorted((BUNDLED / "recordings").glob("*.terrarium"))}


def find_config(reference: str | Path) -> Path:
    """A path, a bundled name, or the last part of a bundled name where that is unique."""
    if exists(path := typed_path(reference)) and not path.is_dir():
        return path
    bundled = bundled_configs()
    name = str(reference).lower()
    if name in bundled:
        return bundled[name]
    matches = [found for found in bundled.values() if found.stem == name]
    if len(matches) == 1:
        return matches[0]
    if path.suffix or exists(path):
        raise InputError(f"{reference}: there is no such file")
    raise InputError(unknown("config", reference, bundled))
