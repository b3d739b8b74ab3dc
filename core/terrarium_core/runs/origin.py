"""Which file a run's config came from, so that it can be measured by what that file says today.

A run does not say where its maker keeps their files. It holds a bundled config's name, or else a
hash under which the path is kept in the user's data folder.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from terrarium_core.config.catalog import BUNDLED, bundled_configs
from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.signing import keyed_hash, write_private
from terrarium_core.log.setup import Setup
from terrarium_core.paths import data_folder, exists

NONE = "none"


def note_origin(source: ConfigSource) -> str:
    """A run has none if it was not read from a file, or was given other criteria."""
    if source.overrides("environment", "evals") or source.document.outline is None:
        return NONE
    path = source.folder / Path(source.document.name).name
    if path.is_relative_to(BUNDLED):
        return path.relative_to(BUNDLED).with_suffix("").as_posix()
    name = keyed_hash(b"origin " + os.fsencode(path))[:32]
    with contextlib.suppress(OSError):  # The run is then measured by the config that it holds.
        write_private(_note(name), os.fsencode(path))
    return name


def origin_file(setup: Setup) -> Path | None:
    """Format 1 recorded none, so a bundled config of the run's name is the best that is known."""
    bundled = bundled_configs()
    if not setup.origin:
        return next((path for path in bundled.values() if path.stem == setup.name), None)
    if not setup.origin.isalnum() or setup.origin in bundled:
        return bundled.get(setup.origin)
    try:
        path = Path(os.fsdecode(_note(setup.origin).read_bytes()))
    except OSError:
        return None
    return path if exists(path) else None


def _note(name: str) -> Path:
    return data_folder() / "private" / f"{name}.origin"
