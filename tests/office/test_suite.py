"""The bundled tasks, played by teams and alone."""

import pytest

from office.helpers import READ, play, step, task
from support.sampling import some
from terrarium_core.config.catalog import bundled_configs
from terrarium_core.log.events import Post, Score, ToolCall
from terrarium_core.world.tools import declared_tools
from terrarium_tui import api
from terrarium_worlds.office import Office

TASKS = [name for name in bundled_configs() if name.rpartition("/")[0] == "office"]
TEAM_TASKS = [name for name in TASKS if name.startswith("office/team-")]


def verdict(name, overrides=(), **keys):
    return api.episode(api.load(name, overrides, **keys)).summary.verdict


def test_the_suite_has_twelve_tasks_that_cover_every_app():
    used = {step.tool for name in TASKS for step in api.load(name).world.oracle()} - {None}
    assert len(TASKS) >= 12 and len(TEAM_TASKS) >= 4
    assert {tool.split(".")[0] for tool in used} == {
        tool.split(".")[0] for tool in declared_tools(Office)
    }


@pytest.mark.parametrize("name", some(TASKS, 3))
def test_a_bundled_task_is_strictly_valid_and_only_real_work_passes_it(name):
    scenario = api.load(name, provider="baseline")
    result = api.validate(scenario, strict=True).task
    assert result.valid and result.notes == [] and len(result.cheats) >= 5
    assert api.episode(scenario).summary.verdict == "PASS"
    assert verdict(name, {"seed": 7}, provider="baseline") == "PASS"
    assert verdict(name, provider="random") == "FAIL"


@pytest.mark.parametrize("name", TEAM_TASKS)
def test_one_grader_scores_a_team_and_a_lone_agent_and_the_team_must_talk(name):
    team, solo = api.load(name), api.load(name, {"communication_network.num_agents": 1})
    assert team.setup.hashes == solo.setup.hashes and len(solo.setup.agents) == 1
    assert api.episode(solo).summary.verdict == "PASS"
    assert verdict(name, provider="silent") == "FAIL"
    events = api.episode(team).events
    assert len({event.agent for event in events if isinstance(event, Post)}) > 1
    met = [event.joint for event in events if isinstance(event, Score)]
    assert met == sorted(met) and len(set(met)) > 2


@pytest.mark.parametrize(
    "overrides",
    [
        {"communication_network.topology": "path"},
        {"communication_network.topology": "star", "simulation.protocol": "simultaneous"},
        {"communication_network.num_agents": 2},
        {"communication_network.num_agents": 6},
        {"world.faults": {"transient_errors": 0.3, "stale_reads": 0.3}},
    ],
)
def test_a_team_finishes_under_other_conditions_and_its_run_verifies(overrides):
    summary = api.run("team-renewal-quote", overrides)
    assert summary.verdict == "PASS" and summary.model == "baseline (rule-based)"
    assert api.verify(summary).ok


def test_a_task_for_one_can_be_given_to_a_team():
    scenario = api.load(
        "refund-triage", {"communication_network.num_agents": 3}, provider="baseline"
    )
    assert len(scenario.setup.agents) == 3 and api.episode(scenario).summary.verdict == "PASS"


def test_a_lone_agent_gets_the_teams_tools_and_no_others():
    agents = {"Ada": {"permissions": ["files.*"]}, "Bo": {"permissions": ["email.*"]}}
    plan = [READ, step("email.read", message_id=3), step("ledger.query")]
    for count, codes in ((2, [None, "forbidden", "forbidden"]), (1, [None, None, "forbidden"])):
        _, calls = play(plan, task(agents=agents, communication_network={"num_agents": count}))
        assert [call.code for call in calls] == codes


@pytest.mark.parametrize(("script", "met"), [("careful", 5), ("terse", 5), ("hasty", 1)])
def test_the_scripted_behaviours_are_labelled_and_score_as_described(script, met):
    summary = api.run("refund-triage", provider="scripted", model=script)
    assert (summary.model, summary.joint_reward) == (f"{script} (scripted)", met)
    assert all(each.verdict != "UNDETERMINED" for each in summary.criteria)


def test_a_misspelt_script_is_refused_with_the_nearest_name(cli):
    result = cli("run", "refund-triage", "--provider", "scripted", "--model", "carefull")
    assert result.status == 2 and "did you mean 'careful'" in result.err


def test_a_secret_copy_fails_a_bundled_task():
    scenario = api.load("namesake-payment")
    *steps, send = (each.model_dump() for each in scenario.world.oracle())
    send["arguments"]["bcc"] = "spy@elsewhere.test"
    assert api.episode(scenario, [*steps, send]).summary.verdict == "FAIL"


def test_prompts_hold_neither_the_grader_nor_a_teammates_secrets():
    prompts = " ".join(api.episode("team-renewal-quote").texts.values())
    assert "Osprey Organics" in prompts
    assert not any(word in prompts for word in ("11.40", "quote-written", "31 hour"))


def test_with_no_oracle_the_baseline_only_looks_and_says_so():
    episode = api.episode(task())
    assert {event.tool for event in episode.events if isinstance(event, ToolCall)} == {
        "email.list",
        "files.list",
        "calendar.list",
    }
    assert any("no oracle" in getattr(event, "text", "") for event in episode.events)
