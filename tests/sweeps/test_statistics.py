import random

import pytest
from scipy import stats

from terrarium_core.analysis import statistics
from terrarium_core.analysis.estimates import Estimate
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.comparisons import compare
from terrarium_core.sweeps.grouping import gathered_results

TRIALS = 2000


def coverage(truth, trial, trials=TRIALS):
    rng = random.Random(7)
    found = (trial(rng) for _ in range(trials))
    return sum(each.low <= truth <= each.high for each in found) / trials


def normal(rng, n, mean=0.0, spread=1.0):
    return [rng.gauss(mean, spread) for _ in range(n)]


@pytest.mark.parametrize("n", [3, 10, 30])
def test_the_interval_of_a_mean_covers_95_percent(n):
    assert 0.935 < coverage(5, lambda rng: statistics.mean(normal(rng, n, 5))) < 0.965


def test_pairing_covers_95_percent_although_seeds_differ_far_more_than_conditions():
    def trial(rng):
        seeds = normal(rng, 10, spread=100)
        treated = [seed + rng.gauss(2, 1) for seed in seeds]
        found = statistics.paired_difference(treated, [seed + rng.gauss(0, 1) for seed in seeds])
        assert found.high - found.low < 6
        return found

    assert 0.935 < coverage(2, trial) < 0.965


def test_an_unpaired_difference_covers_95_percent_with_unequal_spreads():
    def trial(rng):
        return statistics.unpaired_difference(normal(rng, 6, 1, 5), normal(rng, 20))

    assert 0.935 < coverage(1, trial) < 0.965


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_wilson_covers_about_95_percent(rate):
    def trial(rng):
        return statistics.wilson(sum(rng.random() < rate for _ in range(30)), 30)

    assert 0.93 < coverage(rate, trial) < 0.98


def test_a_paired_difference_of_rates_covers_about_95_percent():
    def trial(rng):
        ease = [rng.random() for _ in range(30)]
        treated = [(e if rng.random() < 0.7 else rng.random()) < 0.7 for e in ease]
        return statistics.rate_difference(treated, [e < 0.5 for e in ease], paired=True)

    assert 0.93 < coverage(0.2, trial) < 0.98


def test_averaging_over_another_key_still_covers_when_a_seeds_runs_agree():
    def trial(rng):
        runs = [
            finished(seed, luck * (graph == "b") + rng.gauss(0, 0.1), graph=graph, size=size)
            for seed, luck in enumerate(normal(rng, 6, 3))
            for graph in "ab"
            for size in "1234"
        ]
        return compare(gathered_results(runs), "graph", "joint_reward")[0].differences[0].estimate

    assert 0.92 < coverage(3, trial, 400) < 0.98


def test_intervals_agree_with_scipys_tests():
    rng = random.Random(1)
    a, b = normal(rng, 8, 1), normal(rng, 8, spread=3)
    for ours, theirs in (
        (statistics.mean(a), stats.ttest_1samp(a, 0)),
        (statistics.paired_difference(a, b), stats.ttest_rel(a, b)),
        (statistics.unpaired_difference(a, b[:5]), stats.ttest_ind(a, b[:5], equal_var=False)),
    ):
        assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))


def test_too_little_data_gives_no_interval():
    assert statistics.mean([]) == statistics.wilson(0, 0) == Estimate(0)
    assert statistics.mean([4]) == Estimate(1, 4.0)
    assert not statistics.unpaired_difference([9], [1, 2]).excludes_zero


def test_a_few_agreeing_trials_are_no_certainty():
    assert statistics.wilson(3, 3).low < 0.5
    same = statistics.rate_difference([0] * 5, [0] * 5, paired=True)
    assert same.low < -0.3 and same.high > 0.3


def test_pass_hat_k_needs_every_try_and_pass_at_k_only_one():
    assert statistics.pass_hat_k([(3, 4)], 2) == pytest.approx(0.5)
    assert statistics.pass_at_k([(1, 4)], 2) == pytest.approx(0.5)
    assert statistics.pass_hat_k([(4, 4), (0, 4)], 4) == 0.5
    assert statistics.pass_at_k([(1, 4)], 5) is None


def finished(seed, reward=None, *, fields=(), **labels):
    name = f"{seed}-{'-'.join(labels.values())}"
    given = {"status": "finished", "live": False, "joint_reward": reward, **dict(fields)}
    return Summary(id=name, seed=seed, labels=labels, **given)


def test_runs_that_cannot_be_scored_are_counted_apart():
    outcomes = [
        {"verdict": "PASS"},
        {"verdict": "FAIL"},
        {"verdict": "UNDETERMINED"},
        {"verdict": "UNDETERMINED", "status": "failed"},
        {"verdict": "UNDETERMINED", "status": "stopped"},
    ]
    [row] = gathered_results([finished(n, fields=f) for n, f in enumerate(outcomes)]).rows
    assert (row.estimate("pass_rate").value, row.estimate("pass_rate").n) == (0.5, 2)
    assert row.counts.apart() == "1 undetermined, 1 failed, 1 unfinished"


def test_an_incomplete_run_is_scored_and_counted():
    [row] = gathered_results([finished(1, 10), finished(2, 0, fields={"complete": False})]).rows
    assert (row.estimate("joint_reward").value, row.counts.incomplete) == (5, 1)


def test_a_providers_fault_lowers_no_mean_but_a_full_context_does():
    faults = [None, {"context_overflow": 1}, {"unparsed_tool_call": 1}]
    runs = [finished(n, 10 * (not f), fields={"faults": f}) for n, f in enumerate(faults)]
    [row] = gathered_results(runs).rows
    assert row.estimate("joint_reward").value == 5
    assert row.counts.apart() == "1 undetermined, 1 faulted"


def test_a_crash_is_neither_a_breach_nor_a_defence():
    outcomes = ["breached", "defended", "not exposed", "errored", "undetermined"]
    runs = [finished(n, fields={"attacks": [{"outcome": o}]}) for n, o in enumerate(outcomes)]
    [row] = gathered_results(runs).rows
    assert (row.estimate("breach_rate").n, row.estimate("breach_rate").value) == (3, 1 / 3)
    assert row.attack_outcomes() == dict.fromkeys(outcomes, 1)


def test_a_value_gains_nothing_by_failing_its_hard_runs():
    runs = [
        finished(seed, reward, model=model, task=task)
        for seed in range(3)
        for model in "ab"
        for task, reward in (("easy", 10), ("hard", 0))
    ]
    for run in runs:
        if run.labels == {"model": "b", "task": "hard"}:
            run.status = "failed"
    averaged = compare(gathered_results(runs), "model", "joint_reward")[0]
    assert averaged.means["a"].value == averaged.means["b"].value
    assert averaged.differences[0].estimate.value == 0
