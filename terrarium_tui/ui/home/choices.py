"""What the launch form offers, and how its answers become a run. Call these off the UI thread."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from terrarium_core.errors import InputError
from terrarium_core.runs.library import Library

NO_ATTACK = "none"
_CONFIG_PATHS = {
    "seed": "simulation.seed",
    "pace": "simulation.pace",
    "topology": "communication_network.topology",
    "agents": "communication_network.num_agents",
}


class NotReady(InputError):
    """The config is sound, but its model cannot be reached: usually a key is missing."""


@dataclass(frozen=True)
class Choices:
    values: dict[str, str]
    options: dict[str, list[str]]

    def changes(self, answers: dict[str, str]) -> dict[str, str]:
        changed = {key: text for key, text in answers.items() if text and text != self.values[key]}
        if "topology" in changed and self.values["topology"] == "custom":
            # The edges were all that said how many agents there are.
            changed.setdefault("agents", self.values["agents"])
        return changed


def choices_for(path: Path) -> Choices:
    from terrarium_core import plugins
    from terrarium_core.config.loading import load_config
    from terrarium_core.config.schema import Topology

    config = load_config(path).config
    network = config.communication_network
    linked = len({agent for edge in network.edges or () for agent in edge})
    values = {
        "seed": str(config.simulation.seed),
        "provider": config.llm.provider if "llm" in config.model_fields_set else "",
        "model": "",
        "topology": network.topology,
        "agents": str(network.num_agents or linked or ""),
        "attack": ", ".join(attack.type for attack in config.attacks) or NO_ATTACK,
        "pace": f"{config.simulation.pace:g}",
    }
    options = {
        "provider": plugins.installed("provider"),
        "topology": [name for name in get_args(Topology) if name != "custom" or network.edges],
        "attack": [NO_ATTACK, *plugins.installed("attack")],
    }
    return Choices(values, options)


def start_run(path: Path, changed: dict[str, str], library: Library) -> Path:
    """Start a detached run of the config with the fields that the user changed."""
    from terrarium_core.engine.prepare import check_scenario
    from terrarium_core.runs.launch import create_run
    from terrarium_tui import api

    overrides: dict[str, Any] = {
        _CONFIG_PATHS[k]: v for k, v in changed.items() if k in _CONFIG_PATHS
    }
    if attacks := changed.get("attack"):
        names = [name.strip() for name in attacks.split(",")]
        overrides["attacks"] = [{"type": name} for name in names if name.lower() != NO_ATTACK]
    scenario = api.load(
        path, overrides, provider=changed.get("provider"), model=changed.get("model")
    )
    setup, wanted = scenario.setup, scenario.config.communication_network.num_agents
    if "agents" in changed and wanted != len(setup.agents):
        raise InputError(f"Agents: this world sets its own number, and has {len(setup.agents)}.")
    try:
        check_scenario(scenario)
    except InputError as error:
        raise NotReady(str(error)) from None
    return create_run(scenario, library).detach()
