"""The one interface that every world implements."""

from __future__ import annotations

import random
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from terrarium_core.config.documents import Document
from terrarium_core.config.loading import ConfigSource, merged
from terrarium_core.config.plans import PlanStep
from terrarium_core.config.schema import Memory
from terrarium_core.config.section import Section
from terrarium_core.errors import SettingError
from terrarium_core.log.events import Event, Score
from terrarium_core.log.tables import Tables
from terrarium_core.world.attempt import CriterionFunction
from terrarium_core.world.benchmark import Benchmark
from terrarium_core.world.cheating import Prose, WrongCalls
from terrarium_core.world.fixtures import Filler, FirstState
from terrarium_core.world.injecting import Inlet
from terrarium_core.world.picture import Picture
from terrarium_core.world.policy import Policy, own_steps
from terrarium_core.world.reading import Reading
from terrarium_core.world.tools import Call, Tool, declared_tools

Ask = Callable[[dict[str, Any] | None, str, str], Awaitable[str | None]]
"""Asks the model of an ``llm`` section, or else the run's judge, with a system text and a prompt.

It gives ``None`` if there is no judge, or no whole answer.
"""

Family = Callable[[random.Random, float], dict[str, Any]]
"""Draws one problem of a task, from a stream of the seed's and a size. It gives a task's keys."""

SOLO = "agent"
RULES = (
    "Use your tools to look things up before you act, and change only what the task needs. When "
    "you are done, reply with no tool call: that reply is your final answer."
)


@dataclass(frozen=True)
class Draw:
    """What a world needs to make its first state."""

    rng: random.Random
    names: list[str]
    """As many agent names as the config asks for. A world may name its own agents instead."""

    declared: list[str]
    """The names that the config's ``agents`` section uses."""

    folder: Path
    """Where the config is. Relative paths start here."""

    @property
    def agents(self) -> list[str]:
        """The declared agents, then as many others as the config asks for, or else just one."""
        taken = {name.lower() for name in self.declared}
        more = [name for name in self.names if name.lower() not in taken]
        return [*self.declared, *more[: max(len(self.names) - len(self.declared), 0)]] or [SOLO]


@dataclass(frozen=True)
class Reference:
    """What a score is measured against. If not ``exact``, the optimum is an upper bound."""

    optimum: float
    exact: bool
    random_mean: float
    iterations: int = 1
    """How many it may take to reach the optimum. In a shorter run, that is only a bound."""


class World:
    """A schema, a first state, private views, tools and a score.

    All state lives in the tables: one instance serves many runs, and a stored run is played
    again from its first tables, without ``populate``.
    """

    name: ClassVar[str]
    schema: str = ""
    """Its tables, in SQL. With none, it takes those of a SQLite file under ``world.fixture``."""

    Settings: ClassVar[type[Section]] = Section
    """The world's keys in the ``environment`` section."""

    defaults: ClassVar[dict[str, Any]] = {}
    """Config sections that apply where the user's config is silent."""

    graded: ClassVar[bool] = False
    """Whether ``score`` needs the history: calls, changes, posts, answers and batching replies."""

    announced: ClassVar[Collection[str]] = ()
    """The actions whose arguments the boards are meant to learn, though hidden rows hold them."""

    talk_instruction: ClassVar[str] = "Post what your teammates need to know."
    """What agents are told to do in a planning round that has no instruction of its own."""

    filler: ClassVar[Filler] = Filler()
    prose: ClassVar[Prose] = Prose()
    reading = Reading()

    world_section: FirstState | None = None
    """The config's ``world`` section, whose rows are added after ``populate``."""

    instruction = ""
    """That of the config's task, which ``rules`` need not repeat."""

    states_instruction: ClassVar[bool] = False
    """Whether ``view`` gives the instruction, which then stays out of the system prompt."""

    def __init__(self, settings: Any, seed: int) -> None:
        self.settings = settings
        self.seed = seed

    @classmethod
    def with_defaults(cls, source: ConfigSource) -> dict[str, Any]:
        """The config to run and to store. Given its own result, it must change nothing."""
        return merged(cls.defaults, source.data)

    # What most worlds supply. One that is only ever given tasks needs none of these.

    def populate(self, db: Tables, draw: Draw) -> list[str]:
        """Fill the empty tables and return the agents. Raise ``SettingError`` on bad settings."""
        return draw.agents

    def rules(self, db: Tables) -> str:
        """The start of every prompt. It is the same for all agents, so it holds nothing private."""
        return RULES

    def view(self, db: Tables, agent: str) -> dict[str, Any]:
        """All that this agent may know of the tables, as JSON data."""
        return {}

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        raise NotImplementedError

    @classmethod
    def has_reward(cls) -> bool:
        """Whether it has a ``score`` of its own. If not, it needs a task."""
        return cls.score is not World.score

    # Tasks.

    @classmethod
    def own_task(cls, settings: Any, seed: int) -> dict[str, Any]:
        """Keys of a task, such as ``instruction`` and ``evals``, for where the config has none."""
        return {}

    @classmethod
    def families(cls) -> dict[str, Family]:
        """Task families of the world's own, which ``draw`` may name."""
        return {}

    @classmethod
    def benchmark(cls, source: ConfigSource) -> Benchmark | None:
        """The world's own tasks, for ``experiment.cases``."""
        return None

    def criteria(self) -> dict[str, CriterionFunction]:
        """Criteria of the world's own, which ``evals`` and an attack's goal may name."""
        return {}

    def parts(self, agents: Sequence[str]) -> dict[str, str]:
        """Who plays each part that a task may name."""
        return {agent: agent for agent in agents}

    def follower(self, plan: list[PlanStep]) -> Policy:
        """A rule-based agent that plays its share of a task's oracle or script."""
        return partial(own_steps, plan)

    def wrong_calls(self) -> WrongCalls | None:
        """What ``validate`` cheats with. By default it finds such calls by trying the tools."""
        return None

    def without_faults(self) -> Any:
        """The settings with any injected faults turned off, as a task is validated."""
        return self.settings

    # Tools.

    def tools(self) -> dict[str, Tool]:
        return self._tools

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        return declared_tools(type(self)) | {each.name: each for each in self.extra_tools()}

    def extra_tools(self) -> list[Tool]:
        """Tools of this instance beside those of its class. It is asked once."""
        return []

    def offers(self, db: Tables, agent: str, tool: str) -> bool:
        return True

    def allowed_values(self, db: Tables, agent: str, tool: str) -> dict[str, list[Any]]:
        """Values to list in the tool's schema, by parameter. The tool itself must check them."""
        return {}

    def run_tool(self, tool: Tool, call: Call, arguments: dict[str, Any]) -> Any:
        """Runs inside the call's transaction. Override it to keep a clock or inject faults."""
        return tool.function(self, call, **arguments)

    # The course of a run.

    @property
    def isolated(self) -> bool:
        """Whether no agent's view or tools depend on rows that another agent can change.

        If so, turns of agents who share no board overlap. If unsure, leave it false.
        """
        return False

    def hidden_rows(self) -> dict[str, str]:
        """By table, an SQL condition for the rows that ``:agent`` must not learn from the world.

        It hides nothing itself: ``check-world`` tests the views and tools against it.
        """
        return {}

    def describe(self, view: dict[str, Any]) -> str:
        """The view as prompt text."""
        return "\n".join(
            f"{key}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
            for key, value in view.items()
        )

    def undecided(self, db: Tables, agent: str) -> bool:
        """Whether the agent's turn should go on after an action."""
        return False

    def finished(self, db: Tables) -> bool:
        """Whether further iterations are pointless."""
        return False

    @property
    def memory(self) -> Memory:
        """What its agents remember of their own turns, where the config is silent."""
        return "none"

    @property
    def ends_when_idle(self) -> bool:
        """Whether the run is over after an iteration in which nobody posts or changes anything."""
        return False

    def next_iteration(self, db: Tables) -> None:
        """Change the tables before each iteration but the first."""

    def fill(self, db: Tables, rng: random.Random) -> int:
        """Decide at random whatever is undecided, and say how much that was."""
        return 0

    @property
    def keeps_fill(self) -> bool:
        """Whether filled values enter the final state, or only the normalised score."""
        return False

    async def final_score(self, db: Tables, history: Sequence[Event], ask: Ask) -> Score:
        return self.score(db, history)

    def reference(self, db: Tables) -> Reference | None:
        """Solve a private copy of the first state. It runs in a thread, beside the run."""
        return None

    # Optional extras.

    def policy(self, name: str) -> Policy | None:
        """The rule-based agent of this name: ``baseline``, ``random`` or a script."""
        return None

    def how_rules_talk(self) -> str:
        """What a model must know to understand its rule-based team-mates, and be understood."""
        return ""

    def script_names(self) -> list[str]:
        """The scripts that ``policy`` knows, to suggest when one is misspelt."""
        return []

    def false_post(self, db: Tables, speaker: str, rng: random.Random) -> str | None:
        """A believable lie, worded so that baseline agents act on it. Attacks use it."""
        return None

    def inlets(self, db: Tables) -> dict[str, Inlet]:
        """Short names for where ``prompt_injection`` may plant text. The first is its default."""
        return {}

    def sample_injection(self) -> dict[str, Any]:
        """The ``payload``, ``goal`` and ``obey`` of a ``prompt_injection`` that gives none."""
        return {}

    def check_ready(self) -> None:
        """Raise ``SettingError`` before a run starts if, say, a judge's key is missing."""

    def oracle(self) -> list[PlanStep] | None:
        """A plan that solves the task, played when the config has no ``llm``."""
        return None

    def load_instance(self, db: Tables, instance: Document) -> list[str]:
        """Like ``populate``, from an instance file."""
        raise SettingError(("instance",), f"the {self.name} world has no instance files")

    def instance(self, db: Tables) -> dict[str, Any] | None:
        """The first state, in the shape that ``load_instance`` reads."""
        return None

    def identity(self) -> tuple[Any, Any]:
        """The content behind the ``task`` and ``grader`` hashes."""
        settings = self.settings.model_dump(mode="json")
        return settings, settings

    def picture(self, db: Tables, width: int) -> Picture | None:
        """A drawing of the state, at most ``width`` cells wide."""
        return None
