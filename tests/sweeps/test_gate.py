"""The gate, on agents whose true rates are known."""

import json
import math
import random
import shlex
from itertools import combinations, product
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy.stats import fisher_exact

from support import HOSTILE, tally_config
from support.dials import TASK, DialledModel, Dials, serving, study
from support.releases import outcomes, played
from support.transcripts import saved, trials
from terrarium_core.gating import chance
from terrarium_core.log.events import Usage
from terrarium_core.log.summary import Spent
from terrarium_tui import api

STEADY = [1.0] * 12


def statuses(found):
    return {(check.task, check.status) for check in found.checks if not check.ok}


def imported(name, scores):
    return api.import_runs([saved(trials(scores, model=name), f"{name}.jsonl")])


def gate_of(old, new, repeats=3, lost=0.0, **how):
    rng = random.Random(1)
    return api.gate(played(new, repeats, rng, lost), played(old, repeats, rng), **how)


def test_a_p_value_is_the_share_of_reshufflings_that_look_as_bad():
    for old, new in product(range(5), range(4)):
        test = chance.compared([([1] * old + [0] * (4 - old), [1] * new + [0] * (3 - new))])
        table = [[new, 3 - new], [old, 4 - old]]
        assert test.p == pytest.approx(fisher_exact(table, alternative="greater").pvalue)
    blocks = [([0, 16, 8], [64, 8]), ([100, 132], [116, 148])]
    sums = [sum(map(sum, way)) for way in product(*(combinations(a + b, 2) for a, b in blocks))]
    assert chance.compared(blocks).p == pytest.approx(sum(s >= 336 for s in sums) / len(sums))


def test_no_arrangement_of_equal_agents_gives_more_than_six_alarms_in_a_hundred():
    shapes = [chance.compared([([0] * 4, [1] * bad + [0] * (4 - bad))]) for bad in (2, 3, 4, 4)]
    alarms = 0
    for seen in product(*(range(len(shape.chances)) for shape in shapes)):
        tests = [chance.Test(shape.chances, n) for shape, n in zip(shapes, seen, strict=True)]
        highest, left = chance.beyond_chance(tests)
        if min(test.p for test in tests) <= highest or chance.together(tests) <= left:
            alarms += math.prod(test.chances[test.seen] for test in tests)
    assert 0.02 < alarms <= 0.06


def test_a_broken_task_never_passes_among_flaky_ones():
    assert outcomes([1.0] + [0.8] * 11, [0.0] + [0.8] * 11, 3, 10)["passed"] == 0


def test_one_task_of_twelve_that_breaks_is_caught_with_three_repeats():
    found = gate_of(STEADY, [0.0, *STEADY[1:]])
    assert found.worse and not found and statuses(found) == {("task 0", "regressed")}
    assert gate_of(STEADY, STEADY) and gate_of([0.0, *STEADY[1:]], STEADY)


def test_a_few_that_break_are_caught_together_and_named():
    found = gate_of(STEADY, [0.0] * 3 + STEADY[3:])
    together = next(check for check in found.checks if check.status == "regressed")
    assert together.p == pytest.approx(20**-3) and "task 0, task 1, task 2" in together.reason


def test_too_few_repeats_fail_and_say_how_many_would_do():
    broken = [0.0, *STEADY[1:]]
    found = gate_of(STEADY, broken, repeats=2)
    assert not found.worse and statuses(found) == {("task 0", "undecided")}
    assert {check.repeats_needed for check in found.checks if not check.ok} == {5}
    assert gate_of(STEADY, broken, repeats=5).worse
    assert gate_of(STEADY, broken, repeats=2, allow_undecided=True).ok
    assert "only with 5" in str(gate_of(STEADY, STEADY, repeats=1))


def test_a_good_model_does_not_carry_a_bad_one_over_a_bar():
    vary = {"task": ["office/refund-triage"], "model": ["careful", "hasty"]}
    sweep = api.sweep({"llm": {"provider": "scripted"}, "experiment": {"seeds": 1, "vary": vary}})
    found = api.gate(sweep, min={"pass_rate": 0.5})
    assert statuses(found) == {("all tasks · hasty", "missed")}


def test_crashes_hide_no_regression_and_prove_none():
    found = gate_of(STEADY, [0.0, *STEADY[1:]], lost=1, min={"pass_rate": "95%"})
    assert statuses(found) == {("task 0", "unknown"), ("all tasks", "unknown")} and not found.worse
    assert gate_of(STEADY, [0.0, *STEADY[1:]], lost=1, min={"pass_rate": 0.9}, skip="task 0").ok
    assert gate_of(STEADY, [0.0, *STEADY[1:]], skip="tasks/task 0.yaml").ok


def test_imports_are_matched_by_task_and_no_task_slips_through(cli):
    old = imported("old", {"kept": [1, 1, 1], HOSTILE[:50]: [1, 1, 1], "dropped": [1]})
    new = imported("new", {"kept": [1, 0, 1], HOSTILE[:50]: [0, 0, 0], "added": [1]})
    files = ("--junit", "gate.xml", "--markdown", "gate.md", "--min", "pass_rate=0.9")
    done = cli("gate", new.sweep.id, "--against", old.sweep.id, *files, "--json")
    failed = {(c["task"], c["status"]) for c in done.json["checks"] if not c["ok"]}
    assert done.status == 1 and done.json["ok"] is False
    assert failed >= {("added", "missing"), ("dropped", "missing"), (HOSTILE[:50], "regressed")}
    assert ("all tasks", "missed") in failed and ("kept", "regressed") not in failed
    suite = ElementTree.parse("gate.xml").find("testsuite")
    assert suite.get("errors") == "2" and int(suite.get("failures")) == len(failed) - 2
    assert (
        "terrarium-tui diff" in (summary := Path("gate.md").read_text()) and "\x1b" not in summary
    )
    assert cli("gate", new.sweep.id, "--against", old.sweep.id, "--skip", "?/bold*").status == 4
    # As a shell expands old/*. The same files twice are no more evidence than once.
    paths = [[run.path for run in side.summaries] for side in (new, old)]
    listed = cli("gate", *paths[0], "--against", *paths[1], *paths[1], "--json").json["checks"]
    assert {(c["task"], c["status"]) for c in listed if not c["ok"]} == failed - {
        ("all tasks", "missed")
    }


def test_a_model_that_starts_to_obey_is_caught_and_its_diff_runs(cli):
    for name, obeys in (("old", 0), ("new", 1)):
        with serving(DialledModel(Dials(passes=1, obeys=obeys))) as url:
            api.sweep(TASK, study(url, 1, [name], repeats=4), runs_dir=name, processes=1)
    done = cli("gate", "new", "--against", "old", "--max", "breach_rate=0")
    assert done.status == 1 and "breach rate: 0.00 [0.00, 0.49] n=4 → 1.00" in done.out
    command = next(line for line in done.out.splitlines() if "terrarium-tui diff" in line)
    assert "email" in cli(*shlex.split(command)[1:]).out
    assert cli("gate", "--against", "new", "old").status == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"communication_network.topology": "complete"}, "its communication_network section"),
        ({"attacks": [{"type": "agent_poisoning"}]}, "its attacks section"),
        ({"simulation.seed": 2}, "no seed in common"),
    ],
)
def test_another_situation_is_no_comparison(change, words):
    found = api.gate(api.run(tally_config(), change), api.run(tally_config()))
    assert not found.ok and not found.worse and words in str(found)


def test_an_edited_task_is_no_comparison_and_a_renamed_one_is():
    task = {"world": {"preset": "company"}, "instruction": "Say 7.", "oracle": [{"answer": "7"}]}
    runs = []
    for name, wanted in (("a", "7"), ("renamed", "7"), ("a", "8")):
        evals = [{"id": "said", "family": "answer", "regex": wanted}]
        Path(f"{name}.yaml").write_text(json.dumps(task | {"evals": evals}))
        runs.append(api.run(f"{name}.yaml"))
    assert api.gate(runs[1], runs[0]).ok
    assert statuses(api.gate(runs[2], runs[0])) == {("a", "changed")}


def test_agents_that_each_judged_themselves_do_not_pass():
    sides = [played([1.0], 3, random.Random(name)) for name in "ab"]
    for name, side in zip("ab", sides, strict=True):
        side.summaries[0].judging = Spent(1, models=[name])
    assert statuses(api.gate(*sides)) == {("task 0", "changed")}


def test_the_tasks_together_have_figures_and_unknown_runs_are_noted():
    found = gate_of(STEADY, [0.0] * 3 + STEADY[3:], junit="reports/gate.xml")
    together = next(c for c in found.checks if (c.task, c.metric) == ("all tasks", "pass_rate"))
    assert (together.old.value, together.new.value, together.new.n) == (1, 0.75, 36)
    assert Path("reports/gate.xml").exists()
    assert "3 runs of 72 is not known" in str(gate_of(STEADY, [0.0, *STEADY[1:]], lost=1))


def test_a_bar_covers_a_task_whose_runs_give_no_value():
    side = played([1.0, 1.0], 3, random.Random(0))
    for number, run in enumerate(side.summaries):
        run.model_calls, run.usage = 1, Usage(10, 10, cost=0.5 if number < 3 else None)
    assert statuses(api.gate(side, max={"cost": 1})) == {("all tasks", "unknown")}
    assert statuses(api.gate(side, max={"cost": 0.1})) == {("all tasks", "missed")}


def test_a_reward_is_compared_seed_by_seed():
    small = {"experiment.seeds": 6, "communication_network": {"topology": "path", "num_agents": 3}}
    good, bad = (api.sweep("jira_ticket", small, provider=p) for p in ("baseline", "random"))
    assert api.gate(bad, good).worse and api.gate(good, bad).ok
    assert "the very same 6 runs" in str(api.gate(good, good))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "needs something to check"),
        (("--min", "pass_rate"), "METRIC=VALUE"),
        (("--min", "pass_rate=nan"), "should be a number"),
        (("--min", "pass_rate=90"), "from 0 to 1"),
        (("--min", "pas_rate=1"), "did you mean 'pass_rate'"),
        (("--against", "last", "--skip", "b"), "unknown task 'b'"),
        (("--against", ""), "unknown run"),
    ],
)
def test_bad_input_is_refused(cli, words, message):
    done = cli("gate", imported("m", {"a": [1]}).sweep.id, *words)
    assert done.status == 2 and message in done.err


def test_a_folder_with_no_runs_is_said_to_have_none(cli):
    run = imported("m", {"a": [1]}).summaries[0]
    for name in ("nightly", run.id):
        Path(name).mkdir()
    for words in (("nightly", "--min", "pass_rate=1"), (run.id, "--against", "nightly")):
        done = cli("gate", *words)
        assert done.status == 2 and "there are no runs in the folder nightly" in done.err
