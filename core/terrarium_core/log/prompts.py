"""The one builder of prompts. It joins stored texts, and has no wording of its own.

The engine sends what this builds from a request, so a reader's prompt is the one that was sent.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from terrarium_core.log.events import BoardEntry, ModelReply, ModelRequest, Notice, ToolCall
from terrarium_core.log.messages import Passage, entry_passage, opening
from terrarium_core.log.parts import BoardPart, MessagePart
from terrarium_core.log.reader import Match, RunReader

__all__ = ["Passage", "Prompt", "Step", "earlier_turns", "steps_of", "stored_prompt"]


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

    @property
    def messages(self) -> list[tuple[str, list[Passage]]]:
        """Each message after the system text, with its speaker."""
        found = [("user", list(self.opening))] if self.opening else []
        for passage in self.exchanges:
            if passage.role in _SPEAKERS or not found or found[-1][1][-1].role in _SPEAKERS:
                found.append((_SPEAKERS.get(passage.role, "user"), []))
            found[-1][1].append(passage)
        return found


_SPEAKERS = {"reply": "assistant", "result": "tool"} | {
    role: role for role in ("user", "assistant", "tool", "system", "developer")
}
"""The roles of passages that are whole messages. Any other is a piece of a turn's opening."""


@dataclass(frozen=True)
class Step:
    """A request of a turn, its reply, and the calls that were then made."""

    request: ModelRequest
    reply: ModelReply
    calls: list[ToolCall]

    def passages(self) -> Iterator[Passage]:
        reply = self.reply
        written = [f"{call.tool}({call.arguments})" for call in reply.calls]
        if reply.text.strip() or written:
            text = "\n".join(filter(None, [reply.text, *written]))
            yield Passage("reply", text, reply.seq, reply.agent)
        yield from (Passage("result", call.sent_text, call.seq) for call in self.calls)


def steps_of(run: RunReader, turn: int, until: int) -> list[Step]:
    steps: list[Step] = []
    request = None
    kinds = ("model_request", "model_reply", "tool_call")
    for event in run.events(Match(kinds, turn=turn), until=until, sent=True):
        if isinstance(event, ModelRequest) and event.purpose == "turn":
            request = event
        elif isinstance(event, ModelReply) and event.purpose == "turn" and request:
            steps.append(Step(request, event, []))
        elif isinstance(event, ToolCall) and steps:
            steps[-1].calls.append(event)
    return steps


def earlier_turns(run: RunReader, request: ModelRequest) -> Iterator[list[Step]]:
    """The turns of the conversation that a request takes up, latest first."""
    while (follows := request.follows) is not None and follows.turn:
        if not (steps := steps_of(run, follows.turn, request.seq - 1)[: follows.replies]):
            raise run.damaged(f"event {request.seq} takes up a turn that is missing")
        yield steps
        request = steps[-1].request


class _StoredBoards:
    """The boards as far as a request could see them."""

    def __init__(self, run: RunReader, request: ModelRequest) -> None:
        self._entries = {
            part.board: run.page(Match(board=part.board), limit=part.stop, sent=True)
            for part in request.boards
        }

    def shown(self, part: BoardPart) -> list[BoardEntry]:
        entries = self._entries.get(part.board, [])[part.new]
        return [entry for entry in entries if isinstance(entry, BoardEntry)]

    def place(self, entry: BoardEntry) -> int:
        return entry.seq


def stored_prompt(run: RunReader, request: ModelRequest, until: int | None = None) -> Prompt:
    """With ``until``, it goes on past the request, as far as its turn had come by that event."""
    if request.sent is None and isinstance(
        whole := run.event(request.seq, sent=True), ModelRequest
    ):
        request = whole
    boards = _StoredBoards(run, request)
    in_turn = request.purpose == "turn" and run.setup.mode != "imported"
    own = steps_of(run, request.turn, until or request.seq) if in_turn and request.turn else []
    turns = [(request, own), *((each[-1].request, each) for each in earlier_turns(run, request))]
    kept = request.follows.kept if request.follows else 0
    messages: list[list[Passage]] = []
    lost = (boards.shown(BoardPart(part.board, part.start)) for part in request.boards)
    cut = [entry_passage(entry) for entries in lost for entry in entries]
    for age, (asked, steps) in reversed(list(enumerate(turns))):
        left_out = len(steps) if age > kept else asked.exchanges_cut
        cut += (passage for step in steps[:left_out] for passage in step.passages())
        if age <= kept:
            messages.append(opening(asked, run.text, boards))
            messages += ([passage] for step in steps[left_out:] for passage in step.passages())
    later = [passage for message in messages[1:] for passage in message]
    if listed := [part for part in request.parts if isinstance(part, MessagePart)]:
        before = [step for step in own if step.request.seq < request.seq]
        later = _with_sources([Passage(part.role, run.text(part.ref)) for part in listed], before)
        later += (p for step in own if step.request.seq >= request.seq for p in step.passages())
    elif run.setup.mode == "imported":
        later = _transcript_before(run, request)
    return Prompt(
        system=run.text(request.system) if request.system else "",
        tools=run.decode(run.text(request.tools), list[dict[str, Any]]) if request.tools else [],
        opening=messages[0],
        exchanges=later,
        cut=cut,
    )


def _with_sources(listed: list[Passage], steps: list[Step]) -> list[Passage]:
    """A program's messages with the events that they retell, if they follow its steps so far."""
    made = [(step.reply, passage) for step in steps for passage in step.passages()]
    places = [n for n, passage in enumerate(listed) if passage.role in ("assistant", "tool")]
    traced = list(listed)
    for place, (reply, source) in zip(places, made, strict=False):
        role, text = listed[place].role, listed[place].text
        if role != _SPEAKERS[source.role] or (role == "assistant" and reply.text not in text):
            return listed
        traced[place] = Passage(role, text, source.seq, source.author)
    return traced if len(places) == len(made) else listed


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
