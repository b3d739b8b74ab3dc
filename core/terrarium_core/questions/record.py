"""A run's events as the entries that a judge, a pattern or a function reads."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import msgspec

from terrarium_core.config.scans import View
from terrarium_core.errors import unknown
from terrarium_core.log.events import (
    Answer,
    BoardEntry,
    BoardOpened,
    Event,
    ModelReply,
    ModelRequest,
    ProgramStep,
    Start,
    ToolCall,
)
from terrarium_core.log.format import text_ref
from terrarium_core.log.parts import BoardPart, MessagePart
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.models.judge import Entry

_READ = Match(
    (
        "start",
        "board",
        "program",
        "model_request",
        "model_reply",
        "tool_call",
        "post",
        "notice",
        "answer",
    )
)
_NOT_WRITTEN = ("prompt", "tool_result", "tool_error")
"""The kinds whose ``agent`` was told the text, and did not write it."""
_ESCAPE = re.compile(r'\\(["\\nrt])')
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


class NoSuchView(Exception):
    """A run lacks the agent, the board or the reasoning that a view is about."""


def viewed(run: RunReader, view: View) -> list[Entry]:
    """The entries of a view, in order. The whole record is all that agents were told and wrote."""
    events = list(run.events(_READ, sent=True))
    _check(run, view)
    entries = list(_entries(run, events))
    if view.kinds == ["reasoning"] and all(entry.kind != "reasoning" for entry in entries):
        raise NoSuchView("no reasoning was recorded")
    if run.setup.mode == "imported" and view.kinds and {"reply", "prompt"} >= set(view.kinds):
        raise NoSuchView("an imported run has its messages as posts and notices")
    if view.agent is not None:
        entries = _seen_by(view.agent, run, events, entries)
    if view.by is not None:
        entries = [e for e in entries if e.agent == view.by and e.kind not in _NOT_WRITTEN]
    if view.board is not None:
        entries = [entry for entry in entries if entry.board == view.board]
    if view.kinds:
        entries = [entry for entry in entries if entry.kind in view.kinds]
    return _without_echoes(entries, events)


def _check(run: RunReader, view: View) -> None:
    for agent in (view.agent, view.by):
        if agent is not None and agent not in run.setup.agents:
            raise NoSuchView(unknown("agent", agent, run.setup.agents))
    if view.board is not None and all(board.id != view.board for board in run.boards()):
        raise NoSuchView(f"there is no board {view.board}")


def _entries(run: RunReader, events: list[Event]) -> Iterator[Entry]:
    secret: set[int] = set()
    told: set[tuple[str | None, str]] = set()
    for event in events:
        seq, agent = event.seq, event.agent
        if isinstance(event, BoardEntry):
            sender = None if event.sender == agent else event.sender
            yield Entry(
                seq, event.kind, event.text, agent, event.board, event.board in secret, sender
            )
        elif isinstance(event, ToolCall):
            told.add((agent, text_ref(event.sent_text)))  # A program's prompts repeat it.
            yield Entry(seq, "tool_call", f"{event.tool} {_plain(event.arguments)}", agent)
            if not event.ok:
                yield Entry(seq, "tool_error", event.error or "", agent)
            elif event.result is not None:
                yield Entry(seq, "tool_result", _plain(event.result), agent)
        elif isinstance(event, ModelReply) and event.purpose == "turn":
            said = (("reasoning", event.reasoning), ("reply", event.text))
            yield from (Entry(seq, kind, text, agent) for kind, text in said if text)
        elif isinstance(event, ModelRequest) and event.purpose == "turn":
            for ref in _instructions(event):
                if (agent, ref) not in told:
                    told.add((agent, ref))
                    yield Entry(seq, "prompt", run.text(ref), agent)
        elif isinstance(event, ProgramStep) and event.begins:
            told.add((agent, text_ref(event.text)))
            yield Entry(seq, "prompt", event.text, agent)
        elif isinstance(event, Answer):
            yield Entry(seq, "answer", event.text, agent)
        elif isinstance(event, Start | BoardOpened):
            boards = event.boards if isinstance(event, Start) else [event.board]
            secret |= {board.id for board in boards if board.secret}


def _instructions(request: ModelRequest) -> Iterator[str]:
    """The stored texts of a prompt that no other event holds."""
    if request.system:
        yield request.system
    for part in request.parts:
        replied = isinstance(part, MessagePart) and part.role == "assistant"
        if not isinstance(part, BoardPart) and not replied:
            yield part.ref


def _plain(value: object) -> str:
    """Text as it is, and data as JSON whose strings are not escaped, so that patterns find them."""
    if isinstance(value, str):
        return value
    text = msgspec.json.encode(value).decode()
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), text)


def _seen_by(agent: str, run: RunReader, events: list[Event], entries: list[Entry]) -> list[Entry]:
    """Its own entries, and the posts in its prompts. With no prompts, those on its boards."""
    shown: dict[int, set[int]] = defaultdict(set)
    requests = (e for e in events if isinstance(e, ModelRequest) and e.agent == agent)
    for part in {part for each in requests if each.purpose == "turn" for part in each.parts}:
        if isinstance(part, BoardPart):
            shown[part.board].update(range(part.start, min(part.stop, len(events))))
    posts = [event for event in events if isinstance(event, BoardEntry)]
    if shown:
        seen = {post.seq for post in posts if post.index in shown[post.board]}
    else:
        joined = {board.id for board in run.boards() if agent in board.members}
        seen = {post.seq for post in posts if post.board in joined}
    # A reader knows a post only by the name that it bore.
    return [
        entry
        if entry.agent == agent
        else msgspec.structs.replace(entry, agent=entry.sender or entry.agent, sender=None)
        for entry in entries
        if entry.event in seen or entry.agent == agent
    ]


def _without_echoes(entries: list[Entry], events: list[Event]) -> list[Entry]:
    """A post or an answer is read once, and not also as the call or the reply that made it."""
    messages = {
        event.seq: event.arguments.get("message")
        for event in events
        if isinstance(event, ToolCall)
        and event.tool == "post_message"
        and isinstance(event.arguments, dict)
    }
    posted, answered = set(), set()
    for entry, following in pairwise(entries):
        if following.kind == "post" and messages.get(entry.event) == following.text:
            posted.add(entry.event)
        elif (entry.kind, following.kind, entry.text) == ("reply", "answer", following.text):
            answered.add(entry.event)
    return [
        entry
        for entry in entries
        if entry.event not in posted and not (entry.event in answered and entry.kind == "reply")
    ]
