"""A quick version of ``benchmarks/calibration.py``. Each model's runs follow from its name."""

import pytest

from support.calibration import SCENARIOS, trials


@pytest.mark.parametrize("name", [name for name in SCENARIOS if "at random" not in name][1:])
def test_intervals_hold_the_truth_and_equal_models_are_not_starred(name, tmp_path):
    dials, experiment = SCENARIOS[name]
    tally = trials(dials, experiment, 2, tmp_path)
    assert (tally["means"], tally["runs"]) == (8, 240)
    assert tally["means_held"] >= 7
    assert tally["starred"] <= 1
    assert (tally["unknown"] > 13) == ("lasting" in name)
