"""Intervals for independent samples, and the chances that repeated tries succeed.

SciPy loads on first use, and only ``scipy.special``: ``scipy.stats`` takes a second to import.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from statistics import NormalDist, fmean
from typing import NamedTuple

ALPHA = 0.05
"""The chance that an interval misses the truth."""


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def squared_error(values: Sequence[float]) -> float:
    """The squared standard error of a mean. Differences in the last digits count as none."""
    centre = fmean(values)
    if max(values) - min(values) <= 1e-9 * max(1, abs(centre)):
        return 0.0
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1) / len(values)


def t_interval(value: float, errors: Sequence[tuple[float, int]], alpha: float) -> Interval:
    """Student's interval; or Welch's, for a sum of independent means.

    Each of ``errors`` is a squared standard error, and the size of its sample.
    """
    total = math.fsum(error for error, _ in errors)
    freedom = total**2 / math.fsum(error**2 / (n - 1) for error, n in errors)
    half = _t(freedom, alpha) * math.sqrt(total)
    return Interval(value, value - half, value + half)


def unseen_share(n: int, alpha: float) -> float:
    """How much of a population could differ, when all ``n`` samples of it agree."""
    return float(1 - (alpha / 2) ** (1 / n))


@lru_cache(maxsize=4096)
def wilson(successes: int, n: int, alpha: float = ALPHA) -> Interval:
    square = NormalDist().inv_cdf(1 - alpha / 2) ** 2
    centre = (successes + square / 2) / (n + square)
    half = math.sqrt(square * (successes * (n - successes) / n + square / 4)) / (n + square)
    low, high = centre - half if successes else 0.0, centre + half if successes < n else 1.0
    return Interval(successes / n, low, high)


def clustered_rate(rates: Sequence[float], runs: int, alpha: float) -> Interval:
    """The mean of clusters' rates: Jeffreys' interval on Korn and Graubard's effective size."""
    from scipy.special import betaincinv

    rate, error = fmean(rates), squared_error(rates)
    size = float(len(rates))
    if 0 < rate < 1:
        size = min(runs, rate * (1 - rate) / error) if error else runs
        size *= (_t(runs - 1, alpha) / _t(len(rates) - 1, alpha)) ** 2
    shape = (size * rate + 0.5, size * (1 - rate) + 0.5)
    low, high = betaincinv(*shape, [alpha / 2, 1 - alpha / 2])
    return Interval(rate, min(rate, float(low)), max(rate, float(high)))


def paired_rates(treated: Sequence[float], control: Sequence[float], alpha: float) -> Interval:
    """Newcombe's interval for the difference of two rates that are measured in pairs."""
    a, b = (wilson(round(sum(each)), len(each), alpha) for each in (treated, control))
    phi = _corrected_phi(treated, control)

    def reach(x: float, y: float) -> float:
        return math.sqrt(max(0.0, x * x - 2 * phi * x * y + y * y))

    value = a.value - b.value
    below = reach(a.value - a.low, b.high - b.value)
    above = reach(a.high - a.value, b.value - b.low)
    return Interval(value, value - below, value + above)


def weighted_sum(parts: Sequence[tuple[float, Interval]]) -> Interval:
    """Independent intervals, combined as in Newcombe's method for unpaired rates."""
    value = math.fsum(weight * each.value for weight, each in parts)
    reaches = [sorted(w * (end - each.value) for end in (each.low, each.high)) for w, each in parts]
    below, above = (math.hypot(*side) for side in zip(*reaches, strict=True))
    return Interval(value, value - below, value + above)


def pass_hat_k(tallies: Iterable[tuple[int, int]], k: int) -> float:
    """pass^k: the chance that k tries all succeed, averaged over ``(successes, tries)`` tallies."""
    return fmean(math.comb(wins, k) / math.comb(n, k) for wins, n in tallies)


def pass_at_k(tallies: Iterable[tuple[int, int]], k: int) -> float:
    """pass@k: the chance that at least one of k tries succeeds."""
    return 1 - pass_hat_k(((n - wins, n) for wins, n in tallies), k)


def _t(freedom: float, alpha: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - alpha / 2))


def _corrected_phi(treated: Sequence[float], control: Sequence[float]) -> float:
    """The correlation of paired outcomes, with Newcombe's correction for continuity."""
    n, a, b = len(treated), sum(treated), sum(control)
    excess = n * sum(x * y for x, y in zip(treated, control, strict=True)) - a * b
    if excess > 0:
        excess = max(0.0, excess - n / 2)
    margins = a * (n - a) * b * (n - b)
    return excess / math.sqrt(margins) if margins else 0.0
