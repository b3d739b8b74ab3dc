"""The requests of a program that wait for the run, and the order in which it takes them."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from terrarium_core.engine.program_turn import Move
from terrarium_core.engine.scenario import Scenario
from terrarium_core.hosting.refusals import Refusal
from terrarium_core.hosting.tape import checked
from terrarium_core.log.events import ToolCall
from terrarium_core.log.setup import Step
from terrarium_core.models.messages import Reply

MAX_WAITING = 1000


@dataclass(eq=False)
class Waiting:
    move: Move
    answer: asyncio.Future[Any]


class Inbox:
    """Frameworks make a reply's calls all at once. They are taken in the order of that reply, so
    that the same replies give the same log.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.waiting: list[Waiting] = []
        self.is_closed = False
        self._scenario = scenario
        self._expected: list[tuple[str, Any]] = []
        self._taken: list[Waiting] = []
        self._changed = asyncio.Event()

    async def submit(self, move: Move) -> Any:
        """What came of the move. Raises ``Refusal`` if the run is done with this program."""
        if len(self.waiting) >= MAX_WAITING:
            message = f"at most {MAX_WAITING:,} requests may wait at once"
            raise Refusal(HTTPStatus.CONFLICT, "too_many_requests", message)
        if not self.is_closed:
            self.waiting.append(each := Waiting(move, asyncio.get_running_loop().create_future()))
            self.wake()
            if (outcome := await asyncio.shield(each.answer)) is not None:
                return outcome
        raise Refusal(HTTPStatus.CONFLICT, "run_over", "the run is over for this program")

    def next(self, *, in_any_order: bool = False) -> Waiting | None:
        """The request to take now, unless one that should go before it may still come."""

        def place(each: Waiting) -> int:
            move = each.move
            call = self._call(str(move.tool), move.arguments) if isinstance(move, Step) else None
            return self._expected.index(call) if call in self._expected else 0

        first = min(self.waiting, key=place, default=None)
        return first if first and (in_any_order or place(first) == 0) else None

    def take(self, each: Waiting) -> Move:
        self.waiting.remove(each)
        self._taken.append(each)
        if isinstance(move := each.move, Step):
            call = self._call(str(move.tool), move.arguments)
            # The calls before it were passed over, and nothing waits for them again.
            passed = self._expected.index(call) + 1 if call in self._expected else 0
            del self._expected[:passed]
        return move

    def answer(self, outcome: Reply | ToolCall | bool, offered: list[str]) -> None:
        """Answer the request that was taken last."""
        self._taken.pop().answer.set_result(outcome)
        if isinstance(outcome, Reply):
            self._expected = []
            for call in (call for call in outcome.calls if call.tool in offered):
                with contextlib.suppress(ValueError, RecursionError):
                    self._expected.append(self._call(call.tool, json.loads(call.arguments or "{}")))

    def close(self) -> None:
        self.is_closed = True
        for each in (*self.waiting, *self._taken):
            each.answer.set_result(None)
        self.waiting, self._taken = [], []
        self.wake()

    def wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def until(self, condition: Callable[[], object], seconds: float | None) -> bool:
        """Whether the condition came to hold in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._changed.wait()
        return bool(condition())

    def _call(self, tool: str, arguments: Any) -> tuple[str, Any]:
        return tool, checked(self._scenario, tool, arguments)
