"""Who plays which part. A task names its parts, and any number of agents can share them out."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from terrarium_core.config.loading import ConfigSource, merged
from terrarium_core.config.schema import AgentSettings, Config
from terrarium_core.config.spelling import normalised
from terrarium_core.engine.roles import agent_names
from terrarium_core.grading.settings import TaskSettings
from terrarium_core.world.base import SOLO

TEAM_ITERATIONS = 3
TEAM_PLANNING_ROUNDS = 2


def with_players(source: ConfigSource, tools: list[str]) -> dict[str, Any]:
    """The config with the office's defaults and its players. A second pass changes nothing."""
    config, data = source.config, source.data
    with source.locating("environment"):
        extra = normalised(config.environment.model_extra or {}, TaskSettings, {})
    if "seating" in extra:
        return data
    with source.locating("communication_network"):
        players = _players(config)
    team = len(set(players.values())) > 1
    simulation = {
        "max_iterations": max(TEAM_ITERATIONS, _handovers(extra.get("oracle"))) if team else 1,
        "max_planning_rounds": TEAM_PLANNING_ROUNDS if team else 0,
    }
    if any(part != player for part, player in players.items()):
        data = source.without("agents").data | {"agents": _merged_agents(config, players, tools)}
    seating = {"players": players, "journal": team or config.simulation.max_iterations > 1}
    defaults = {"simulation": simulation, "communication_network": {"consolidate_channels": True}}
    return merged(merged(defaults, data), {"environment": {"seating": seating}})


def _players(config: Config) -> dict[str, str]:
    """Each part's agent. Too few agents take parts in turn, and extra ones get stock names."""
    declared = config.declared_agents
    network = config.communication_network
    count = network.num_agents or len(declared)
    if 0 < count <= len(declared):
        return {part: declared[place % count] for place, part in enumerate(declared)}
    taken = {name.lower() for name in declared}
    stock = agent_names(network)
    names = [*declared, *(name for name in stock if name.lower() not in taken)][: len(stock)]
    return {name: name for name in names or [SOLO]}


def _handovers(oracle: Any) -> int:
    steps = oracle if isinstance(oracle, list) else []
    return sum(1 for _ in groupby(step.get("agent") for step in steps if isinstance(step, dict)))


def _merged_agents(config: Config, players: dict[str, str], tools: list[str]) -> dict[str, Any]:
    """The ``agents`` section, where one who plays several parts has their personas and tools."""
    agents: dict[str, Any] = {}
    common = (config.agents.get(config.every_agent or "") or AgentSettings()).permissions
    by_index = {
        name: given.model_dump(exclude_unset=True) if given else None
        for name, given in config.agents.items()
        if name not in players
    }
    for player in dict.fromkeys(players.values()):
        parts = {p: config.agents[p] or AgentSettings() for p in players if players[p] == player}
        limits = [
            common.model_copy(update=each.permissions.model_dump(exclude_unset=True))
            for each in parts.values()
        ]
        personas = (f"As {part}: {each.persona}" for part, each in parts.items() if each.persona)
        agents[player] = parts[player].model_dump(
            include={"memory", "personality", "prompts"}, exclude_unset=True
        )
        agents[player] |= {
            "persona": "\n".join(personas),
            "llm": parts[player].llm,
            "permissions": {
                "allow": [tool for tool in tools if any(each.permits(tool) for each in limits)],
                **({"deny": []} if common.deny else {}),
            },
        }
    return agents | by_index
