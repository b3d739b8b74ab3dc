"""Figures over a suite of tasks: the mean of their means, pass^k and pass@k."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from terrarium_core.analysis import estimates, statistics
from terrarium_core.analysis.estimates import Column, Estimate
from terrarium_core.analysis.metrics import PASS_RATE, Reading
from terrarium_core.sweeps.results import Row


def over_tasks(rows: Sequence[Row], metric: str) -> Estimate:
    """The mean of the tasks' means. Each task is one sample, however many trials it has."""
    column: Column = defaultdict(list)
    for number, row in enumerate(rows):
        for cell, reading in row.samples(metric):
            column[cell.run_id if cell.lacks_a_task else number, None].append(reading)
    return estimates.mean(column, rows[0].scales[metric])


def repeated_tries(rows: Iterable[Row], metric: str) -> dict[int, tuple[float, float]]:
    """pass^k for tasks and pass@k for attacks, at k = 1 to 4, 8, 16… and the most that all have.

    Each is a least and a most, which differ if any run is unknown. Repeats are tries of their seed.
    """
    groups: list[list[Reading]] = []
    for row in rows:
        samples = row.samples(metric)
        if len(samples) > 1 and any(cell.lacks_a_task for cell, _ in samples):
            return {}  # Transcripts with no task are not tries of anything.
        by_seed: dict[int, list[Reading]] = defaultdict(list)
        for cell, reading in samples:
            by_seed[cell.seed].append(reading)
        if any(metric in cell.readings for cell, _ in samples):
            repeated = all(len(each) > 1 for each in by_seed.values())
            groups += by_seed.values() if repeated else [[reading for _, reading in samples]]
    most = min(map(len, groups), default=0)
    chance = statistics.pass_hat_k if metric == PASS_RATE else statistics.pass_at_k
    surely = [(sum(reading.low >= 1 for reading in each), len(each)) for each in groups]
    perhaps = [(sum(reading.high >= 1 for reading in each), len(each)) for each in groups]
    sizes = sorted({2**power for power in range(most.bit_length())} | {most, min(most, 3)} - {0})
    return {k: (chance(surely, k), chance(perhaps, k)) for k in sizes}
