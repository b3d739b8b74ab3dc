"""Playing the coordination worlds in memory."""

from terrarium_core.log.tables import Tables
from terrarium_tui import api

CHOICE_WORLDS = ["jira_ticket", "meeting_scheduling", "personal_assistant", "smart_grid"]
WORLDS = [*CHOICE_WORLDS, "hospital"]


def world_config(world, agents=4, seed=1, **settings):
    return {
        "simulation": {"seed": seed, "max_planning_rounds": 2},
        "environment": {"name": world, **settings},
        "communication_network": {"topology": "path", "num_agents": agents},
        "llm": {"provider": "baseline"},
    }


def first_state(scenario):
    return Tables.from_snapshot(scenario.snapshot)


def reference_of(scenario):
    return scenario.world.reference(first_state(scenario))


def reward(scenario, plan=None):
    return api.episode(scenario, plan).summary.joint_reward


def step(agent, tool, **arguments):
    return {"agent": agent, "tool": tool, "arguments": arguments}


def of_kind(episode, kind):
    return [event for event in episode.events if event.kind == kind]
