import pytest
from scipy.stats import binomtest

from terrarium_core.analysis.statistics import wilson


@pytest.mark.parametrize("alpha", [0.05, 0.001])
@pytest.mark.parametrize("n", [1, 2, 7, 30, 1000])
def test_the_interval_is_the_one_that_scipy_gives(n, alpha):
    for successes in {0, 1, n // 3, n - 1, n}:
        expected = binomtest(successes, n).proportion_ci(1 - alpha, method="wilson")
        assert wilson(successes, n, alpha)[1:] == pytest.approx(tuple(expected), abs=1e-12)
