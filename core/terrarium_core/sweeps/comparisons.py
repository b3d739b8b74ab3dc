"""The effect of a varied key: a mean for each of its values, and the differences between them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from msgspec import Struct

from terrarium_core.analysis import estimates
from terrarium_core.analysis.estimates import Column, Estimate, Term
from terrarium_core.analysis.metrics import Scale
from terrarium_core.analysis.statistics import ALPHA
from terrarium_core.sweeps.record import ARM, CASE_KEYS, SUITE, TASK_KEYS, short_key
from terrarium_core.sweeps.results import Results, Row

MAX_VALUES_FOR_ALL_PAIRS = 4
Setting = tuple[tuple[str, str], ...]
Values = tuple[str, ...]
"""One value for each of the keys that are compared."""


class Difference(Struct, frozen=True):
    """``treated`` minus ``control``, with its own 95% interval.

    It is ``significant`` if its interval still excludes zero when widened for a ``family`` of that
    many comparisons. ``paired_by`` is ``seed``, ``task``, or null for independent samples.
    """

    treated: str
    control: str
    estimate: Estimate
    paired_by: str | None
    family: int
    significant: bool


class Contrast(Struct, frozen=True):
    """One key's values. The other keys are fixed as in ``within``, or averaged as in ``across``."""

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


class Interaction(Struct, frozen=True):
    """How much larger one key's difference is at one value of the key ``by`` than at another."""

    key: str
    treated: str
    control: str
    by: str
    metric: str
    within: dict[str, str]
    difference: Difference
    """Its ``treated`` and ``control`` are the two values of ``by``."""


@dataclass(frozen=True)
class _Side:
    """The runs behind one term of a comparison, and the worlds that each cluster of them had."""

    column: Column
    worlds: dict[Hashable, set[Hashable]]

    def pairs_with(self, other: _Side) -> bool:
        """Whether most clusters are on both sides, and are the same worlds there."""
        shared = self.worlds.keys() & other.worlds.keys()
        known = ((self.worlds[each] - {None}, other.worlds[each] - {None}) for each in shared)
        most = 2 * len(shared) >= max(len(self.worlds), len(other.worlds))
        return most and all(not a or not b or a & b for a, b in known)


@dataclass(frozen=True)
class _Slice:
    """The rows that a comparison draws on, by the values of its keys and then by their setting."""

    keys: tuple[str, ...]
    within: dict[str, str]
    across: list[str]
    rows: dict[Values, dict[Setting, Row]]

    @property
    def cluster(self) -> str:
        """Over a suite the tasks are the samples, since a task's seeds tend to agree."""
        tasks = {self._task(setting) for settings in self.rows.values() for setting in settings}
        return "task" if len(tasks) > 1 else "seed"

    @staticmethod
    def _task(setting: Setting) -> Setting:
        return tuple(item for item in setting if item[0] in TASK_KEYS)

    def values(self, place: int) -> list[str]:
        return list(dict.fromkeys(labels[place] for labels in self.rows))

    def sides(self, metric: str) -> dict[Values, _Side]:
        by_task = self.cluster == "task"
        found = {}
        for labels, settings in self.rows.items():
            side = _Side(defaultdict(list), defaultdict(set))
            for setting, row in settings.items():
                task = self._task(setting)
                own = tuple(row.labels.get(key) for key in TASK_KEYS)
                for cell, reading in row.samples(metric):
                    cluster = task if by_task else cell.seed
                    side.column[cluster, setting].append(reading)
                    world = cell.summary and (own, cell.summary.hashes.get("world"))
                    side.worlds[cluster].add(own if by_task else world)
            if side.column:
                found[labels] = side
        return found

    def means(self, sides: dict[Values, _Side], scale: Scale) -> dict[Values, Estimate]:
        columns = {labels: side.column for labels, side in sides.items()}
        columns = _balanced(columns) if self.across else columns
        return {labels: estimates.mean(column, scale) for labels, column in columns.items()}


def _slices_apart(
    rows: Iterable[Row], keys: tuple[str, ...], apart: Callable[[str], bool]
) -> list[_Slice]:
    """A slice for each setting of the other keys that are kept apart. It averages over the rest."""
    found: dict[Setting, _Slice] = {}
    for row in rows:
        if all(key in row.labels for key in keys):
            others = tuple(item for item in row.labels.items() if item[0] not in keys)
            within = tuple(item for item in others if apart(item[0]))
            part = found.setdefault(within, _Slice(keys, dict(within), [], defaultdict(dict)))
            part.across.extend(
                key for key, _ in others if not apart(key) and key not in part.across
            )
            part.rows[tuple(row.labels[key] for key in keys)][others] = row
    return list(found.values())


def _slices(results: Results, keys: tuple[str, ...]) -> tuple[list[_Slice], list[_Slice]]:
    """The averages over the other keys, and then each setting of those by itself.

    Twins are never averaged together, since an attack's presence is no mere setting.
    """
    arms = _slices_apart(results.rows, keys, lambda key: key == ARM)
    averaged = [arm for arm in arms if len({s for each in arm.rows.values() for s in each}) > 1]
    return averaged, _slices_apart(results.rows, keys, lambda _: True)


def means_by(
    rows: Sequence[Row], key: str, metric: str, across: Collection[str]
) -> Iterator[tuple[dict[str, str], Estimate]]:
    """The means that a comparison of ``key`` shows, averaged over ``across``, with their labels."""
    for part in _slices_apart(rows, (key,) if key else (), lambda other: other not in across):
        for labels, mean in part.means(part.sides(metric), rows[0].scales[metric]).items():
            yield part.within | dict(zip(part.keys, labels, strict=True)), mean


def _pairs(labels: list[str]) -> list[tuple[str, str]]:
    """As ``(control, treated)``."""
    if len(labels) <= MAX_VALUES_FOR_ALL_PAIRS:
        return list(combinations(labels, 2))
    return [(labels[0], other) for other in labels[1:]]


class Comparisons:
    """Every comparison that a grid offers. A difference has the same star wherever it is shown.

    There are three families: the main differences, which a sweep prints; the differences of
    differences in those metrics; and all the others together.
    """

    def __init__(self, results: Results) -> None:
        self._results = results
        self._keys = [key for key in results.keys if key not in results.void_keys]
        self._of_cases = bool(results.sweep and results.sweep.figures)
        if self._of_cases:  # They are the samples, so they are in no family of comparisons.
            self._keys = [key for key in self._keys if key not in CASE_KEYS]
        self._slices = {key: _slices(results, (key,)) for key in self._keys}

    @cached_property
    def main_metrics(self) -> list[str]:
        """An exact normalised score says what the joint reward does, on one scale for all seeds."""
        headlines = self._results.headlines
        exact = all(run.optimum_exact is not False for run in self._results.summaries)
        repeated = "joint_reward" if "normalized_score" in headlines and exact else ""
        return [metric for metric in headlines if metric != repeated]

    def of(self, key: str, metric: str) -> list[Contrast]:
        """Averages over the other keys come first, then each setting of them by itself."""
        averaged, single = self._slices.get(key, ([], []))
        if self._of_cases and key in (SUITE, "task"):
            averaged = _slices(self._results, (key,))[0]
        found = (self._contrast(each, metric) for each in (*averaged, *single))
        return [each for each in found if each.means]

    def main(self, key: str, metric: str) -> list[Contrast]:
        """The averaged comparisons where there are any, since they answer in a few lines."""
        found = (self._contrast(each, metric) for each in self._main_slices(key))
        return [each for each in found if each.means]

    def all(self) -> list[Contrast]:
        return [c for key in self._keys for m in self._results.metrics for c in self.of(key, m)]

    def overview(self, metric: str) -> list[Contrast]:
        """For a grid that varies nothing but the seed."""
        means = {row.title: row.estimate(metric) for row in self._results.rows}
        return [Contrast("", metric, {}, [], means, [])] if metric else []

    def interactions(self, metrics: Sequence[str]) -> list[Interaction]:
        found = []
        for part, metric in product(self._crossings, metrics):
            family = self._interaction_family if metric in self.main_metrics else self._other_family
            sides, scale = part.sides(metric), self._scale(metric)
            for (a0, a1), (b0, b1) in _squares(part, sides):
                terms = [(1, (a1, b1)), (-1, (a0, b1)), (-1, (a1, b0)), (1, (a0, b0))]
                signed = [(sign, sides[labels]) for sign, labels in terms]
                gap = _difference(b1, b0, signed, part.cluster, scale, family)
                found.append(
                    Interaction(part.keys[0], a1, a0, part.keys[1], metric, part.within, gap)
                )
        return found

    def _main_slices(self, key: str) -> list[_Slice]:
        """A suite's tasks are its samples. To test each too would only cost the rest its stars."""
        averaged, single = self._slices.get(key, ([], []))
        tasks = {row.labels.get(key) for row in self._results.rows} if key == "task" else ()
        if len(tasks) > (0 if self._results.imported else MAX_VALUES_FOR_ALL_PAIRS):
            return []
        return averaged or single

    def _scale(self, metric: str) -> Scale:
        return self._results.rows[0].scales[metric]

    @cached_property
    def _crossings(self) -> list[_Slice]:
        """An attack's effect comes first in its pair of keys, as that is how people ask of it."""
        keys = sorted((k for k in self._keys if k not in TASK_KEYS), key=lambda key: key != ARM)
        found = (_slices(self._results, pair) for pair in combinations(keys, 2))
        return [part for averaged, single in found for part in averaged or single]

    @cached_property
    def _main_family(self) -> int:
        parts = product(
            (p for key in self._keys for p in self._main_slices(key)), self.main_metrics
        )
        return sum(len(_pairs(list(map(str, part.sides(metric))))) for part, metric in parts)

    @cached_property
    def _interaction_family(self) -> int:
        parts = product(self._crossings, self.main_metrics)
        return sum(len(list(_squares(part, part.sides(metric)))) for part, metric in parts)

    @cached_property
    def _other_family(self) -> int:
        parts = [part for both in self._slices.values() for kind in both for part in kind]
        sizes = (
            math.prod(len(_pairs(part.values(place))) for place in range(len(part.keys)))
            for part in (*parts, *self._crossings)
        )
        return sum(sizes) * len(self._results.metrics)

    def _contrast(self, part: _Slice, metric: str) -> Contrast:
        key, scale = part.keys[0], self._scale(metric)
        found = part.sides(metric)
        sides = {labels[0]: side for labels, side in found.items()}
        is_main = metric in self.main_metrics and any(part is p for p in self._main_slices(key))
        family = self._main_family if is_main else self._other_family
        means = {labels[0]: mean for labels, mean in part.means(found, scale).items()}
        differences = [
            _difference(b, a, [(1, sides[b]), (-1, sides[a])], part.cluster, scale, family)
            for a, b in _pairs(list(sides))
        ]
        return Contrast(key, metric, part.within, part.across, means, differences)


def _squares(
    part: _Slice, sides: dict[Values, _Side]
) -> Iterator[tuple[tuple[str, str], tuple[str, str]]]:
    """Each pair of values of one key with each of the other, where all four were played."""
    for first, second in product(_pairs(part.values(0)), _pairs(part.values(1))):
        if all(labels in sides for labels in product(first, second)):
            yield first, second


def _balanced(columns: dict[Values, Column]) -> dict[Values, Column]:
    """Means over the same blocks, or a value could look good because it lacks the hardest."""
    if not (shared := set.intersection(*map(set, columns.values())) if columns else set()):
        return columns
    return {
        labels: {block: column[block] for block in column if block in shared}
        for labels, column in columns.items()
    }


def _difference(
    treated: str,
    control: str,
    terms: list[tuple[int, _Side]],
    cluster: str,
    scale: Scale,
    family: int,
) -> Difference:
    pairings: list[list[tuple[int, _Side]]] = []
    for term in terms:
        alike = (each for each in pairings if all(term[1].pairs_with(side) for _, side in each))
        if (group := next(alike, None)) is None:
            pairings.append(group := [])
        group.append(term)
    groups: list[list[Term]] = [[(sign, side.column) for sign, side in each] for each in pairings]
    found = estimates.estimate(groups, scale)
    significant = found.excludes_zero and (
        estimates.estimate(groups, scale, ALPHA / max(1, family)).excludes_zero
    )
    paired = len(groups) < len(terms) and len(terms[0][1].worlds) > 1
    return Difference(treated, control, found, cluster if paired else None, family, significant)
