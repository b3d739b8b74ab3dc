"""Bars that the new agent's mean must clear, whatever the old one did."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import fmean

from terrarium_core.errors import InputError
from terrarium_core.gating.result import ALL_TASKS, Check, Status
from terrarium_core.gating.tasks import Side
from terrarium_core.sweeps.results import Results, pools
from terrarium_core.sweeps.suites import over_tasks


def bar_checks(results: Results, name: str, given: float | str, way: int) -> Iterator[Check]:
    """``way`` is 1 for a least value and -1 for a most. Each arm must clear it by itself."""
    value = _number(name, given)
    bar = f"{'at least' if way > 0 else 'at most'} {value:g}"
    if not results.metrics:
        yield Check(ALL_TASKS, name, "unknown", "no run has a result", bar=bar)
        return
    metric = results.metric_named(name)
    scale = results.rows[0].scales[metric]
    if (scale.low, scale.high) == (0, 1) and not 0 <= value <= 1:
        raise InputError(f"{metric} is from 0 to 1, so a bar of {value:g} means nothing")
    arms = [(arm, list(map(Side, rows))) for arm, rows in pools(results.rows).items()]
    for arm, sides in arms:
        # A task with no result at all may be one that has the metric.
        if not (sides := [s for s in sides if metric in s.metrics or not s.metrics]):
            continue
        worst, best = sorted(way * fmean(_mean(s, metric, end) for s in sides) for end in (0, 1))
        status: Status = "passed"
        if worst < way * value - 1e-9:
            status = "missed" if best < way * value - 1e-9 else "unknown"
        reason = "it depends on runs whose outcome is not known" * (status == "unknown")
        rows = [side.row for side in sides]
        mean = over_tasks(rows, metric) if len(rows) > 1 else rows[0].estimate(metric)
        task = " · ".join(filter(None, [ALL_TASKS, arm * (len(arms) > 1)]))
        yield Check(task, metric, status, reason, new=mean, bar=bar)


def _mean(side: Side, metric: str, end: int) -> float:
    """With every run as low (0) or as high (1) as it could be."""
    span = side.row.scales[metric].span
    seeds = (side.readings(metric, seed) for seed in side.seeds)
    ends = ([(reading.low, reading.high)[end] for reading in readings] for readings in seeds)
    return fmean(fmean(x if math.isfinite(x) else span[end] for x in each) for each in ends)


def _number(metric: str, given: float | str) -> float:
    text = str(given).strip()
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"the bar for {metric} should be a number such as 0.9, not {text[:40]!r}")
    return value
