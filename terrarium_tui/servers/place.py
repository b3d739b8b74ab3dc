"""One agent's side of a session, for an MCP client."""

from __future__ import annotations

from dataclasses import dataclass

from terrarium_core.engine.seats import Played, SeatView
from terrarium_core.hosting.mcp_server import INSTRUCTION
from terrarium_core.hosting.places import END_TURN, FINAL_ANSWER, WAIT_FOR_TURN, Place
from terrarium_core.log.setup import Step
from terrarium_core.world.tools import ToolSpec
from terrarium_tui.servers.direct import direct_view
from terrarium_tui.servers.limits import MAX_WAIT_SECONDS
from terrarium_tui.servers.served import ServedConfig
from terrarium_tui.servers.session import Session

HOW_TO_PLAY = (
    f"Agents take turns. Call {WAIT_FOR_TURN.name}, act with your tools, then call "
    f"{END_TURN.name}. Repeat this until the status is over."
)


@dataclass
class SessionPlace(Place):
    session: Session
    agent: str

    def __post_init__(self) -> None:
        served = self.session.served
        self.scenario, self.takes_turns = served.scenario, served.takes_turns
        self.own_tools = [WAIT_FOR_TURN, END_TURN] if self.takes_turns else [FINAL_ANSWER]

    async def instruction(self) -> str:
        if self.takes_turns:
            return f"{greeting(self.session.served)}\n\nYou are {self.agent}."
        return _view_text(await self.session.look(self.agent, 0, operator=False))

    async def tools(self) -> list[ToolSpec]:
        return await self.session.tools(self.agent)

    async def wait_for_turn(self) -> SeatView:
        return await self.session.look(self.agent, MAX_WAIT_SECONDS, operator=False)

    async def perform(self, step: Step) -> Played:
        [played] = await self.session.perform([step], operator=False)
        return played


def greeting(served: ServedConfig) -> str:
    """Every client gets this text, so it is private only where there is one agent."""
    if served.takes_turns:
        return f"{served.untouched.state.rules}\n\n{HOW_TO_PLAY}"
    if len(served.players) == 1:
        return _view_text(direct_view(served.untouched, served.players[0]))
    return f"Read the prompt named {INSTRUCTION} first."


def _view_text(view: SeatView) -> str:
    if not view.prompt and view.status == "over":
        return "The run is over."
    return f"{view.rules}\n\n{view.prompt}\n\nGive your final reply through {FINAL_ANSWER.name}."
