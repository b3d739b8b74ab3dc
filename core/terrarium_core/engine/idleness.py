"""Telling from the log whether a team had anything left to do in its latest iteration."""

from __future__ import annotations

from collections.abc import Container

from terrarium_core.errors import SPENT
from terrarium_core.log.events import (
    USER,
    Change,
    Event,
    Fault,
    ModelReply,
    Post,
    ProgramStep,
    RoundStarted,
    ToolCall,
)


class Idleness:
    """An agent that was refused, cut short or failed may have more to do, so it is not idle."""

    def __init__(self, tools: Container[str]) -> None:
        self._tools = tools
        self._iteration = 0
        self._worked = False
        self._unfinished: set[int | None] = set()

    @property
    def is_idle(self) -> bool:
        return not (self._worked or self._unfinished)

    def add(self, event: Event) -> None:
        match event:
            case RoundStarted() if event.iteration > self._iteration:
                self._iteration, self._worked, self._unfinished = event.iteration, False, set()
            case ModelReply(purpose="turn"):
                (self._unfinished.add if event.calls else self._unfinished.discard)(event.turn)
            case ProgramStep():
                self._unfinished.discard(event.turn)
            case Post():
                self._worked |= event.sender == USER or not event.dialogue
            case ToolCall() if event.code != SPENT:
                # An external tool may have changed anything.
                self._worked |= not event.ok or event.tool not in self._tools
            case Change() | Fault():
                self._worked |= event.turn is not None
