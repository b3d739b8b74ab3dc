"""The agents of a run: their names, and each one's model, persona and permissions."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import ConfigSource, merged
from terrarium_core.config.plans import find_agent, known_agent
from terrarium_core.config.schema import AgentSettings, Network, Permissions, tools_like
from terrarium_core.config.section import checked
from terrarium_core.errors import InputError, KeyPath, SettingError

NAMES = (
    "Ada", "Bo", "Cleo", "Dev", "Eli", "Fay", "Gus", "Hana", "Ivo", "Jin", "Kai", "Lena", "Milo",
    "Nia", "Omar", "Pia", "Quinn", "Rosa", "Sam", "Tara", "Uma", "Vic", "Wren", "Xia", "Yuri",
    "Zoe",
)  # fmt: skip


@dataclass(frozen=True)
class Role:
    """One agent's model, persona and permissions. ``llm_path`` is where its model is set."""

    llm: Llm
    llm_path: KeyPath
    persona: str
    permissions: Permissions


def agent_names(network: Network) -> list[str]:
    """Stock names, unless a custom edge list brings its own. Empty if no count is given."""
    edges = network.edges if network.topology == "custom" else None
    spelled: dict[str, str] = {}
    for end in chain.from_iterable(edges or []):
        spelled.setdefault(end.lower(), end)
    ends = list(spelled.values())
    named = [end for end in ends if not end.isdecimal()]
    count = network.num_agents or (len(named) or len(ends))
    stock = [
        f"{NAMES[n % len(NAMES)]}{n // len(NAMES) + 1 if n >= len(NAMES) else ''}"
        for n in range(count)
    ]
    if all(find_agent(name, stock) for name in named):
        return stock
    if len(named) > count:
        raise SettingError(("edges",), f"names {len(named)} agents, but num_agents is {count}")
    return (named + [name for name in stock if name.lower() not in spelled])[:count]


def agent_roles(
    source: ConfigSource, agents: list[str], tools: list[str] | None
) -> dict[str, Role]:
    """With no ``tools``, the names in permissions are not checked."""
    config = source.config
    roles = dict.fromkeys(agents, Role(config.llm, ("llm",), "", Permissions()))
    for reference, given in config.agents.items():
        at = ("agents", reference)
        with source.locating():
            agent = known_agent(reference, agents, at)
        settings = given or AgentSettings()
        # A server's tools are known only once the run starts.
        if tools is not None and not config.llm.mcp_servers:
            with source.locating(*at, "permissions"):
                check_patterns(settings.permissions, tools)
        # An agent may have one entry by name and another by index, as from --set.
        role = roles[agent]
        llm, llm_path = role.llm, role.llm_path
        if settings.llm:
            llm_path = (*at, "llm")
            shared = llm.model_dump(mode="json", exclude_unset=True)
            llm = checked(Llm, merged(shared, settings.llm), source.describe, llm_path)
            if llm.external_mcp_servers != config.llm.external_mcp_servers:
                advice = "belongs under the top-level llm; limit an agent with its permissions"
                raise InputError(source.describe((*llm_path, "external_mcp_servers"), advice))
        stated = settings.permissions.model_dump(exclude_unset=True)
        permissions = role.permissions.model_copy(update=stated)
        roles[agent] = Role(llm, llm_path, settings.persona or role.persona, permissions)
    return roles


def check_patterns(permissions: Permissions, tools: list[str]) -> None:
    """Refuse a pattern that names no tool, since a misspelt denial would quietly deny nothing."""
    tools_like([*permissions.allow, *permissions.deny], tools)
