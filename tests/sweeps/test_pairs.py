"""The size that is given beside a paired difference."""

from terrarium_core.analysis.estimates import estimate
from terrarium_core.analysis.metrics import UNKNOWN, Reading, Scale


def column(name, known):
    readings = {seed: Reading.exact(known[seed]) if seed in known else UNKNOWN for seed in range(4)}
    return {(seed, ""): [each._replace(run=f"{name}{seed}")] for seed, each in readings.items()}


def test_n_counts_only_the_pairs_in_which_both_runs_are_known():
    treated, control = column("a", {0: 1, 2: 0.75}), column("b", {1: 0.5, 2: 0, 3: 0.5})
    found = estimate([[(1, treated), (-1, control)]], Scale(low=0, high=1))
    assert (found.n, found.value, found.unknown) == (1, 0.75, 3)
