"""The stored events that a resumed or forked run starts from."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from terrarium_core.log.events import (
    Attack,
    BoardEntry,
    Defence,
    Event,
    Fault,
    Forked,
    ModelReply,
    ModelRequest,
    RoundStarted,
    Score,
    Unknown,
)
from terrarium_core.log.reader import PAGE, Match, RunReader

_ASIDES = (Attack, Defence, Fault, Forked, Score, Unknown)


def is_aside(event: Event) -> bool:
    """Whether it comes beside a step, such as a call or a post, and is not one itself."""
    if isinstance(event, ModelRequest | ModelReply):
        return event.purpose != "turn"
    return isinstance(event, _ASIDES) and not stands_for_a_post(event)


def stands_for_a_post(event: Event | None) -> bool:
    """Whether it is a fork's event in the place of the post that the fork dropped."""
    return type(event) is Forked and event.seq == event.at and event.action in ("drop", "edit")


def counterparts(a: Event, b: Event) -> bool:
    """Whether two events fill the same place in a run, whatever they say."""
    if type(a) is not type(b) or a.turn != b.turn:
        return False
    if isinstance(a, BoardEntry):
        return a.board == getattr(b, "board", None)
    if isinstance(a, RoundStarted):
        return isinstance(b, RoundStarted) and a.place == b.place
    return getattr(a, "purpose", None) == getattr(b, "purpose", None)


class Past:
    """A queue of the events that are still to be restored. It is false once it is empty.

    Only its last round can be unfinished, so only that round's turns are indexed.
    """

    def __init__(self, run: RunReader | None = None) -> None:
        self.head: Event | None = None
        self.length = 0
        self.ended = False
        self.last_round: RoundStarted | None = None
        self.last_turn = 0
        self.turn_ends: dict[int, int] = {}
        """The last event of each turn in the last round."""
        self.turns_end = 0
        self._ahead: deque[Event] = deque()
        self._unread: Iterator[list[Event]] = iter(())
        if run is not None:
            self._index(run)

    def _index(self, run: RunReader) -> None:
        self.ended = run.latest(Match(kinds=("end",))) is not None
        if isinstance(round := run.latest(Match(kinds=("round",))), RoundStarted):
            self.last_round = round
        self.last_turn = run.query("SELECT max(turn) FROM events WHERE turn NOT NULL")[0][0] or 0
        if self.last_round is not None:
            sql = (
                "SELECT turn, max(seq) FROM events WHERE seq > ? AND +turn NOT NULL GROUP BY +turn"
            )
            self.turn_ends = dict(run.query(sql, [self.last_round.seq]))
            self.turns_end = max(self.turn_ends.values(), default=0)
        self.length = run.last_seq()
        starts = range(0, self.length, PAGE)
        self._unread = (run.page(after=at, until=at + PAGE, sent=True) for at in starts)
        self.head = self._peek(0)

    def __bool__(self) -> bool:
        return self.head is not None

    def pop(self) -> Event:
        event = self._ahead.popleft()
        self.head = self._ahead[0] if self._ahead else self._peek(0)
        return event

    def next_step(self, turn: int | None) -> Event | None:
        """The first event that is not an aside of this turn, unless the past ends before it."""
        place, event = 0, self.head
        while event is not None and is_aside(event):
            if event.turn != turn and not isinstance(event, Score | Forked | Unknown):
                break
            place += 1
            event = self._peek(place)
        return event

    def holds(self, turn: int) -> bool:
        """Whether a turn of the last round has events still to come."""
        return self.head is not None and self.turn_ends.get(turn, 0) >= self.head.seq

    @property
    def holds_turns(self) -> bool:
        return self.head is not None and self.turns_end >= self.head.seq

    def ends_in(self, round: RoundStarted) -> bool:
        return self.last_round is not None and round.place == self.last_round.place

    def has_closed(self, round: RoundStarted) -> bool:
        """Whether the log has gone on from this round."""
        last = self.last_round
        return self.ended or (last is not None and round.place < last.place)

    def _peek(self, place: int) -> Event | None:
        while len(self._ahead) <= place:
            if (page := next(self._unread, None)) is None:
                return None
            self._ahead += page
        return self._ahead[place]
