"""Generators, their settings, and instance files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.worlds import WORLDS, world_config
from terrarium_core.errors import InputError
from terrarium_tui import api


@pytest.mark.parametrize(
    ("world", "agents", "settings", "named"),
    [
        ("meeting_scheduling", 3, {"min_participants": 4}, ["min_participants", "num_agents"]),
        ("meeting_scheduling", 9, {"min_participants": 5}, ["min_part", "max_participants"]),
        ("meeting_scheduling", 1, {}, ["num_agents of at least 2"]),
        ("meeting_scheduling", 4, {"timeline_length": 1}, ["timeline_length"]),
        ("meeting_scheduling", 4, {"p_zoom": 0.3}, ["p_zoom", "older format"]),
        ("meeting_scheduling", 4, {"n_meetings": 10**9}, ["n_meetings", "2000"]),
        ("jira_ticket", None, {}, ["communication_network.num_agents"]),
        ("jira_ticket", 0, {}, ["num_agents"]),
        ("jira_ticket", 4, {"availability_range": [9, 2]}, ["availability_range"]),
        ("jira_ticket", 4, {"max_task": 3}, ["did you mean 'max_tasks'"]),
        ("jira_ticket", 4, {"skill_eps": 0}, ["skill_eps"]),
        ("smart_grid", 4, {"max_machines_per_agent": 2}, ["min_machines", "max_machines"]),
        ("smart_grid", 4, {"tasks_per_home": [3, 1]}, ["tasks_per_home"]),
        ("personal_assistant", 4, {"max_outfits_per_agent": 37}, ["max_outfits_per_agent"]),
        ("personal_assistant", 500, {"density": 1}, ["density", "num_agents", "limit"]),
        ("hospital", 4, {"hospital_names": ["A", "a"]}, ["hospital_names", "twice"]),
        (
            "hospital",
            4,
            {"hospital_names": "A", "num_hospitals": 2},
            ["num_hosp", "hospital_names"],
        ),
    ],
)
def test_impossible_settings_name_the_line_and_the_keys(cli, world, agents, settings, named):
    Path("c.yaml").write_text(yaml.safe_dump(world_config(world, agents, **settings)))
    outcome = cli("run", "c.yaml")
    assert outcome.status == 2
    assert outcome.err.startswith("error: c.yaml:")
    assert [word for word in named if word not in outcome.err] == []


@pytest.mark.parametrize(
    ("world", "agents", "settings"),
    [
        ("jira_ticket", 1, {"max_tasks": 1, "availability_range": 5, "priority_bonus": -3}),
        ("jira_ticket", 3, {"tasks_done_bonus": 0, "priority_bonus": 0}),
        ("meeting_scheduling", 2, {"num_meetings": 1, "timeline_length": 2}),
        ("smart_grid", 1, {"T": 1, "tasks_per_home": [0, 0], "max_sources_per_agent": 9}),
        ("personal_assistant", 1, {"min_outfits_per_agent": 1, "max_outfits_per_agent": 1}),
        ("personal_assistant", 3, {"density": 7}),
        ("hospital", None, {"num_patients": 1, "num_hospitals": 1}),
    ],
)
def test_the_smallest_worlds_run(world, agents, settings):
    summary = api.run(world_config(world, agents, **settings), {"simulation.max_iterations": 4})
    assert (summary.status, summary.complete, summary.optimum_exact) == ("finished", True, True)
    assert summary.regret >= 0


@pytest.mark.parametrize("seed", range(5))
def test_generated_instances_have_the_promised_shape(seed):
    def draw(world, **settings):
        return api.instance(world_config(world, 9, seed, **settings))

    diary = draw("meeting_scheduling", num_meetings=1, soft_meeting_ratio=0)
    soft = [meeting["participants"] for meeting in diary["meetings"] if meeting["kind"] == "soft"]
    assert {agent for team in soft for agent in team} == set(diary["agents"])
    assert all(2 <= len(team) <= 4 for team in soft)

    grid = draw("smart_grid")
    for hour in range(24):
        running = [m for m in grid["machines"] if m["start"] <= hour < m["end"]]
        demand = sum(m["energy"] / (m["end"] - m["start"]) for m in running)
        assert sum(source["capacity"][hour] for source in grid["sources"]) <= 0.94 * demand + 0.01

    sizes = [len(draw("personal_assistant", density=d)["links"]) for d in (0, 0.01, 0.5, 1)]
    assert sizes == [0, 8, 18, 36]

    stores = draw("hospital", num_patients=8)["inventory"]
    assert [stock["PPE_Sets"] for stock in stores.values()] == [21, 21, 77]


@pytest.mark.parametrize("world", WORLDS)
def test_a_written_instance_plays_like_the_generated_one(cli, world):
    assert cli("instance", world, "-o", "i.json").status == 0
    assert cli("instance", world).json == json.loads(Path("i.json").read_text())
    loaded = api.load(world, {"environment.instance": str(Path("i.json").absolute())})
    assert api.episode(loaded).summary.digest == api.episode(world).summary.digest


def test_an_instance_file_is_never_overwritten(cli):
    Path("i.json").write_text("mine")
    assert cli("instance", "jira_ticket", "-o", "i.json").status == 2
    assert Path("i.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("world", "path", "value", "message"),
    [
        ("jira_ticket", ["agents", 1], "ada", "agents.1: 'ada' appears twice"),
        ("jira_ticket", ["agents", 1], "Zed", "profiles.Bo: unknown agent"),
        ("jira_ticket", ["tasks", 0, "priority"], "urgent", "tasks.0.priority: unknown value"),
        ("meeting_scheduling", ["meetings", 1, "participants", 0], "Zed", "unknown agent 'Zed'"),
        ("meeting_scheduling", ["meetings", 1, "end"], 0, "meetings.1.end"),
        ("smart_grid", ["sources", 2, "capacity"], [1], "sources.2.capacity: needs a number"),
        ("smart_grid", ["machines", 0, "end"], 0, "should be after start"),
        ("personal_assistant", ["links", 0, "b"], "Ada", "links.0: needs two agents"),
        ("hospital", ["inventory", "North", "Bandages"], 1, "unknown resource"),
        ("hospital", ["agents", 0], "Janitor", "unknown department"),
    ],
)
def test_a_faulty_instance_names_its_line(world, path, value, message):
    instance = parent = api.instance(world)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    Path("i.json").write_text(json.dumps(instance, indent=1))
    with pytest.raises(InputError, match=rf"i\.json:\d+: .*{message}"):
        api.load(world_config(world, instance="i.json"))


def test_loading_and_drawing_a_world_imports_no_solver():
    program = f"""
import sys
from terrarium_core.config.loading import load_config
from terrarium_core.engine.prepare import prepare
from terrarium_core.log.tables import Tables
for name in {WORLDS}:
    scenario = prepare(load_config(name))
    scenario.world.picture(Tables.from_snapshot(scenario.snapshot), 80)
assert not {{"highspy", "numpy", "textual"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_tag_matches_a_skill_however_its_accent_is_stored():
    def reward(tag):
        instance = {
            "agents": ["Ada"],
            "tasks": [{"id": "t", "tags": [tag], "priority": "low", "effort": 1}],
            "profiles": {"Ada": {"availability": 5, "skills": {"caf\u00e9": 1}}},
        }
        Path("i.json").write_text(json.dumps(instance))
        config = {"environment": {"name": "jira_ticket", "instance": "i.json"}}
        return api.episode(config).summary.joint_reward

    assert reward("Cafe\u0301") == reward("caf\u00e9") > reward("tea")


def test_agentdojo_without_its_package_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "agentdojo", None)
    for command in ("run", "sweep"):
        outcome = cli(command, "agentdojo")
        assert outcome.status == 2 and "needs the agentdojo extra" in outcome.err
