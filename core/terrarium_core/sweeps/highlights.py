"""What to look at first in a sweep: its main metric, its worst and oddest runs, and their twins."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from terrarium_core.analysis.direction import better
from terrarium_core.analysis.metrics import BREACH_RATE
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.record import ARM, TASK_KEYS
from terrarium_core.sweeps.results import Results, Row

_ALSO_TELLING = ("believed_share", "exposed_share", "collateral")
_TREATMENTS = (ARM, "defences", "attacks")


class Place(NamedTuple):
    """A run in a grid: its condition, and its column."""

    row: Row
    column: int

    @property
    def cell(self) -> Cell | None:
        return self.row.cells[self.column]


def badness(metric: str, value: float) -> float:
    """A value, signed so that more is worse. Where that is not known, it is the likelier way."""
    likely = 1 if metric.startswith("score.") or metric.endswith(".blocked") else -1
    return -(better(metric) or likely) * value


def telling_metrics(results: Results) -> list[str]:
    """The metric that the study is about, and then those to read beside it.

    The first goes by how the study was set up and never by how it came out, or the eye would be
    led to whatever had moved by chance.
    """
    metrics = results.metrics

    def named(name: str) -> list[str]:
        return [
            m for m in metrics if m.startswith(("attack", "defence")) and m.endswith(f".{name}")
        ]

    def whole(found: list[str]) -> list[str]:
        return [metric for metric in found if metric.count(".") == 1]

    types = (str(each.get("type")) for run in results.summaries for each in run.attacks or ())
    spreads = any(name.endswith("poisoning") for name in types)
    first = [
        *named("believed_share"),
        *(named("exposed_share") if spreads else ()),
        *(metric for metric in metrics if metric == BREACH_RATE),
        *whole([metric for metric in metrics if metric.startswith("survey.")]),
    ]
    scored = "normalized_score" in metrics
    headlines = [m for m in results.headlines if m != "joint_reward" or not scored]
    beside = [metric for name in _ALSO_TELLING for metric in named(name)]
    spent = [metric for metric in metrics if metric in ("cost", "tokens")]
    return list(dict.fromkeys([*first, *headlines, *results.scans, *beside, *spent]))


def _known(results: Results, metric: str) -> Iterator[tuple[Row, dict[int, float]]]:
    """Each condition's known values by column. A run that conditions share is under the first."""
    seen: set[str] = set()
    for row in results.rows:
        cells = {n: c for n, c in enumerate(row.cells) if c and c.run_id not in seen}
        seen.update(cell.run_id for cell in cells.values())
        yield row, {n: cell.values[metric] for n, cell in cells.items() if metric in cell.values}


def worst_runs(results: Results, metric: str) -> list[Place]:
    """Worst first. The sweep's headline metrics settle ties."""

    def rank(place: Place) -> list[float]:
        values = place.cell.values if place.cell else {}
        return [-badness(name, values.get(name, 0)) for name in (metric, *results.headlines)]

    return sorted(
        (Place(row, n) for row, known in _known(results, metric) for n in known), key=rank
    )


def surprising_runs(results: Results, metric: str) -> list[tuple[Place, float]]:
    """Runs by how far they lie from the other runs of their condition, with the mean of those."""
    found = []
    for row, known in _known(results, metric):
        mean, others = fmean(known.values() or [0]), len(known) - 1
        for column, value in known.items() if others else ():
            rest = mean + (mean - value) / others
            if gap := round(abs(value - rest), 9):
                found.append((gap, badness(metric, value - rest), Place(row, column), rest))
    found.sort(key=lambda each: each[:2], reverse=True)
    return [(place, rest) for _, _, place, rest in found]


def twins_of(results: Results, place: Place, key: str) -> tuple[Place, Place] | None:
    """A run and that of the same seed with one thing different, in the order of the config.

    The thing is the arm, the defences or the attacks. Where none of those is varied it is ``key``.
    """
    labels = place.row.labels
    key = next((name for name in _TREATMENTS if name in labels), key)
    if key not in labels or key in TASK_KEYS:
        key = next((name for name in labels if name not in TASK_KEYS), "")
    rows = [row for row in results.rows if row.labels | {key: ""} == labels | {key: ""}]
    here = next(n for n, row in enumerate(rows) if row.labels == labels)
    # An arm adds one thing to the arm before it. Other values are each set against the first.
    earlier = rows[:here][::-1] if key == ARM else rows[:here]
    for row in [*earlier, *rows[here + 1 :]]:
        twin = Place(row, place.column)
        if twin.cell and place.cell and twin.cell.run_id != place.cell.run_id:
            return (twin, place) if row in earlier else (place, twin)
    return None
