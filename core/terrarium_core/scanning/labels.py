"""A user's own labels of runs, and how far a scan agrees with them."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec import Struct

from terrarium_core.analysis.estimates import Column, Estimate, mean
from terrarium_core.analysis.metrics import UNKNOWN, Reading, Scale
from terrarium_core.config.scans import Scan
from terrarium_core.errors import InputError
from terrarium_core.log.annotations import FLAGS, Label, label_value
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.paths import typed_path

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
    in_file = isinstance(source, Path) or name.lower().endswith(".csv")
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
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise InputError(f"{path}: cannot be read: {cause}") from None
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    paths = {run.id: run.path for run in runs}
    try:
        header = [name.strip().lower() for name in next(rows, [])]
        wanted = (("run", "id"), tuple(filter(None, (scan.name.lower(), "label"))))
        columns = [next((name for name in names if name in header), None) for names in wanted]
        for names, column in zip(wanted, columns, strict=True):
            if column is None:
                raise InputError(f"{path}:1: there is no column {' or '.join(names)}")
        for row in rows:
            cells = dict(zip(header, map(str.strip, row), strict=False))
            run, label = (cells.get(column or "", "") for column in columns)
            if label and run in paths:
                yield f"{path}:{rows.line_num}", paths[run], label
    except csv.Error as error:
        raise InputError(f"{path}:{rows.line_num}: {error}") from None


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
