"""The table of a sweep over a world's own cases: each figure for each suite, and for them all."""

from __future__ import annotations

import math
from collections import defaultdict

from msgspec import Struct

from terrarium_core.analysis import estimates, statistics
from terrarium_core.analysis.estimates import Column, Estimate
from terrarium_core.analysis.metrics import Reading, Scale
from terrarium_core.sweeps.record import ARM, CASE_KEYS, INJECTION, SUITE
from terrarium_core.sweeps.results import Results, Row
from terrarium_core.world.benchmark import Figure

ALL_SUITES = "all"


class TableLine(Struct, frozen=True):
    labels: dict[str, str]
    figures: dict[str, Estimate]


def case_table(results: Results) -> list[TableLine]:
    """Empty unless the sweep is over cases. Each setting of its other keys has lines of its own."""
    figures = results.sweep.figures if results.sweep else []
    settings: dict[tuple[tuple[str, str], ...], dict[str, list[Row]]] = defaultdict(dict)
    for row in results.rows if figures else ():
        setting = tuple(item for item in row.labels.items() if item[0] not in CASE_KEYS)
        settings[setting].setdefault(row.labels.get(SUITE, ""), []).append(row)
    lines = []
    for setting, suites in settings.items():
        groups = {name: [rows] for name, rows in suites.items()}
        groups |= {ALL_SUITES: list(suites.values())} if len(suites) > 1 else {}
        lines += [
            TableLine(dict(setting) | {SUITE: name}, {f.name: _mean(group, f) for f in figures})
            for name, group in groups.items()
        ]
    return lines


def _mean(suites: list[list[Row]], figure: Figure) -> Estimate:
    """Every case counts once, and the cases of one task are one sample."""
    scale = suites[0][0].scales[figure.metric]
    columns = [column for rows in suites if (column := _column(rows, figure))]
    if len(columns) < 2:
        return estimates.mean(columns[0] if columns else {}, scale)
    parts = [estimates.mean(column, scale) for column in columns]
    known = [(len(c), e.value) for c, e in zip(columns, parts, strict=True) if e.value is not None]
    value = sum(n * x for n, x in known) / sum(n for n, _ in known) if known else None
    low, high = (_end(columns, scale, value, upper=upper) for upper in (False, True))
    bound = next((each.bound for each in parts if each.bound), None)
    return Estimate(sum(e.n for e in parts), value, low, high, sum(e.unknown for e in parts), bound)


def _column(rows: list[Row], figure: Figure) -> Column:
    column: Column = defaultdict(list)
    for row in (row for row in rows if row.labels.get(ARM) == figure.arm):
        # A case is the same world on every seed, so a script's runs of it are one sample.
        distinct = {
            cell.summary.digest
            if cell.summary and cell.summary.is_rule_based
            else cell.run_id: each
            for cell, each in row.samples(figure.metric)
        }
        if distinct:
            column[row.labels.get("task"), row.labels.get(INJECTION)] += distinct.values()
    return column


def _end(columns: list[Column], scale: Scale, value: float | None, *, upper: bool) -> float | None:
    """One end of the suites' joint interval, with every unknown run as far that way as can be."""

    def furthest(reading: Reading) -> Reading:
        end = reading.high if upper else reading.low
        return Reading.exact(end if math.isfinite(end) else scale.span[upper])._replace(
            run=reading.run, draw=reading.draw
        )

    parts, cases = [], sum(map(len, columns))
    for column in columns:
        each = estimates.mean({b: list(map(furthest, rs)) for b, rs in column.items()}, scale)
        if each.value is None or each.low is None or each.high is None:
            return None
        parts.append((len(column) / cases, statistics.Interval(each.value, each.low, each.high)))
    joint = statistics.weighted_sum(parts)
    ends = [min(scale.high, joint.high) if upper else max(scale.low, joint.low), value]
    return (max if upper else min)(end for end in ends if end is not None)
