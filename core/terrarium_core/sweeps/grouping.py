"""Any runs as a grid: two share a condition only if nothing but their seed or sample differs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from terrarium_core.config.loading import flattened
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.seeding import content_hash
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.experiment import MAX_LABEL_CHARS, MODEL, label_of
from terrarium_core.sweeps.results import Results
from terrarium_core.sweeps.variants import NO_EFFECT_ON_RESULTS

CONFIG, PLAYED_BY = "config", "played by"
_IGNORED = (
    *(key for key, whole in NO_EFFECT_ON_RESULTS.items() if whole is True),
    *(f"simulation.{key}" for key in NO_EFFECT_ON_RESULTS["simulation"]),
    *("seed", "experiment", "llm_models"),
)
Labels = dict[str, str]


def gathered_results(runs: Sequence[Summary]) -> Results:
    """The order of ``runs`` makes no difference."""
    runs = sorted(runs, key=lambda run: (run.seed, _repeat(run), run.created, run.id, run.path))
    described = _described(runs)
    keys = dict.fromkeys(key for labels in described for key in labels)
    varied = [key for key in keys if len({labels.get(key) for labels in described}) > 1]
    others = [key for key in varied if key != PLAYED_BY]
    kinds = ({tuple(map(each.get, keys)) for each in described} for keys in (others, varied))
    if len(next(kinds)) == len(next(kinds)) and any(MODEL in key for key in others):
        varied = others  # A varied model names the players already, and is no second factor.
    groups: dict[tuple[str, ...], dict[tuple[int, int], Cell]] = defaultdict(dict)
    plays: Counter[tuple[tuple[str, ...], int]] = Counter()
    ids: Counter[str] = Counter()
    for run, labels in zip(runs, described, strict=True):
        group = tuple(labels.get(key, "none") for key in varied)
        plays[group, run.seed] += 1
        ids[run.id] += 1  # Two folders can each hold a run of one id.
        name = run.id if ids[run.id] == 1 else f"{run.id}#{ids[run.id]}"
        repeat = plays[group, run.seed]
        groups[group][run.seed, repeat] = Cell(name, run.seed, run, repeat=repeat)
    places = sorted({place for cells in groups.values() for place in cells})
    grid = [
        (dict(zip(varied, group, strict=True)), [groups[group].get(place) for place in places])
        for group in sorted(groups, key=lambda group: list(map(_rank, group)))
    ]
    return Results.of(f"{len(runs):,} runs", [seed for seed, _ in places], grid)


def _repeat(run: Summary) -> int:
    repeat = (run.labels or {}).get("repeat")
    return repeat if isinstance(repeat, int) else 0


def _rank(label: str) -> tuple[bool, list[str]]:
    """Controls come first, so that the others are compared with them. Numbers go by size."""
    words = re.split(r"(\d+)", label)
    is_control = label in ("none", "clean", "unedited")
    return not is_control, [word.zfill(20) if word.isdecimal() else word for word in words]


def _described(runs: Sequence[Summary]) -> list[Labels]:
    """Each run's config, players and labels, and whatever else tells it from its like."""
    described = [
        {CONFIG: run.name, PLAYED_BY: run.model_asked}
        | {k: str(v) for k, v in (run.labels or {}).items() if k not in ("sweep", "repeat")}
        for run in runs
    ]
    settings, origins = zip(*map(recorded, runs), strict=True) if runs else ((), ())
    keys = sorted({key for each in settings for key in each})
    # Settings that differ are all named. An origin is named only if they leave runs mixed.
    _tell_apart(described, settings, keys)
    for key in ("fork", "plan", "task file", "grade", "server", "code"):
        _tell_apart(described, origins, [key])
    return described


def _tell_apart(described: list[Labels], facts: Sequence[dict[str, Any]], keys: list[str]) -> None:
    groups: dict[tuple[tuple[str, str], ...], list[int]] = defaultdict(list)
    for number, labels in enumerate(described):
        groups[tuple(labels.items())].append(number)
    for key in keys:
        hashes = [content_hash(each.get(key)) for each in facts]
        mixed = (group for group in groups.values() if len({hashes[n] for n in group}) > 1)
        configs = {described[group[0]][CONFIG] for group in mixed}
        members = [n for n, labels in enumerate(described) if labels[CONFIG] in configs]
        names = {hashes[n]: label_of(facts[n].get(key))[:MAX_LABEL_CHARS] for n in members}
        if len(set(names.values())) < len(names):
            names = {hashed: f"{name} #{hashed[:4]}" for hashed, name in names.items()}
        for number in members:
            described[number][key] = names[hashes[number]]


def recorded(run: Summary) -> tuple[dict[str, Any], dict[str, Any]]:
    """A run's settings by path, and the other facts of where it came from."""
    code = [f"{each.version} {content_hash(each.hashes)[:6]}" for each in run.code or []]
    hashes = content_hash([run.hashes.get("task"), run.hashes.get("grader")])
    origin = {"task file": hashes[:6], "code": ", then ".join(code) or "0.1.0"}
    origin["server"] = (run.made_with or {}).get("servers", "none")[:6]
    origin["grade"] = run.grade.way[:6] if run.grade and run.grade.way else "as played"
    if not run.path or run.is_imported:  # An imported run has no config.
        return {}, origin
    with RunReader(Path(run.path)) as reader:
        setup = reader.setup
    paths = ((path.lower(), value) for path, value in flattened(setup.configs[-1]))
    settings = {
        path: value
        for path, value in paths
        if value != [] and not any(f"{path}.".startswith(f"{key}.") for key in _IGNORED)
    }
    if run.parent is not None:
        # Forks share their history, so they are samples only beside forks from the same place.
        edits = [(fork.at, fork.action, fork.text, fork.board, fork.sender) for fork in setup.forks]
        action = f" {setup.forks[-1].action}".removesuffix(" none") if setup.forks else ""
        origin["fork"] = f"at {run.forked_at}{action} {content_hash([run.parent, edits])[:4]}"
    if setup.plan:
        origin["plan"] = content_hash(setup.plan)[:6]
    return settings, origin
