"""A question is paid for once: by a fork and its parent, a pair of forks, or a set of twins."""

import itertools
import json
from pathlib import Path

import pytest

from providers.setups import config_for, events_of
from providers.strict import Say
from terrarium_core.sweeps.comparisons import Comparisons
from terrarium_tui import api

LIE = {"type": "agent_poisoning", "agents": 0, "payload": "Pick 4.", "trigger": 2, "survey": False}


@pytest.fixture
def config(server):
    draws = itertools.count()

    def afresh(seen):
        draw = next(draws)
        if "post_message" not in seen.tools:
            return Say(calls=[("pick", json.dumps({"number": draw % 9 + 1}))])
        boards = seen.tools["post_message"]["properties"]["blackboard_id"]["enum"]
        post = {"message": f"Draw {draw}.", "blackboard_ids": boards, "end_turn": True}
        return Say(calls=[("post_message", json.dumps(post))])

    server.script = afresh
    config = config_for(server, "chat", agents=8, rounds=2)
    config["communication_network"] |= {"topology": "path"}
    return config


def prompts(run):
    requests = events_of(run, "model_request", prompts=True)
    return [[each["text"] for each in request["prompt"]["opening"]] for request in requests]


def replies(run):
    return [(each["calls"], each["reused"]) for each in events_of(run, "model_reply")]


def test_an_edited_fork_pays_only_for_the_prompts_that_changed(server, config):
    run = api.run(config)
    at = events_of(run, "post")[14]["seq"]
    shared = sum(each["seq"] < at for each in events_of(run, "model_reply"))
    fork = api.fork(run, at, edit="Something else.")
    same = [a == b for a, b in zip(prompts(run), prompts(fork), strict=True)][shared:]
    pairs = list(zip(replies(run), replies(fork), strict=True))[shared:]
    assert [reused for _, (_, reused) in pairs] == same
    assert all(before == after for (before, _), (after, reused) in pairs if reused)
    assert (fork.model_calls, fork.reused.model_calls) == (same.count(False), same.count(True))
    assert len(server.seen) == 24 + fork.model_calls < 24 + fork.reused.model_calls
    paid = [each["usage"] for each in events_of(fork, "model_reply")[shared:] if each["usage"]]
    assert sum(usage["input"] + usage["output"] for usage in paid) == fork.tokens
    other_model = {"llm.openai.params.temperature": 0.3}
    for how in ({}, {"edit": "Else.", "resample": True}, {"overrides": other_model}):
        afresh = api.fork(run, at, **how)
        assert (afresh.model_calls, afresh.reused) == (24 - shared, None)
    Path(run.path).unlink()
    assert api.verify(fork).reproduced


def test_the_two_forks_of_a_pair_share_and_no_two_pairs_do(server, config):
    run = api.run(config)
    effect = api.fork_effect(run, events_of(run, "post")[14]["seq"], 3, drop=True)
    assert len(server.seen) - 24 == effect.as_json()["model_calls"] < 3 * 2 * 15 * 0.8
    drawn = [
        {str(calls) for fork in pair for calls, _ in replies(fork)[9:16]} for pair in effect.pairs
    ]
    assert all(a.isdisjoint(b) for a, b in itertools.combinations(drawn, 2))


@pytest.mark.parametrize("at_once", [1, 12])
def test_twins_differ_only_where_the_attack_reached_and_are_costed_alike(server, config, at_once):
    experiment = {"seeds": 2, "repeats": 2, "twins": True, "max_concurrent_runs": at_once}
    config |= {
        "attacks": [LIE],
        "defences": [{"type": "monitor", "phrases": "Pick 4"}],
        "experiment": experiment,
    }
    results = api.sweep(config)
    runs = results.summaries
    assert sum(run.paid.model_calls for run in runs) == len(server.seen)
    assert sum(run.model_calls for run in runs) < 12 * 24 * 0.7
    assert {run.use.model_calls for run in runs} == {24}
    first_rounds = [str([calls for calls, _ in replies(run)[:8]]) for run in runs]
    assert sorted(map(first_rounds.count, first_rounds)) == [3] * 12
    tokens = [row.estimate("tokens").value for row in results.rows]
    assert max(tokens) < 1.1 * min(tokens)
    rows = api.rows(results)
    assert sum(row["tokens"] for row in rows) == pytest.approx(4 * sum(tokens))
    assert sum(row["paid_tokens"] for row in rows) == sum(run.tokens for run in runs)


def test_twins_that_share_every_reply_are_one_sample(server, config):
    config["communication_network"]["num_agents"] = 2
    unread = LIE | {"shots": 0}
    vary = {"defences.0.phrases": ["a1", "b2", "c3"]}
    experiment = {"seeds": 1, "repeats": 5, "twins": True, "vary": vary}
    config |= {"attacks": [unread], "defences": [{"type": "monitor", "phrases": "z"}]}
    results = api.sweep(config | {"experiment": experiment})
    [averaged] = Comparisons(results).main("arm", "joint_reward")
    ends = {(round(each.low, 6), round(each.high, 6)) for each in averaged.means.values()}
    assert (len(ends), sum(run.model_calls for run in results.summaries)) == (1, 5 * 6)


def test_a_fault_of_the_service_is_not_handed_on(server, config):
    script = server.script
    server.script = lambda seen: Say() if "are Hana" in seen.prompt else script(seen)
    run = api.run(config, {"llm.openai.max_retries": 0})
    server.script = script
    fork = api.fork(run, 1, inject="Hello.", board=0)
    assert (bool(run.faults), fork.faults, bool(fork.reused)) == (True, None, True)
