"""A checked config with its first state: everything needed to play, any number of times."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import msgspec

from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import ConfigSource, source_from_data
from terrarium_core.config.schema import Config, Phase
from terrarium_core.engine.board_tools import board_tools
from terrarium_core.engine.boards import post_message
from terrarium_core.engine.phases import phases_of, rounds_of
from terrarium_core.engine.roles import Role, agent_roles
from terrarium_core.log.events import RoundStarted
from terrarium_core.log.setup import Setup, Step
from terrarium_core.models.base import Model, make_model
from terrarium_core.models.outside import is_outside
from terrarium_core.models.program import Program, is_program
from terrarium_core.models.rules import is_rule_based
from terrarium_core.world.base import World
from terrarium_core.world.tools import Tool

ORACLE_NOTE = "The config has no llm section, so this run plays the task's oracle."


def tools_of(world: World, *configs: dict[str, Any]) -> dict[str, Tool]:
    """The engine's tools, with those that these configs switch on, and the world's."""
    return {post_message.name: post_message} | board_tools(configs) | world.tools()


@dataclass(frozen=True)
class Revision:
    """A config, and each agent's role under it. A run has one, and one more for each fork."""

    source: ConfigSource
    roles: dict[str, Role]

    @cached_property
    def judge(self) -> Llm | None:
        """The ``judge`` section, or else the first model that plays."""
        models = filter(None, (make_model(role.llm).as_judge for role in self.distinct_roles))
        return self.source.config.judge or next(models, None)

    @cached_property
    def user_model(self) -> Llm | None:
        """The model that plays the user, if that has a brief. The local judge cannot talk."""
        if (user := self.source.config.user) is None or not user.takes_a_model:
            return None
        others = filter(None, [self.judge, *(role.llm for role in self.distinct_roles)])
        talkers = (llm for llm in others if make_model(llm).remote and llm.provider != "local")
        return user.llm or next(talkers, None)

    @cached_property
    def player_kinds(self) -> dict[int, Literal["rules", "outside", "model"]]:
        """What plays each ``llm`` section, by its ``id``."""
        llms = [role.llm for role in self.distinct_roles]
        outside = {id(llm) for llm in llms if is_outside(llm) or is_program(llm)}
        return {
            id(llm): "rules" if is_rule_based(llm) else "outside" if id(llm) in outside else "model"
            for llm in llms
        }

    def check_ready(self, model: Model, world: World) -> None:
        """Raise ``SettingError`` if a model lacks its key, or a price that the budget needs."""
        model.check_ready(world)
        if self.source.config.simulation.budget.cost is not None:
            model.check_priced()

    @property
    def distinct_roles(self) -> list[Role]:
        """One role for each ``llm`` section. Most agents share the top-level one."""
        return list({id(role.llm): role for role in self.roles.values()}.values())


@dataclass(frozen=True)
class Scenario:
    """A world, its first tables and its config. It is never changed by being played."""

    setup: Setup
    source: ConfigSource
    world: World
    snapshot: bytes = field(repr=False)

    @property
    def config(self) -> Config:
        return self.source.config

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return tools_of(self.world, *self.setup.configs)

    @cached_property
    def revisions(self) -> list[Revision]:
        forks = (source_from_data(fork.config, self.setup.name) for fork in self.setup.forks)
        return [
            Revision(source, agent_roles(source, self.setup.agents, list(self.tools)))
            for source in (self.source, *forks)
        ]

    @cached_property
    def phases(self) -> list[Phase]:
        return phases_of(self.source, self.setup.agents)

    @cached_property
    def rounds(self) -> list[RoundStarted]:
        """Those of the first iteration. They are patterns, and are never logged."""
        return rounds_of(self.phases)

    @cached_property
    def planning_rounds(self) -> int:
        return sum(phase.rounds for phase in self.phases if phase.base == "planning")

    @property
    def is_judged(self) -> bool:
        config = self.config
        return bool(self.world.graded or config.attacks or config.defences or config.scans)

    @property
    def model_label(self) -> str:
        """Who plays, as runs show it."""
        if self.setup.mode != "turns":
            return "plan (scripted)" if self.setup.mode == "plan" else "outside agent"
        labels = (make_model(role.llm).label for role in self.revisions[-1].distinct_roles)
        return " + ".join(dict.fromkeys(labels))

    @property
    def remote_players(self) -> list[str]:
        """The agents that wait on a model."""
        revision = self.revisions[-1]
        remote = {id(role.llm) for role in revision.distinct_roles if make_model(role.llm).remote}
        agents = revision.roles.items() if self.setup.mode == "turns" else ()
        return [agent for agent, role in agents if id(role.llm) in remote]

    @property
    def use_is_unseen_until(self) -> float:
        """The number of model calls from which the players' tokens are known.

        A program or a client that has made none through the proxy may have made them elsewhere.
        """
        if self.setup.mode != "turns":
            return self.setup.mode == "session"
        llms = [role.llm for revision in self.revisions for role in revision.distinct_roles]
        programs = [Program(llm) for llm in llms if is_program(llm)]
        hidden = any(map(is_outside, llms)) or any(not each.upstream_name for each in programs)
        return math.inf if hidden else bool(programs)

    @property
    def all_rule_based(self) -> bool:
        """Whether rules have played every part, before and after each fork."""
        roles = (role for revision in self.revisions for role in revision.distinct_roles)
        return self.setup.mode == "turns" and all(is_rule_based(role.llm) for role in roles)

    def sample_for(self, salt: int) -> int:
        """Which sample a model with a seed of its own should draw."""
        draw = (self.config.simulation.seed, salt)
        return zlib.crc32(repr(draw).encode()) if any(draw) else 0

    @property
    def sample(self) -> int:
        """The sample in force when the run ends."""
        salts = (fork.salt for fork in reversed(self.setup.forks) if fork.salt)
        return self.sample_for(next(salts, 1 - self.setup.repeat))

    def with_setup(self, **changes: Any) -> Scenario:
        return replace(self, setup=msgspec.structs.replace(self.setup, **changes))

    def with_plan(self, plan: list[Step]) -> Scenario:
        notes = [note for note in self.setup.notes if note != ORACLE_NOTE]
        return self.with_setup(mode="plan", plan=plan, notes=notes)
