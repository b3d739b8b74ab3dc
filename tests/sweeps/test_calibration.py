"""A quick version of ``benchmarks/calibration.py``. Each model's runs follow from its name."""

import pytest

from support.calibration import SCENARIOS, trials
from support.sampling import LONG, some

SWEEPS = 2 if LONG else 1


@pytest.mark.parametrize("name", some(SCENARIOS, 1))
def test_intervals_hold_the_truth_and_equal_models_are_not_starred(name, tmp_path):
    dials, experiment = SCENARIOS[name]
    tally = trials(dials, experiment, SWEEPS, tmp_path)
    assert (tally["means"], tally["runs"]) == (4 * SWEEPS, 120 * SWEEPS)
    assert tally["means_held"] >= tally["means"] - 1
    assert tally["starred"] < SWEEPS
    assert (tally["unknown"] > 6.5 * SWEEPS) == ("lasting" in name)
