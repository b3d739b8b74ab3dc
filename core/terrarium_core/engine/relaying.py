"""A program's own model calls, as events of the log."""

from __future__ import annotations

from dataclasses import dataclass

import msgspec

from terrarium_core.config.llm import Llm
from terrarium_core.engine.boards import Boards
from terrarium_core.engine.prompts import Draft
from terrarium_core.engine.scope import Scope
from terrarium_core.log.events import Event, ModelReply, ModelRequest, Sent
from terrarium_core.log.format import text_ref
from terrarium_core.log.parts import MessagePart, Part
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.services.conversation import ToolNames
from terrarium_core.models.services.wire import Relayed, WireRequest
from terrarium_core.models.volatile import Given


@dataclass(frozen=True)
class _RelayedDraft(Draft):
    wire: WireRequest
    names: ToolNames
    given: Given

    def request(self, boards: Boards, sample: int = 0) -> Request:
        return Relayed.of(self.wire, self.names, self.given, sample)


async def relay(
    scope: Scope,
    llm: Llm,
    wire: WireRequest,
    names: ToolNames,
    given: Given | None = None,
    unanswered: ModelRequest | None = None,
) -> Reply:
    """Log the request, and get its reply. ``unanswered`` is a request that ends the log."""
    (_, system), *messages = wire.said
    tools = msgspec.json.encode(wire.tools).decode()
    parts: list[Part] = [MessagePart(text_ref(text), role) for role, text in messages]
    event = ModelRequest(text_ref(system), parts, text_ref(tools), sent=Sent())
    texts = {text_ref(text): text for text in (tools, *(text for _, text in wire.said))}
    logged = unanswered is not None and (unanswered.refs, unanswered.parts) == (event.refs, parts)
    return await scope.relay(
        llm, _RelayedDraft(event, texts, wire, names, given or Given()), logged=logged
    )


def is_relayed(event: Event) -> bool:
    """Whether it is a program's request or reply, among the events of one that plays."""
    return isinstance(event, ModelRequest | ModelReply) and event.purpose == "turn"
