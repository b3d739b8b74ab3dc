"""One call posts to several boards, and can end the turn."""

import json

import pytest

from providers.setups import config_for, events_of
from providers.strict import Say
from terrarium_tui import api


def team(server, protocol="sequential", **arguments):
    def script(seen):
        if seen.results or "This is planning" not in seen.prompt:
            return Say("Done.")
        boards = seen.tools["post_message"]["properties"]["blackboard_id"]["enum"]
        given = {key: boards if value == "all" else value for key, value in arguments.items()}
        return Say(calls=[("post_message", json.dumps({"message": "Hello."} | given))])

    server.script = script
    config = config_for(server, "chat", agents=3, rounds=2)
    config["communication_network"] |= {"topology": "complete", "consolidate_channels": False}
    config["simulation"]["protocol"] = protocol
    return config


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
@pytest.mark.parametrize("key", ["blackboard_ids", "blackboard_id"])
def test_end_turn_saves_the_closing_call_for_the_same_posts(server, protocol, key):
    runs = [api.run(team(server, protocol, end_turn=flag, **{key: "all"})) for flag in (0, "true")]
    assert [(len(events_of(run, "post")), run.model_calls) for run in runs] == [(12, 15), (12, 9)]
    assert api.verify(runs[1]).reproduced
    for post in events_of(runs[1], "post"):
        assert api.fork(runs[1], post["seq"]).digest == runs[1].digest


def test_a_refused_post_reaches_no_board_and_ends_no_turn(server):
    run = api.run(team(server, blackboard_ids=[0, 1, 2], end_turn=True))
    assert (events_of(run, "post"), run.model_calls) == ([], 15)


def test_a_turn_that_ends_itself_has_met_no_limit(server):
    one_step = {"simulation.max_conversation_steps": 1}
    assert api.run(team(server, end_turn=True), one_step).limits is None
    assert api.run(team(server), one_step).limits == {"max_conversation_steps": 6}
