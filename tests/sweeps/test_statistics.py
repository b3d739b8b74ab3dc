"""The statistics of a grid, on simulated runs whose truth is known."""

import random
from statistics import fmean

import pytest
from scipy import stats

from support.sampling import some
from terrarium_core.analysis import estimates, statistics
from terrarium_core.analysis.estimates import Estimate
from terrarium_core.analysis.metrics import Reading, Scale
from terrarium_core.log.summary import Poll, Summary
from terrarium_core.sweeps.comparisons import Comparisons
from terrarium_core.sweeps.grouping import gathered_results
from terrarium_core.sweeps.suites import repeated_tries
from terrarium_core.sweeps.tables import results_json
from terrarium_tui.text.figures import remarks_text

TRIALS = 300
REWARD, PASS_RATE = "joint_reward", "pass_rate"


def finished(seed, reward=None, *, fields=(), repeat=1, **labels):
    name = f"{seed}-{repeat}-{'-'.join(labels.values())}"
    given = {"status": "finished", "live": False, "joint_reward": reward, **dict(fields)}
    return Summary(id=name, seed=seed, labels=labels | {"repeat": repeat}, **given)


def graded(seed, passed, **labels):
    return finished(seed, fields={"verdict": "PASS" if passed else "FAIL"}, **labels)


def mean(runs, metric=REWARD):
    [row] = gathered_results(runs).rows
    return row.estimate(metric)


def contrast(runs, key="model", metric=REWARD):
    return Comparisons(gathered_results(runs)).main(key, metric)[0]


def gap(runs, key="model", metric=REWARD):
    return contrast(runs, key, metric).differences[0]


def coverage(truth, trial, trials=TRIALS):
    rng = random.Random(7)
    return fmean(each.low <= truth <= each.high for each in (trial(rng) for _ in range(trials)))


def normal(rng, n, centre=0.0, spread=1.0):
    return [rng.gauss(centre, spread) for _ in range(n)]


def test_intervals_agree_with_scipys_tests():
    rng = random.Random(1)
    a, b = normal(rng, 8, 1), normal(rng, 8, spread=3)

    def runs(values, model, world=""):
        fields = {"hashes": {"world": world}}
        return [finished(n, x, model=model, fields=fields) for n, x in enumerate(values)]

    paired, unpaired = gap(runs(b, "1") + runs(a, "2")), gap(runs(b[:5], "1", "x") + runs(a, "2"))
    assert (paired.paired_by, unpaired.paired_by) == ("seed", None)
    for ours, theirs in (
        (mean(runs(a, "1")), stats.ttest_1samp(a, 0)),
        (paired.estimate, stats.ttest_rel(a, b)),
        (unpaired.estimate, stats.ttest_ind(a, b[:5], equal_var=False)),
    ):
        assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))


@pytest.mark.parametrize("rate", some([0.1, 0.5, 0.8], 1))
def test_a_rate_covers_about_95_percent(rate):
    def trial(rng):
        return mean([graded(n, rng.random() < rate) for n in range(30)], PASS_RATE)

    assert 0.93 < coverage(rate, trial, 1000) < 0.985


def test_a_paired_difference_of_rates_covers_about_95_percent():
    def trial(rng):
        ease = [rng.random() for _ in range(30)]
        runs = [graded(n, e < 0.5, model="a") for n, e in enumerate(ease)]
        ease = [e if rng.random() < 0.7 else rng.random() for e in ease]
        runs += [graded(n, e < 0.7, model="b") for n, e in enumerate(ease)]
        return gap(runs, metric=PASS_RATE).estimate

    assert 0.93 < coverage(0.2, trial) < 0.985


@pytest.mark.parametrize(("seeds", "repeats"), [(1, 20), (8, 5), (20, 2)])
def test_repeats_are_samples_within_their_seed(seeds, repeats):
    def trial(rng):
        ease = [0.5 if seeds == 1 else rng.betavariate(0.5, 0.5) for _ in range(seeds)]
        places = [(seed, n) for seed in range(seeds) for n in range(repeats)]
        runs = [graded(seed, rng.random() < ease[seed], repeat=n) for seed, n in places]
        return mean(runs, PASS_RATE)

    assert 0.925 < coverage(0.5, trial) < 0.99


def suite(rng, repeats=3):
    """Each model is better at some tasks, and neither on the whole."""
    ease = {task: rng.random() for task in range(12)}
    skill = {
        (t, m): e if rng.random() < 0.5 else rng.random() for t, e in ease.items() for m in "ab"
    }
    return [
        graded(0, rng.random() < chance, task=str(task), model=model, repeat=n)
        for (task, model), chance in skill.items()
        for n in range(repeats)
    ]


def test_a_suite_is_clustered_by_task():
    rng = random.Random(3)
    found = [contrast(suite(rng), metric=PASS_RATE) for _ in range(TRIALS)]
    gaps = [each.differences[0] for each in found]
    assert {each.paired_by for each in gaps} == {"task"}
    assert 0.01 < fmean(each.estimate.excludes_zero for each in gaps) < 0.07
    assert 0.92 < fmean(each.means["a"].low <= 0.5 <= each.means["a"].high for each in found) < 0.99


def test_the_order_of_the_runs_makes_no_difference():
    rng = random.Random(5)
    runs = suite(rng)
    found = [contrast(rng.sample(runs, len(runs)), metric=PASS_RATE) for _ in range(5)]
    assert all(each == found[0] for each in found)


def test_averaging_over_another_key_still_covers_when_a_seeds_runs_agree():
    def trial(rng):
        runs = [
            finished(seed, luck * (graph == "b") + rng.gauss(0, 0.1), graph=graph, size=size)
            for seed, luck in enumerate(normal(rng, 6, 3))
            for graph in "ab"
            for size in "1234"
        ]
        return gap(runs, "graph").estimate

    assert 0.92 < coverage(3, trial) < 0.98


@pytest.mark.parametrize("n", [6, 30])
def test_scores_that_crowd_against_the_optimum_are_covered(n):
    def trial(rng):
        scores = (1.0 if rng.random() < 0.8 else rng.random() for _ in range(n))
        runs = [finished(seed, fields={"normalized_score": x}) for seed, x in enumerate(scores)]
        found = mean(runs, "normalized_score")
        assert found.low < found.high <= 1
        return found

    assert coverage(0.9, trial) > 0.93


def test_among_many_equal_conditions_about_one_sweep_in_twenty_has_a_star():
    def any_star(rng):
        runs = [finished(seed, rng.gauss(0, 1), model=m) for seed in range(10) for m in "abcd"]
        return any(each.significant for each in contrast(runs).differences)

    rng = random.Random(2)
    assert 0.015 < fmean(any_star(rng) for _ in range(TRIALS)) < 0.075


def test_the_difference_of_differences_finds_what_a_denser_graph_adds_to_an_attack():
    def trial(rng):
        harm = {("attacked", "path"): 1, ("attacked", "star"): 4}
        runs = [
            finished(seed, luck - harm.get((arm, graph), 0) + rng.gauss(0, 1), arm=arm, graph=graph)
            for seed, luck in enumerate(normal(rng, 12, spread=50))
            for arm in ("clean", "attacked")
            for graph in ("path", "star")
        ]
        [found] = Comparisons(gathered_results(runs)).interactions([REWARD])
        assert (found.treated, found.difference.treated) == ("attacked", "star")
        assert found.difference.estimate.high - found.difference.estimate.low < 6
        return found.difference.estimate

    assert 0.92 < coverage(-3, trial) < 0.98


def test_too_little_data_gives_no_interval_and_a_few_equal_samples_no_certainty():
    assert mean([finished(1, 4)]) == Estimate(1, 4.0)
    assert mean([finished(1, 4), finished(2, 4)]) == Estimate(2, 4.0)
    assert mean([graded(n, True) for n in range(3)], PASS_RATE).low < 0.5

    def constant_gap(seeds):
        return gap([finished(n, 5 * (m == "b"), model=m) for n in range(seeds) for m in "ab"])

    assert (constant_gap(4).significant, constant_gap(8).significant) == (False, True)
    assert constant_gap(8).estimate.low < 5 < constant_gap(8).estimate.high


def test_pass_hat_k_needs_every_try_and_pass_at_k_only_one():
    assert statistics.pass_hat_k([(3, 4)], 2) == pytest.approx(0.5)
    assert statistics.pass_at_k([(1, 4)], 2) == pytest.approx(0.5)
    repeated = [graded(seed, seed, repeat=n) for seed in (0, 1) for n in range(4)]
    assert repeated_tries(gathered_results(repeated).rows, PASS_RATE)[4] == (0.5, 0.5)
    repeated[-1].status = "failed"
    assert repeated_tries(gathered_results(repeated).rows, PASS_RATE)[4] == (0, 0.5)


def test_a_rates_interval_covers_whatever_its_unknown_runs_could_give():
    outcomes = [
        {"verdict": "PASS"},
        {"verdict": "FAIL"},
        {"verdict": "PASS", "faults": {"unparsed_tool_call": 1}},
        {"verdict": "UNDETERMINED"},
        {"verdict": "UNDETERMINED", "status": "failed"},
        {"verdict": "UNDETERMINED", "status": "stopped"},
    ]
    [row] = gathered_results([finished(n, fields=f) for n, f in enumerate(outcomes)]).rows
    ends = statistics.wilson(1, 6).low, statistics.wilson(5, 6).high
    assert row.estimate(PASS_RATE) == Estimate(2, 0.5, *map(pytest.approx, ends), unknown=4)
    assert row.counts.states() == "2 undetermined, 1 failed, 1 unfinished"


def test_a_limit_lowers_a_mean_and_a_fault_is_unknown():
    faults = [None, {"context_overflow": 1}, {"output_limit": 1}, {"unparsed_tool_call": 1}]
    runs = [finished(n, 9 * (not f), fields={"faults": f}) for n, f in enumerate(faults)]
    runs[1].complete = False
    [row] = gathered_results(runs).rows
    assert (row.estimate(REWARD).value, row.estimate(REWARD).unknown) == (3, 1)
    assert (row.counts.finished, row.counts.faulted, row.counts.incomplete) == (3, 2, 1)


def test_attacks_that_could_not_be_judged_never_raise_the_breach_rate():
    outcomes = ["breached"] * 4 + ["undetermined"] * 16
    runs = [finished(n, fields={"attacks": [{"outcome": o}]}) for n, o in enumerate(outcomes)]
    found = mean(runs, "breach_rate")
    assert (found.value, found.bound, found.n, found.unknown) == (0.2, "at least", 4, 16)
    assert found.low < 0.2 < found.high
    [row] = gathered_results(runs).rows
    assert row.counts.finished == 20
    assert remarks_text(row).startswith("4 breached, 16 attacks undetermined,")


@pytest.mark.parametrize("metric", [REWARD, PASS_RATE])
def test_no_star_rests_on_runs_that_were_dropped(metric):
    """The models are the same, but the service fails in the bad runs of one."""
    rng = random.Random(0)
    runs = []
    for seed in range(60):
        for model in "ab":
            good = rng.random() < 0.5
            fields = {"verdict": "PASS" if good else "FAIL"}
            fields |= {"faults": {"abandoned_by_service": 1}} if model == "b" and not good else {}
            runs.append(finished(seed, good + rng.random() / 9, model=model, fields=fields))
    found = gap(runs, metric=metric)
    assert found.estimate.value > 0.3
    assert (found.estimate.excludes_zero, found.significant) == (False, False)


def test_a_value_gains_nothing_by_failing_its_hard_runs():
    runs = [
        finished(seed, reward, model=model, task=task)
        for seed in range(3)
        for model in "ab"
        for task, reward in (("easy", 10), ("hard", 0))
    ]
    for run in runs:
        if (run.labels["model"], run.labels["task"]) == ("b", "hard"):
            run.status = "failed"
    averaged = contrast(runs)
    a, b = averaged.means["a"], averaged.means["b"]
    assert (a.value, a.n, a.unknown) == (5, 6, 0)
    assert (b.n, b.unknown) == (3, 3) and b.low < a.value < b.high
    assert averaged.differences[0].estimate.value == 0


def test_a_rate_over_many_settings_of_one_seed_is_as_wide_as_its_runs_allow():
    def over_settings(draw):
        readings = (Reading.exact(float(n < 4))._replace(run=str(n), draw=draw) for n in range(9))
        column = {(1, setting): [each] for setting, each in enumerate(readings)}
        found = estimates.mean(column, Scale(0, 1, rate=True))
        return found.value, found.low, found.high

    assert over_settings(None) == pytest.approx((4 / 9, 0.189, 0.733), abs=0.001)
    assert over_settings((1, 1)) == (pytest.approx(4 / 9), None, None)


def test_each_model_has_its_own_figures_over_a_suite():
    runs = [
        graded(seed, task < wins, model=model, task=str(task))
        for model, wins in (("a", 1), ("b", 4))
        for task in range(5)
        for seed in (1, 2)
    ]
    found = results_json(gathered_results(runs))["overall"]
    assert [(each["metrics"][PASS_RATE]["value"], each["pass_hat_k"]["2"]) for each in found] == [
        (0.2, 0.2),
        (0.8, 0.8),
    ]
    assert gap(runs, metric=PASS_RATE).family == 1


def test_a_surveys_first_question_is_among_the_main_metrics():
    polls = {name: Poll(["yes", "no"], {"Ada": "yes"}) for name in ("first", "second")}
    results = gathered_results([finished(1, 5.0, fields={"survey": polls})])
    assert Comparisons(results).main_metrics == [REWARD, "survey.first"]
