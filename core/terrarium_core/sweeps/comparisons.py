"""The effect of one varied key: a mean for each of its values, and differences paired by seed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from msgspec import Struct

from terrarium_core.analysis import statistics
from terrarium_core.analysis.statistics import Estimate
from terrarium_core.sweeps.record import ARM
from terrarium_core.sweeps.results import RATES, Results, Row, estimate

MAX_VALUES_FOR_ALL_PAIRS = 4

_Block = tuple[int, int]
"""A setting of the other keys, and a seed: runs in one block differ only in the compared key."""

_Column = dict[_Block, float]


class Difference(Struct, frozen=True):
    """``treated`` minus ``control``."""

    treated: str
    control: str
    estimate: Estimate


class Contrast(Struct, frozen=True):
    """The other keys are fixed as in ``within``, or averaged over as in ``across``."""

    key: str
    metric: str
    within: dict[str, str]
    across: list[str]
    means: dict[str, Estimate]
    differences: list[Difference]

    @property
    def title(self) -> str:
        averaged = [f"averaged over {', '.join(map(short_key, self.across))}"] * bool(self.across)
        fixed = [f"{short_key(key)} {label}" for key, label in self.within.items()]
        return " · ".join([*fixed, *averaged])


def short_key(key: str) -> str:
    """``communication_network.topology`` as ``topology``."""
    return key.rpartition(".")[2] if not key.rpartition(".")[2].isdecimal() else key


def key_names(keys: Sequence[str]) -> dict[str, str]:
    """Short names, where they still tell the keys apart."""
    short = [short_key(key) for key in keys]
    return {
        key: name if short.count(name) == 1 else key for key, name in zip(keys, short, strict=True)
    }


def compare(results: Results, key: str, metric: str) -> list[Contrast]:
    """Averages over the other keys come first, then each setting of them by itself.

    Twins are never averaged together, since an attack's presence is no mere setting.
    """
    settings: dict[tuple[tuple[str, str], ...], list[Row]] = defaultdict(list)
    for row in results.rows:
        if key in row.labels:
            settings[tuple(item for item in row.labels.items() if item[0] != key)].append(row)
    arms: dict[str | None, list[tuple[dict[str, str], list[Row]]]] = defaultdict(list)
    for others, rows in settings.items():
        arms[dict(others).get(ARM)].append((dict(others), rows))
    averaged = []
    for arm, members in arms.items():
        if len(members) > 1:
            across = list(dict.fromkeys(k for others, _ in members for k in others if k != ARM))
            within = {} if arm is None else {ARM: arm}
            averaged.append(_compare(key, metric, within, across, [rows for _, rows in members]))
    single = [_compare(key, metric, dict(others), [], [rows]) for others, rows in settings.items()]
    return [each for each in (*averaged, *single) if any(m.n for m in each.means.values())]


def overview(results: Results, metric: str) -> list[Contrast]:
    """For a sweep that varies nothing but the seed."""
    means = {row.title: row.estimate(metric) for row in results.rows}
    return [Contrast("", metric, {}, [], means, [])] if metric else []


def main_comparisons(results: Results, key: str, metric: str) -> list[Contrast]:
    """The averaged comparisons where there are any, since they answer in a few lines."""
    found = compare(results, key, metric)
    return [each for each in found if each.across] or found


def _compare(
    key: str, metric: str, within: dict[str, str], across: list[str], settings: list[list[Row]]
) -> Contrast:
    columns: dict[str, _Column] = defaultdict(dict)
    seen: set[tuple[str, ...]] = set()
    for number, rows in enumerate(settings):
        # Two settings can be the very same runs, as clean twins are, and must count once.
        if (runs := tuple(cell.run_id for row in rows for cell in row.runs[:1])) in seen:
            continue
        seen.add(runs)
        for row in rows:
            values = row.column(metric).items()
            columns[row.labels[key]] |= {(number, place): value for place, value in values}
    scored = {label: column for label, column in columns.items() if column}
    if across and scored:
        # Otherwise a value could look good only because its hardest runs had failed.
        shared = set.intersection(*map(set, scored.values()))
        balanced = {
            k: {b: v for b, v in column.items() if b in shared} for k, column in scored.items()
        }
    else:
        balanced = scored
    means = {label: _mean(metric, balanced.get(label, {})) for label in columns}
    labels = list(scored)
    pairs = (
        combinations(labels, 2)
        if len(labels) <= MAX_VALUES_FOR_ALL_PAIRS
        else ((labels[0], other) for other in labels[1:])
    )
    differences = [Difference(b, a, _difference(metric, scored[b], scored[a])) for a, b in pairs]
    return Contrast(key, metric, within, across, means, differences)


def _by_seed(column: _Column) -> list[float]:
    """Runs on one seed share an instance, so only seeds are independent."""
    seeds: dict[int, list[float]] = defaultdict(list)
    for (_, place), value in column.items():
        seeds[place].append(value)
    return [fmean(values) for values in seeds.values()]


def _mean(metric: str, column: _Column) -> Estimate:
    seeds = _by_seed(column)
    if metric not in RATES or len(seeds) == len(column):
        return estimate(metric, seeds)
    return _wider(estimate(metric, list(column.values())), statistics.mean(seeds), 0.0)


def _difference(metric: str, treated: _Column, control: _Column) -> Estimate:
    blocks = [block for block in treated if block in control]
    over_seeds = statistics.mean(_by_seed({b: treated[b] - control[b] for b in blocks}))
    if metric not in RATES:
        return over_seeds
    over_runs = statistics.rate_difference(
        [treated[b] for b in blocks], [control[b] for b in blocks], paired=True
    )
    return over_runs if over_seeds.n == over_runs.n else _wider(over_runs, over_seeds, -1.0)


def _wider(over_runs: Estimate, over_seeds: Estimate, floor: float) -> Estimate:
    """A rate's interval over runs is too narrow if a seed's runs agree; over seeds, if all do."""
    lows = [low for low in (over_runs.low, over_seeds.low) if low is not None]
    highs = [high for high in (over_runs.high, over_seeds.high) if high is not None]
    return Estimate(over_runs.n, over_runs.value, max(floor, min(lows)), min(1.0, max(highs)))
