"""The kinds of event that this release knows, and reading an event from its JSON."""

from __future__ import annotations

from typing import Any, get_args

import msgspec

from terrarium_core.log.events import (
    Answer,
    Attack,
    BoardEntry,
    BoardOpened,
    Change,
    Defence,
    End,
    Event,
    Fault,
    Forked,
    ModelReply,
    ModelRequest,
    Notice,
    Post,
    ProgramStep,
    RoundStarted,
    Score,
    Start,
    ToolCall,
    TurnStarted,
    Unknown,
)

AnyEvent = (
    Start
    | BoardOpened
    | RoundStarted
    | TurnStarted
    | ProgramStep
    | ModelRequest
    | ModelReply
    | ToolCall
    | Change
    | Post
    | Notice
    | Answer
    | Score
    | Attack
    | Defence
    | Fault
    | Forked
    | End
)

SENDING = (BoardEntry, ToolCall, ModelRequest)
"""The events that have a ``sent``."""
KINDS = [str(kind.__struct_config__.tag) for kind in get_args(AnyEvent)]
_decode_known = msgspec.json.Decoder(AnyEvent).decode


def decode_event(data: str | bytes) -> Event:
    try:
        event: Event = _decode_known(data)
    except msgspec.ValidationError:
        fields = msgspec.json.decode(data, type=dict[str, Any])
        if not isinstance(name := fields.pop("kind", None), str) or name in KINDS:
            raise
        shared = {key: fields.pop(key) for key in ("seq", "time", "agent", "turn") if key in fields}
        return msgspec.convert(shared | {"name": name, "fields": fields}, Unknown)
    return event
