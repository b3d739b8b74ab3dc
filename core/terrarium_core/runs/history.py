"""The part of a run that a fork shares with it."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from terrarium_core.engine.engine import Lab
from terrarium_core.engine.recorder import Divergence
from terrarium_core.engine.replies import Key, NothingRecorded
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import Halt, InputError
from terrarium_core.log.reader import PAGE, RunReader
from terrarium_core.log.sink import MemorySink
from terrarium_core.log.writer import Rows
from terrarium_core.runs.loops import run_blocking

T = TypeVar("T")


class _Reached(Halt):
    """The replay has come as far as it was asked to."""


class _Watched(RunReader):
    """Notes which recordings a replay uses."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.used: list[Key] = []

    def recording(self, turn: int, call: int, shape: type[T]) -> T | None:
        self.used.append((turn, call))
        return super().recording(turn, call, shape)


@dataclass(frozen=True)
class History:
    """What it takes to play the start of a run again."""

    recordings: list[Key]
    texts: dict[str, str]

    def rows(self, run: RunReader, *, events: int) -> Rows:
        recording = "SELECT * FROM recordings WHERE turn = ? AND call = ?"
        checkpoints = "SELECT * FROM checkpoints WHERE seq BETWEEN 1 AND ?"
        return {
            "events": _event_rows(run, events),
            "texts": self.texts.items(),
            "recordings": (row for key in self.recordings for row in run.query(recording, key)),
            "checkpoints": run.query(checkpoints, (events,)),
        }


def replay_history(path: Path, scenario: Scenario, events: int) -> History:
    """Turns ran ahead of the log, so only a replay can tell which replies come before an event.

    It also proves that the history can be shared, before any file is made or any model is called.
    """
    sink = MemorySink()
    with _Watched(path) as run:
        lab = Lab(scenario, sink, pool=None, stored=run)

        def on_next(seq: int) -> None:
            if seq > events:
                raise _Reached("")
            lab.staging.reach(seq)

        lab.recorder.on_next = on_next
        try:
            with contextlib.suppress(_Reached):
                on_next(1)
                run_blocking(lab.play())
        except (Divergence, NothingRecorded) as error:
            raise InputError(f"{path} cannot be forked, as it does not replay: {error}") from None
        return History(run.used, sink.texts)


def digests_before(run: RunReader, seqs: Iterable[int]) -> dict[int, str]:
    """The digest of the events before each of ``seqs``."""
    digest, read, found = hashlib.sha256(), 0, {}
    for seq in sorted(seqs):
        for event in run.events(after=read, until=seq - 1):
            digest.update(event.fingerprint())
        read, found[seq] = seq - 1, digest.hexdigest()
    return found


def _event_rows(run: RunReader, events: int) -> Iterator[Any]:
    # Short queries, since a parent that is still running must not be held up.
    for first in range(1, events + 1, PAGE):
        last = min(first + PAGE - 1, events)
        yield from run.query("SELECT * FROM events WHERE seq BETWEEN ? AND ?", (first, last))
