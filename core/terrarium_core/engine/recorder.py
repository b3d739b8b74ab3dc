"""The head of the log: it numbers and writes events, and scores and checkpoints the tables."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator

import msgspec

from terrarium_core.engine.idleness import Idleness
from terrarium_core.errors import RunError
from terrarium_core.log.events import (
    Answer,
    BoardEntry,
    Change,
    Event,
    Forked,
    ModelReply,
    Score,
    ToolCall,
)
from terrarium_core.log.sink import Sink
from terrarium_core.log.tables import Tables
from terrarium_core.log.tally import Tally
from terrarium_core.world.base import World

MIN_CHANGES_PER_CHECKPOINT = 1000
SNAPSHOT_BYTES_PER_CHANGE = 2000
"""Larger worlds are checkpointed less often, which bounds the disk that each change costs."""
AGENTS_PER_SCORE = 32
"""A score costs as much as the world is large, so large teams are scored less often."""

_GRADED = (ToolCall, Change, BoardEntry, Answer)


def _require_finite(event: Event, after: int) -> None:
    """JSON has no NaN or infinity. Either would be stored as null, and read back as damage."""
    if b"null" in msgspec.json.encode(event):
        for place, number in _non_finite(msgspec.to_builtins(event), ""):
            what = f"call of {event.tool}" if isinstance(event, ToolCall) else event.kind
            raise RunError(
                f"the {what} after event {after} has {number} as its {place}, and a run holds "
                "only finite numbers; mend the code that gave it, then resume the run"
            )


def _non_finite(data: object, place: str) -> Iterator[tuple[str, float]]:
    if isinstance(data, float) and not math.isfinite(data):
        yield place.removeprefix("."), data
    elif isinstance(data, dict | list | tuple):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _non_finite(value, f"{place}.{key}")


def _is_blind_batch(reply: ModelReply) -> bool:
    """Whether a model asked for several calls at once. A plan knows their results beforehand."""
    return len(reply.calls) > 1 and bool(reply.usage or reply.saved)


class Recorder:
    def __init__(self, sink: Sink, world: World, db: Tables, agents: int) -> None:
        self.sink = sink
        self.tally = Tally()
        self.history: list[Event] = []
        """The events that a graded world's score reads."""
        self.idleness: Idleness | None = None
        self.on_event: Callable[[], None] | None = None
        self._world = world
        self._live = db
        self._tables = db
        """The tables as of the last event, even while turns run ahead of the log."""
        self._texts: set[str] = set()
        self._forks: list[Forked] = []
        self._forks_logged = 0
        self._score_stride = max(1, agents // AGENTS_PER_SCORE)
        self._score_is_stale = True
        self._unscored_steps = 0
        self._changes_to_checkpoint = MIN_CHANGES_PER_CHECKPOINT

    def keep_own_tables(self) -> None:
        """Call before turns may change the tables ahead of their place in the log."""
        if self._tables is self._live:
            self._tables = self._live.clone()

    def store_texts(self, texts: dict[str, str]) -> None:
        for ref, text in texts.items():
            if ref not in self._texts:
                self._texts.add(ref)
                self.sink.text(ref, text)

    def announce(self, fork: Forked) -> None:
        """Log a fork after the next event, unless the log has it already."""
        self._forks.append(fork)

    def log_forks(self) -> None:
        while self._forks_logged < len(self._forks):
            self._write(self._forks[self._forks_logged])

    def append(self, *events: Event) -> None:
        """Log events that nothing may come between, such as a call and its changes."""
        for event in events:
            _require_finite(event, self.tally.seq)
        for event in events:
            self._write(event)
        self.log_forks()

    def _write(self, event: Event) -> None:
        event.seq = self.tally.seq + 1
        event.time = event.time or round(time.time(), 3)
        self.sink.event(event)
        self._changes_to_checkpoint -= type(event) is Change
        self.count(event)

    def count(self, event: Event) -> None:
        """Take account of an event that is in the log."""
        self.tally.add(event)
        if self.idleness is not None:
            self.idleness.add(event)
        if type(event) is Change:
            if self._tables is not self._live:
                self._tables.apply([event])
            self._score_is_stale = True
        elif type(event) is Score:
            self._score_is_stale, self._unscored_steps = False, 0
        elif type(event) is Forked:
            self._forks_logged += 1
        if self._world.graded and isinstance(event, _GRADED):
            self.history.append(event)
            self._score_is_stale = True
        elif self._world.graded and type(event) is ModelReply and _is_blind_batch(event):
            self.history.append(msgspec.structs.replace(event, text="", reasoning=""))
        if self.on_event is not None:
            self.on_event()

    def score_is_due(self, *, exact: bool) -> bool:
        """Call it once at each point between whole calls."""
        self._unscored_steps += self._score_is_stale
        if due := self._score_is_stale and (exact or self._unscored_steps >= self._score_stride):
            self._score_is_stale, self._unscored_steps = False, 0
        return due

    def settle(self, *, exact: bool = False) -> None:
        """Mark a point between whole calls, where the tables may be scored and checkpointed."""
        if self._changes_to_checkpoint <= 0:
            snapshot = self._tables.snapshot()
            self.sink.checkpoint(self.tally.seq, snapshot)
            self._changes_to_checkpoint = max(
                MIN_CHANGES_PER_CHECKPOINT, len(snapshot) // SNAPSHOT_BYTES_PER_CHANGE
            )
        if self.score_is_due(exact=exact):
            self.note_score(self._world.score(self._tables, self.history))

    def note_score(self, score: Score) -> None:
        """Log a score, unless it says what the last one said."""
        if (last := self.tally.score) is not None:
            score.seq = last.seq
            if score.fingerprint() == last.fingerprint():
                return
        self.append(score)
