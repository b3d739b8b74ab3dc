"""Blackboards: append-only logs that only their members read or post to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any

from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Board, BoardEntry, BoardPart
from terrarium_core.world.tools import Call, tool


class Boards:
    """A run's boards. ``lines`` has each entry as prompts show it."""

    def __init__(self, boards: Iterable[Board]) -> None:
        self.all: list[Board] = []
        self.entries: list[list[BoardEntry]] = []
        self.lines: list[list[str]] = []
        self._joined: dict[str, list[int]] = defaultdict(list)
        self._mates: dict[str, set[str]] = defaultdict(set)
        for board in boards:
            self.open(board)

    def open(self, board: Board) -> None:
        self.all.append(board)
        self.entries.append([])
        self.lines.append([])
        for member in board.members:
            self._joined[member].append(board.id)
            self._mates[member].update(board.members)

    def of(self, agent: str) -> list[int]:
        return self._joined[agent]

    def mates(self, agent: str) -> set[str]:
        """Everyone whose posts the agent can read, itself included."""
        return self._mates[agent] | {agent}

    def append(self, entry: BoardEntry) -> None:
        self.entries[entry.board].append(entry)
        self.lines[entry.board].append(entry.sent_text)

    def parts(self, agent: str) -> list[BoardPart]:
        """All that the agent can read now. Boards only grow, so a part never changes."""
        return [BoardPart(board, len(self.entries[board])) for board in self.of(agent)]


@tool(phases=("planning",), writes=False)
def post_message(
    world: object,
    call: Call,
    message: Annotated[str, "What to say."],
    blackboard_id: Annotated[int | None, "One of your blackboards; by default the first."] = None,
) -> dict[str, Any]:
    """Post a message that every member of the blackboard can read."""
    if not call.boards:
        raise ToolError("you are on no blackboard, so there is nobody to tell", "forbidden")
    if len(message) > MAX_MESSAGE_CHARS:
        raise ToolError(f"a message may have at most {MAX_MESSAGE_CHARS:,} characters", "too_long")
    board = call.boards[0] if blackboard_id is None else blackboard_id
    call.post(message, board)
    return {"posted_to": board}
