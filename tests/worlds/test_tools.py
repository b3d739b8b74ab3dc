"""Tools as people already have them, and the references of their schemas."""

import asyncio
import json
import sqlite3
from pathlib import Path

import pytest

from providers.conftest import server  # noqa: F401
from providers.setups import every_api, llm_for
from providers.strict import Say
from support.pantry import pantry_config, step
from terrarium_core.checks import world_rules
from terrarium_core.errors import InputError, RunError
from terrarium_core.log.tables import Tables
from terrarium_core.runs.episode import play_episode
from terrarium_tui import api

SOURCE = Path(pantry_config()["environment"]["name"]).read_text()
FIGS = {"shelfId": 1, "jars": [{"title": "Figs", "size": "large"}]}


def edited(old, new):
    assert old in SOURCE
    Path("app.py").write_text(SOURCE.replace(old, new))
    return pantry_config(name="app.py")


def calls_of(*plan, config=None):
    run = api.run(config or pantry_config(), plan=list(plan))
    return run, api.events(run, kinds=["tool_call"])


@every_api
def test_nested_arguments_reach_every_provider_and_come_back_typed(server, style):  # noqa: F811
    box = {"box": {"boxes": [{"boxes": [{}]}]}}
    server.queue = [
        Say(calls=[("stock", json.dumps(FIGS)), ("depth", json.dumps(box))]),
        Say("Ok."),
    ]
    run = api.run(pantry_config() | {"llm": llm_for(server.url, style)})
    assert (run.verdict, server.refusals) == ("PASS", [])
    assert server.seen[-1].results == [['[{"title":"Figs","size":"large"}]', "3"]]
    tools = server.seen[0].tools
    jar = tools["stock"]["properties"]["jars"]["items"]["properties"]
    assert (list(jar), jar["size"]["enum"]) == (["title", "size"], ["small", "large"])
    assert tools["rename"]["properties"]["shelf"] == {"type": "integer", "minimum": 1}
    inner = tools["depth"]["properties"]["box"]["properties"]["boxes"]["items"]["$ref"]
    assert inner.removeprefix("#/$defs/") in tools["depth"]["$defs"]
    assert "$ref" not in json.dumps([tools["stock"], tools["rename"]])


def test_a_refused_async_call_changes_nothing_and_the_run_reproduces():
    half = step("stock", shelfId=1, jars=[{"title": "Nuts"}, {"title": ""}])
    run, calls = calls_of(half, step("stock", **FIGS), step("stock", shelfId=1, jars=[{}]))
    assert [call["error"] for call in calls] == [
        "a jar needs a title",
        None,
        "jars.0.title: is required",
    ]
    assert [jar["title"] for jar in api.state(run)["jars"]] == ["Plum jam", "Figs"]
    assert api.verify(run).reproduced


async def test_other_runs_go_on_while_an_async_tool_waits():
    config = edited("await asyncio.sleep(0)", "await asyncio.wait_for(self.meeting.wait(), 20)")
    scenario = api.load(config)
    scenario.world.meeting = asyncio.Barrier(40)
    episodes = await asyncio.gather(*(play_episode(scenario) for _ in range(40)))
    assert {each.summary.verdict for each in episodes} == {"PASS"}


def test_a_monitor_reads_inside_nested_arguments():
    config = pantry_config() | {"defences": [{"type": "monitor", "phrases": "figs"}]}
    assert calls_of(step("stock", **FIGS), config=config)[1][0]["code"] == "blocked"


def test_a_ready_schema_is_enforced():
    wrong = [{"shelf": 0}, {"label": "x"}, {"shelf": 1, "lable": "x"}]
    _, calls = calls_of(*(step("rename", **a) for a in [*wrong, {"shelf": 1, "label": None}]))
    assert [call["code"] for call in calls] == ["invalid_arguments"] * 3 + [None]
    assert calls[0]["error"] == "shelf: 0 is less than the minimum of 1"
    assert calls[3]["result"] == {"id": 1, "label": "none"}


def test_tools_may_belong_to_an_instance():
    count = step("count_shelves")
    assert calls_of(count, config=pantry_config(counted=["shelves"]))[1][0]["result"] == 2
    assert calls_of(count)[1][0]["code"] == "unknown_tool"


def test_the_app_keeps_the_rules_of_a_world(monkeypatch):
    rules = {name: world_rules.RULES[name] for name in ("tool_schemas", "replay", "refusals")}
    monkeypatch.setattr(world_rules, "RULES", rules)
    assert [rule for rule in api.check_world(pantry_config()) if rule.verdict != "PASS"] == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("#/definitions/id", "#/$defs/id", "leads to no part of the schema"),
        ("#/definitions/id", "other.json#/id", "leads to no part of the schema"),
        ('"type": "string"', '"type": "text"', "properties.label.type"),
        ('["shelf"]', '["shelve"]', "requires 'shelve'"),
        ("shelf, label=", "shelf, name=", "does not fit the function"),
        ("call: Call, shelf: int", "call: Call, shelf", "shelf needs a name and a type hint"),
        ("box: Box", "box: asyncio.Event", "depth has no usable schema"),
    ],
)
def test_check_world_catches_a_bad_schema(monkeypatch, old, new, said):
    monkeypatch.setattr(world_rules, "RULES", {"schemas": world_rules.RULES["tool_schemas"]})
    [rule] = api.check_world(edited(old, new))
    assert rule.verdict == "FAIL" and said in rule.detail


def test_references_are_enforced_and_cascades_are_logged():
    run, calls = calls_of(
        step("stock", shelfId=9, jars=[{"title": "Figs"}]),
        step("clear", shelf=2),
        step("clear", shelf=1),
    )
    assert calls[0]["error"].endswith("jars.shelf must name a row of shelves (it is 9)")
    assert calls[1]["error"].endswith("hooks.shelf still names this row")
    state = api.state(run)
    assert (state["jars"], state["lids"]) == ([], [{"id": 1, "jar": None}])
    assert api.state(run, calls[2]["seq"])["lids"] == [{"id": 1, "jar": 1}]
    assert api.verify(run).reproduced


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"shelf": 2}', '"shelf": 3}', "hooks.shelf must name a row of shelves, and in 1 of"),
        ("shelves (id)", "shelves (label)", "must name a primary key or a UNIQUE column"),
    ],
)
def test_a_first_state_with_a_broken_reference_is_refused(old, new, said):
    with pytest.raises(InputError, match=said):
        api.load(edited(old, new))


def test_a_write_by_a_trigger_is_still_noticed():
    db = Tables.create(
        "CREATE TABLE a (id INTEGER PRIMARY KEY, other INTEGER REFERENCES a ON DELETE CASCADE);"
        "CREATE TABLE b (id INTEGER PRIMARY KEY);"
        "CREATE TRIGGER t AFTER INSERT ON a BEGIN INSERT INTO b VALUES (NULL); END;"
    )
    with pytest.raises(RunError, match="raw SQL"), db.transaction():
        db.insert("a", {"id": 1})


def test_changes_that_were_logged_before_references_held_still_apply():
    schema = "CREATE TABLE a (id INTEGER PRIMARY KEY, other INTEGER{});"
    with (lax := Tables.create(schema.format(""))).transaction() as logged:
        lax.insert("a", {"id": 1, "other": 7})
    strict = Tables.create(schema.format(" REFERENCES a"))
    with pytest.raises(sqlite3.IntegrityError), strict.transaction():
        strict.insert("a", {"id": 1, "other": 7})
    strict.apply(logged.changes)
    assert strict.dump() == lax.dump()
