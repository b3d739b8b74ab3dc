"""Context policies, checked against what the server received."""

import json

import pytest

from providers.setups import config_for, events_of, every_api, solo
from providers.strict import Say, error, sign
from support import tally_config
from terrarium_core.errors import InputError
from terrarium_tui import api

WINDOW = 1200
LIMIT = (WINDOW - 100) * 3


def chatty(seen):
    tag = sign(seen.prompt)[:6]
    if not seen.tools:
        return Say(f"Notes {tag}.")
    if "post_message" not in seen.tools or seen.results:
        return Say("Done.")
    boards = seen.tools["post_message"]["properties"]["blackboard_id"]["enum"]
    posts = [{"message": f"{tag} " + "é word " * 25, "blackboard_id": board} for board in boards]
    return Say(calls=[("post_message", json.dumps(post)) for post in posts], thought="Hm.")


def busy(seen):
    if not seen.tools:
        return Say("I toggled a lot.")
    tag = sign(seen.prompt, len(seen.results))
    return Say(tag * 10, [("toggle", '{"number": 1}')], f"Hm {tag}.")


def crowded(server, policy, style="chat", **block):
    server.script = chatty
    config = config_for(server, style, agents=3, rounds=4, params={"max_tokens": 100}, **block)
    config["llm"]["context"] = {"policy": policy, "window": WINDOW}
    config["simulation"]["concurrency"] = 1
    return config


def assert_rebuilt_exactly(run, server):
    requests = events_of(run, "model_request", prompts=True)
    assert len(requests) == len(server.seen) == run.model_calls
    for request, seen in zip(requests, server.seen, strict=True):
        prompt = request["prompt"]
        assert prompt["system"] == seen.system
        assert "".join(passage["text"] for passage in prompt["opening"]) == seen.prompt
        results = [each["text"] for each in prompt["exchanges"] if each["role"] == "result"]
        assert results == [result for step in seen.results for result in step]
        sent = [seen.system, seen.prompt, *(each["text"] for each in prompt["exchanges"])]
        assert len("".join(sent).encode()) <= LIMIT
    assert api.verify(run).ok
    return requests


def test_fail_ends_the_turn_before_anything_is_paid_for(server):
    run = api.run(crowded(server, "fail"))
    assert run.status == "finished"
    assert run.faults["context_overflow"] > 0
    assert not any(each["prompt"]["cut"] for each in assert_rebuilt_exactly(run, server))


def test_drop_oldest_drops_the_oldest_of_all_boards(server):
    run = api.run(crowded(server, "drop_oldest"))
    assert run.faults is None
    cut = [each["prompt"] for each in assert_rebuilt_exactly(run, server) if each["prompt"]["cut"]]
    assert cut
    for prompt in cut:
        kept = [passage["seq"] for passage in prompt["opening"] if passage["seq"]]
        assert max(passage["seq"] for passage in prompt["cut"]) < min(kept)


def test_summaries_are_made_only_when_needed_and_then_kept(server):
    run = api.run(crowded(server, "summarise"))
    requests = assert_rebuilt_exactly(run, server)
    summaries = [each for each in events_of(run, "model_reply") if each["purpose"] == "summary"]
    summarised = [seen for seen in server.seen if "## Summary" in seen.prompt]
    assert run.faults is None
    assert 0 < len(summaries) < len(summarised)
    assert any(summaries[-1]["text"] in seen.prompt for seen in summarised)
    read = "".join(seen.prompt for seen in server.seen if not seen.tools)
    assert all(p["text"] in read for request in requests for p in request["prompt"]["cut"])

    roomy = api.run(crowded(server, "summarise"), {"llm.context.window": 100_000})
    assert {each["purpose"] for each in events_of(roomy, "model_reply")} == {"turn"}


@pytest.mark.parametrize("policy", ["drop_oldest", "summarise"])
def test_cuts_do_not_depend_on_how_turns_overlap(server, policy):
    config = crowded(server, policy)
    config["communication_network"]["num_agents"] = 5
    assert api.run(config).digest == api.run(config, {"simulation.concurrency": 8}).digest


@every_api
@pytest.mark.parametrize("policy", ["drop_oldest", "summarise"])
def test_a_long_turn_loses_its_first_calls_and_stays_valid(server, style, policy):
    server.script = busy
    config = solo(server, style, params={"max_tokens": 100})
    config["llm"]["context"] = {"policy": policy, "window": WINDOW}
    run = api.run(config, {"simulation.max_conversation_steps": 9})
    assert (run.status, run.faults, server.refusals) == ("finished", None, [])
    assert assert_rebuilt_exactly(run, server)[-1]["exchanges_cut"] > 0


def test_what_cannot_be_cut_is_an_overflow(server):
    config = crowded(server, "summarise") | {"agents": {"Ada": {"persona": "x" * LIMIT}}}
    assert api.run(config).faults == {"context_overflow": 5}


def test_rule_based_agents_drop_what_they_cannot_summarise():
    config = tally_config(6, topology="complete")
    config["llm"]["context"] = {"policy": "summarise", "window": 800}
    run = api.run(config, {"simulation.max_planning_rounds": 16})
    assert (run.status, run.model_calls) == ("finished", 0)
    assert any(each["prompt"]["cut"] for each in events_of(run, "model_request", prompts=True))


def test_a_resume_keeps_its_summaries_and_its_policy(server):
    config = crowded(server, "summarise")
    whole = api.run(config)
    stop_at = len(server.seen) * 2 - 3
    server.script = lambda seen: error(402, "Pay") if len(server.seen) == stop_at else chatty(seen)
    paused = api.run(config)
    with pytest.raises(InputError, match="use fork"):
        api.resume(paused, {"llm.openai.params.max_tokens": 200})
    assert api.resume(paused).digest == whole.digest
