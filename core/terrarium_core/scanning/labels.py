"""A user's own labels of runs, and how far a scan agrees with them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec import Struct

from terrarium_core.analysis.estimates import Column, Estimate, mean
from terrarium_core.analysis.metrics import UNKNOWN, Reading, Scale
from terrarium_core.config.names import folded
from terrarium_core.config.scans import Scan
from terrarium_core.errors import InputError, unknown
from terrarium_core.log.annotations import FLAGS, Label, label_value
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.paths import typed_path
from terrarium_core.runs.library import Library
from terrarium_core.world.data_files import CSV_SUFFIXES, read

Labels = dict[str, Label]
"""By the path of the run."""

_AS_FLAG: dict[Label, str] = {1.0: "yes", 0.0: "no"}


class Count(Struct, frozen=True):
    label: Label
    answer: Label | None
    runs: int


class Agreement(Struct, frozen=True):
    """``share`` is of the labelled runs. One that the scan left unknown is unknown there too."""

    scan: str
    share: Estimate
    kappa: float | None
    """Cohen's. It is null where all give one answer, and for numbers."""
    mean_distance: float | None
    """Between numbers."""
    counts: list[Count]
    disagreeing: list[str]


def read_labels(source: str | Path | None, scan: Scan, runs: Sequence[Summary]) -> Labels:
    """From a CSV file, or from the runs' labels of a name: by default, that of the scan."""
    name = scan.name if source is None else str(source)
    in_file = isinstance(source, Path) or name.lower().endswith(CSV_SUFFIXES)
    given = _in_file(typed_path(name), scan, runs) if in_file else _in_runs(name, runs)
    labels: Labels = {}
    for place, path, value in given if name else ():
        label = _label(value, scan)
        if label is None and source is None:
            return {}  # Nobody said that these labels were meant for this scan.
        if label is None:
            wanted = "yes, no or a number" if scan.function else ", ".join(scan.answers)
            raise InputError(f"{place}: the label {str(value)[:40]!r} should be one of {wanted}")
        if labels.setdefault(path, label) != label:
            raise InputError(f"{place}: an earlier line gives this run another label")
    return labels


def _in_runs(name: str, runs: Sequence[Summary]) -> Iterator[tuple[str, str, Any]]:
    for listed in runs:
        try:
            with RunReader(Path(listed.path)) as run:
                label = run.annotations().of_the_run.get(name)
        except InputError:
            continue  # The scan itself reports a file that it cannot read.
        if label is not None:
            yield f"run {listed.id}", listed.path, label


def _in_file(path: Path, scan: Scan, runs: Sequence[Summary]) -> Iterator[tuple[str, str, Any]]:
    """A row may be of a run that is not being scanned, but not of one that does not exist."""
    if path.suffix.lower() not in CSV_SUFFIXES:
        raise InputError(f"{path}: a file of labels must end in {' or '.join(CSV_SUFFIXES)}")
    file = read(path)
    [(table, rows)] = file.data.items()
    paths = {run.id.lower(): run.path for run in runs}
    folders = {Path(run.path).parent for run in runs}
    others = {name.lower() for folder in folders for name in Library(folder).ids()}
    wanted = (("run", "id"), tuple(filter(None, (scan.name, "label"))))
    rows = list(rows)
    header = {folded(name): name for row in rows[:1] for name in row}
    columns = [next((header[n] for n in map(folded, each) if n in header), "") for each in wanted]
    for line, row in zip(file.places[table][1], rows, strict=True):
        if not all(columns):
            raise InputError(f"{path}: there is no column {' or '.join(wanted[columns.index('')])}")
        run, label = (row[columns[0]] or "").lower(), row[columns[1]]
        if label and run in paths:
            yield f"{path}:{line}", paths[run], label
        elif label and run not in others:
            raise InputError(f"{path}:{line}: {unknown('run', run[:80], list(paths)[:200])}")


def _label(value: Any, scan: Scan) -> Label | None:
    return as_answer(value, scan.choices, scan.score, any_number=scan.function is not None)


def as_answer(
    value: Any, choices: Sequence[str], scale: tuple[int, int] | None, *, any_number: bool
) -> Label | None:
    """A label as the answer of a scan that has these choices or this scale, if it can be one."""
    label = label_value(value)
    if choices:
        spelled = (choice for choice in choices if choice.lower() == str(value).strip().lower())
        return next(spelled, None) or next((c for c in choices if label_value(c) == label), None)
    if isinstance(label, str):
        return None if scale else FLAGS.get(label)
    if scale:
        return label if scale[0] <= label <= scale[1] else None
    return label if any_number else _AS_FLAG.get(label)


def agreement(name: str, rows: Sequence[tuple[str, Label, Label | None]]) -> Agreement:
    """From each labelled run's id, its label and the scan's answer."""
    if any(answer in ("yes", "no") for _, _, answer in rows):
        rows = [(run, _AS_FLAG.get(label, label), answer) for run, label, answer in rows]
    column: Column = {
        (n, None): [
            (UNKNOWN if answer is None else Reading.exact(float(label == answer)))._replace(
                run=str(n)
            )
        ]
        for n, (_, label, answer) in enumerate(rows)
    }
    pairs = [(label, answer) for _, label, answer in rows if answer is not None]
    gaps = [abs(a - b) for a, b in pairs if isinstance(a, float) and isinstance(b, float)]
    counts = Counter((label, answer) for _, label, answer in rows)
    return Agreement(
        name,
        mean(column, Scale(0, 1, rate=True)),
        None if gaps else _kappa(pairs),
        fmean(gaps) if gaps else None,
        [Count(*pair, runs) for pair, runs in sorted(counts.items(), key=str)],
        [run for run, label, answer in rows if answer not in (None, label)],
    )


def _kappa(pairs: list[tuple[Label, Label]]) -> float | None:
    labels, answers = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    by_chance, whole = sum(labels[each] * answers[each] for each in labels), len(pairs) ** 2
    agreed = sum(label == answer for label, answer in pairs) * len(pairs)
    return (agreed - by_chance) / (whole - by_chance) if whole > by_chance else None
