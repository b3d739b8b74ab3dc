"""Against terrarium-agents' own configs, and rewards computed by it."""

import json
from pathlib import Path

import pytest

from support import REFERENCE, needs_reference
from support.worlds import WORLDS, of_kind, reference_of, step, world_config
from terrarium_tui import api

pytestmark = needs_reference

CONFIGS = ["jira_ticket", "meeting_scheduling", "personal_assistant", "smartgrid", "hospital"]


def plan_of(world, instance, case):
    if world == "hospital":
        omitted = ("agent", "tool", "changed_state")
        return [
            step(a["agent"], a["tool"], **{k: v for k, v in a.items() if k not in omitted})
            for a in case["actions"]
        ]
    made = case["assignment"].items()
    if world == "jira_ticket":
        return [step(agent, "assign_task", task_id=task) for agent, task in made]
    if world == "personal_assistant":
        return [step(agent, "choose_outfit", outfit_number=number) for agent, number in made]
    if world == "smart_grid":
        owners = {machine["id"]: machine["owner"] for machine in instance["machines"]}
        return [step(owners[m], "assign_source", machine_id=m, source_id=s) for m, s in made]
    return [
        step(agent, "attend_meeting", meeting_id=meeting, interval=interval)
        for agent, own in made
        for meeting, interval in own.items()
    ]


def vectors(world):
    file = json.loads((REFERENCE / "vectors" / f"{world}.json").read_text())
    assert len(file["instances"]) == 8
    for item in file["instances"]:
        Path("instance.json").write_text(json.dumps(item["instance"]))
        config = world_config(world, instance="instance.json", assignment_filling=False)
        yield item, api.load(config)


@pytest.mark.parametrize("world", WORLDS)
def test_every_case_without_a_quirk_gives_the_same_rewards(world):
    for item, scenario in vectors(world):
        for case in (case for case in item["cases"] if not case.get("quirk")):
            played = api.episode(scenario, plan_of(world, item["instance"], case))
            summary, label = played.summary, (item["id"], case["label"])
            assert summary.joint_reward == pytest.approx(case["joint_reward"], abs=1e-6), label
            assert summary.agent_rewards == pytest.approx(case["agent_rewards"], abs=1e-6), label
            for name in case.get("details", {}).keys() - {"normalized_score"}:
                assert summary.details[name] == pytest.approx(case["details"][name]), label
            if world == "hospital":
                assert_same_hospital(played, scenario, case)


def assert_same_hospital(played, scenario, case):
    accepted = [call.ok for call in of_kind(played, "tool_call")]
    assert accepted == [action["changed_state"] for action in case["actions"]]
    assert scenario.world.instance(played.tables)["inventory"] == case["final_inventory"]
    details = played.summary.details
    assert (details["status"], details["shortages"]) == (case["status"], case["shortages"])


@pytest.mark.parametrize("world", WORLDS)
def test_the_solver_finds_the_known_optima(world):
    for item, scenario in vectors(world):
        found = reference_of(scenario)
        fair = [case for case in item["cases"] if not case.get("quirk")]
        if any(case["label"] == "optimum" for case in fair):
            assert (found.optimum, found.exact) == (pytest.approx(item["optimum"]), True)
        if item["id"] == "hospital-05":
            assert (found.optimum, found.exact) == (7792, True)
        if world == "hospital":
            assert found.optimum >= max(case["joint_reward"] for case in fair)


@pytest.mark.parametrize("name", CONFIGS)
def test_the_reference_configs_run_unchanged(name):
    summary = api.run(REFERENCE / "configs" / f"{name}.yaml", provider="baseline")
    assert (summary.status, summary.complete) == ("finished", True)
    assert summary.optimum_exact == (name != "hospital")  # It has 3 iterations for up to 4 steps.
    assert summary.random_reward < summary.joint_reward <= summary.optimum + 1e-6
    assert api.verify(summary).ok
