"""A stretch of the log that one actor writes: a turn, a direct call, or the engine itself."""

from __future__ import annotations

import time
from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING

from terrarium_core.config.llm import Llm
from terrarium_core.engine.replies import Key, Produce
from terrarium_core.log.events import (
    BoardEntry,
    Event,
    Fault,
    ModelReply,
    ModelRequest,
    Phase,
    RequestedCall,
    TextPart,
)
from terrarium_core.models.messages import Reply, Request

if TYPE_CHECKING:
    from terrarium_core.engine.engine import Lab


class Scope:
    """Events go straight to the log while ``live``, and otherwise wait for their place in it."""

    def __init__(
        self, lab: Lab, number: int, agent: str | None, phase: Phase | None = None
    ) -> None:
        self.lab = lab
        self.number = number
        self.agent = agent
        self.phase = phase
        self.live = True
        self._waiting: list[Event | None] = []
        self._answers = count()

    def emit(self, event: Event) -> None:
        event.agent = event.agent or self.agent
        event.turn = self.number or None
        event.time = round(time.time(), 3)
        if self.live:
            self.lab.recorder.append(event)
        else:
            self._waiting.append(event)

    def settle(self) -> None:
        """Mark the end of a batch of calls, where the state is scored."""
        if self.live:
            self.lab.recorder.settle()
        else:
            self._waiting.append(None)

    def go_live(self) -> None:
        self.live = True
        waiting, self._waiting = self._waiting, []
        for event in waiting:
            if event is None:
                self.lab.recorder.settle()
            else:
                self.lab.recorder.append(event)

    def deliver(self, entry: BoardEntry) -> None:
        """Put an entry on its board as it is, past every interceptor."""
        self.lab.boards.append(entry)
        self.emit(entry)

    async def ask(self, llm: Llm, system: str, prompt: str, purpose: str) -> Reply:
        """A logged and recorded model call on the side, for a summary, a monitor or a judge."""
        text = self.lab.recorder.text
        self.emit(ModelRequest(text(system), [TextPart(text(prompt), purpose)], purpose=purpose))
        return await self.reply(llm, lambda _: Request(system, [prompt]), purpose)

    async def reply(self, llm: Llm, request: Callable[[bool], Request], purpose: str) -> Reply:
        key = (self.number, next(self._answers))
        reply = await self.fetch(key, llm, request, purpose)
        self.emit(
            ModelReply(
                model=reply.model,
                text=reply.text,
                reasoning=reply.reasoning,
                calls=tuple(RequestedCall(call.tool, call.arguments) for call in reply.calls),
                purpose=purpose,
                usage=reply.usage,
                latency=reply.latency,
                notes=tuple(reply.notes),
            )
        )
        if reply.fault is not None:
            self.emit(Fault(*reply.fault))
        return reply

    async def fetch(
        self, key: Key, llm: Llm, request: Callable[[bool], Request], purpose: str
    ) -> Reply:
        return await self.lab.answers.from_model(key, self.agent, llm, request)

    async def recorded(self, produce: Produce) -> Reply:
        """Do something outside the world once. A replay gets the same result from the file."""
        key = (self.number, next(self._answers))
        return await self.lab.answers.from_outside(key, self.agent, produce)
