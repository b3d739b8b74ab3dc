"""Means, differences and differences of differences, with intervals that allow for what is unknown.

Runs that share a cluster, such as a seed or a task, are not independent. Each cluster gives one
number, and only those are treated as samples. Where there is one cluster, its repeats are.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from msgspec import Struct

from terrarium_core.analysis import statistics
from terrarium_core.analysis.metrics import Reading, Scale
from terrarium_core.analysis.statistics import ALPHA, Interval

CROWDED = 2
"""Values crowd against an end if their mean is within this many standard deviations of it."""

Block = tuple[Hashable, Hashable]
"""A cluster, and a setting within it. The runs in one block are repeats of one another."""
Column = dict[Block, list[Reading]]
_Numbers = dict[str, float]
"""By run."""
Term = tuple[int, Column]
"""The runs of one condition, and whether their mean is added (1) or subtracted (-1)."""


class Estimate(Struct, frozen=True):
    """A figure from ``n`` runs, or from ``n`` on each side of a difference, with its interval.

    The interval covers whatever the ``unknown`` runs could have given. ``value`` is null with no
    data, and the ends are null with too little. With ``bound``, ``value`` is not the figure itself.
    """

    n: int
    value: float | None = None
    low: float | None = None
    high: float | None = None
    unknown: int = 0
    bound: Literal["at least", "at most", "roughly"] | None = None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def mean(column: Column, scale: Scale) -> Estimate:
    return estimate([[(1, column)]], scale)


def estimate(groups: Sequence[Sequence[Term]], scale: Scale, alpha: float = ALPHA) -> Estimate:
    """The signed sum of the terms' means. Terms in a group are paired, and groups independent."""
    groups = [_in_common(_by_draw(_in_common(group))) for group in groups]
    columns = (column for group in groups for _, column in group)
    sides = [
        list({r.run: r for each in column.values() for r in each}.values()) for column in columns
    ]
    n = min(map(_runs_in_known_pairs, groups))
    if not all(sides):
        return Estimate(0)
    unknown = len({reading.run for side in sides for reading in side if reading.unknown})
    floor, ceiling = scale.span

    def interval(direction: int) -> Interval | None:
        """With every reading as far in this direction as it could be."""

        def extreme(sign: int, reading: Reading) -> float:
            end = reading.high if sign == direction else reading.low
            return end if math.isfinite(end) else ceiling if end > 0 else floor

        return _interval(_samples(groups, extreme, pooled=scale.rate), scale, alpha)

    exact = all(reading.low == reading.high for side in sides for reading in side)
    lowest = interval(-1)
    highest = lowest if exact else interval(1)
    known = _samples(groups, lambda _, reading: reading.value)
    value = _total(known) if known else None
    bound = _bound(sides) if value is not None else None
    one_sample = any(_draws_in_one_cluster(g) == 1 and len(g[0][1]) > 1 for g in groups)
    if lowest is None or highest is None or one_sample:
        return Estimate(n, value, unknown=unknown, bound=bound)
    signs = [sign for group in groups for sign, _ in group]
    least = sum(scale.low if sign > 0 else -scale.high for sign in signs)
    most = sum(scale.high if sign > 0 else -scale.low for sign in signs)
    ends = [max(lowest.low, least), min(highest.high, most), *([] if value is None else [value])]
    return Estimate(n, value, min(ends) + 0.0, max(ends) + 0.0, unknown, bound)


def _in_common(group: Sequence[Term]) -> list[Term]:
    """Otherwise a condition could look good only because it lacked the hardest runs."""
    shared = set.intersection(*(set(column) for _, column in group))
    return [(sign, {b: r for b, r in column.items() if b in shared}) for sign, column in group]


def _runs_in_known_pairs(group: list[Term]) -> int:
    """On the side that has fewest. A run whose partner is unknown adds nothing to a difference."""
    sides = [
        {block: {r.run for r in each if not r.unknown} for block, each in column.items()}
        for _, column in group
    ]
    paired = [block for block in sides[0] if all(side[block] for side in sides)]
    return min(len({run for block in paired for run in side[block]}) for side in sides)


def _draws_in_one_cluster(group: list[Term]) -> int:
    """How many draws the group's twins have, or 0 unless they all are twins in one cluster."""
    blocks = [(block, each) for _, column in group for block, each in column.items()]
    draws = {reading.draw for _, readings in blocks for reading in readings}
    return len(draws) * (len({block[0] for block, _ in blocks}) == 1 and None not in draws)


def _by_draw(group: list[Term]) -> list[Term]:
    """Where twins have only one seed or task, each draw of them is a cluster."""
    if _draws_in_one_cluster(group) < 2:
        return group
    regrouped: list[Term] = []
    for sign, column in group:
        found: Column = defaultdict(list)
        regrouped.append((sign, found))
        for (_, setting), readings in column.items():
            for reading in readings:
                found[reading.draw, setting].append(reading)
    return regrouped


def _bound(sides: list[list[Reading]]) -> Literal["at least", "at most", "roughly"] | None:
    inexact = [r for side in sides for r in side if r.value is not None and r.low != r.high]
    if len(sides) == 1 and inexact:
        if all(reading.value == reading.low for reading in inexact):
            return "at least"
        if all(reading.value == reading.high for reading in inexact):
            return "at most"
    return "roughly" if inexact else None


@dataclass(frozen=True)
class _Sample:
    """Independent ``units``: the signed sums of ``sides``, each of which has ``runs`` runs."""

    weight: float
    sides: list[tuple[int, list[float]]]
    runs: int

    @property
    def units(self) -> list[float]:
        signed = ([sign * value for value in side] for sign, side in self.sides)
        return list(map(math.fsum, zip(*signed, strict=True)))


def _samples(
    groups: Sequence[Sequence[Term]],
    number: Callable[[int, Reading], float | None],
    *,
    pooled: bool = False,
) -> list[_Sample]:
    """Empty if some group has no block in which every term has a number."""
    samples = []
    for group in groups:
        clusters: dict[Hashable, list[list[_Numbers]]] = defaultdict(list)
        for block in group[0][1]:
            sides = (((r.run, number(sign, r)) for r in column[block]) for sign, column in group)
            if all(cell := [{run: x for run, x in side if x is not None} for side in sides]):
                clusters[block[0]].append(cell)
        if not clusters:
            return []
        signs, cells = [sign for sign, _ in group], list(clusters.values())
        if len(cells) > 1:
            samples.append(_of_clusters(signs, cells))
        else:
            repeats = _of_repeats(signs, cells[0])
            samples += _pooled(repeats) if pooled else repeats
    return samples


def _of_clusters(signs: list[int], clusters: list[list[list[_Numbers]]]) -> _Sample:
    sides, runs = [], 0
    for side, sign in enumerate(signs):
        means = [fmean(fmean(cell[side].values()) for cell in cluster) for cluster in clusters]
        sides.append((sign, means))
        runs = max(
            runs, len({run for cluster in clusters for cell in cluster for run in cell[side]})
        )
    return _Sample(1, sides, runs)


def _of_repeats(signs: list[int], cells: list[list[_Numbers]]) -> list[_Sample]:
    """Repeats are not pairs, so each set of them is a sample of its own."""
    weights: dict[tuple[tuple[str, float], ...], float] = defaultdict(float)
    for cell in cells:
        for sign, numbers in zip(signs, cell, strict=True):
            weights[tuple(numbers.items())] += sign / len(cells)
    return [
        _Sample(weight, [(1, [number for _, number in numbers])], len(numbers))
        for numbers, weight in weights.items()
    ]


def _pooled(samples: list[_Sample]) -> list[_Sample]:
    """Alike samples as one. Adding up many rates of a run or two gives too narrow an interval."""
    alike: dict[tuple[float, int], list[_Sample]] = defaultdict(list)
    for each in samples:
        alike[each.weight, each.runs].append(each)
    return [
        _Sample(weight * len(same), [(1, [x for each in same for x in each.units])], n * len(same))
        for (weight, n), same in alike.items()
    ]


def _total(samples: list[_Sample]) -> float:
    return math.fsum(each.weight * fmean(each.units) for each in samples)


def _interval(samples: list[_Sample], scale: Scale, alpha: float) -> Interval | None:
    if scale.rate:
        return statistics.weighted_sum([(each.weight, _rate(each, alpha)) for each in samples])
    if (fewest := min(len(each.units) for each in samples)) < 2:
        return None
    value, span = _total(samples), scale.span[1] - scale.span[0]
    if (plain := _t_interval(samples, [each.units for each in samples], alpha)) is None:
        sides = sum(abs(each.weight) * len(each.sides) for each in samples)
        width = span if sides <= 1 else span * sides / 2 + abs(value)
        return _of_equal_units(value, fewest, width, alpha) if span > 0 else None
    low, high = (
        _t_interval(samples, [_with_a_rare_unit(s, scale, way) for s in samples], alpha) or plain
        for way in (-1, 1)
    )
    return Interval(value, min(plain.low, low.low), max(plain.high, high.high))


def _t_interval(samples: list[_Sample], units: list[list[float]], alpha: float) -> Interval | None:
    weighted = [(sample.weight, each) for sample, each in zip(samples, units, strict=True)]
    errors = [(weight**2 * statistics.squared_error(each), len(each)) for weight, each in weighted]
    value = math.fsum(weight * fmean(each) for weight, each in weighted)
    return statistics.t_interval(value, errors, alpha) if any(e for e, _ in errors) else None


def _with_a_rare_unit(sample: _Sample, scale: Scale, way: int) -> list[float]:
    """The units, and where they are lopsided one more that lies far out in this direction.

    Scores that crowd against an end, or that often tie, owe their mean to rare runs, which a small
    sample tends to miss. Student's interval alone then holds the truth as seldom as half the time.
    """
    units, (floor, ceiling) = sample.units, scale.span
    way *= 1 if sample.weight > 0 else -1
    shifts = []
    for sign, side in sample.sides:
        centre, spread = fmean(side), math.sqrt(statistics.squared_error(side) * len(side))
        near, far = (scale.low, ceiling) if sign == way else (scale.high, floor)
        if abs(centre - near) <= CROWDED * spread + 1e-9:
            shifts.append(abs(far - centre) / 2)
    ties = Counter(round(unit, 9) for unit in units).most_common(1)[0][1]
    if not shifts and ties > max(1, len(units) / 4):
        shifts.append((ceiling - floor) / 2)
    return [*units, fmean(units) + way * max(shifts)] if shifts else units


def _of_equal_units(value: float, n: int, width: float, alpha: float) -> Interval:
    """A few samples that agree are no certainty: the rest may lie up to ``width`` away."""
    reach = statistics.unseen_share(n, alpha) * width
    return Interval(value, value - reach, value + reach)


def _rate(sample: _Sample, alpha: float) -> Interval:
    units, sides = sample.units, sample.sides
    single_runs = sample.runs == len(units)
    if len(sides) == 1:
        sign, rates = sides[0]
        if single_runs:
            rate = statistics.wilson(round(sum(rates)), len(rates), alpha)
        else:
            rate = statistics.clustered_rate(rates, sample.runs, alpha)
        return statistics.weighted_sum([(sign, rate)])
    if single_runs and sorted(sign for sign, _ in sides) == [-1, 1]:
        return statistics.paired_rates(dict(sides)[1], dict(sides)[-1], alpha)
    value, error = fmean(units), statistics.squared_error(units)
    if not error:
        return _of_equal_units(value, len(units), len(sides) / 2 + abs(value), alpha)
    # As in Bonett and Price's interval, each side gets one more run that might go either way.
    return statistics.t_interval(value, [(error + len(sides) / sample.runs**2, len(units))], alpha)
