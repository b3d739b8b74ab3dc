"""The one builder of prompts. It joins stored texts, and has no wording of its own.

The engine sends what this builds from a request, so a reader's prompt is the one that was sent.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from terrarium_core.log.events import (
    BoardEntry,
    BoardPart,
    MessagePart,
    ModelReply,
    ModelRequest,
    Notice,
    TextPart,
    ToolCall,
)
from terrarium_core.log.reader import Match, RunReader


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of a prompt. ``seq`` and ``author`` are set where an event supplied it."""

    role: str
    text: str
    seq: int | None = None
    author: str | None = None


@dataclass(frozen=True)
class Prompt:
    """``opening`` joins up into the first user message; ``exchanges`` are the messages after it."""

    system: str
    tools: list[dict[str, Any]]
    opening: list[Passage]
    exchanges: list[Passage]
    cut: list[Passage]

    @property
    def opening_text(self) -> str:
        return "".join(passage.text for passage in self.opening)


def outline(request: ModelRequest, text: Callable[[str], str]) -> Iterator[Passage | BoardPart]:
    """A request's first user message. A ``BoardPart`` stands for the lines of its entries."""
    headings = iter(request.sent.headings if request.sent else ())
    for part in request.parts:
        if isinstance(part, BoardPart):
            yield Passage("board", text(next(headings, "")))
            yield part
        elif isinstance(part, TextPart):
            yield Passage(part.role, text(part.ref))


def stored_prompt(run: RunReader, request: ModelRequest) -> Prompt:
    if request.sent is None and isinstance(
        whole := run.event(request.seq, sent=True), ModelRequest
    ):
        request = whole
    opening: list[Passage] = []
    cut: list[Passage] = []
    for piece in outline(request, run.text):
        if isinstance(piece, Passage):
            opening.append(piece)
            continue
        for entry in run.page(Match(board=piece.board), limit=piece.stop, sent=True):
            if isinstance(entry, BoardEntry):
                passage = Passage(entry.kind, entry.sent_text, entry.seq, entry.agent)
                (cut if entry.index < piece.start else opening).append(passage)
    left_out, exchanges = later_messages(run, request)
    return Prompt(
        system=run.text(request.system) if request.system else "",
        tools=run.decode(run.text(request.tools), list[dict[str, Any]]) if request.tools else [],
        opening=opening,
        exchanges=exchanges,
        cut=cut + left_out,
    )


def later_messages(
    run: RunReader, request: ModelRequest, until: int | None = None
) -> tuple[list[Passage], list[Passage]]:
    """The messages after the first from the user: those that were cut, and those that were sent.

    With ``until``, they go on past the request, as far as its turn had come by that event.
    """
    if listed := [part for part in request.parts if isinstance(part, MessagePart)]:
        return [], [Passage(part.role, run.text(part.ref)) for part in listed]
    if run.setup.mode == "imported":
        return [], _transcript_before(run, request)
    exchanges: list[list[Passage]] = []
    earlier = Match(kinds=("model_reply", "tool_call"), turn=request.turn)
    in_turn = request.purpose == "turn" and request.turn is not None
    for event in run.events(earlier, until=until or request.seq, sent=True) if in_turn else ():
        if isinstance(event, ModelReply) and event.purpose == "turn":
            calls = [f"{call.tool}({call.arguments})" for call in event.calls]
            text = "\n".join(filter(None, [event.text, *calls]))
            exchanges.append([Passage("reply", text, event.seq, event.agent)])
        elif isinstance(event, ToolCall) and exchanges:
            exchanges[-1].append(Passage("result", event.sent_text, event.seq))
    cut, sent = exchanges[: request.exchanges_cut], exchanges[request.exchanges_cut :]
    return [p for each in cut for p in each], [p for each in sent for p in each]


def _transcript_before(run: RunReader, request: ModelRequest) -> list[Passage]:
    """An imported request is every message before it. It lists none, as events hold them all."""
    messages: list[Passage] = []
    reply: ModelReply | None = None
    said = Match(kinds=("notice", "post", "model_reply", "tool_call"))
    for event in run.events(said, until=request.seq):
        if isinstance(event, ModelReply):
            reply = event
            calls = "\n".join(f"{call.tool}({call.arguments})" for call in event.calls)
            messages.append(Passage("reply", calls, event.seq, event.agent))
        elif (
            isinstance(event, BoardEntry)
            and reply
            and reply.seq + 1 == event.seq
            and reply.turn == event.turn
        ):
            text = "\n".join(filter(None, [event.text, messages.pop().text]))
            messages.append(Passage("reply", text, event.seq, event.agent))
        elif isinstance(event, BoardEntry):
            role = "system" if isinstance(event, Notice) else "user"
            messages.append(Passage(role, event.text, event.seq, event.agent))
        elif isinstance(event, ToolCall) and (event.result is not None or not event.ok):
            messages.append(Passage("result", str(event.error or event.result or ""), event.seq))
    return messages
