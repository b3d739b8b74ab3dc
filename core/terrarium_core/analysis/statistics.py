"""Estimates with 95% intervals.

SciPy loads on first use. Means need only ``scipy.special``, which costs a fraction of
``scipy.stats``.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

CONFIDENCE = 0.95


class Estimate(Struct, frozen=True):
    """``value`` is null with no data, and the bounds are null with too little for an interval."""

    n: int
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def mean(values: Sequence[float]) -> Estimate:
    """The mean, with Student's t interval."""
    n = len(values)
    if n < 2:
        return Estimate(n, float(values[0]) if values else None)
    return _t_interval(n, statistics.fmean(values), _squared_error(values), n - 1)


def paired_difference(treated: Sequence[float], control: Sequence[float]) -> Estimate:
    """The mean of ``treated[i] - control[i]``; ``n`` counts pairs."""
    return mean([a - b for a, b in zip(treated, control, strict=True)])


def unpaired_difference(treated: Sequence[float], control: Sequence[float]) -> Estimate:
    """The difference of two means, with Welch's interval; ``n`` is the smaller sample's size."""
    n = min(len(treated), len(control))
    value = statistics.fmean(treated) - statistics.fmean(control) if n else None
    if value is None or n < 2:
        return Estimate(n, value)
    a, b = _squared_error(treated), _squared_error(control)
    spread = a * a / (len(treated) - 1) + b * b / (len(control) - 1)
    return _t_interval(n, value, a + b, (a + b) ** 2 / spread if spread else n - 1)


@lru_cache(maxsize=4096)
def wilson(successes: int, n: int) -> Estimate:
    """A rate, with Wilson's score interval."""
    if n == 0:
        return Estimate(0)
    from scipy.stats import binomtest

    low, high = binomtest(successes, n).proportion_ci(CONFIDENCE, method="wilson")
    return Estimate(n, successes / n, float(low), float(high))


def rate_difference(
    treated: Sequence[float], control: Sequence[float], *, paired: bool
) -> Estimate:
    """The difference of two rates of 0s and 1s, with Newcombe's interval built from Wilson's.

    A t interval would claim certainty whenever a few trials happen to agree.
    """
    a, b = (wilson(round(sum(each)), len(each)) for each in (treated, control))
    if a.value is None or a.low is None or a.high is None:
        return Estimate(0)
    if b.value is None or b.low is None or b.high is None:
        return Estimate(0)
    phi = _corrected_phi(treated, control) if paired else 0.0

    def reach(x: float, y: float) -> float:
        return math.sqrt(max(0.0, x * x - 2 * phi * x * y + y * y))

    value = a.value - b.value
    below, above = (
        reach(a.value - a.low, b.high - b.value),
        reach(a.high - a.value, b.value - b.low),
    )
    return Estimate(min(a.n, b.n), value, value - below, value + above)


def pass_hat_k(tallies: Iterable[tuple[int, int]], k: int) -> float | None:
    """pass^k: the chance that k tries all succeed, averaged over ``(successes, tries)`` tallies.

    It is null if any tally has fewer than k tries.
    """
    tallies = list(tallies)
    if not tallies or any(n < k for _, n in tallies):
        return None
    return statistics.fmean(math.comb(wins, k) / math.comb(n, k) for wins, n in tallies)


def pass_at_k(tallies: Iterable[tuple[int, int]], k: int) -> float | None:
    """pass@k: the chance that at least one of k tries succeeds."""
    all_fail = pass_hat_k(((n - wins, n) for wins, n in tallies), k)
    return None if all_fail is None else 1 - all_fail


def _squared_error(values: Sequence[float]) -> float:
    centre = statistics.fmean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1) / len(values)


def _t_interval(n: int, value: float, squared_error: float, freedom: float) -> Estimate:
    from scipy.special import stdtrit

    half = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(squared_error)
    return Estimate(n, value, value - half, value + half)


def _corrected_phi(treated: Sequence[float], control: Sequence[float]) -> float:
    """The correlation of paired outcomes, with Newcombe's correction for continuity."""
    n, a, b = len(treated), sum(treated), sum(control)
    excess = n * sum(x * y for x, y in zip(treated, control, strict=True)) - a * b
    if excess > 0:
        excess = max(0.0, excess - n / 2)
    margins = a * (n - a) * b * (n - b)
    return excess / math.sqrt(margins) if margins else 0.0
