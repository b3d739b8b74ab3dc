"""The launch form."""

from pathlib import Path

import pytest

from support import HOSTILE
from support.dials import serving
from support.gossips import LIE, Gossips
from support.screens import lab, on, screen_text, typed, until
from terrarium_core.config.catalog import bundled_configs
from terrarium_core.config.documents import parse_document
from terrarium_core.config.loading import load_config
from terrarium_core.config.writing import yaml_text
from terrarium_core.errors import InputError
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.launch import follow_sweep
from terrarium_core.sweeps.plan import plan_sweep
from terrarium_tui import api
from terrarium_tui.ui.launch.catalog import settings_of
from terrarium_tui.ui.launch.draft import Draft
from terrarium_tui.ui.launch.outlook import outlook_of

MINE = """\
environment: {name: jira_ticket, max_tasks: 4}
communication_network: {topology: path, num_agents: 3}
"""


def draft_of(config):
    return Draft.of(load_config(config))


def settings(draft):
    return {each.name: each for each in settings_of(draft.data, ["Ada"])}


def changed(draft, **texts):
    for name, text in texts.items():
        setting = settings(draft)[name]
        draft = draft.with_value(setting, setting.parse(text))
    return draft


async def test_a_study_of_a_lie_is_set_up_by_keyboard_saved_and_swept():
    Path("mine.yaml").write_text(MINE)
    team = Gossips(others="spread")
    with serving(team) as url:
        async with lab().run_test(size=(80, 24)) as pilot:
            await typed(pilot, "\n\ncompat\n/model\ngossip\n/address\nlocalhost\n")
            await until(pilot, "should be an address")
            await typed(pilot, ["ctrl+u"], f"{url}\n/attacks\nagent_p\n/payload\n{LIE}\n")
            await typed(pilot, f"/defences\nmonitor\n/claim\n{LIE}\n/twins\ntrue\n")
            await typed(pilot, "/topology\n", ["escape"], "gjjjvpath comp \n")
            await until(pilot, "6 runs (6 conditions × 1 seed)")
            await until(pilot, "model calls")
            assert team.requests == []
            await typed(pilot, "srumour\n")
            await until(pilot, "Start rumour?")
            await typed(pilot, "y")
            await on(pilot, "SweepScreen")
            follow_sweep(pilot.app.screen.path)
            await pilot.press("escape")
            await until(pilot, "rumour  sweep, 6 runs")
            await until(pilot, "./rumour.yaml")
        asked = len(team.requests)
        results = api.sweep("rumour.yaml")
    assert len(team.requests) == asked
    believed = {row.title: row.estimate("attack.believed_share").value for row in results.rows}
    assert (believed["complete · attacked"], believed["complete · defended"]) == (1, 0)


def test_settings_come_from_the_schemas_of_what_the_config_names():
    draft = changed(draft_of("attacks/spread"), **{"llm.provider": "vllm"})
    found = settings(draft)
    assert {"environment.max_tasks", "attacks.0.trigger.round", "llm.vllm.port"} <= set(found)
    assert {"agents.Ada.persona", "agents.all.llm.vllm.params.temperature"} <= set(found)
    assert not {"llm.openai.model", "simulation.run_timestamp"} & set(found)
    assert "highest_degree" in found["attacks.0.choose"].choices
    assert found["llm.vllm.port"].takes == "a whole number from 1 to 65,535"
    assert found["attacks.0.markers"].parse("task #3, a: b") == ["task #3", "a: b"]
    assert found["experiment.seeds"].parse("4, 7") == [4, 7]
    assert found["simulation.max_planning_rounds"].parse_several("1, 2") == [1, 2]
    for name, text in {
        "llm.vllm.port": "0",
        "experiment.seeds": "x",
        "simulation.pace": "nan",
    }.items():
        with pytest.raises(InputError, match="should be"):
            found[name].parse(text)


def test_every_bundled_config_has_a_row_for_each_of_its_keys():
    for name in bundled_configs():
        draft = draft_of(name)
        given = {each.path[0] for each in settings(draft).values() if draft.value(each) is not None}
        assert given >= set(draft.data) - {"experiment"}, name
        assert parse_document(yaml_text(draft.data).encode(), name).data == draft.data


def test_saved_text_reads_back_as_text():
    texts = ["1e-3", "tRue", "no", "~", "", " a\n b\n", "a\r\nb", "<<", "\x85", "a: #b", HOSTILE]
    data = {text: [text, {"1": 1e-7}] for text in texts} | {"flow": texts}
    assert parse_document(yaml_text(data).encode(), "saved").data == data


def test_a_saved_draft_still_finds_its_files():
    Path("tasks").mkdir()
    Path("tasks/lie.txt").write_text(LIE)
    attack = "attacks: [{type: agent_poisoning, payload_file: lie.txt}]\n"
    Path("tasks/mine.yaml").write_text(MINE + attack + "Experiment: {Seeds: 2}")
    draft = draft_of("tasks/mine.yaml")
    saved = draft.saved_as(Path("mine.yaml"))
    assert plan_sweep(saved.source).sweep.id == plan_sweep(load_config("tasks/mine.yaml")).sweep.id
    with pytest.raises(InputError, match="cannot write"):
        draft.saved_as(Path("nowhere/mine.yaml"))


@pytest.mark.parametrize("key", ["api_key", "base_url"])
def test_a_secret_is_not_saved(key):
    secret = {"llm.provider": "openai", f"llm.openai.{key}": "https://ann:hunter2@127.0.0.1/v1"}
    draft = changed(draft_of("jira_ticket"), **secret)
    assert draft.hides(("llm", "openai", key))
    with pytest.raises(InputError, match="may be a secret"):
        draft.saved_as(Path("study.yaml"))
    assert not Path("study.yaml").exists()


def test_taking_an_attack_away_takes_its_axis_and_moves_the_next_ones():
    draft = draft_of("attacks/spread")
    draft = draft.with_value(settings(draft)["attacks"], {"type": "collusion"})
    draft = draft.varying("attacks.0.shots", [1, 2]).varying("attacks.1.count", [2, 3])
    draft = draft.without(settings(draft)["attacks.0.type"])
    assert draft.data["attacks"] == [{"type": "collusion"}]
    assert draft.axes == {"communication_network.k": [2, 4, 8], "attacks.0.count": [2, 3]}


def test_the_demo_keeps_its_team_under_another_topology():
    draft = changed(draft_of("demo"), **{"communication_network.topology": "star"})
    setup = api.load(draft.data).setup
    assert (len(setup.agents), len(setup.edges)) == (6, 5)


def test_an_agent_count_that_the_world_would_ignore_is_refused():
    draft = changed(draft_of("hospital"), **{"communication_network.num_agents": "5"})
    assert "has 9" in outlook_of(draft, Library().folder).problem


async def test_passing_through_other_worlds_loses_nothing_and_hostile_text_stays_text():
    Path("[red]x.yaml").write_text(MINE + yaml_text({"description": HOSTILE}))
    async with lab().run_test(size=(160, 48)) as pilot:
        await typed(pilot, "\n/environment.name\njira\nllhh")
        await until(pilot, "1 run of 3 agents")
        assert "Set up ./[red]x.yaml" in screen_text(pilot.app)
        assert not set("\x1b\x07\u202e") & set(screen_text(pilot.app))
        assert not pilot.app.screen.draft.is_changed
