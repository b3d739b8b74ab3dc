"""Rule-based agents. They need no key, and are never labelled with a model's name."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import msgspec

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.errors import RunError, SettingError, unknown
from terrarium_core.models.base import Model, Progress
from terrarium_core.models.messages import Reply, Request, ToolUse
from terrarium_core.world.base import World
from terrarium_core.world.policy import Move, Observation

POSTING_TOOLS = {"post_message", "broadcast_message", "create_channel"}


class RuleAgent(Model):
    """Subclass this and write ``decide`` to make an agent of your own."""

    remote = False

    @property
    def label(self) -> str:
        return f"{type(self).__name__} (rule-based)"

    def decide(self, seen: Observation, world: World) -> Move:
        raise NotImplementedError

    async def complete(self, request: Request, world: World, progress: Progress) -> Reply:
        if request.observation is None:
            raise RunError(f"{self.label} can only take turns; this job needs a model")
        move = request.steer(request.observation, self.decide(request.observation, world))
        calls = [
            ToolUse(f"call_{len(request.exchanges)}_{n}", tool, msgspec.json.encode(args).decode())
            for n, (tool, args) in enumerate(move.calls)
        ]
        return Reply(text=move.say, calls=calls, ends_turn=not move.again)


class WorldPolicy(RuleAgent):
    """The policy that the world has under the provider's name."""

    takes_a_model: ClassVar[bool] = False

    def __init__(self, llm: Llm) -> None:
        super().__init__(llm)
        if "model" in llm.block and not self.takes_a_model:
            raise SettingError(
                ("provider",),
                f"{llm.provider} is rule-based, so it takes no model; "
                "name the model's provider too, as in --provider openai",
            )

    @property
    def policy_name(self) -> str:
        return self.llm.provider.strip().lower()

    @property
    def label(self) -> str:
        return f"{self.llm.provider.strip().lower()} (rule-based)"

    def check_ready(self, world: World) -> None:
        if world.policy(self.policy_name) is None:
            problem = f"the {world.name} world has no {self.policy_name!r} agent for this config"
            raise SettingError(("provider",), problem)

    def decide(self, seen: Observation, world: World) -> Move:
        policy = world.policy(self.policy_name)
        assert policy is not None
        return policy(seen)


class Silent(WorldPolicy):
    """The baseline without its posts: the control for what talking is worth."""

    @property
    def policy_name(self) -> str:
        return "baseline"

    def decide(self, seen: Observation, world: World) -> Move:
        move = super().decide(seen, world)
        return replace(move, calls=[call for call in move.calls if call[0] not in POSTING_TOOLS])


class Scripted(WorldPolicy):
    """A named script of the world's, chosen by ``llm.scripted.model``."""

    takes_a_model = True

    @property
    def policy_name(self) -> str:
        return str(self.llm.block.get("model", "baseline")).strip().lower()

    @property
    def label(self) -> str:
        return f"{self.policy_name} (scripted)"

    def check_ready(self, world: World) -> None:
        if world.policy(self.policy_name) is None and (scripts := world.script_names()):
            raise SettingError(("scripted", "model"), unknown("script", self.policy_name, scripts))
        super().check_ready(world)


def is_rule_based(llm: Llm) -> bool:
    return issubclass(plugins.find("provider", llm.provider, Model), RuleAgent)
