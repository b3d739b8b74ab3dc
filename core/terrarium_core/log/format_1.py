"""The migration from format 1, which release 0.1.0 wrote.

That release stored no ``sent``, and worded boards and results when it read them. This is its
wording, and it must never change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import takewhile

import msgspec

from terrarium_core.log.events import (
    Board,
    BoardEntry,
    Event,
    ModelRequest,
    Notice,
    Post,
    Sent,
    ToolCall,
)
from terrarium_core.log.format import text_ref
from terrarium_core.log.parts import BoardPart


class Migration:
    """Supplies what an event of format 1 sent. ``texts`` gathers the texts that the file lacks."""

    def __init__(self, boards: list[Board], after: Callable[[ToolCall], Iterable[Event]]) -> None:
        """``after`` gives the later posts and calls of a call's turn."""
        self.texts: dict[str, str] = {}
        self._members = {board.id: board.members for board in boards}
        self._after = after

    def sent(self, event: Event) -> Sent | None:
        if isinstance(event, BoardEntry):
            text = "\n    ".join(event.text.splitlines())
            lead = f"* {event.sender}" if isinstance(event, Notice) else f"{event.sender}:"
            return Sent(f"{lead} {text}\n")
        if isinstance(event, ToolCall):
            told = event.result if event.ok else {"error": event.error, "code": event.code}
            text = told if isinstance(told, str) else msgspec.json.encode(told).decode()
            return Sent(text, posts=self._posts(event) if event.ok else [])
        if isinstance(event, ModelRequest):
            boards = (part for part in event.parts if isinstance(part, BoardPart))
            return Sent(headings=[self._heading(part) for part in boards])
        return None

    def _heading(self, part: BoardPart) -> str:
        cut = f"({part.start} earlier entries are not shown)\n" if part.start else ""
        members = ", ".join(self._members.get(part.board, ()))
        text = f"\n## Blackboard {part.board} (members: {members})\n{cut}"
        self.texts[ref := text_ref(text)] = text
        return ref

    def _posts(self, call: ToolCall) -> list[tuple[int, str]]:
        """Only the posts that landed were stored, but the posting tools name their text."""
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        message = str(arguments.get("message"))
        own = [board for board, members in self._members.items() if call.agent in members]
        if call.tool == "post_message" and own:
            board = arguments.get("blackboard_id")
            return [(board if isinstance(board, int) else own[0], message)]
        if call.tool == "broadcast_message":
            return [(board, message) for board in own]
        landed = takewhile(lambda event: event.kind == "post", self._after(call))
        return [(post.board, post.text) for post in landed if isinstance(post, Post)]
