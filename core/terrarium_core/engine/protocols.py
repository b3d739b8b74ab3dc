"""Protocols decide which turns run together. The log's order never depends on timing."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Iterable

from terrarium_core.config.plans import known_agent
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.engine.phases import Phased
from terrarium_core.engine.schedule import Schedule
from terrarium_core.engine.turn import Turn
from terrarium_core.log.events import RoundStarted

ROUNDS_AHEAD = 4

Task = asyncio.Task[None]


class Protocol(Phased):
    """The order in which a round's turns are played, and which of them overlap."""

    async def play(self, schedule: Schedule, rounds: list[RoundStarted]) -> None:
        raise NotImplementedError


class Sequential(Protocol):
    """Each agent gets exactly what strict turn-taking would give it.

    A turn starts once every earlier turn that it could see, or be seen by, has ended.
    """

    async def play(self, schedule: Schedule, rounds: list[RoundStarted]) -> None:
        await self.play_turns(schedule, (turn for each in rounds for turn in schedule.turns(each)))

    async def play_turns(self, schedule: Schedule, turns: Iterable[Turn]) -> None:
        ahead: deque[tuple[Turn, Task]] = deque()
        order = _Precedence(schedule)
        try:
            for turn in turns:
                if schedule.one_at_a_time and not ahead:
                    await schedule.admit(turn)
                    await turn.play()
                    continue
                task = asyncio.create_task(self._play_after(schedule, turn, order.blockers(turn)))
                order.add(turn, task)
                ahead.append((turn, task))
                if len(ahead) >= ROUNDS_AHEAD * len(schedule.order):
                    await self._commit_first(schedule, ahead)
            while ahead:
                await self._commit_first(schedule, ahead)
        finally:
            await _cancel(task for _, task in ahead)

    @staticmethod
    async def _play_after(schedule: Schedule, turn: Turn, blockers: list[Task]) -> None:
        if unfinished := [blocker for blocker in blockers if not blocker.done()]:
            await asyncio.wait(unfinished)
        if any(blocker.cancelled() or blocker.exception() for blocker in blockers):
            raise asyncio.CancelledError  # The earlier turn reports the failure in its own place.
        control = schedule.control
        await control.until(lambda: turn.live or not (control.paused or control.watched))
        await turn.play()

    @staticmethod
    async def _commit_first(schedule: Schedule, ahead: deque[tuple[Turn, Task]]) -> None:
        turn, task = ahead[0]
        await schedule.admit(turn)
        await task
        ahead.popleft()


class EventDriven(Sequential):
    """An agent has a planning turn only if someone has written to it since its last.

    Those in ``start`` open each iteration. Everyone has an execution turn.
    """

    class Settings(Section):
        start: OneOrMany[str] | None = None

    def check(self, agents: list[str]) -> None:
        named = agents if self.settings.start is None else self.settings.start
        self._starters = {known_agent(each, agents, ("start",)) for each in named}

    async def play(self, schedule: Schedule, rounds: list[RoundStarted]) -> None:
        for round in rounds:
            schedule.announce(round)
            awake = [agent for agent in schedule.order if self._is_awake(schedule, round, agent)]
            await self.play_turns(schedule, [schedule.turn(round, agent) for agent in awake])

    def _is_awake(self, schedule: Schedule, round: RoundStarted, agent: str) -> bool:
        starts = round.round == 1 and agent in self._starters
        return round.base == "execution" or starts or schedule.has_news(round, agent)


class _Precedence:
    """Turns conflict if their agents share a board, or if one may change what the other reads."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._latest: dict[str, Task] = {}
        self._last_writer: list[Task] = []
        self._writing_phases = schedule.writing_phases

    def blockers(self, turn: Turn) -> list[Task]:
        if self._writes(turn):
            return list(self._latest.values())
        mates = self._schedule.mates(turn.agent)
        return self._last_writer + [self._latest[mate] for mate in mates if mate in self._latest]

    def _writes(self, turn: Turn) -> bool:
        return not self._writing_phases.isdisjoint((turn.round.phase, turn.round.base))

    def add(self, turn: Turn, task: Task) -> None:
        if self._writes(turn):
            self._last_writer, self._latest = [task], {}
        self._latest[turn.agent] = task


class Simultaneous(Protocol):
    """A whole round is prompted with the state at its start.

    Calls then commit in turn order, one reply of each agent at a time, so that a conflict over
    the same row always goes the same way.
    """

    async def play(self, schedule: Schedule, rounds: list[RoundStarted]) -> None:
        for round in rounds:
            await self._play_round(schedule, schedule.turns(round))

    async def _play_round(self, schedule: Schedule, turns: list[Turn]) -> None:
        for turn in turns:
            turn.begin()
        queue, unasked = deque(turns), deque(turns)
        thinking: dict[Turn, Task] = {}
        try:
            while queue:
                while unasked and not schedule.one_at_a_time and not schedule.control.paused:
                    if not (turn := unasked.popleft()).done:
                        thinking[turn] = asyncio.create_task(turn.think())
                turn = queue.popleft()
                if unasked and unasked[0] is turn:
                    unasked.popleft()
                await schedule.admit(turn)
                if not turn.done:
                    await (thinking.get(turn) or turn.think())
                    thinking.pop(turn, None)
                    await turn.act()
                turn.live = False
                if not turn.done:
                    queue.append(turn)
                    unasked.append(turn)
        finally:
            await _cancel(thinking.values())


async def _cancel(tasks: Iterable[Task]) -> None:
    pending = list(tasks)
    for task in pending:
        task.cancel()
    await asyncio.gather(*pending, return_exceptions=True)
