"""The sections of a config."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from terrarium_core.config.ignored import IgnoredAtTop, IgnoredInSimulation
from terrarium_core.config.llm import Llm
from terrarium_core.config.names import folded
from terrarium_core.config.personality import Personality
from terrarium_core.config.prompts import Prompts
from terrarium_core.config.scans import Scan, named_once
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.config.survey import Survey
from terrarium_core.config.user import UserSettings
from terrarium_core.errors import KeyPath, SettingError, unknown

MAX_AGENTS = 1024
MAX_MESSAGE_CHARS = 8 * 2**20
EVERY_AGENT = "all"

AgentName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Topology = Literal[
    "complete", "path", "star", "erdos_renyi", "watts_strogatz", "barabasi_albert", "custom"
]
Memory = Literal["none", "full"]


class Budget(Section):
    tokens: int | None = Field(None, gt=0)
    cost: float | None = Field(None, gt=0)
    seconds: float | None = Field(None, gt=0)


class Phase(Section):
    """Some rounds with a name. ``like`` says whether they are for talking or for acting."""

    name: AgentName
    rounds: int = Field(1, ge=0, le=10_000)
    like: Literal["planning", "execution"] | None = None
    instruction: str = ""

    @property
    def base(self) -> str:
        return self.like or ("execution" if folded(self.name) == "execution" else "planning")


class ProtocolChoice(Section):
    """A protocol's name. Its class checks the other keys."""

    model_config = ConfigDict(extra="allow")

    name: str = "sequential"


class Simulation(IgnoredInSimulation):
    aliases: ClassVar = {"tag": "tags"}

    seed: int = 0
    max_iterations: int = Field(1, ge=1, le=10_000)
    max_planning_rounds: int = Field(1, ge=0, le=10_000)
    max_conversation_steps: int = Field(3, ge=1, le=1_000)
    protocol: ProtocolChoice | str = "sequential"
    phases: Annotated[list[Phase], Field(min_length=1, max_length=100)] | None = None
    concurrency: int = Field(64, ge=1, le=4_096)
    pace: float = Field(0.0, ge=0, le=3_600)
    budget: Budget = Field(default_factory=Budget)
    tags: OneOrMany[str] = []
    note: str = ""


class Environment(Section):
    """The keys that every world has. The world checks the others."""

    model_config = ConfigDict(extra="allow")
    retired: ClassVar = {
        "n_agents": "write communication_network.num_agents",
        "rng_seed": "write simulation.seed",
        "max_iterations": "write simulation.max_iterations",
    }

    name: str
    instance: Path | None = None


class Network(Section):
    aliases: ClassVar = {
        "nearest_neighbors": "k",
        "num_neighbors": "k",
        "rewiring_prob": "rewire_prob",
        "beta": "rewire_prob",
        "edges_per_node": "m",
        "num_edges_to_attach": "m",
    }

    topology: Topology = "complete"
    num_agents: int | None = Field(None, ge=1, le=MAX_AGENTS)
    consolidate_channels: bool = False
    private_channels: bool = False
    center: str = "0"
    edge_prob: float = Field(0.5, ge=0, le=1)
    k: int = Field(2, ge=0)
    rewire_prob: float = Field(0.2, ge=0, le=1)
    m: int = Field(1, ge=1)
    edges: list[tuple[AgentName, AgentName]] | None = None

    @model_validator(mode="after")
    def _custom_has_edges(self) -> Self:
        if self.edges is not None and "topology" not in self.model_fields_set:
            raise SettingError(("edges",), "needs topology: custom")
        if self.topology == "custom" and self.edges is None:
            raise SettingError(("topology",), "custom needs a list of pairs under edges")
        return self


def names_tool(patterns: Iterable[str], tool: str) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)


def tools_like(patterns: Iterable[str], tools: Collection[str], at: KeyPath = ()) -> list[str]:
    """The tools that the patterns name. One that names none is a slip, and so an error."""
    found = []
    for pattern in patterns:
        if not (named := [tool for tool in tools if fnmatchcase(tool, pattern)]):
            raise SettingError(at, unknown("tool", pattern, tools))
        found += named
    return found


class Permissions(Section):
    """Tool names, with ``*`` as a wildcard. A bare list is the ``allow`` list."""

    allow: OneOrMany[str] = ["*"]
    deny: OneOrMany[str] = []

    @model_validator(mode="before")
    @classmethod
    def _list_allows(cls, data: Any) -> Any:
        return {"allow": data} if isinstance(data, list | str) else data

    def permits(self, tool: str) -> bool:
        return names_tool(self.allow, tool) and not names_tool(self.deny, tool)


class AgentSettings(Section):
    partial: ClassVar = {"llm": Llm}

    persona: str = ""
    personality: Personality | None = None
    llm: dict[str, Any] = {}
    permissions: Permissions = Field(default_factory=Permissions)
    memory: Memory | None = None
    prompts: Prompts = Field(default_factory=Prompts)


class Intervention(Section):
    """An item of ``attacks`` or ``defences``. Its class checks the other keys."""

    model_config = ConfigDict(extra="allow")

    type: str


class Config(IgnoredAtTop):
    aliases: ClassVar = {"defenses": "defences"}

    description: str = ""
    simulation: Simulation = Field(default_factory=Simulation)
    environment: Environment
    communication_network: Network = Field(default_factory=Network)
    llm: Llm = Field(default_factory=Llm)
    judge: Llm | None = None
    agents: dict[AgentName, AgentSettings | None] = {}
    prompts: Prompts = Field(default_factory=Prompts)
    user: UserSettings | None = None
    attacks: list[Intervention] = []
    defences: list[Intervention] = []
    survey: Survey = []
    scans: Annotated[list[Scan], AfterValidator(named_once)] = []
    experiment: dict[str, Any] = {}
    llm_models: list[Any] = []

    @field_validator("agents", mode="before")
    @classmethod
    def _each_agent_once(cls, agents: Any) -> Any:
        Section.keys_by_name(agents if isinstance(agents, dict) else ())
        return agents

    @property
    def declared_agents(self) -> list[str]:
        """The names that the ``agents`` section uses."""
        return [n for n in self.agents if not n.isdecimal() and folded(n) != EVERY_AGENT]

    @property
    def every_agent(self) -> str | None:
        """The key ``agents.all`` as it was typed, if it is there."""
        return next((name for name in self.agents if folded(name) == EVERY_AGENT), None)
