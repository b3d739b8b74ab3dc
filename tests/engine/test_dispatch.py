from pathlib import Path

import pytest

from support import tally_config
from terrarium_core.errors import InputError
from terrarium_tui import api


def calls(episode):
    return [event for event in episode.events if event.kind == "tool_call"]


def step(tool, agent="Ada", **arguments):
    return {"agent": agent, "tool": tool, "arguments": arguments}


@pytest.mark.parametrize(
    ("refused", "code", "hint"),
    [
        (step("pick", number=12), "refused", "from 1 to 9"),
        (step("pick", number=10**30), "invalid_arguments", "cannot hold"),
        (step("pick"), "invalid_arguments", "number: is required"),
        (step("pick", numbr=1), "invalid_arguments", "did you mean 'number'"),
        (step("pik", number=1), "unknown_tool", "did you mean 'pick'"),
        (step("post_message", message="hi", blackboard_id=2), "forbidden", "yours: 0"),
        (step("toggle", "Bo", number=1), "forbidden", "not permitted"),
    ],
)
def test_a_refused_call_changes_nothing_and_the_plan_goes_on(refused, code, hint):
    config = tally_config() | {"agents": {"1": {"permissions": {"deny": ["tog*"]}}}}
    last = step("pick", "Dev", number="7")
    episode = api.episode(config, [refused, last])
    assert (calls(episode)[0].code, calls(episode)[1].ok) == (code, True)
    assert hint in calls(episode)[0].error
    assert episode.tables.dump() == api.episode(config, [last]).tables.dump()
    assert "post" not in {event.kind for event in episode.events}
    assert episode.summary.joint_reward == 7


def test_a_call_logs_its_reads_and_each_row_before_and_after():
    episode = api.episode(tally_config(), [step("toggle", number=1)] * 2)
    row = {"agent": "Ada", "number": 1, "weight": 0.1 + 0.2}
    changes = [(event.before, event.after) for event in episode.events if event.kind == "change"]
    assert changes == [(None, row), (row, None)]
    assert calls(episode)[1].reads == {"marks": [["Ada", 1]]}


def test_a_post_goes_to_the_callers_first_board_by_default():
    episode = api.episode(tally_config(), [step("post_message", "Dev", message="hi")])
    assert [(e.board, e.text) for e in episode.events if e.kind == "post"] == [(2, "hi")]


def test_tools_keep_to_their_phase():
    Path("eager.py").write_text(
        "from terrarium_core.models.messages import Move\n"
        "from terrarium_core.models.rules import RuleAgent\n"
        "class Eager(RuleAgent):\n"
        "    def decide(self, seen, world):\n"
        "        return Move([('pick', {'number': 1}), ('post_message', {'message': 'x'})])\n"
    )
    config = tally_config(2, "eager.py")
    config["simulation"]["max_planning_rounds"] = 1
    codes = [call.code for call in calls(api.episode(config))]
    assert codes == ["wrong_phase", None] * 2 + [None, "wrong_phase"] * 2


def test_a_plan_names_an_unknown_agent_by_line():
    Path("plan.yaml").write_text("- tool: pick\n  agent: Adda\n")
    with pytest.raises(InputError, match=r"plan\.yaml:2: .*did you mean 'Ada'"):
        api.load(tally_config(), plan="plan.yaml")


def test_a_quoted_number_or_a_capital_gives_the_same_log():
    plans = ([step("pick", number=3)], [step("pick", Number="3")], [step("pick", number=3.0)])
    assert len({api.episode(tally_config(), plan).summary.digest for plan in plans}) == 1


def test_the_summary_tells_of_a_plans_refused_calls():
    plan = [{"agent": "Ada", "tool": "pik"}] * 2
    [note] = api.run(tally_config(), plan=plan).notes
    assert note.startswith("The plan had 2 calls refused, first pik at event 3: unknown tool")
