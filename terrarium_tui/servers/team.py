"""A session in which outside agents take turns beside built-in ones."""

from __future__ import annotations

import asyncio

from terrarium_core.engine.seats import Played, SeatView
from terrarium_core.log.claim import is_claimed, send
from terrarium_core.log.setup import Step
from terrarium_core.runs.seating import Player
from terrarium_core.world.tools import ToolSpec
from terrarium_tui.servers.register import Entry
from terrarium_tui.servers.served import ServedConfig
from terrarium_tui.servers.session import Session

POLL_SECONDS = 0.05


class TeamSession(Session):
    """It reaches the seats as any player does, so the worker may be in another process."""

    def __init__(self, served: ServedConfig, entry: Entry) -> None:
        super().__init__(served, entry)
        self._players: dict[str, Player] = {}

    async def look(self, agent: str, seconds: float, *, operator: bool) -> SeatView:
        return await (await self._seated(agent, operator=operator)).look(seconds)

    async def tools(self, agent: str) -> list[ToolSpec]:
        # Many clients list tools once, so the list spans both phases and leaves out allowed
        # values, which change. Each turn brings the exact list.
        now = await self._player(agent).peek()
        return self.served.in_general([*self.served.untouched.tools(agent), *now.tools])

    async def perform(self, steps: list[Step], *, operator: bool) -> list[Played]:
        played = []
        for step, following in zip(steps, [*steps[1:], None], strict=False):
            player = await self._seated(step.agent, operator=operator)
            if step.tool is None:
                move = await player.end_turn(step.answer or "")
            else:
                more = following is not None and following.agent == step.agent
                move = await player.call(step.tool, step.arguments, more=more)
            played.append(move)
            if step.tool is not None and (move.call is None or move.call.error is not None):
                break
        return played

    async def leave(self, agent: str, *, lost: bool = False) -> None:
        """The agent passes from here on, and the others play to the end."""
        await self._player(agent).leave(lost=lost)

    async def _ended(self) -> None:
        if self._running is not None:
            await asyncio.wait([self._running.task])
        while is_claimed(self.path):
            await asyncio.sleep(POLL_SECONDS)

    async def _seated(self, agent: str, *, operator: bool) -> Player:
        # While a grade holds the lock the seats are empty, and say so at once.
        if not self._lock.locked():
            async with self._lock:
                if self.is_open or self.summary().status != "finished":
                    await self._wake(operator=operator)
        return self._player(agent)

    def _player(self, agent: str) -> Player:
        if agent not in self._players or self._players[agent].run != self.path:
            self._players[agent] = Player(self.path, agent)
        return self._players[agent]

    async def _finish(self) -> None:
        if self.summary().status == "paused":
            send(self.path, "resume")
        await asyncio.gather(*map(self.leave, self.served.players))
        await self._ended()

    async def _retire(self) -> None:
        """Playing on would spend money on a game that the operator has given up."""
        assert self._running is not None
        self._running.worker.stop("the session was reset")
        await self._ended()
