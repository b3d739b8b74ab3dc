"""One agent's side of a run, as an outside client reaches it."""

from __future__ import annotations

from collections.abc import Iterable

from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.seats import Played, SeatView
from terrarium_core.log.setup import Step
from terrarium_core.models.services.conversation import ToolNames
from terrarium_core.world.tools import ToolSpec


def _taking_text(name: str, description: str, about: str) -> ToolSpec:
    properties = {"text": {"type": "string", "description": about}}
    return ToolSpec(name, description, {"type": "object", "properties": properties})


FINAL_ANSWER = _taking_text(
    "final_answer", "Give your final reply, once the task is done.", "What you tell the user."
)
END_TURN = _taking_text(
    "end_turn", "End your turn, unless a call has said that it is over.", "A short closing remark."
)
WAIT_FOR_TURN = ToolSpec(
    "wait_for_turn",
    "Wait for your turn, and read your boards, your private view and the tools allowed now. "
    "Call it before each turn, and again if the status is waiting, until the status is over.",
    {"type": "object", "properties": {}},
)


class Place:
    """``own_tools`` are those of the three above that it takes, beside the world's."""

    scenario: Scenario
    agent: str
    takes_turns: bool
    own_tools: list[ToolSpec]
    lists_own_tools = True

    async def instruction(self) -> str:
        raise NotImplementedError

    async def tools(self) -> list[ToolSpec]:
        raise NotImplementedError

    async def wait_for_turn(self) -> SeatView:
        raise NotImplementedError

    async def perform(self, step: Step) -> Played:
        raise NotImplementedError

    async def real_name(self, name: str) -> str:
        """A tool's own name, from that or from the name under which it is offered."""
        known = self.scenario.tools
        if (real := name) in known or (real := tool_names(self.scenario).real(name)) in known:
            return real
        return tool_names(self.scenario, await self.tools()).real(name)


def tool_names(scenario: Scenario, more: Iterable[ToolSpec] = ()) -> ToolNames:
    return ToolNames([*scenario.tools, *(spec.name for spec in more)])


def as_offered(scenario: Scenario, specs: list[ToolSpec]) -> list[ToolSpec]:
    """The tools under names that every model API takes, since clients pass them straight on."""
    names = tool_names(scenario, specs)
    return [ToolSpec(names.wire(spec.name), spec.description, spec.parameters) for spec in specs]
