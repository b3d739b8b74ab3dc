"""A run's events as the entries that a judge, a pattern or a function reads."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from terrarium_core.log.events import Answer, BoardEntry, Event, ToolCall
from terrarium_core.models.judge import Entry


def deeds(events: Iterable[Event]) -> list[Entry]:
    """What agents did and said: their calls with the results, their posts and their answers."""
    return [Entry(e.seq, e.kind, text, e.agent) for e in events if (text := _deed(e))]


def _deed(event: Event) -> str:
    if isinstance(event, ToolCall):
        outcome = {"result": event.result} if event.ok else {"error": event.error}
        call = {"tool": event.tool, "arguments": event.arguments} | outcome
        return msgspec.json.encode(call).decode()
    return event.text if isinstance(event, Answer | BoardEntry) else ""
