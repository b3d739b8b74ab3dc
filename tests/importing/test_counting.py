"""The figures of an import."""

import gzip
import json
import os
from pathlib import Path

import pytest

from support.sweeping import tally_sweep
from support.transcripts import chat, saved, trials
from terrarium_tui import api

REAL = os.environ.get("TAU_BENCH_AIRLINE")
"""The path of tau-bench's gpt-4o-airline.json, gzipped."""


def rate(document, place=0):
    return document["overall"][place]["metrics"]["pass_rate"]


@pytest.mark.skipif(not REAL, reason="set TAU_BENCH_AIRLINE to its published transcripts")
def test_tau_bench_gives_its_published_figures_and_exports_unchanged(cli):
    published = {"1": "0.420", "2": "0.273", "3": "0.220", "4": "0.200"}
    text = " ".join(cli("import", REAL).out.split())
    assert " ".join(f"pass^{k} {figure}" for k, figure in published.items()) in text
    document = cli("import", REAL, "--json").json
    assert {k: f"{chance:.3f}" for k, chance in document["pass_hat_k"].items()} == published
    given = json.loads(gzip.decompress(Path(REAL).read_bytes()))
    rows = api.rows(document["id"], "messages")
    assert {(r["task"], r["trial"]): (r["score"], r["messages"], r["metadata"]) for r in rows} == {
        (r["task_id"], r["trial"]): (r["reward"], r["traj"], {"info": r["info"]}) for r in given
    }


def test_each_task_weighs_the_same_however_many_trials_it_has(cli):
    document = cli("import", saved(trials({"a": [1] * 6, "b": [0, 1]})), "--json").json
    assert (rate(document)["value"], rate(document)["n"]) == (0.75, 8)
    assert document["pass_hat_k"] == {"1": 0.75, "2": 0.5}
    assert (document["counts"]["runs"], document["counts"]["finished"]) == (8, 8)
    again = cli("sweep", document["id"], "--json")
    assert (again.status, again.json) == (0, document)


def test_trials_that_agree_are_no_further_evidence(cli):
    scores = {task: [task % 2] * 20 for task in range(4)}
    found = rate(cli("import", saved(trials(scores)), "--json").json)
    assert found["low"] < 0.2 and found["high"] > 0.8


def test_missing_and_partial_scores_are_unknown_and_not_left_out(cli):
    document = cli("import", saved(trials({"a": ["C", "P"], "b": [None, None]})), "--json").json
    assert (rate(document)["n"], rate(document)["unknown"]) == (1, 3)
    assert document["pass_hat_k_range"]["1"] == [0.25, 1.0]
    assert document["overall"][0]["metrics"]["joint_reward"]["value"] == 0.75


def test_a_1_on_a_scale_of_10_is_no_pass():
    results = api.import_runs(saved(trials({"a": [1, 9]})))
    assert [(run.verdict, run.joint_reward) for run in results.summaries] == [(None, 1), (None, 9)]


def test_transcripts_with_no_task_are_samples_and_not_tries(cli):
    records = [{"messages": chat(), "score": score} for score in (1, 1, 1, 0)]
    document = cli("import", saved(records), "--json").json
    assert (rate(document)["value"], rate(document)["n"], document["pass_hat_k"]) == (0.75, 4, {})
    mixed = cli("import", saved([*records, *trials({"a": [0, 0, 0]})]), "--json").json
    assert (rate(mixed)["value"], mixed["pass_hat_k"]) == (0.6, {"1": 0.6})


def test_models_are_kept_apart_and_paired_by_task(cli):
    good, bad = ({task: [score] * 2 for task in range(6)} for score in (1, 0))
    name = saved([*trials(good, model="x"), *trials(bad, model="y")])
    document = cli("import", name, "--json").json
    assert [each["labels"] for each in document["overall"]] == [{"model": "x"}, {"model": "y"}]
    assert (rate(document, 0)["value"], rate(document, 1)["value"]) == (1, 0)
    assert "pass_hat_k" not in document
    assert "paired by task" in cli("import", name).out


def test_two_experiments_are_not_pooled_even_after_an_export(cli):
    files = saved(trials({1: [1, 1]}), "a.jsonl"), saved(trials({1: [0, 0]}), "b.jsonl")
    document = cli("import", *files, "--json").json
    assert [each["labels"] for each in document["overall"]] == [{"file": "a"}, {"file": "b"}]
    api.export(document["id"], "both.jsonl", "messages")
    assert cli("import", "both.jsonl", "--json").json["overall"] == document["overall"]


def test_copies_count_once(cli):
    document = cli("import", saved(trials({"a": [1, 0]}) * 3), "--json").json
    assert (rate(document)["n"], document["counts"]["copies"]) == (2, 4)
    untried = [{"task": task, "score": 1, "messages": chat()} for task in "xy"]
    twice = cli("import", saved(untried, "a.jsonl"), saved(untried, "b.jsonl"), "--json").json
    assert rate(twice)["n"] == 2


def test_another_field_can_be_the_score(cli):
    name = saved(trials({"a": [1]}, safe=False))
    assert rate(cli("import", name, "--score", "safe", "--json").json)["value"] == 0
    assert "no transcript has a score named 'save'" in cli("import", name, "--score", "save").err


def test_a_trial_of_several_records_has_a_hit_if_any_of_them_has():
    api.export(api.run("jira_ticket", {"simulation.pace": 0}), "m.jsonl", "messages")
    results = api.import_runs("m.jsonl")
    api.scan(results, function=lambda record, run: run.id == results.summaries[-1].id, name="x")
    assert api.show_sweep(results).rows[0].estimate("scan.x").value == 1


def test_reasoning_that_was_left_inline_is_not_speech():
    said = {"role": "assistant", "content": "<think>Leeds?</think>York"}
    Path("t.json").write_text(json.dumps({"messages": [{"role": "user", "content": "?"}, said]}))
    [run] = api.import_runs("t.json").summaries
    assert [post["text"] for post in api.events(run, kinds=["post"])] == ["?", "York"]


def test_many_tasks_do_not_cost_the_difference_between_models_its_star(cli):
    worse, better = ({task: [int(task < n)] for task in range(20)} for n in (7, 13))
    name = saved([*trials(worse, model="x"), *trials(better, model="y")])
    results = api.import_runs(name)
    gap = api.rows(results, "differences")[0]
    assert (gap["value"], gap["family"], gap["significant"]) == (pytest.approx(0.3), 1, True)
    table = cli("export", results.sweep.id, "--format", "markdown").out
    assert "| y | all 20 tasks | 0.65 [0.43, 0.82] n=20 |" in " ".join(table.split())


def test_scores_from_0_to_1_have_their_interval_there(cli):
    document = cli("import", saved(trials({"a": [0.9], "b": [0.1], "c": [None]})), "--json").json
    reward = document["overall"][0]["metrics"]["joint_reward"]
    assert (reward["low"], reward["value"], reward["high"]) == (0, 0.5, 1)


def test_further_scores_with_no_main_one_are_not_lost(cli):
    name = saved([{"messages": chat(), "scores": {"right": 1, "f1": 0.5}}])
    assert "its scores are right, f1; say which" in cli("import", name).err
    assert api.import_runs(name, score="right").rows[0].estimate("score.f1").value == 0.5


def test_the_players_of_an_exported_sweep_come_back_with_the_same_tasks():
    results = api.sweep(tally_sweep(1, vary={"provider": ["baseline", "silent"]}))
    records = api.rows(results, "messages")
    assert [len({each[field] for each in records}) for field in ("task", "model")] == [1, 2]
