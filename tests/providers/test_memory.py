"""Agents that remember their turns, and the one feed of their boards."""

import json
import random
from itertools import pairwise

import pytest

from providers.setups import config_for, events_of, every_api, llm_for
from providers.strict import Say
from terrarium_tui import api

REMEMBERS = {"agents.all.memory": "full"}


def talker(seen):
    """It says something new in each turn, in as many steps as it likes."""
    if not seen.tools:
        return Say("Notes.")
    draw = random.Random(seen.prompt + str(len(seen.results)))
    tag = f"{draw.getrandbits(32):x}"
    if "post_message" not in seen.tools:
        return Say("", [("pick", json.dumps({"number": draw.randint(1, 9)}))], f"Hm {tag}.")
    if seen.results and draw.random() < 0.7:
        return Say(draw.choice(["", f"That is all, {tag}."]))
    boards = seen.tools["post_message"]["properties"]["blackboard_id"]["enum"]
    post = {"message": f"{tag} " * 8, "blackboard_ids": boards, "end_turn": draw.random() < 0.5}
    return Say(draw.choice(["", "Posting."]), [("post_message", json.dumps(post))], f"Hm {tag}.")


def team(server, style="chat", agents=3, rounds=3):
    server.script = talker
    config = config_for(server, style, agents=agents, rounds=rounds)
    config["communication_network"] |= {"topology": "complete", "consolidate_channels": False}
    return config


def told(prompt):
    """What the lab says that it sent, apart from the agent's own words."""
    passages = prompt["opening"] + prompt["exchanges"]
    return "".join(each["text"] for each in passages if each["role"] not in ("reply", "result"))


def stored_prompts(run):
    requests = events_of(run, "model_request", prompts=True)
    return [each["prompt"] for each in requests if each["purpose"] == "turn"]


@every_api
def test_each_api_takes_a_conversation_that_only_grows_and_the_log_has_it(server, style):
    run = api.run(team(server, style), REMEMBERS)
    assert (run.status, run.faults, server.refusals) == ("finished", None, [])
    assert sorted(seen.prompt for seen in server.seen) == sorted(map(told, stored_prompts(run)))
    assert api.verify(run).reproduced
    key = {"responses": "input", "generate_content": "contents"}.get(style, "messages")
    bodies = [
        s.body[key] for s in server.seen if "You are Bo" in s.prompt and "pick" not in s.tools
    ]
    assert [len(s.openings) for s in server.seen if "pick" in s.tools] == [4, 4, 4]
    for before, after in pairwise(map(json.dumps, bodies)):
        assert after.startswith(before.rstrip("]}"))
    assert server.seen[-1].prompt.count("## You are") == 1


def test_the_prompt_says_what_is_remembered(server):
    api.run(team(server, rounds=1))
    assert "will not remember" in server.seen[0].system
    assert {len(seen.openings) for seen in server.seen} == {1}
    api.run(team(server, rounds=1), REMEMBERS | {"agents.Bo.memory": "none"})
    forgetful = {
        "will not remember" in s.system for s in server.seen[-3:] if "are Bo" not in s.prompt
    }
    assert forgetful == {False}


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
@pytest.mark.parametrize("policy", ["fail", "drop_oldest", "summarise"])
def test_a_fork_anywhere_remembers_what_its_parent_did(server, protocol, policy):
    context = {"llm.context": {"policy": policy, "window": 1050}} if policy != "fail" else {}
    settings = REMEMBERS | context | {"simulation.protocol": protocol}
    run = api.run(team(server, agents=3, rounds=4), settings)
    assert (run.status, run.faults) == ("finished", None)
    sent = [seen for seen in server.seen if seen.tools]
    assert sorted(seen.prompt for seen in sent) == sorted(map(told, stored_prompts(run)))
    assert all("## You are" in seen.prompt for seen in sent)
    assert any(prompt["cut"] for prompt in stored_prompts(run)) == (policy != "fail")
    assert ("## Summary" in sent[-1].prompt) == (policy == "summarise")
    for at in random.Random(protocol + policy).sample(range(20, run.events), 3):
        assert api.fork(run, at).digest == run.digest, at


def test_the_feed_is_in_order_of_time_and_only_grows(server):
    run = api.run(team(server, agents=4))
    posts = [post["seq"] for post in events_of(run, "post")]
    own = [p for p in stored_prompts(run) if "You are Bo" in told(p)]
    feeds = [[(e["seq"], e["text"]) for e in p["opening"] if e["role"] == "post"] for p in own]
    assert all(later[: len(feed)] == feed for feed, later in pairwise(feeds))
    assert [seq for seq, _ in feeds[-1]] == [s for s in posts if s in dict(feeds[-1])]
    assert {text.count("[") for _, text in feeds[-1] if "Bo: " in text} == {3}
    assert sorted(seen.prompt for seen in server.seen) == sorted(map(told, stored_prompts(run)))


def test_an_office_team_remembers_and_stops_once_it_is_done(server):
    def reader(seen):
        first = len(seen.openings) == 1 and not seen.results and "files_list" in seen.tools
        return Say(calls=[("files_list", "{}")]) if first else Say("Nothing to do.")

    server.script = reader
    run = api.run("office/team-recall", {"llm": llm_for(server.url, "chat")})
    assert {round["iteration"] for round in events_of(run, "round")} == {1}
    assert run.model_calls == 3 * 3 + 1
    assert "heater-relay-report" in json.dumps([s.body for s in server.seen if len(s.openings) > 2])
    assert "in cycle 1 of at most 3" in server.seen[0].prompt
    assert api.run("office/team-recall").verdict == "PASS"


def test_an_export_has_each_conversation_once(server, tmp_path):
    run = api.run(team(server), REMEMBERS)
    api.export(run, path := tmp_path / "chats.jsonl", table="messages")
    records = [json.loads(line) for line in path.read_text().splitlines()]
    openings = [sum(m["role"] == "user" for m in each["messages"]) for each in records]
    assert openings == [3, 3, 3, 4, 4, 4]
