"""The ``experiment`` and ``llm_models`` sections, and the axes that they describe."""

from __future__ import annotations

import glob
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import filter as matching
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from terrarium_core.config.catalog import bundled_configs
from terrarium_core.config.ignored import IgnoredInExperiment, IgnoredInGrid
from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.names import folded_keys, folded_path
from terrarium_core.config.schema import Budget, Config
from terrarium_core.config.secrets import without_secrets
from terrarium_core.config.section import OneOrMany, Section, checked
from terrarium_core.config.spelling import normalised_path
from terrarium_core.config.studies import refuse_foreign_study
from terrarium_core.errors import InputError, KeyPath, SettingError
from terrarium_core.paths import typed_path
from terrarium_core.seeding import canonical_json
from terrarium_core.sweeps.record import ARM, MAX_RUNS

MAX_CONDITIONS = 5_000
MAX_LABEL_CHARS = 60

TASK, MODEL, PROVIDER = "task", "model", "provider"
"""Axes that are not config paths."""

_COUNT_OF_SEEDS = f"should be a list of seeds, or a count from 1 to the limit of {MAX_RUNS:,}"


def _seed_list(seeds: Any) -> Any:
    if isinstance(seeds, list):
        return seeds
    count = str(seeds).strip()
    if not count.isdecimal() or len(count) > 9 or not 0 < int(count) <= MAX_RUNS:
        raise ValueError(_COUNT_OF_SEEDS)
    return list(range(1, int(count) + 1))


class PeerGrid(IgnoredInGrid):
    """An item of terrarium-agents' ``sweeps``."""

    topologies: OneOrMany[str] = []
    num_agents: OneOrMany[int] = []
    num_patients: OneOrMany[int] = []


_PEER_PATHS = {
    "topologies": "communication_network.topology",
    "num_agents": "communication_network.num_agents",
    "num_patients": "environment.num_patients",
}


class Experiment(IgnoredInExperiment):
    seeds: Annotated[list[int], BeforeValidator(_seed_list), Field(min_length=1)] = []
    repeats: int = Field(1, ge=1, le=MAX_RUNS)
    vary: dict[str, Any] = {}
    cases: OneOrMany[str] = []
    twins: bool = False
    budget: Budget | None = None
    max_concurrent_runs: int | None = Field(None, ge=1, le=4_096)
    sweeps: OneOrMany[PeerGrid] = []
    tag: str = ""

    @model_validator(mode="after")
    def _seeds_differ(self) -> Self:
        if repeated := [seed for seed, times in Counter(self.seeds).items() if times > 1]:
            raise SettingError(("seeds",), f"the seed {repeated[0]} is listed twice")
        return self


class LabelledModel(Section):
    label: str = ""
    llm: dict[str, Any]


class SweepSections(Section):
    """All that must be sound before a condition is built: a varied task brings the rest."""

    model_config = ConfigDict(extra="allow")

    experiment: Experiment = Field(default_factory=Experiment)
    llm_models: list[LabelledModel] = []


@dataclass(frozen=True)
class Choice:
    """One value of one axis. ``at`` is where the config gives it."""

    key: str
    path: str
    label: str
    value: Any
    at: KeyPath
    labels: dict[str, str] | None = None
    """Several keys and labels, for a value that stands for them all."""

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """The path as ``ConfigSource.overridden`` would hold it."""
        return folded_path(normalised_path(tuple(self.path.split(".")), Config)[0])


Axis = list[Choice]


def read_sections(source: ConfigSource) -> SweepSections:
    refuse_foreign_study(source)
    return checked(SweepSections, source.data, source.describe)


def is_sweep(source: ConfigSource) -> bool:
    return bool(source.data.get("experiment") or source.data.get("llm_models"))


def grids(source: ConfigSource, sections: SweepSections) -> list[list[Axis]]:
    """The axes to cross: one set, or one for each item of ``sweeps``."""
    shared = list(_varied_axes(source, sections.experiment.vary, (), ("experiment", "vary")))
    if sections.llm_models:
        shared.append([_model(each, n) for n, each in enumerate(sections.llm_models)])
    found = [
        [*_peer_axes(grid, ("experiment", "sweeps", number)), *shared]
        for number, grid in enumerate(sections.experiment.sweeps or [PeerGrid()])
    ]
    return [_checked_axes(source, axes) for axes in found]


def _model(given: LabelledModel, number: int) -> Choice:
    choice = _choice("llm", given.llm, ("llm_models", number))
    return replace(choice, key=MODEL, label=given.label or choice.label)


def _peer_axes(grid: PeerGrid, at: KeyPath) -> Iterator[Axis]:
    for name, path in _PEER_PATHS.items():
        if values := getattr(grid, name):
            yield [Choice(path, path, str(value), value, (*at, name)) for value in values]


def _varied_axes(
    source: ConfigSource, vary: dict[str, Any], prefix: tuple[str, ...], at: KeyPath
) -> Iterator[Axis]:
    for key, values in vary.items():
        here, path = (*at, key), ".".join((*prefix, key.strip()))
        if isinstance(values, dict) and values:
            yield from _varied_axes(source, values, (path,), here)
        elif path.lower() in ("seed", "simulation.seed"):
            raise InputError(source.describe(here, "list seeds under experiment.seeds"))
        elif path.lower() in (TASK, "tasks", "config"):
            yield list(_tasks(source, values, here))
        elif not isinstance(values, list) or not values:
            raise InputError(source.describe(here, "should be a list of the values to try"))
        else:
            path = path.lower() if path.lower() in (MODEL, PROVIDER) else path
            yield [_choice(path, item, (*here, n)) for n, item in enumerate(values)]


def _choice(path: str, item: Any, at: KeyPath) -> Choice:
    if (fields := folded_keys(item)).keys() == {"label", "value"}:
        return Choice(path, path, str(fields["label"]), fields["value"], at)
    # Judged under its path, so that a varied API key is not its own label.
    public = without_secrets({path: item})
    return Choice(path, path, label_of(*public.values()) if public else "hidden", item, at)


def _tasks(source: ConfigSource, items: Any, at: KeyPath) -> Iterator[Choice]:
    if not items:
        raise InputError(source.describe(at, "should be a list of the configs to run"))
    for number, item in enumerate(items if isinstance(items, list) else [items]):
        given = _choice(TASK, item, (*at, number))
        references = _task_references(str(given.value), source.folder)
        if not references:
            raise InputError(source.describe(given.at, "matches no file and no bundled config"))
        for reference in references:
            named = isinstance(item, dict) and len(references) == 1
            yield replace(
                given, label=given.label if named else Path(reference).stem, value=reference
            )


def _task_references(pattern: str, folder: Path) -> list[str]:
    """The configs that a name or a pattern means: files beside the sweep, or else bundled ones."""
    if (path := folder / typed_path(pattern)).is_file():
        return [str(path)]
    if not glob.has_magic(pattern):
        return [str(path) if path.suffix else pattern]
    files = glob.glob(str(typed_path(pattern)), root_dir=folder)  # noqa: PTH207
    return [str(folder / name) for name in sorted(files)] or matching(bundled_configs(), pattern)


def label_of(value: Any) -> str:
    if value is None or value in ([], {}):
        return "none"
    if isinstance(value, list) and all(isinstance(v, dict) and "type" in v for v in value):
        return "+".join(str(item["type"]) for item in value)
    if isinstance(value, dict) and isinstance(provider := value.get("provider"), str):
        block = value.get(provider)
        return str(block.get("model", provider) if isinstance(block, dict) else provider)
    return value if isinstance(value, str) else canonical_json(value).decode()


def _checked_axes(source: ConfigSource, axes: list[Axis]) -> list[Axis]:
    by_path: dict[tuple[str, ...], Axis] = {}
    for axis in axes:
        first = axis[0]
        if first.parts[0] in ("experiment", "llm_models", ARM):
            raise InputError(source.describe(first.at, f"{first.key} cannot be varied"))
        # --set cannot spell a key with dots in it, so its list arrives beside the file's.
        overrides = folded_path(first.at[:-1]) in source.overridden
        rivals = {parts for parts, other in by_path.items() if other[0].key == first.key}
        if (rivals or first.parts in by_path) and not overrides:
            raise InputError(source.describe(first.at, f"{first.key} is varied twice; keep one"))
        by_path[next(iter(rivals), first.parts)] = _with_distinct_labels(source, axis)
    return list(by_path.values())


def _with_distinct_labels(source: ConfigSource, axis: Axis) -> Axis:
    values: set[bytes] = set()
    for choice in axis:
        if (value := canonical_json(choice.value)) in values:
            raise InputError(source.describe(choice.at, "this value is listed twice"))
        values.add(value)
    labels = [choice.label[:MAX_LABEL_CHARS] for choice in axis]
    uses = Counter(labels)
    return [
        replace(choice, label=label if uses[label] == 1 else f"{label} #{number}")
        for number, (choice, label) in enumerate(zip(axis, labels, strict=True), 1)
    ]
