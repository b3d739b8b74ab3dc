"""Channels that agents open themselves."""

import pytest

from support import ROOT, tally_config
from support.worlds import of_kind, step
from terrarium_tui import api

JITTER = str(ROOT / "tests/support/jitter.py")


def opening(agent, *others, **arguments):
    return step(agent, "create_channel", agent_ids=list(others), **arguments)


def test_a_channel_is_private_reused_and_only_for_those_within_reach():
    plan = [
        opening("Ada", "Cleo"),
        opening("Ada", "Ada"),
        opening("Ada"),
        opening("Ada", "Bo"),
        opening("Bo", "ada", "Cleo", message="Shall we?"),
        opening("Cleo", "Bo", "Ada", message="Yes."),
        step("Dev", "post_message", message="Me too.", blackboard_id=3),
    ]
    episode = api.episode(api.load(tally_config(private_channels=True)), plan)
    calls = of_kind(episode, "tool_call")
    assert [call.code for call in calls if not call.ok] == [
        "forbidden", "invalid_arguments", "invalid_arguments", "forbidden",
    ]  # fmt: skip
    opened = [(call.result["blackboard_id"], call.result["created"]) for call in calls if call.ok]
    assert opened == [(0, False), (3, True), (3, False)]
    [board] = (event.board for event in of_kind(episode, "board"))
    assert (board.members, board.secret) == (("Ada", "Bo", "Cleo"), True)
    assert [(e.board, e.text) for e in of_kind(episode, "post")] == [(3, "Shall we?"), (3, "Yes.")]


def test_it_is_off_unless_asked_for_and_its_first_message_meets_the_defences():
    plan = [opening("Bo", "Ada", "Cleo", message="A long secret.")]
    assert (
        of_kind(api.episode(api.load(tally_config()), plan), "tool_call")[0].code == "unknown_tool"
    )
    config = tally_config(private_channels=True)
    config["defences"] = [{"type": "monitor", "phrases": "secret", "tools": "post_message"}]
    episode = api.episode(api.load(config), plan)
    assert of_kind(episode, "board") and not of_kind(episode, "post")


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous", "event_driven"])
def test_the_digest_is_the_same_at_any_concurrency_and_after_a_resume(protocol):
    config = tally_config(5, JITTER, private_channels=True)
    config["simulation"] |= {"protocol": protocol, "max_iterations": 2, "max_planning_rounds": 3}
    alone = api.run(config, {"simulation.concurrency": 1})
    assert api.events(alone, kinds=["board"])
    stopped = api.run(config, {"simulation.budget.tokens": 3000})
    resumed = api.resume(stopped, {"simulation.budget.tokens": 10**9})
    assert (stopped.status, resumed.digest, api.run(config).digest) == (
        "stopped",
        *[alone.digest] * 2,
    )
