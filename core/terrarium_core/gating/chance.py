"""Exact tests of whether new runs are worse than old ones, and their limit on false alarms.

Were the agents equal, any run of one task and seed could as well have come from the other agent.
So a p-value is the share of all such reshufflings that look at least as bad. Runs are never paired.
A task that both agents always pass has one outcome only, and so uses up none of the allowance.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import NDArray

from terrarium_core.analysis.statistics import ALPHA

SUITE_FLOOR = 0.01
"""The chance of a false alarm that the tasks taken together get, whatever they use singly."""
STEPS = 20
"""The steps to a unit of evidence, which is rounded so that its sums can be counted."""
_SLACK = 1 + 1e-9

Block = tuple[Sequence[float], Sequence[float]]
"""How badly the old runs and the new runs of one task and seed did."""
Chances = NDArray[np.float64]


@dataclass(frozen=True)
class Test:
    """The chance of each outcome if the agents are equal, from best to worst, and the one seen."""

    chances: Chances
    seen: int

    @property
    def tails(self) -> Chances:
        return np.cumsum(self.chances[::-1])[::-1]

    @property
    def p(self) -> float:
        return min(1.0, float(self.tails[self.seen]))

    def size(self, level: float) -> float:
        """The chance that it gives a p-value of ``level`` or less."""
        tails = self.tails
        return float(tails[tails <= level * _SLACK].max(initial=0))


def compared(blocks: Sequence[Block]) -> Test:
    """For passes and fails on one seed, this is Fisher's exact test."""
    values = [[*old, *new] for old, new in blocks]
    widest = max(max(each) - min(each) for each in values) or 1
    two_valued = all(x - min(each) in (0, widest) for each in values for x in each)
    # Rewards are put on a scale of whole steps, which is coarser where there is more to count.
    top = 1 if two_valued else max(1, min(64, 1000 // max(map(len, values))))
    parts, seen = [], 0
    for (old, new), each in zip(blocks, values, strict=True):
        least = min(each)
        steps = [round((x - least) / widest * top) for x in each]
        parts.append(_sums(tuple(sorted(steps)), len(new)))
        seen += sum(steps[len(old) :])
    chances = reduce(np.convolve, parts)
    return Test(chances[chances > 0], int(np.count_nonzero(chances[:seen])))


@lru_cache(maxsize=1024)
def _sums(steps: tuple[int, ...], drawn: int) -> Chances:
    """The chance of each sum, when so many of the steps are drawn."""
    total, ways = sum(steps), math.comb(len(steps), drawn)
    if steps[-1] <= 1:
        rest, sums = len(steps) - total, range(min(total, drawn) + 1)
        return np.array([math.comb(total, k) * math.comb(rest, drawn - k) / ways for k in sums])
    counts = np.zeros((drawn + 1, total + 1))
    counts[0, 0] = 1
    for step in steps:
        counts[1:, step:] += counts[:-1, : total + 1 - step].copy()
    return np.asarray(counts[drawn] / float(ways))


def beyond_chance(tests: Sequence[Test]) -> tuple[float, float]:
    """The highest p-value that stands among so many tests, and the allowance left for the suite.

    This is Holm's method, with each test charged only what it could really give. The suite
    gets half of what is left, so that its floor seldom takes the whole past ``ALPHA``.
    """
    open_tests = sorted((t for t in tests if t.tails[-1] <= ALPHA * _SLACK), key=lambda t: t.p)
    highest = -1.0
    for place, test in enumerate(open_tests):
        if sum(each.size(test.p) for each in open_tests[place:]) > ALPHA * _SLACK:
            break
        highest = test.p * _SLACK
    outcomes: Counter[float] = Counter()
    for test in open_tests:
        for tail, chance in zip(test.tails, test.chances, strict=True):
            outcomes[float(f"{tail:.9g}")] += chance
    used = np.cumsum([outcomes[tail] for tail in sorted(outcomes)])
    left = ALPHA - float(used[used <= ALPHA * _SLACK].max(initial=0))
    return highest, max(SUITE_FLOOR, left / 2)


def together(tests: Sequence[Test]) -> float:
    """One p-value for independent tests: Fisher's combination, against its exact distribution."""
    evidence = [np.rint(-STEPS * np.log(t.tails - t.chances / 2)).astype(int) for t in tests]
    evidence = [each - each[0] for each in evidence]
    seen = sum(int(each[test.seen]) for each, test in zip(evidence, tests, strict=True))
    below, reached = np.zeros(max(seen, 1)), 0.0
    below[0] = 1
    for steps, test in zip(evidence, tests, strict=True):
        after = np.zeros_like(below)
        for step, chance in zip(steps, test.chances, strict=True):
            room = max(0, seen - step)
            after[step : step + room] += chance * below[:room]
            reached += chance * below[room:].sum()
        below = after
    return min(1.0, float(reached)) if seen else 1.0


def repeats_needed(tests: int, seeds: int) -> int:
    """With so many repeats, a fall from always to never stands out among so many tests."""
    repeats = 1
    while math.comb(2 * repeats, repeats) ** seeds < round(tests / ALPHA):
        repeats += 1
    return repeats
