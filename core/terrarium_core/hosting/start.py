"""One start of a program: its process, its token, and its side of the run."""

from __future__ import annotations

import secrets

import msgspec

from terrarium_core.engine.program_turn import Ending
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.seats import CallResult, Played, SeatView
from terrarium_core.hosting.inbox import Inbox
from terrarium_core.hosting.places import END_TURN, FINAL_ANSWER, WAIT_FOR_TURN, Place
from terrarium_core.hosting.process import Process
from terrarium_core.hosting.proxy import Proxy
from terrarium_core.log.events import ProgramStep
from terrarium_core.log.setup import Step
from terrarium_core.models.program import Program
from terrarium_core.models.services.wire import Response, WireRequest, response_of
from terrarium_core.models.swapping import Swap
from terrarium_core.world.tools import ToolSpec


class Start(Place):
    """A program ends its turn by exiting, or stays for its next as an outside agent does.

    The tools for that are not listed, since a model that saw them would leave its turn early.
    """

    own_tools = [WAIT_FOR_TURN, END_TURN, FINAL_ANSWER]
    lists_own_tools = False

    def __init__(self, scenario: Scenario, agent: str, program: Program, told: ProgramStep) -> None:
        self.scenario = scenario
        self.agent = agent
        self.takes_turns = len(scenario.setup.agents) > 1
        self.token = secrets.token_urlsafe(32)
        self.inbox = Inbox(scenario)
        self.process = Process(program, self.token, self.inbox.wake)
        self.proxy = Proxy(self._ask, self.process.secrets)
        self._hide = Swap.hiding(self.process.keys)
        self.has_called = False
        """Whether it has reached the lab at all."""
        self.unserved = ""
        """Why the proxy could not pass on a request that the program needed."""
        self.give_turn(told)

    def give_turn(self, told: ProgramStep) -> None:
        self.told, self.in_turn, self._has_acted = told, True, False
        self.has_read = told.action == "started"
        self.offered = msgspec.convert(told.tools, list[ToolSpec])
        self.inbox.wake()

    async def instruction(self) -> str:
        return self.told.text

    async def tools(self) -> list[ToolSpec]:
        return self.offered

    async def wait_for_turn(self) -> SeatView:
        """After a call in this turn, to wait for a turn is to end it."""
        if self.in_turn and self._has_acted and not self.inbox.is_closed:
            await self.inbox.submit(Ending("waiting"))
        await self.inbox.until(lambda: self.in_turn or self.inbox.is_closed, None)
        if self.inbox.is_closed:
            return SeatView(self.agent, "over")
        self.has_read = True
        turn, text = self.told.turn, self.told.text
        return SeatView(self.agent, "your_turn", turn, self.told.phase, "", text, self.offered)

    async def perform(self, step: Step) -> Played:
        if not (self.in_turn and self.has_read):
            return Played(accepted=False)
        if step.tool is None:
            await self.inbox.submit(Ending("waiting", self._hide(step.answer or "")))
            return Played(accepted=True)
        self._has_acted = True
        step = msgspec.structs.replace(step, arguments=self._hide(step.arguments))
        return Played(True, turn_over=False, call=CallResult.of(await self.inbox.submit(step)))

    async def _ask(self, request: WireRequest) -> Response:
        return response_of(await self.inbox.submit(request))
