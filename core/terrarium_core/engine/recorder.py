"""The head of the log: it numbers events, scores the state, and keeps the digest."""

from __future__ import annotations

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator

from terrarium_core.errors import RunError
from terrarium_core.log.events import Answer, BoardEntry, Change, Event, Fault, Score, ToolCall
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import World

MIN_CHANGES_PER_CHECKPOINT = 1000
SNAPSHOT_BYTES_PER_CHANGE = 2000
"""Larger worlds are checkpointed less often, which bounds the disk that each change costs."""

AGENTS_PER_SCORE = 32
"""A score costs as much as the world is large, so large teams are scored less often."""

_GRADED = (ToolCall, Change, BoardEntry, Answer)


class Divergence(RunError):
    def __init__(self, seq: int, what: str = "differs from the stored one") -> None:
        super().__init__(f"event {seq}, played again, {what}")
        self.seq = seq


class Recorder:
    """While ``stored`` has events left, each new event is compared with it and not written.

    That is all there is to resuming, verifying, and sharing history with a fork.
    """

    def __init__(
        self, sink: Sink, world: World, db: Tables, agents: int, stored: RunReader | None
    ) -> None:
        self.sink = sink
        self.state = db
        """The tables as of the last event, even while turns run ahead of the log."""

        self.seq = 0
        self.stored_events = stored.last_seq() if stored else 0
        self.history: list[Event] = []
        self.score: Score | None = None
        self.faults: Counter[str] = Counter()
        self.on_next: Callable[[int], None] = lambda seq: None
        """Told the number of the next event, after each one."""

        self._world = world
        self._live = db
        self._stored: Iterator[Event] = stored.events() if stored else iter(())
        self._hash = hashlib.sha256()
        self._texts: set[str] = set()
        self._score_stride = max(1, agents // AGENTS_PER_SCORE)
        self._score_is_stale = True
        self._unscored_steps = 0
        self._changes_to_checkpoint = MIN_CHANGES_PER_CHECKPOINT

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    @property
    def replaying(self) -> bool:
        return self.seq < self.stored_events

    def keep_own_state(self) -> None:
        """Call before turns may change the tables ahead of their place in the log."""
        self.state = self._live.clone()

    def text(self, text: str) -> str:
        """Store a text once, and return what refers to it."""
        ref = text_ref(text)
        if ref not in self._texts:
            self._texts.add(ref)
            self.sink.text(ref, text)
        return ref

    def append(self, event: Event) -> None:
        event.seq = self.seq + 1
        fingerprint = event.fingerprint()
        if self.replaying:
            stored = next(self._stored, None)
            if stored is None or stored.fingerprint() != fingerprint:
                raise Divergence(event.seq)
        else:
            event.time = event.time or round(time.time(), 3)
            self.sink.event(event)
        self.seq += 1
        self._hash.update(fingerprint)
        self.on_next(self.seq + 1)
        if isinstance(event, Change):
            if self.state is not self._live:
                self.state.apply([event])
            self._changes_to_checkpoint -= 1
            self._score_is_stale = True
        elif isinstance(event, Fault):
            self.faults[event.code] += 1
        if self._world.graded and isinstance(event, _GRADED):
            self.history.append(event)
            self._score_is_stale = True

    def settle(self, *, exact: bool = False) -> None:
        """Mark a point between whole calls, where the state may be scored and checkpointed."""
        if self._changes_to_checkpoint <= 0:
            snapshot = self.state.snapshot()
            self.sink.checkpoint(self.seq, snapshot)
            self._changes_to_checkpoint = max(
                MIN_CHANGES_PER_CHECKPOINT, len(snapshot) // SNAPSHOT_BYTES_PER_CHANGE
            )
        if self._score_is_stale:
            self._unscored_steps += 1
            if exact or self._unscored_steps >= self._score_stride:
                self.note_score(self._world.score(self.state, self.history))

    def note_score(self, score: Score) -> None:
        """Log a score, unless it says what the last one said."""
        self._score_is_stale, self._unscored_steps = False, 0
        if self.score is not None:
            score.seq = self.score.seq
            if score.fingerprint() == self.score.fingerprint():
                return
        self.append(score)
        self.score = score


def text_ref(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
