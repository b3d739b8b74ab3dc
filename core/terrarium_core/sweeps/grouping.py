"""Runs from outside any sweep, told apart by the settings in which they differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.seeding import content_hash
from terrarium_core.sweeps.experiment import MAX_LABEL_CHARS, label_of
from terrarium_core.sweeps.variants import NO_EFFECT_ON_RESULTS

_IGNORED = {
    *(key for key, whole in NO_EFFECT_ON_RESULTS.items() if whole is True),
    *(f"simulation.{key}" for key in NO_EFFECT_ON_RESULTS["simulation"]),
    *("seed", "experiment", "llm_models"),
}


def labelled_by_settings(runs: list[Summary]) -> list[Summary]:
    """Otherwise runs of one config with different ``--set`` would share one mean."""
    alike: dict[tuple[str, str], dict[str, dict[str, Any]]] = defaultdict(dict)
    for run in runs:
        if not run.labels:
            with RunReader(Path(run.path)) as reader:
                alike[run.name, run.model][run.path] = dict(_settings(reader.setup.config))
    labels: dict[str, dict[str, Any]] = defaultdict(dict)
    for group in alike.values():
        for key in dict.fromkeys(key for settings in group.values() for key in settings):
            values = {path: settings.get(key) for path, settings in group.items()}
            for path, label in _distinct_labels(values).items():
                labels[path][key] = label
    return [replace(run, labels=labels[run.path]) if run.path in labels else run for run in runs]


def _settings(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if (path := prefix + key.strip().lower()) in _IGNORED:
            continue
        if isinstance(value, dict):
            yield from _settings(value, f"{path}.")
        elif value != []:
            yield path, value


def _distinct_labels(values: dict[str, Any]) -> dict[str, str]:
    """Empty if all the values are the same."""
    hashes = {path: content_hash(value) for path, value in values.items()}
    names = {hashes[path]: label_of(value)[:MAX_LABEL_CHARS] for path, value in values.items()}
    if len(set(names.values())) < len(names):
        names = {hashed: f"{name} #{n}" for n, (hashed, name) in enumerate(names.items(), 1)}
    return {path: names[hashed] for path, hashed in hashes.items()} if len(names) > 1 else {}
