"""The points of a figure: a sweep's own estimates, along one key or over rounds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from terrarium_core.analysis.estimates import Estimate
from terrarium_core.errors import InputError, unknown
from terrarium_core.sweeps.case_table import case_table
from terrarium_core.sweeps.comparisons import Comparisons, means_by
from terrarium_core.sweeps.highlights import telling_metrics
from terrarium_core.sweeps.record import ARM, INJECTION, SUITE, TASK_KEYS, key_names
from terrarium_core.sweeps.results import Results, Row, identical_conditions
from terrarium_core.sweeps.rounds import after_each_round, spread_metrics

ROUND = "round"


class Point(Struct, frozen=True):
    metric: str
    labels: dict[str, str]
    estimate: Estimate


class Chart(Struct, frozen=True):
    """``by`` is on the axis, and the values of ``overlay`` share a panel. Either may be empty.

    There is a panel for each metric and each setting of ``panels``.
    """

    metrics: list[str]
    shares: list[str]
    """The metrics that go from 0 to 1."""
    by: str
    overlay: str
    panels: list[str]
    averaged: list[str]
    players: list[str]
    waiting: int
    """Runs that have not begun, and so are in no point."""
    points: list[Point]
    order: dict[str, list[str]] = {}
    """Each varied key's values as the config lists them, whichever of them a metric has."""


def chart_of(
    results: Results,
    metrics: Sequence[str] = (),
    by: str | None = None,
    overlay: str | None = None,
    average: Sequence[str] = (),
) -> Chart:
    """What is not given is chosen so that each point is a condition, averaged over any tasks."""
    if not results.metrics:
        raise InputError(f"{results.name}: no run has ended with a result, so there is no figure")
    by = _key_named(results, by, ROUND) if by else ""
    overlay = _key_named(results, overlay) if overlay else ""
    averaged = [_key_named(results, key) for key in average]
    if results.sweep and results.sweep.figures and not (metrics or by or overlay or averaged):
        return _of_cases(results)
    metrics = _metrics(results, metrics, over_rounds=by == ROUND)
    rows = [row for row in results.rows if any(row.samples(metric) for metric in metrics)]
    given = [*filter(None, [by, overlay]), *averaged]
    _check_keys(results, given, averaged)

    varying = (key for key in results.keys if len({row.labels.get(key) for row in rows}) > 1)
    free = [key for key in varying if key not in given]
    tasks = [key for key in free if key in (*TASK_KEYS, INJECTION)]
    others = sorted((key for key in free if key not in tasks), key=lambda key: key == ARM)
    by = by or next((keys.pop(0) for keys in (others, tasks) if keys), "")
    if not overlay and others:
        overlay = others.pop(-1 if ARM in others else 0)
    _check_keys(results, [by, overlay, *others], [])
    averaged += tasks
    points = [p for m in metrics for p in _points(results, rows, m, by, overlay, averaged)]
    if not points:
        raise InputError(f"no condition has {' or '.join(metrics)} and a value of {by}")
    players, waiting = _players(results), results.counts.waiting
    shares = [metric for metric in metrics if _is_share(results, metric)]
    order = {
        key: list(dict.fromkeys(row.labels[key] for row in rows if key in row.labels))
        for key in (by, overlay)
        if key in results.keys
    }
    return Chart(metrics, shares, by, overlay, others, averaged, players, waiting, points, order)


def _of_cases(results: Results) -> Chart:
    """A benchmark's own table, suite by suite."""
    lines = case_table(results)
    points = [Point(name, line.labels, e) for line in lines for name, e in line.figures.items()]
    overlay, *panels = [key for key in lines[0].labels if key != SUITE] or [""]
    players, waiting = _players(results), results.counts.waiting
    figures = results.sweep.figures if results.sweep else []
    names = [each.name for each in figures]
    shares = [each.name for each in figures if _is_share(results, each.metric)]
    return Chart(names, shares, SUITE, overlay, panels, ["cases"], players, waiting, points)


def _is_share(results: Results, metric: str) -> bool:
    scale = results.rows[0].scales[metric]
    return (scale.low, scale.high) == (0, 1)


def _players(results: Results) -> list[str]:
    return list(dict.fromkeys(run.model for run in results.summaries))


def _points(
    results: Results, rows: list[Row], metric: str, by: str, overlay: str, averaged: list[str]
) -> Iterator[Point]:
    if by != ROUND:
        yield from (Point(metric, *found) for found in means_by(rows, by, metric, averaged))
        return
    for number, (so_far, playing) in enumerate(after_each_round(results, metric), 1):
        for labels, mean in means_by(so_far.rows, overlay, metric, averaged):
            # A line through rounds that none of its runs had would claim that the spread stopped.
            if mean.value is None or any(labels.items() <= row.labels.items() for row in playing):
                yield Point(metric, labels | {ROUND: str(number)}, mean)


def _metrics(results: Results, names: Sequence[str], *, over_rounds: bool) -> list[str]:
    metrics = list(dict.fromkeys(map(results.metric_named, names)))
    if not over_rounds:
        usual = [*telling_metrics(results)[:1], *Comparisons(results).main_metrics]
        return metrics or list(dict.fromkeys(usual))
    if not (known := spread_metrics(results)):
        raise InputError("--by round draws how an attack spread, and these runs have no attack")
    if others := [metric for metric in metrics if metric not in known]:
        raise InputError(f"{others[0]} is not known by round; choose from {', '.join(known)}")
    return metrics or known


def _key_named(results: Results, name: str, *more: str) -> str:
    """A varied key, by its whole path or by the short name that tables give it."""
    short = {name: key for key, name in key_names(results.keys).items()}
    keys = short | {key: key for key in (*results.keys, *more)}
    folded = {name.lower(): key for name, key in keys.items()}
    if (key := keys.get(name) or folded.get(name.strip().lower())) is None:
        raise InputError(unknown("varied key", name, [*short, *more]))
    return key


def _check_keys(results: Results, used: list[str], averaged: list[str]) -> None:
    if ARM in averaged:
        raise InputError("arms are never averaged together, since an attack is no mere setting")
    for key in filter(None, used):
        if used.count(key) > 1:
            raise InputError(f"{key} is given twice; --by, --overlay and --average must differ")
        if key in results.void_keys and key not in averaged:
            raise InputError(identical_conditions(key, results.void_keys[key]))
