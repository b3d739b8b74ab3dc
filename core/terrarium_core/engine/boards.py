"""Blackboards: append-only logs that only their members read or post to."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Annotated, Any

from pydantic.json_schema import SkipJsonSchema

from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Board, BoardEntry, ToolCall
from terrarium_core.log.parts import BoardPart
from terrarium_core.world.tools import Call, tool

_MAY_END_TURNS = ("post_message", "create_channel")


class Boards:
    """A run's boards. The conversation with the user is one too, though nobody posts on it."""

    def __init__(self, boards: Iterable[Board]) -> None:
        self.all: list[Board] = []
        self.entries: list[list[BoardEntry]] = []
        self.with_user: Board | None = None
        self._made: list[list[int]] = []
        self._count = count()
        self._joined: dict[str, list[int]] = defaultdict(list)
        self._mates: dict[str, set[str]] = defaultdict(set)
        for board in boards:
            self.open(board)

    def open(self, board: Board) -> None:
        self.all.append(board)
        self.entries.append([])
        self._made.append([])
        if board.user:
            self.with_user = board
            return
        for member in board.members:
            self._joined[member].append(board.id)
            self._mates[member].update(board.members)

    def of(self, agent: str) -> list[int]:
        """The boards that the agent can post on."""
        return self._joined[agent]

    def read_by(self, agent: str) -> list[int]:
        talks = self.with_user is not None and agent in self.with_user.members
        return [*self.of(agent), self.with_user.id] if self.with_user and talks else self.of(agent)

    def mates(self, agent: str) -> set[str]:
        """Everyone whose posts the agent can read, itself included."""
        return self._mates[agent] | {agent}

    def append(self, entry: BoardEntry) -> None:
        self.entries[entry.board].append(entry)
        self._made[entry.board].append(next(self._count))

    def shown(self, part: BoardPart) -> list[BoardEntry]:
        return self.entries[part.board][part.new]

    def place(self, entry: BoardEntry) -> tuple[float, int | None, int]:
        """An entry of a turn that runs ahead of the log has no number yet."""
        return entry.seq or math.inf, entry.turn, self._made[entry.board][entry.index]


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
    posts = (call.arguments for call in calls if call.tool in _MAY_END_TURNS)
    asked = any(isinstance(each, dict) and each.get("end_turn") for each in posts)
    return asked and all(call.ok for call in calls)
