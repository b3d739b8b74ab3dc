"""Bars that the new agent's mean must clear, whatever the old one did."""

from __future__ import annotations

import math
from collections.abc import Iterator

from terrarium_core.analysis import estimates
from terrarium_core.analysis.estimates import Column
from terrarium_core.analysis.metrics import SPENDING, Reading, Scale
from terrarium_core.errors import InputError
from terrarium_core.gating.result import ALL_TASKS, Check, Status
from terrarium_core.gating.tasks import Side, column_of, unknown_part
from terrarium_core.sweeps.results import Results


def bar_checks(results: Results, name: str, given: float | str, way: int) -> Iterator[Check]:
    """``way`` is 1 for a least value and -1 for a most. Each setting must clear it by itself."""
    value = _number(name, given)
    bar = f"{'at least' if way > 0 else 'at most'} {value:g}"
    if not results.metrics:
        yield Check(ALL_TASKS, name, "unknown", "no run has a result", bar=bar)
        return
    metric = results.metric_named(name)
    scale = results.rows[0].scales[metric]
    if (scale.low, scale.high) == (0, 1) and not 0 <= value <= 1:
        raise InputError(f"{metric} is from 0 to 1, so a bar of {value:g} means nothing")
    arms = [(arm, list(map(Side, rows))) for arm, rows in results.settings.items()]
    for arm, sides in arms:
        if not (sides := [side for side in sides if side.may_have(metric)]):
            continue
        column = column_of([(side, list(side.seeds)) for side in sides], metric)
        worst, best = sorted(way * _mean(column, scale, end) for end in (0, 1))
        readings = (reading for each in column.values() for reading in each)
        if way < 0 and metric in SPENDING and any(each.unknown for each in readings):
            worst = -math.inf  # Nothing bounds what a run may have spent.
        status: Status = "passed"
        if worst < way * value - 1e-9:
            status = "missed" if best < way * value - 1e-9 else "unknown"
        reason = f"it depends on runs whose {unknown_part(metric)}" * (status == "unknown")
        mean = estimates.mean(column, scale)
        task = " · ".join(filter(None, [ALL_TASKS, arm * (len(arms) > 1)]))
        yield Check(task, metric, status, reason, new=mean, bar=bar)


def _mean(column: Column, scale: Scale, end: int) -> float:
    """With every run as low (0) or as high (1) as it could be."""

    def extreme(reading: Reading) -> Reading:
        value = (reading.low, reading.high)[end]
        return reading._replace(value=value if math.isfinite(value) else scale.span[end])

    extremes = {block: list(map(extreme, readings)) for block, readings in column.items()}
    return estimates.mean(extremes, scale).value or 0.0


def _number(metric: str, given: float | str) -> float:
    text = str(given).strip()
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"the bar for {metric} should be a number such as 0.9, not {text[:40]!r}")
    return value
