"""A limit on look-ups and on the length of a page."""

import pytest

from office.helpers import step
from support.dials import DialledModel, Dials, llm, serving, tool_call
from terrarium_core.errors import InputError
from terrarium_core.log.events import ToolCall
from terrarium_tui import api

LOOK, WRITE = step("ledger.query", limit=100), step("ledger.update", entry_id=1, status="paid")


def task(**world):
    rows = {"ledger_entries": [{"id": n} for n in range(1, 8)]}
    return {
        "instruction": "Settle the first entry.",
        "world": {"preset": "empty", "rows": rows, **world},
        "evals": [{"id": "only", "family": "state", "allowed_writes": ["ledger_entries"]}],
        "oracle": [WRITE],
    }


def calls(config, plan, overrides=()):
    events = api.episode(api.load(config, overrides), plan).events
    return [each for each in events if isinstance(each, ToolCall)]


def left(made):
    return [each.result.get("lookups_left", "written") if each.ok else each.code for each in made]


def test_only_reads_use_look_ups_and_writes_go_on_without_them():
    refused = step("ledger.update", entry_id=99, status="paid")
    made = calls(task(lookups=2, page=3), [LOOK, WRITE, refused, LOOK, LOOK, WRITE])
    assert left(made) == [1, "written", "not_found", 0, "quota", "written"]
    assert [row["id"] for row in made[0].result["found"]] == [1, 2, 3]
    assert made[0].result["found"][-1]["next_offset"] == 3


def test_late_mail_can_be_read_however_many_look_ups_were_refused():
    late = [{"after_calls": 1, "sender": "kim@shop.test", "body": "Wait."}]
    made = calls(task(lookups=1, late_mail=late), [*[LOOK] * 9, WRITE, step("email.list")])
    assert left(made)[-3:] == ["quota", "written", 4]


def test_one_who_plays_several_parts_has_all_their_look_ups():
    team = task(lookups={"Ada": 2, "Bo": 5}) | {"agents": {"Ada": None, "Bo": None}}
    team["oracle"] = [WRITE | {"agent": "Ada"}]
    plan = [LOOK | {"agent": name} for name in ("Ada", "Bo", "Ada")]
    assert left(calls(team, plan)) == [1, 4, 0]
    assert left(calls(team, plan[:1], {"communication_network.num_agents": 1})) == [6]
    spare = [LOOK | {"agent": "Cleo"}]
    assert left(calls(team, spare, {"communication_network.num_agents": 3})) == [1]


def test_a_fork_goes_on_with_the_look_ups_that_were_left():
    config = task(lookups=5) | {"oracle": [LOOK, LOOK, LOOK, WRITE]}
    run = api.run(config, provider="baseline")
    fork = api.fork(run, api.events(run, kinds=["tool_call"])[1]["seq"])
    results = [each["result"] for each in api.events(fork, kinds=["tool_call"])]
    assert [each.get("lookups_left") for each in results] == [4, 3, 2, None]


@pytest.mark.parametrize(
    ("arguments", "code", "cycles"), [({}, "quota", 1), ({"limit": 0}, "invalid_arguments", 3)]
)
def test_only_a_refusal_that_can_be_overcome_keeps_a_team_at_work(arguments, code, cycles):
    class Checking(DialledModel):
        """It looks at the ledger once in each turn."""

        def answer(self, body):
            if body["messages"][-1]["role"] == "tool":
                return self._completion(body, "Nothing new.", [])
            return self._completion(body, "", [tool_call("ledger_query", arguments)])

    with serving(Checking(Dials())) as url:
        team = task(lookups=1) | {"agents": {"Ada": None, "Bo": None}, "llm": llm(url)}
        team |= {"oracle": [WRITE | {"agent": "Ada"}], "simulation": {"max_iterations": 3}}
        run = api.run(team)
    assert api.events(run, kinds=["tool_call"])[-1]["code"] == code
    assert api.events(run, kinds=["round"])[-1]["iteration"] == cycles


@pytest.mark.parametrize(
    ("lookups", "cause"),
    [({"Ada": 1, "Bob": 1}, "unknown agent"), ({}, "names no agent"), (True, "not true"), (0, "0")],
)
def test_a_wrong_quota_is_refused(lookups, cause):
    team = task(lookups=lookups) | {"agents": {"Ada": None, "Bo": None}}
    with pytest.raises(InputError, match=cause):
        api.run(team | {"oracle": [WRITE | {"agent": "Ada"}]})
