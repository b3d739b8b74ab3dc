"""Blackboards: append-only logs that only their members read or post to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic.json_schema import SkipJsonSchema

from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Board, BoardEntry, BoardPart, ToolCall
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
    blackboard_id: Annotated[
        int | SkipJsonSchema[list[int]] | None, "One of your blackboards; by default the first."
    ] = None,
    blackboard_ids: Annotated[list[int] | None, "Several of them, to post to each at once."] = None,
    end_turn: Annotated[bool, "True if you have nothing more to do in this turn."] = False,
) -> dict[str, Any]:
    """Post a message that every member of the blackboard can read."""
    if not call.boards:
        raise ToolError("you are on no blackboard, so there is nobody to tell", "forbidden")
    if len(message) > MAX_MESSAGE_CHARS:
        raise ToolError(f"a message may have at most {MAX_MESSAGE_CHARS:,} characters", "too_long")
    named = [blackboard_id] if isinstance(blackboard_id, int) else blackboard_id or []
    boards = list(dict.fromkeys([*named, *(blackboard_ids or [])])) or [call.boards[0]]
    for board in boards:
        call.post(message, board)
    return {"posted_to": boards[0] if len(boards) == 1 else boards}


def ends_turn(calls: Sequence[ToolCall]) -> bool:
    """Whether one reply's calls end its turn. After a refusal it goes on, to put that right."""
    posts = (call.arguments for call in calls if call.tool == post_message.name)
    asked = any(isinstance(each, dict) and each.get("end_turn") for each in posts)
    return asked and all(call.ok for call in calls)
