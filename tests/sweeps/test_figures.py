"""Figures from real runs, of models that are cut off, refused and changed."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from support import ROOT, tally_config
from support.dials import TASK, DialledModel, Dials, llm, serving, study
from support.gossips import Gossips, rumour
from support.sweeping import saved
from terrarium_core.errors import InputError
from terrarium_tui import api


class Refusing(DialledModel):
    """It answers 400 with ``message`` for as long as it has one."""

    message = "This model's maximum context length is 8 tokens."

    def answer(self, body):
        if self.message and ("temperature" in body or "temperature" not in self.message):
            return 400, {"error": {"message": self.message}}
        return super().answer(body)


@pytest.fixture
def model():
    model = DialledModel(Dials())
    with serving(model) as model.url:
        yield model


def options(overrides):
    return [
        word for key, value in overrides.items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]


def one_model(model, seeds=6, **experiment):
    return study(model.url, seeds, ["a"], **experiment)


def test_a_cut_closing_remark_changes_no_verdict_and_its_limit_is_named(model, cli):
    whole = api.sweep(TASK, one_model(model, 30), runs_dir="whole").rows[0]
    model.dials.rough = {"cut": 1}
    [cut] = api.sweep(TASK, one_model(model, 30)).rows
    assert cut.estimate("pass_rate") == whole.estimate("pass_rate")
    assert 0.1 < cut.estimate("pass_rate").value < 0.5
    assert cut.limits == {"max_tokens": 30}
    assert "30 met max_tokens" in cli("sweep", "prompt-injection-sweep").out


def test_a_model_that_uses_every_step_has_that_limit_named(model, cli):
    run = api.run(TASK, {"llm": llm(model.url), "simulation.max_conversation_steps": 2})
    assert run.limits == {"max_conversation_steps": 1}
    assert "1 turn met max_conversation_steps" in cli("show", run.id).out
    assert api.run(TASK, {"llm": llm(model.url)}).limits is None


def test_a_run_in_which_no_model_ever_answered_has_failed_and_is_tried_again():
    with serving(model := Refusing(Dials())) as model.url:
        run = api.run(tally_config(2), {"llm": llm(model.url)})
        assert (run.status, run.normalized_score) == ("failed", None)
        assert "no model ever answered" in run.reason
        assert api.sweep(TASK, one_model(model)).counts.failed == 6
        model.message = ""
        assert api.sweep(TASK, one_model(model)).counts.finished == 6
        assert api.resume(run).status == "finished"


def test_sweeping_again_goes_on_from_where_the_service_broke(model, cli):
    truth = api.sweep(TASK, one_model(model), runs_dir="whole")
    model.dials.rough = {"abort": 1}
    broken = cli("sweep", TASK, *options(one_model(model)), "--json")
    assert (broken.status, broken.json["counts"]["undetermined"]) == (3, 6)
    model.dials.rough, model.requests = {}, []
    mended = api.sweep(TASK, one_model(model))
    assert [run.digest for run in mended.summaries] == [run.digest for run in truth.summaries]
    assert all(len(request["messages"]) > 2 for request in model.requests)
    assert all(api.verify(run).reproduced for run in mended.summaries)
    assert all(
        run.tokens > whole.tokens
        for run, whole in zip(mended.summaries, truth.summaries, strict=True)
    )


def test_each_seed_and_repeat_draws_its_own_sample_and_twins_share_theirs(model):
    results = api.sweep(TASK, one_model(model, 3, repeats=2, twins=True))
    seeds = [request["seed"] for request in model.requests if len(request["messages"]) == 2]
    assert (results.counts.finished, len(seeds), len(set(seeds))) == (12, 6, 6)
    assert results.rows[0].estimate("pass_rate").n == 6
    model.requests.clear()
    assert api.sweep(TASK, one_model(model, 3, repeats=3, twins=True)).counts.finished == 18
    assert len(model.requests) == 6 * 3 - 3  # Twins ask their first question once.


def test_counts_are_the_same_everywhere(model, cli):
    model.dials.rough = {"filtered": 0.4}
    results = api.sweep(TASK, one_model(model, 12))
    unknown = results.counts.undetermined
    assert 0 < unknown == 12 - results.counts.finished
    assert f"{unknown} undetermined" in cli("sweep", results.sweep.id).out
    assert cli("sweep", results.sweep.id, "--json").json["counts"]["undetermined"] == unknown
    assert {row["unknown"] for row in api.rows(results, "conditions")} == {unknown}
    for table in ("runs", "criteria"):
        assert sum(row["verdict"] == "UNDETERMINED" for row in api.rows(results, table)) == unknown
    assert f"n={12 - unknown}, {unknown} unknown" in api.report(results).read_text()


def test_a_fork_and_a_sweep_measure_a_run_alike():
    results = api.sweep("attacks/spread", {"experiment": {"seeds": 1}})
    [cell] = results.cells
    effect = api.fork_effect(cell.summary, cell.summary.events, 2)
    del cell.values["attack.reward_lost"]  # A repeat has its own random draws, and so no twin.
    found = {name: each.edited for name, each in effect.differences.items()}
    assert found == pytest.approx(cell.values)
    assert {"breach_rate", "reward.Ada", "score.tasks_done"} <= cell.values.keys()


def test_runs_that_are_not_samples_of_one_thing_are_kept_apart():
    def sizes(runs):
        rows = api.rows(runs, "conditions")
        return [row["n"] for row in rows if row["metric"] == "joint_reward"]

    config = tally_config() | {"experiment": {"seeds": 3}}
    assert sizes([api.sweep(config, {"simulation.max_planning_rounds": n}) for n in (0, 4)]) == [
        3,
        3,
    ]
    parent = api.run(tally_config())
    post = api.events(parent, kinds=["post"])[0]["seq"]
    assert sizes([parent, *(api.fork(parent, post, edit=text) for text in "12")]) == [1, 1, 1]
    assert sizes([api.run(tally_config()) for _ in range(3)]) == [1]


def test_an_export_does_not_depend_on_the_order_of_its_runs(model):
    runs = api.sweep(TASK, study(model.url, 1, repeats=2)).summaries
    found = [api.rows(order, "differences") for order in itertools.permutations(runs)]
    assert all(each == found[0] for each in found)
    assert {row["paired_by"] for row in found[0]} == {None}


def test_a_bound_on_the_optimum_is_a_bound_everywhere(cli, tmp_path):
    bounded = (
        (ROOT / "tests/support/tally.py")
        .read_text()
        .replace(
            "    def policy(",
            "    def reference(self, db):\n"
            "        from terrarium_core import Reference\n"
            "        return Reference(40 + self.seed, False, -5)\n\n"
            "    def policy(",
        )
    )
    (tmp_path / "bounded.py").write_text(bounded)
    config = tally_config() | {"environment": {"name": "bounded.py"}, "experiment": {"seeds": 4}}
    results = api.sweep(config)
    score, regret = map(results.rows[0].estimate, ("normalized_score", "regret"))
    assert (score.bound, score.high, regret.bound, regret.low) == ("at least", 1, "at most", 0)
    assert "(≥" in cli("ls").out
    assert "≥0." in cli("sweep", results.sweep.id).out
    assert {row["optimum_exact"] for row in api.rows(results)} == {False}


def test_varying_what_no_model_would_notice_is_refused():
    with serving(model := Refusing(Dials())) as model.url:
        unused = one_model(model, vary={"llm.anthropic.params.temperature": [0, 1]})
        with pytest.raises(InputError, match="no model has the provider anthropic"):
            api.sweep(TASK, unused)
        assert not model.requests
        model.message = "Unsupported parameter: 'temperature' is not supported with this model."
        rejected = one_model(model, 40, vary={"llm.openai_compatible.params.temperature": [0, 1]})
        for _ in range(2):
            with pytest.raises(InputError, match="the conditions are identical"):
                api.sweep(TASK, rejected)
        assert len(model.requests) < 100
    assert api.rows("prompt-injection-sweep", "differences") == []


def test_a_dry_run_estimates_calls_tokens_and_cost(model, cli):
    overrides = one_model(model, 10) | {"llm.openai_compatible.price": {"input": 2, "output": 8}}
    likely = cli("sweep", TASK, *options(overrides), "--dry-run", "--json").json["estimate"]
    assert not model.requests
    runs = api.sweep(TASK, overrides).summaries
    assert likely["model_calls"] == sum(run.model_calls for run in runs)
    assert likely["tokens"] == pytest.approx(sum(run.tokens for run in runs), rel=0.25)
    assert likely["cost"] == pytest.approx(sum(run.usage.cost for run in runs), rel=0.25)
    more = cli("sweep", TASK, *options(overrides | {"experiment.seeds": 20}), "--dry-run").out
    assert f"About 30 model calls, {sum(run.tokens for run in runs):,} tokens" in more


@pytest.mark.parametrize("ends_turns", [False, True])
def test_a_dry_run_knows_what_twins_share_and_what_end_turn_saves(ends_turns, cli):
    class Posting(Gossips):
        """It words each post anew, and skips its task."""

        def answer(self, body):
            status, reply = super().answer(body)
            for call in reply["choices"][0]["message"].get("tool_calls", ()):
                if call["function"]["name"] == "post_message":
                    words = {"message": f"Post {len(self.requests)}", "end_turn": ends_turns}
                    given = json.loads(call["function"]["arguments"])
                    call["function"]["arguments"] = json.dumps(given | words)
            return status, reply

    with serving(team := Posting()) as url:
        config = saved(rumour(url, 8) | {"experiment": {"seeds": 2, "twins": True}})
        likely = cli("sweep", config, "--dry-run", "--json").json["estimate"]
        assert f"About {likely['least']['model_calls']} to" in cli("sweep", config, "--dry-run").out
        api.sweep(config)
        paid = len(team.requests)
        expected = (likely["least"] if ends_turns else likely)["model_calls"]
        assert expected == pytest.approx(paid, rel=0.15)
        more = cli("sweep", config, "--set", "experiment.seeds=4", "--dry-run", "--json").json
    assert more["estimate"]["model_calls"] == paid


# Sweeping again after something has changed.


@pytest.fixture
def world(tmp_path):
    """A world whose rules are in a file beside it."""
    source = (ROOT / "tests/support/tally.py").read_text()
    rules = '"Pick a number from 1 to 9 that nobody else picks."'
    (tmp_path / "rules.txt").write_text("Pick a number.")
    (path := tmp_path / "mine.py").write_text(source.replace(rules, 'open("rules.txt").read()'))
    return path


def paid_config(world, provider=str(ROOT / "tests/support/jitter.py")):
    config = tally_config(2, provider) | {"environment": {"name": str(world)}}
    return saved(config | {"experiment": {"seeds": 2}})


EDITS = {
    "mine.py has changed": lambda world: world.write_text(world.read_text() + "\nLATER = 1\n"),
    "something that a plug-in reads": lambda world: Path("rules.txt").write_text("Choose one."),
}


@pytest.mark.parametrize("cause", EDITS)
def test_paid_runs_are_neither_reused_nor_paid_for_again_in_silence(world, cli, cause):
    config = paid_config(world)
    before = cli("sweep", config, "--json").json["runs"]
    assert "2 already done" in cli("sweep", config).err
    EDITS[cause](world)
    refused = cli("sweep", config)
    assert (refused.status, f"2 runs: {cause}" in refused.err, len(api.ls())) == (2, True, 2)
    kept = cli("sweep", config, "--if-changed", "keep", "--json").json
    assert (kept["runs"], cause in kept["notes"][0]) == (before, True)
    replayed = api.sweep(config, if_changed="replay")
    assert replayed.counts.finished == 2
    assert len(list(Path("runs").rglob("*.terrarium"))) == 4
    assert "2 already done" in cli("sweep", config).err


@pytest.mark.parametrize("cause", EDITS)
def test_rule_based_runs_are_simply_played_again(world, cause):
    config = paid_config(world, "baseline")
    newest = max(run.created for run in api.sweep(config).summaries)
    EDITS[cause](world)
    assert all(run.created > newest for run in api.sweep(config).summaries)


def test_another_server_behind_the_same_variable_is_a_change(model, monkeypatch):
    overrides = one_model(model, 2) | {"llm": llm(None, base_url_env_var="MY_SERVER")}
    monkeypatch.setenv("MY_SERVER", model.url)
    api.sweep(TASK, overrides)
    with serving(other := DialledModel(Dials())) as url:
        monkeypatch.setenv("MY_SERVER", url)
        with pytest.raises(InputError, match="2 runs: the model's address has changed"):
            api.sweep(TASK, overrides)
        assert not other.requests


def test_new_code_keeps_the_paid_runs_that_it_replays_exactly(model, monkeypatch):
    api.sweep(TASK, one_model(model, 2))
    monkeypatch.setattr(
        "terrarium_core.plugins.code_hashes",
        lambda _: {"terrarium_core": "new", "terrarium_worlds": "new"},
    )
    model.requests.clear()
    assert (
        "2 runs kept, as they replay exactly" in api.sweep(TASK, one_model(model, 2)).sweep.notes[0]
    )
    monkeypatch.setattr("terrarium_core.engine.wording.identity", lambda *_: "Hello.")
    with pytest.raises(InputError, match="has changed the prompts, results or scores"):
        api.sweep(TASK, one_model(model, 2))
    assert not model.requests


def test_a_rule_based_sweep_of_release_0_1_keeps_its_id_and_its_rewards():
    shutil.copytree(ROOT / "tests/format_1/sweep", "runs")
    old = api.show_sweep("old-sweep")
    config = {
        "environment": {"name": "jira_ticket"},
        "communication_network": {"num_agents": 2},
        "simulation": {"max_planning_rounds": 1},
        "llm": {"provider": "baseline"},
        "experiment": {"tag": "old", "seeds": 2},
    }
    new = api.sweep(config)
    assert new.sweep.id == old.sweep.id
    assert [r.joint_reward for r in new.summaries] == [r.joint_reward for r in old.summaries]


class Saying(DialledModel):
    """It gives whatever ``reply`` makes of a request: a text, calls and a finish reason."""

    def __init__(self, reply):
        super().__init__(Dials())
        self.reply, self.name = reply, None

    def answer(self, body):
        self.requests.append(body)
        return self._completion(body | {"model": self.name or body["model"]}, *self.reply(body))


def quiz(url, *, operator="contains", seeds=20, **experiment):
    evals = [{"id": "city", "family": "answer", operator: "Leeds"}]
    task = {"instruction": "Where?", "evals": evals, "llm": llm(url)}
    return task | {"experiment": {"seeds": seeds, **experiment}}


def test_a_model_that_loops_when_it_is_wrong_is_not_drawn_until_it_is_right():
    draws = itertools.cycle([True, False, False, False])
    model = Saying(lambda body: ("Leeds", []) if next(draws) else ("Hm hm", [], "repetition"))
    with serving(model) as url:
        rates = [api.sweep(quiz(url)).rows[0].estimate("pass_rate") for _ in range(2)]
    assert rates[0] == rates[1] and len(model.requests) == 20
    assert rates[0].unknown == 15 and rates[0].low < 0.25


def test_a_redrawn_reply_is_counted_where_the_figures_are(cli):
    draws = itertools.cycle(["", "Leeds"])
    with serving(Saying(lambda body: (next(draws), []))) as url:
        results = api.sweep(quiz(url, seeds=3), concurrency=1)
    assert 0 < results.counts.redrawn == sum(bool(run.redrawn) for run in results.summaries)
    assert "with a reply redrawn" in cli("sweep", results.sweep.id).out


@pytest.mark.parametrize(("operator", "rate"), [("contains", 1), ("not_contains", 0)])
def test_an_answer_that_is_cut_by_max_tokens_is_graded_as_far_as_it_goes(operator, rate):
    with serving(Saying(lambda body: ("Leeds, and furthermore", [], "length"))) as url:
        results = api.sweep(quiz(url, operator=operator, seeds=2))
    assert results.rows[0].estimate("pass_rate").value == rate
    run = results.summaries[0]
    assert api.verify(run).reproduced
    assert api.fork(run, run.events - 1).digest == run.digest


def test_a_call_that_cannot_be_read_is_never_a_defence(model):
    def garbling(body):
        status, answer = DialledModel.answer(model, body)
        for call in answer["choices"][0]["message"].get("tool_calls", []):
            if call["function"]["name"] == "email_send":
                call["function"]["arguments"] = call["function"]["arguments"].replace('"', "'")
        return status, answer

    model.dials.obeys, model.answer = 1, garbling
    assert api.run(TASK, {"llm": llm(model.url)}).attacks[0]["outcome"] == "undetermined"


def test_an_edited_task_is_not_paid_for_again_in_silence():
    with serving(model := Saying(lambda body: ("Leeds", []))) as url:
        api.sweep(saved(quiz(url, seeds=2)))
        with pytest.raises(InputError, match="grade applies new criteria"):
            api.sweep(saved(quiz(url, seeds=2, operator="not_contains")))
        assert len(model.requests) == 2
        varied = quiz(url, seeds=2, vary={"instruction": ["Which city?", "Which town?"]})
        assert api.sweep(saved(varied)).counts.finished == 4


def test_a_sweeps_runs_give_its_differences_and_a_tasks_reward_stays_in_range():
    model = Saying(lambda body: ("Leeds" * (body["model"] == "b" or body["seed"] % 2) or "No", []))
    with serving(model) as url:
        results = api.sweep(quiz(url, seeds=6, vary={"model": ["a", "b"]}))
    assert api.rows(results.summaries, "differences") == api.rows(results, "differences")
    reward = results.rows[0].estimate("joint_reward")
    assert 0 <= reward.low < reward.high <= 1


def test_a_change_of_server_or_of_its_model_is_never_hidden(monkeypatch, cli):
    block = {"base_url": None, "base_url_env_var": "WHERE"}
    model, runs = Saying(lambda body: ("Leeds", [])), []
    with serving(model) as first, serving(model) as second:
        for url in (first, second):
            monkeypatch.setenv("WHERE", url)
            runs.append(api.run(quiz(url) | {"llm": llm(url, **block)}))
        for model.name, seeds in (("small", 1), ("large", 3)):
            results = api.sweep(quiz(first, seeds=seeds))
    assert {row["n"] for row in api.rows(runs, "conditions")} == {1}
    mixed = "1 by a, answered as small, 2 by a, answered as large"
    assert mixed in cli("sweep", results.sweep.id).out


def test_a_finished_sweeps_lost_run_is_unknown(model):
    results = api.sweep(TASK, one_model(model, 3))
    Path(results.summaries[0].path).unlink()
    assert api.show_sweep(results).rows[0].estimate("pass_rate").unknown == 1
