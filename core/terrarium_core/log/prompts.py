"""Turning a prompt's references into its exact text, while running and when reading back.

Stored prompts are rebuilt by these functions, so their wording is part of the file format.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import msgspec

from terrarium_core.log.events import (
    Board,
    BoardEntry,
    BoardPart,
    ModelReply,
    ModelRequest,
    Notice,
    ToolCall,
)
from terrarium_core.log.reader import Match, RunReader


def board_heading(board: Board, part: BoardPart) -> str:
    cut = f"({part.start} earlier entries are not shown)\n" if part.start else ""
    return f"\n## Blackboard {board.id} (members: {', '.join(board.members)})\n{cut}"


def entry_text(entry: BoardEntry) -> str:
    # Later lines are indented, so a message cannot pass for an entry by someone else.
    text = "\n    ".join(entry.text.splitlines())
    return (
        f"* {entry.sender} {text}\n" if isinstance(entry, Notice) else f"{entry.sender}: {text}\n"
    )


def result_text(call: ToolCall) -> str:
    """What the model is told about its call."""
    if not call.ok:
        return msgspec.json.encode({"error": call.error, "code": call.code}).decode()
    return (
        call.result if isinstance(call.result, str) else msgspec.json.encode(call.result).decode()
    )


@dataclass(frozen=True)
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


def rebuild_prompt(run: RunReader, request: ModelRequest) -> Prompt:
    boards = {board.id: board for board in run.boards()}
    opening: list[Passage] = []
    cut: list[Passage] = []
    for part in request.parts:
        if not isinstance(part, BoardPart):
            opening.append(Passage(part.role, run.text(part.ref)))
            continue
        if part.board not in boards:
            raise run.damaged(f"event {request.seq} names a board that does not exist")
        opening.append(Passage("board", board_heading(boards[part.board], part)))
        for entry in run.page(Match(board=part.board), limit=part.stop):
            if isinstance(entry, BoardEntry):
                passage = Passage(entry.kind, entry_text(entry), entry.seq, entry.agent)
                (cut if entry.index < part.start else opening).append(passage)
    exchanges = _exchanges(run, request) if request.purpose == "turn" else []
    return Prompt(
        system=run.text(request.system),
        tools=run.decode(run.text(request.tools), list[dict[str, Any]]) if request.tools else [],
        opening=opening,
        exchanges=[p for exchange in exchanges[request.exchanges_cut :] for p in exchange],
        cut=cut + [p for exchange in exchanges[: request.exchanges_cut] for p in exchange],
    )


def _exchanges(run: RunReader, request: ModelRequest) -> list[list[Passage]]:
    exchanges: list[list[Passage]] = []
    earlier = Match(kinds=("model_reply", "tool_call"), turn=request.turn)
    for event in run.events(earlier, until=request.seq):
        if isinstance(event, ModelReply) and event.purpose == "turn":
            calls = [f"{call.tool}({call.arguments})" for call in event.calls]
            text = "\n".join(filter(None, [event.text, *calls]))
            exchanges.append([Passage("reply", text, event.seq, event.agent)])
        elif isinstance(event, ToolCall) and exchanges:
            exchanges[-1].append(Passage("result", result_text(event), event.seq))
    return exchanges
