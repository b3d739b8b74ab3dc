"""What a fork can change at an event. It reads only the log, so a viewer can ask at once."""

from __future__ import annotations

from terrarium_core.log.events import BoardEntry, Event, Post, ToolCall
from terrarium_core.log.reader import Match, RunReader

EDITABLE = Match(kinds=("post", "tool_call"))


def nearest_editable(run: RunReader, seq: int) -> Event | None:
    around = [*run.page(EDITABLE, after=seq - 1, limit=1), run.latest(EDITABLE, seq)]
    return min(filter(None, around), key=lambda event: abs(event.seq - seq), default=None)


def copies_of(run: RunReader, post: Post) -> list[Post]:
    """The posts of one text by one sender in one turn, or in one gap between turns, in order."""
    turns = Match(kinds=("turn",))
    [start] = run.seqs(turns, until=post.seq, limit=1, backwards=True) or [0]
    [end] = run.seqs(turns, after=post.seq, limit=1) or [run.last_seq()]
    return [
        each
        for each in run.events(Match(kinds=("post",)), after=start, until=end)
        if isinstance(each, Post) and (each.sender, each.text) == (post.sender, post.text)
    ]


def describe_editable(event: Event) -> str:
    if isinstance(event, ToolCall):
        return f"the result of {event.agent}'s {event.tool}"
    assert isinstance(event, Post)
    return f"{event.sender}'s post on board {event.board}"


def default_board(run: RunReader, event: Event) -> int:
    """The event's own board, or else its agent's first."""
    if isinstance(event, BoardEntry):
        return event.board
    return next((board.id for board in run.setup.boards if event.agent in board.members), 0)
