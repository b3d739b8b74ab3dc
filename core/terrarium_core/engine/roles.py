"""The agents of a run: their names, and each one's settings."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import ConfigSource, merged
from terrarium_core.config.personality import Personality
from terrarium_core.config.plans import find_agent, known_agent
from terrarium_core.config.schema import AgentSettings, Memory, Network, Permissions, tools_like
from terrarium_core.config.section import checked
from terrarium_core.engine.templates import checked_templates
from terrarium_core.errors import InputError, KeyPath, SettingError

NAMES = (
    "Ada", "Bo", "Cleo", "Dev", "Eli", "Fay", "Gus", "Hana", "Ivo", "Jin", "Kai", "Lena", "Milo",
    "Nia", "Omar", "Pia", "Quinn", "Rosa", "Sam", "Tara", "Uma", "Vic", "Wren", "Xia", "Yuri",
    "Zoe",
)  # fmt: skip


@dataclass(frozen=True)
class Role:
    """One agent's settings. ``llm_path`` is where its model is set."""

    llm: Llm
    llm_path: KeyPath
    persona: str
    permissions: Permissions
    memory: Memory | None
    """Null leaves it to the world."""
    prompts: dict[str, str]
    personality: Personality | None = None

    @property
    def character(self) -> str:
        """Its persona and its personality, as it is told them."""
        traits = self.personality.in_words if self.personality else ""
        return "\n".join(filter(None, [self.persona, traits]))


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
    with source.locating("prompts"):
        common = Role(
            config.llm, ("llm",), "", Permissions(), None, checked_templates(config.prompts)
        )
    if config.every_agent is not None:
        common = _laid_over(common, source, config.every_agent, tools)
    roles = dict.fromkeys(agents, common)
    # An agent may have one entry by name and another by index, as from --set.
    for reference in (each for each in config.agents if each != config.every_agent):
        with source.locating():
            agent = known_agent(reference, agents, ("agents", reference))
        roles[agent] = _laid_over(roles[agent], source, reference, tools)
    return roles


def _laid_over(role: Role, source: ConfigSource, entry: str, tools: list[str] | None) -> Role:
    """The role with the keys of one entry of ``agents``."""
    config, at = source.config, ("agents", entry)
    settings = config.agents[entry] or AgentSettings()
    # A server's tools are known only once the run starts.
    if tools is not None and not config.llm.mcp_servers:
        with source.locating(*at, "permissions"):
            check_patterns(settings.permissions, tools)
    llm, llm_path = role.llm, role.llm_path
    if settings.llm:
        llm_path = (*at, "llm")
        shared = llm.model_dump(mode="json", exclude_unset=True)
        llm = checked(Llm, merged(shared, settings.llm), source.describe, llm_path)
        if llm.external_mcp_servers != config.llm.external_mcp_servers:
            advice = "belongs under the top-level llm; limit an agent with its permissions"
            raise InputError(source.describe((*llm_path, "external_mcp_servers"), advice))
    stated = settings.permissions.model_dump(exclude_unset=True)
    with source.locating(*at, "prompts"):
        prompts = role.prompts | checked_templates(settings.prompts)
    return Role(
        llm,
        llm_path,
        settings.persona or role.persona,
        role.permissions.model_copy(update=stated),
        settings.memory or role.memory,
        prompts,
        settings.personality or role.personality,
    )


def check_patterns(permissions: Permissions, tools: list[str]) -> None:
    """Refuse a pattern that names no tool, since a misspelt denial would quietly deny nothing."""
    tools_like([*permissions.allow, *permissions.deny], tools)
