"""Seats: where a run waits for the moves of a player outside it.

A move becomes a recorded reply, so turns, permissions, resuming and verifying work as for a model.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import msgspec
from msgspec import Struct

from terrarium_core.config.llm import Llm
from terrarium_core.engine.control import Control
from terrarium_core.engine.replies import Key
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.turn import Turn
from terrarium_core.errors import RunError
from terrarium_core.log.events import Phase, ToolCall
from terrarium_core.models.base import Progress
from terrarium_core.models.inline import split_reasoning
from terrarium_core.models.messages import Reply, Request, ToolUse
from terrarium_core.models.outside import OUTSIDE_LABEL, Outside, OutsideSettings, is_outside
from terrarium_core.world.tools import ToolSpec

CLOCK_SECONDS = 0.1
_MORE = "more"


class CallResult(Struct, frozen=True):
    """What an agent learns of its call. The event holds more, such as the rows that were read."""

    tool: str
    arguments: dict[str, Any] | str
    result: Any = None
    error: str | None = None
    code: str | None = None
    text: str = ""
    """What a model would be told."""

    @classmethod
    def of(cls, call: ToolCall) -> CallResult:
        return cls(call.tool, call.arguments, call.result, call.error, call.code, call.sent_text)


class SeatView(Struct, frozen=True):
    """All that a player sees: exactly the prompt and tools that a model would get."""

    agent: str
    status: Literal["your_turn", "waiting", "over"]
    turn: int | None = None
    phase: Phase | None = None
    rules: str = ""
    prompt: str = ""
    tools: list[ToolSpec] = []
    calls: list[CallResult] = []
    seconds_left: float | None = None


class SeatMove(Struct, frozen=True):
    """A call, or with no ``tool`` the end of the turn.

    It names its turn, so that a late move cannot land in one that the player has not read.
    """

    turn: int | None
    tool: str | None = None
    arguments: dict[str, Any] | str = {}
    text: str = ""
    by_person: bool = False
    more: bool = False
    """Whether its batch goes on. Like a model's reply, a batch is played to its end."""


class Played(Struct, frozen=True):
    """A move that came outside its turn is not ``accepted``, and changes nothing."""

    accepted: bool
    turn_over: bool = True
    call: CallResult | None = None


class Seat:
    """Where one agent's outside player and its turns meet. ``check`` raises if the run must end."""

    def __init__(self, agent: str, control: Control, check: Callable[[], None]) -> None:
        self.agent = agent
        self._control = control
        self._check = check
        self.hosted = False
        """Whether a player has a way to reach this seat."""
        self.has_moved = False

        self._turn: SeatView | None = None
        self._seconds_left = 0.0
        self._move: asyncio.Future[Reply] | None = None
        self._played: asyncio.Future[Played] | None = None
        self._visited = self._absent = self._left = self._over = False
        self._lost = False
        self._changed = asyncio.Event()

    # The player's side.

    async def look(self, seconds: float) -> SeatView:
        """The current turn, after waiting up to ``seconds`` for one."""
        self._visited = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._until(lambda: self._turn is not None)
        if self._over or self._left:
            return SeatView(self.agent, "over")
        if self._turn is None:
            return SeatView(self.agent, "waiting")
        return msgspec.structs.replace(self._turn, seconds_left=round(self._seconds_left, 1))

    async def play(self, move: SeatMove) -> Played:
        def in_turn() -> bool:
            return self._turn is not None and self._turn.turn == move.turn

        await self._until(lambda: self._move is not None or not in_turn())
        if self._move is None or not in_turn() or self._left:
            return Played(accepted=False)
        assert self._turn is not None
        wanted, self._move, self.has_moved = self._move, None, True
        wanted.set_result(_as_reply(move, f"call_{len(self._turn.calls)}"))
        self._played = asyncio.get_running_loop().create_future()
        return await asyncio.shield(self._played)

    def leave(self, *, lost: bool = False) -> None:
        """Pass this turn and every later one. A player who was ``lost`` did not choose to."""
        self._lost |= lost and not self._left
        self._left = True
        self._wake()

    # The run's side.

    async def next_reply(
        self, turn: Turn, request: Request, settings: OutsideSettings, progress: Progress
    ) -> Reply:
        if not self.hosted:
            raise RunError(f"{self.agent} is an outside agent, which only a stored run can seat")
        self._turn = _view(turn, request)
        move: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._move = move
        self._wake()
        try:
            await self._run_clock(turn, move, settings, progress)
        finally:
            self._move = None
        if move.done():
            return move.result()
        if self._left and (self._lost or not self.has_moved):
            why = "was lost" if self._lost else "left without making a move"
            return Reply(
                model=OUTSIDE_LABEL, fault=("outside_left", f"{self.agent}: its player {why}")
            )
        if self._left:
            return Reply(model=OUTSIDE_LABEL)
        self._absent = not self._visited
        why = "nobody took the seat" if self._absent else f"no move in {settings.timeout:g} seconds"
        return Reply(model=OUTSIDE_LABEL, fault=("outside_timeout", f"{self.agent}: {why}"))

    def acted(self, turn: Turn) -> None:
        """Hand the player the outcome of its move."""
        if self._played is not None:
            call = next(map(CallResult.of, turn.exchanges[-1].results), None)
            self._played.set_result(Played(True, turn.done, call))
            self._played = None
        if turn.done:
            self._turn = None
            self._wake()

    def close(self) -> None:
        self._over = True
        self._wake()
        if self._played is not None:
            # The move is recorded, and takes effect when the run is resumed.
            self._played.set_result(Played(accepted=True))
            self._played = None

    async def _run_clock(
        self, turn: Turn, move: asyncio.Future[Reply], settings: OutsideSettings, progress: Progress
    ) -> None:
        """Wait for the move while there is time. The clock stands still in a paused run."""
        control, spent = self._control, 0.0
        try:
            while not move.done() and not self._left:
                self._check()
                if self._visited:
                    self._seconds_left = settings.timeout - spent
                elif self._absent:  # One wait is enough for a seat that nobody has come to.
                    return
                else:
                    self._seconds_left = (settings.join_timeout or settings.timeout) - spent
                if self._seconds_left <= 0:
                    return
                self._show_wait(progress)
                if turn.live:
                    control.holding = control.paused
                started, visited = time.monotonic(), self._visited
                await asyncio.wait([move], timeout=min(CLOCK_SECONDS, self._seconds_left))
                spent += 0 if control.paused else time.monotonic() - started
                if self._visited and not visited:  # A latecomer still has its whole time.
                    spent = 0.0
        finally:
            if turn.live:
                control.holding = False

    def _show_wait(self, progress: Progress) -> None:
        what = "its outside player" if self._visited else "someone to take its seat"
        if progress.activity.waiting_on != what:
            progress.waiting_on(what, self._seconds_left)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self._over or self._left):
            await self._changed.wait()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


class SeatedTurn(Turn):
    """The turn of an agent that has a seat. A fork may give the agent to a model, or back."""

    seat: Seat

    @property
    def _max_steps(self) -> int:
        llm = self._llm
        return Outside(llm).settings.max_calls if is_outside(llm) else super()._max_steps

    async def _fetch(self, key: Key, llm: Llm, request: Request) -> Reply:
        if self._asked.purpose != "turn" or not is_outside(llm):
            return await super()._fetch(key, llm, request)
        self.seat.has_moved |= self.agent in self._state.tally.answered
        move = partial(self.seat.next_reply, self, request, Outside(llm).settings)
        return await self._state.replies.from_outside(key, self.agent, request, move)

    async def act(self) -> None:
        reply = self._reply
        await super().act()
        if reply is not None and reply.opaque.get(_MORE) and self._steps < self._max_steps:
            self.done = False
        self.seat.acted(self)


def outside_agents(scenario: Scenario) -> list[str]:
    """The agents that are played from outside at some point of the run."""
    return [
        agent
        for agent in scenario.setup.agents
        if any(is_outside(revision.roles[agent].llm) for revision in scenario.revisions)
    ]


def _view(turn: Turn, request: Request) -> SeatView:
    return SeatView(
        agent=turn.agent,
        status="your_turn",
        turn=turn.number,
        phase=turn.phase,
        rules=request.system,
        prompt="".join(request.opening),
        tools=request.tools,
        calls=[CallResult.of(call) for exchange in turn.exchanges for call in exchange.results],
    )


def _as_reply(move: SeatMove, call_id: str) -> Reply:
    player = "person" if move.by_person else OUTSIDE_LABEL
    if move.tool is None:
        said, thought = split_reasoning(move.text)
        return Reply(model=player, text=said, reasoning=thought)
    arguments = move.arguments
    raw = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    opaque = {_MORE: True} if move.more else {}
    return Reply(model=player, calls=[ToolUse(call_id, move.tool, raw)], opaque=opaque)
