"""The message that opens a turn, joined from stored texts and the entries of boards."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from terrarium_core.log.events import BoardEntry, ModelRequest
from terrarium_core.log.parts import BoardPart, TextPart


@dataclass(slots=True)
class Passage:
    """A piece of a prompt. ``seq`` and ``author`` are set where an event supplied it."""

    role: str
    text: str
    seq: int | None = None
    author: str | None = None


class Entries(Protocol):
    """A run's boards, as a worker or a reader holds them."""

    def shown(self, part: BoardPart) -> Sequence[BoardEntry]: ...

    def place(self, entry: BoardEntry) -> Any:
        """A key that puts entries in the order of the log."""


def in_order_of_time(parts: Sequence[BoardPart], boards: Entries) -> list[BoardEntry]:
    shown = [entry for part in parts for entry in boards.shown(part)]
    return sorted(shown, key=boards.place) if len(parts) > 1 else shown


def opening(request: ModelRequest, text: Callable[[str], str], boards: Entries) -> list[Passage]:
    """A request's own message from the user."""
    assert request.sent is not None
    parts, headings = request.boards, iter(request.sent.headings)
    passages: list[Passage] = []
    for part in request.parts:
        if isinstance(part, TextPart):
            passages.append(Passage(part.role, text(part.ref)))
        elif isinstance(part, BoardPart) and request.sent.headings:
            passages.append(Passage("board", text(next(headings, ""))))
            passages += map(entry_passage, boards.shown(part))
        elif isinstance(part, BoardPart) and part is parts[0]:
            labels = dict(zip((each.board for each in parts), request.sent.labels, strict=False))
            feed = in_order_of_time(parts, boards)
            passages += _labelled(feed, labels) if labels else map(entry_passage, feed)
    return passages


def entry_passage(entry: BoardEntry, label: str = "") -> Passage:
    return Passage(entry.kind, label + entry.sent_text, entry.seq, entry.agent)


def _labelled(feed: list[BoardEntry], labels: dict[int, str]) -> Iterator[Passage]:
    """The copies of an entry on several boards are one line, with the label of each."""
    copies: dict[int, BoardEntry] = {}
    for entry, following in zip(feed, [*feed[1:], None], strict=False):
        copies[entry.board] = entry
        if following is None or following.board in copies or not _is_copy(following, entry):
            label = "".join(labels.get(board, "") for board in copies)
            yield entry_passage(next(iter(copies.values())), label)
            copies = {}


def _is_copy(a: BoardEntry, b: BoardEntry) -> bool:
    return a.turn == b.turn and a.agent == b.agent and a.sent_text == b.sent_text
