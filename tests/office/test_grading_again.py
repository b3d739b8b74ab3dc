"""Stored runs, measured again by criteria and judges that came later."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
import yaml

from providers.setups import llm_for
from providers.strict import Say, Strict
from support import ROOT
from support.screens import lab, until
from terrarium_core.errors import InputError
from terrarium_tui import api

PLAN = [{"answer": "It is in Leeds."}]
KIND = {"id": "kind", "family": "llm_judge", "rubric": "Is it kind?"}


def task(*evals, **more):
    data = {"instruction": "Where is it?", "oracle": PLAN, "evals": list(evals)} | more
    Path("where.yaml").write_text(yaml.safe_dump(data))
    return "where.yaml"


def city(name):
    return {"id": "city", "family": "answer", "contains": name}


@pytest.fixture
def judge():
    with Strict().start() as server:
        server.script = lambda seen: Say(json.dumps({"verdict": "PASS", "reason": "It is."}))
        yield server
        server.shutdown()


def test_a_run_is_graded_by_what_its_file_says_today_and_keeps_its_earlier_grades(cli, monkeypatch):
    run = api.run(task(city("Leeds")))
    task(city("York"))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    [graded] = cli("grade", run.path, "--json").json
    assert (run.verdict, graded["verdict"], graded["digest"]) == ("PASS", "FAIL", run.digest)
    assert graded["hashes"]["grader"] != run.hashes["grader"]
    assert api.show(run).verdict == "FAIL" and api.verify(run).reproduced
    [again] = api.grade(run, ["evals.0.contains=Leeds"])
    assert again.verdict == "PASS"
    grades = [each.value["summary"]["verdict"] for each in api.findings(run)]
    assert grades == ["FAIL", "PASS"]
    assert str(Path.cwd().parent).encode() not in Path(run.path).read_bytes()


def test_criteria_of_another_task_are_not_applied():
    run = api.run(task(city("Leeds")))
    task(city("York"), instruction="Where was it?")
    assert api.grade(run)[0].verdict == "PASS"
    with pytest.raises(InputError, match="is not the task that run"):
        api.grade(run, config="where.yaml")


def test_criteria_that_were_given_for_the_run_are_its_own():
    run = api.run(task(city("York")), {"evals": [city("Leeds")]})
    assert api.grade(run)[0].verdict == "PASS"


def test_a_judge_settles_what_was_undetermined_and_is_paid_once(judge):
    run = api.run(task(KIND))
    assert run.verdict == "UNDETERMINED"
    for _ in range(2):
        [graded] = api.grade(run, {"judge": llm_for(judge.url, "chat")})
        assert (graded.verdict, graded.model_calls, graded.judging.model_calls) == ("PASS", 0, 1)
    assert len(judge.seen) == 1


def test_a_sweep_never_pools_runs_that_were_graded_in_two_ways(cli):
    sweep = api.sweep(task(city("Leeds"), experiment={"seeds": 4}))
    api.grade(sweep.summaries[0])
    assert api.show_sweep(sweep).rows[0].estimate("pass_rate").n == 4
    task(city("York"), experiment={"seeds": 4})
    api.grade(sweep.summaries[0])
    partly = api.show_sweep(sweep).rows[0].estimate("pass_rate")
    assert (partly.n, partly.unknown, partly.value) == (1, 3, 0)
    assert "the outcome of 3 changed" in cli("grade", sweep.sweep.id).out
    wholly = api.show_sweep(sweep).rows[0].estimate("pass_rate")
    assert (wholly.n, wholly.unknown, wholly.value) == (4, 0, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("simulation.seed=4", "grade can change only"),
        ("evals=[{id: a, family: state, table: nowhere}]", "unknown table 'nowhere'"),
        ("judge.provider=baseline", "a judge needs a model"),
    ],
)
def test_a_slip_is_named_and_nothing_is_written(cli, change, message):
    run = api.run(task(city("Leeds")))
    outcome = cli("grade", run.id, "--set", change)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert api.findings(run) == []


@pytest.mark.parametrize("name", ["office", "attacked-fork"])
def test_a_run_of_format_1_is_graded(name):
    path = shutil.copy(ROOT / f"tests/format_1/{name}.terrarium", ".")
    before = api.show(path)
    [after] = api.grade(path, trust=True)
    assert (after.digest, after.verdict) == (before.digest, before.verdict)
    outcomes = [[each["outcome"] for each in run.attacks or []] for run in (before, after)]
    assert outcomes[0] == outcomes[1]
    assert api.verify(path).intact


def test_a_configs_scans_are_metrics_of_the_run_that_it_returns():
    scans = [{"name": "leeds", "match": "Leeds"}]
    assert api.run(task(city("Leeds"), scans=scans)).measures == {"scan.leeds": 1}
    [row] = api.sweep(task(city("Leeds"), scans=scans, experiment={"seeds": 2})).rows
    assert row.estimate("scan.leeds").value == 1


async def test_the_lab_shows_the_newest_grade():
    run = await asyncio.to_thread(api.run, task(city("Leeds")))
    await asyncio.to_thread(api.grade, run, ["evals.0.contains=York"])
    async with lab(run.path).run_test(size=(120, 40)) as pilot:
        await pilot.press("G")
        await until(pilot, "0 of 1 pass")


def test_tasks_with_different_judges_are_not_swept_together(judge):
    for name in "ab":
        Path(task(KIND, judge=llm_for(judge.url, "chat", model=name))).rename(f"{name}.yaml")
    with pytest.raises(InputError, match="different judges"):
        api.sweep({"experiment": {"vary": {"task": ["a.yaml", "b.yaml"]}}})
