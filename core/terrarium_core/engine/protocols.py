"""Protocols decide which turns run together. The log's order never depends on timing."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from terrarium_core.engine.engine import Lab
    from terrarium_core.engine.turn import Turn
    from terrarium_core.log.events import RoundStarted

ROUNDS_AHEAD = 4

Task = asyncio.Task[None]


class Protocol:
    """Get turns from ``lab.turns``, and ``await lab.admit(turn)`` to put one in the log."""

    async def play(self, lab: Lab, rounds: list[RoundStarted]) -> None:
        raise NotImplementedError


class Sequential(Protocol):
    """Each agent gets exactly what strict turn-taking would give it.

    A turn starts once every earlier turn that it could see, or be seen by, has ended.
    """

    async def play(self, lab: Lab, rounds: list[RoundStarted]) -> None:
        ahead: deque[tuple[Turn, Task]] = deque()
        order = _Precedence(lab)
        try:
            for turn in (turn for round in rounds for turn in lab.turns(round)):
                if lab.one_at_a_time and not ahead:
                    await lab.admit(turn)
                    await turn.play()
                    continue
                task = asyncio.create_task(self._play_after(turn, order.blockers(turn)))
                order.add(turn, task)
                ahead.append((turn, task))
                if len(ahead) >= ROUNDS_AHEAD * len(lab.order):
                    await self._commit_first(lab, ahead)
            while ahead:
                await self._commit_first(lab, ahead)
        finally:
            await _cancel(task for _, task in ahead)

    @staticmethod
    async def _play_after(turn: Turn, blockers: list[Task]) -> None:
        if unfinished := [blocker for blocker in blockers if not blocker.done()]:
            await asyncio.wait(unfinished)
        if any(blocker.cancelled() or blocker.exception() for blocker in blockers):
            raise asyncio.CancelledError  # The earlier turn reports the failure in its own place.
        control = turn.lab.control
        await control.until(lambda: turn.live or not control.paused)
        await turn.play()

    @staticmethod
    async def _commit_first(lab: Lab, ahead: deque[tuple[Turn, Task]]) -> None:
        turn, task = ahead[0]
        await lab.admit(turn)
        await task
        ahead.popleft()


class _Precedence:
    """Turns conflict if their agents share a board, or if one may change what the other reads."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._latest: dict[str, Task] = {}
        self._last_writer: list[Task] = []
        writers = (tool for tool in lab.scenario.tools.values() if tool.writes)
        self._writing_phases = (
            set() if lab.world.isolated else {p for t in writers for p in t.phases}
        )

    def blockers(self, turn: Turn) -> list[Task]:
        if turn.phase in self._writing_phases:
            return list(self._latest.values())
        mates = self._lab.boards.mates(turn.agent)
        return self._last_writer + [self._latest[mate] for mate in mates if mate in self._latest]

    def add(self, turn: Turn, task: Task) -> None:
        if turn.phase in self._writing_phases:
            self._last_writer, self._latest = [task], {}
        self._latest[turn.agent] = task


class Simultaneous(Protocol):
    """A whole round is prompted with the state at its start.

    Calls then commit in turn order, one reply of each agent at a time, so that a conflict over
    the same row always goes the same way.
    """

    async def play(self, lab: Lab, rounds: list[RoundStarted]) -> None:
        for round in rounds:
            await self._play_round(lab, lab.turns(round))

    async def _play_round(self, lab: Lab, turns: list[Turn]) -> None:
        def think_ahead(turn: Turn) -> Task | None:
            wait = lab.one_at_a_time or lab.control.paused or turn.done
            return None if wait else asyncio.create_task(turn.think())

        for turn in turns:
            turn.begin()
        queue = deque((turn, think_ahead(turn)) for turn in turns)
        try:
            while queue:
                turn, thinking = queue[0]
                await lab.admit(turn)
                if not turn.done:
                    await (thinking or turn.think())
                    await turn.act()
                turn.live = False
                queue.popleft()
                if not turn.done:
                    queue.append((turn, think_ahead(turn)))
        finally:
            await _cancel(task for _, task in queue if task is not None)


async def _cancel(tasks: Iterable[Task]) -> None:
    pending = list(tasks)
    for task in pending:
        task.cancel()
    await asyncio.gather(*pending, return_exceptions=True)
