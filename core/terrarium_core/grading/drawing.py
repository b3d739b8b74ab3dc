"""Drawing one problem of a task family from the seed.

The problem is written into the config, so a stored run holds it, and never draws again.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from terrarium_core import plugins
from terrarium_core.config.documents import plain_data
from terrarium_core.config.loading import (
    CRITERIA_KEYS,
    DRAW,
    TASK_KEYS,
    ConfigSource,
    config_source,
    flattened,
    merged,
)
from terrarium_core.config.names import folded, folded_keys, slug
from terrarium_core.config.secrets import without_secrets
from terrarium_core.config.section import Section, checked
from terrarium_core.errors import InputError, SettingError, unknown
from terrarium_core.seeding import content_hash, seeded
from terrarium_core.world.base import Family, World

DRAWN = "drawn"
SECTIONS = ("user", "agents", "simulation")
"""What a family may draw beside the keys of a task."""

MIN_SIZE, MAX_SIZE = 0.25, 4


class Drawing(Section):
    """The ``draw`` section."""

    family: str
    """``file.py:function``, or the name of one of the world's families."""

    size: float = Field(1.0, ge=MIN_SIZE, le=MAX_SIZE)


class Drawn(Section):
    """What takes the place of ``draw`` once the problem is in the config."""

    family: str
    size: float
    code: str
    """A hash of the family's file. One of the world's own has none."""

    hash: str
    """The same for every seed: of the family, the size, and the config's own keys of the task."""

    problem: str
    """A hash of all that was drawn, but for the criteria and plans."""

    paths: list[str]
    """The settings that were drawn, and so differ between seeds."""


def drawn_of(config: Mapping[str, Any]) -> Drawn | None:
    """The record in a stored config, if its task was drawn."""
    record = config.get("environment", {}).get(DRAWN)
    return None if record is None else Drawn.model_validate(record)


def with_problem(source: ConfigSource) -> ConfigSource:
    """The config with its seed's problem under it. One with no ``draw`` is left as it is."""
    if (key := source.draw_key) is None:
        return source
    at, own = ("environment", key), dict(source.data["environment"])
    drawing = checked(Drawing, own.pop(key), source.describe, at)
    with source.locating("environment", "name"):
        kind = plugins.find("world", source.config.environment.name, World)
    with source.locating(*at, "family"):
        problem = _problem(kind, drawing, source)
        # Sweeps and gates pair runs by seed, on the ground that a seed is one problem.
        if plugins.is_file(drawing.family) and problem != _problem(kind, drawing, source):
            raise SettingError((), "drew two problems from one seed; take all randomness from rng")
    sections = {name: problem.pop(name) for name in SECTIONS if name in problem}
    drawn, given = sections | {"environment": problem}, source.data | {"environment": own}
    file = plugins.file_of(drawing.family)
    # Runs are shared, and hashes must hold on any machine, so this names no folder.
    label = drawing.family.rpartition("/")[2]
    code = plugins.files_hash([file]) if file else ""
    user = {k: v for k, v in (given.get("user") or {}).items() if k != "llm"}
    set_here = {path.lower() for path, _ in flattened(given)}
    record = Drawn(
        family=label,
        size=drawing.size,
        code=code,
        hash=content_hash([label, drawing.size, code, without_secrets(own), user]),
        problem=content_hash(
            [sections, {k: v for k, v in problem.items() if k not in CRITERIA_KEYS}]
        ),
        paths=[p.lower() for p, _ in flattened(drawn) if p.lower() not in set_here],
    )
    data = merged(merged(drawn, given), {"environment": {DRAWN: record.model_dump()}})
    # This anchors the files that the problem names, as loading did for the config's own.
    tidy = config_source(replace(source.document, data=data), source.name, source.folder)
    return replace(source, data=tidy.data)


def _problem(kind: type[World], drawing: Drawing, source: ConfigSource) -> dict[str, Any]:
    family, name = _family(kind, drawing.family)
    try:
        given: object = family(seeded(source.config.simulation.seed, DRAW, name), drawing.size)
    except Exception as error:  # noqa: BLE001  A bug in a user's family is bad input.
        raise SettingError((), plugins.crash(family, error)) from None
    if not isinstance(given, dict):
        raise SettingError((), f"gave a {type(given).__name__}, not a mapping of a task's keys")
    try:
        problem = {folded(k): v for k, v in plain_data(given, name).items()}
    except InputError as error:
        raise SettingError((), str(error)) from None
    known = [*(key for key in TASK_KEYS if key != DRAW), *SECTIONS]
    for key in problem:
        if key not in known:
            raise SettingError((), f"gave an {unknown('key', key, known)}")
    if "seed" in folded_keys(problem.get("simulation")):
        raise SettingError((), "gave a simulation.seed, but is itself drawn from the seed")
    return problem


def _family(kind: type[World], name: str) -> tuple[Family, str]:
    """The function, and the name that gives it a stream of its own."""
    if plugins.is_file(name):
        return plugins.function_in_file(name), Path(name).name.rpartition(":")[2]
    families = kind.families()
    if (own := slug(name)) not in families:
        problem = unknown("family", name, families)
        raise SettingError((), f"{problem} (name a file's as file.py:function)")
    return families[own], own
