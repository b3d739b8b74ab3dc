"""A run file as a screen reads it: small queries, and events cut down to a size worth showing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from terrarium_core.errors import InputError
from terrarium_core.log.events import Board, BoardOpened, Change, Event, RequestedCall, ToolCall
from terrarium_core.log.kinds import KINDS
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.log.state import CHANGES
from terrarium_core.log.summary import Summary
from terrarium_core.runs.breakpoints import Armed, armed_in

E = TypeVar("E", bound=Event)
Labels = dict[str, str]

KEPT_CHARS = 4000
KEPT_ITEMS = 60
KEPT_LEVELS = 8
KEPT_EVENTS = 1500
MAX_ROWS_IN_WRITE = 200

ENTRY_KINDS = ("post", "notice")
_BULKY = ("text", "reasoning", "calls", "arguments", "result", "error", "message", "details")
_ROWS = ("before", "after", "settings", "fields")


def shortened(value: Any, levels: int = KEPT_LEVELS) -> Any:
    if isinstance(value, str) and len(value) > KEPT_CHARS:
        return f"{value[:KEPT_CHARS]}… ({len(value):,} characters in all)"
    if isinstance(value, RequestedCall):
        return RequestedCall(shortened(value.tool), shortened(value.arguments))
    if isinstance(value, tuple):
        return tuple(shortened(each) for each in value[:KEPT_ITEMS])
    if not isinstance(value, dict | list):
        return value
    if levels == 0:
        return "…"
    rest = len(value) - KEPT_ITEMS
    if isinstance(value, list):
        kept = [shortened(each, levels - 1) for each in value[:KEPT_ITEMS]]
        return kept + [f"… ({rest:,} more)"] * (rest > 0)
    entries = {key: shortened(each, levels - 1) for key, each in islice(value.items(), KEPT_ITEMS)}
    return entries | ({"…": f"{rest:,} more"} if rest > 0 else {})


class _Team(msgspec.Struct):
    agents: list[str]


def compact_setup(run: RunReader) -> Setup:
    """A run's setup, in which every edge points at one copy of each agent's name.

    A complete graph of 1,024 agents has half a million edges. Decoded as literals, their names cost
    nothing, where as strings they would take 70 MB.
    """
    if not (team := run.meta("setup", _Team)) or not team.agents:
        return run.setup  # It says what is wrong.
    name: Any = Literal[tuple(team.agents)]
    shape = msgspec.defstruct("Setup", [("edges", list[tuple[name, name]])], bases=(Setup,))
    compact = run.meta("setup", shape)
    assert compact is not None
    return Setup(**msgspec.structs.asdict(compact))


class Replaced(InputError):
    """The file has become another run's, so nothing that was read from it still holds."""


class Log:
    """A run file as of the last ``refresh``, so that all panes agree.

    Several conditions of a sweep may share one run. ``labels`` name the one it was reached through.
    """

    def __init__(self, path: Path, labels: Labels | None = None) -> None:
        self.path, self._labels = path, labels
        self.run = RunReader(path)
        self.setup = self.run.setup = compact_setup(self.run)
        self.boards: dict[int, Board] = {board.id: board for board in self.setup.boards}
        self.last = 0
        self.version = 0
        """Goes up whenever anything in the file may have changed."""

        self.gone = False
        self.event = lru_cache(maxsize=KEPT_EVENTS)(self._read)
        self._replaced = False
        self.run.changed()
        self.summary = self._summary()
        self._catch_up()

    def another_reader(self) -> RunReader:
        """A reader for another thread. It shares the setup, which may be large."""
        run = RunReader(self.path)
        run.setup = self.setup
        return run

    def refresh(self) -> bool:
        was_gone, self.gone = self.gone, not self.path.exists()
        if not self._replaced and (self.gone or not self.run.changed()):
            return self.gone != was_gone
        # The summary first: if it says that the run is over, the events are then all there.
        summary = self._summary()
        self._replaced |= summary.id != self.summary.id
        if self._replaced:
            raise Replaced(f"{self.path} now holds another run.")
        self.summary = summary
        self._catch_up()
        return True

    def _summary(self) -> Summary:
        summary = self.run.summary()
        if self._labels and summary.labels:
            summary.labels = summary.labels | self._labels
        return summary

    def _catch_up(self) -> None:
        self.activity = self.run.activity()
        self.annotations = self.run.annotations()
        self.has_seats = bool((self.run.meta("seats", dict[str, Any]) or {}).get("agents"))
        self.armed = armed_in(self.run) if self.summary.live else Armed()
        last = self.run.last_seq()
        for event in self.run.events(Match(kinds=("board",)), after=self.last, until=last):
            if isinstance(event, BoardOpened):
                self.boards[event.board.id] = event.board
        self.last, self.version = last, self.version + 1

    def _read(self, seq: int) -> Event:
        event = self.run.event(seq)
        bulky = {name: shortened(getattr(event, name)) for name in _BULKY if hasattr(event, name)}
        for name in _ROWS:
            if row := getattr(event, name, None):
                bulky[name] = {column: shortened(value) for column, value in row.items()}
        return msgspec.structs.replace(event, **bulky, seq=seq)

    def kinds(self) -> list[str]:
        """The kinds of event that the run holds, ending with any unknown ones."""
        found, sql = [""], "SELECT min(kind) FROM events WHERE kind > ?"
        while isinstance(kind := self.run.query(sql, found[-1:])[0][0], str):
            found.append(kind)
        return sorted(found[1:], key=lambda kind: [*KINDS, kind].index(kind))

    def before(self, matches: Sequence[Match], seq: int, limit: int) -> list[int]:
        """Events that fit any of the matches, from ``seq`` itself backwards."""
        found = (self.run.seqs(m, until=seq, limit=limit, backwards=True) for m in matches)
        return sorted(set().union(*found), reverse=True)[:limit]

    def after(self, matches: Sequence[Match], seq: int, limit: int) -> list[int]:
        found = (self.run.seqs(m, after=seq, until=self.last, limit=limit) for m in matches)
        return sorted(set().union(*found))[:limit]

    def latest(self, shape: type[E], seq: int, *, turn: int | None = None) -> E | None:
        kind = str(shape.__struct_config__.tag)
        found = self.before([Match(kinds=(kind,), turn=turn)], seq, 1)
        event = self.event(found[0]) if found else None
        return event if isinstance(event, shape) else None

    def latest_write(self, seq: int) -> list[Change]:
        """The rows that the last writing call had changed by ``seq``, the last one first."""
        seqs = self.before([CHANGES], seq, MAX_ROWS_IN_WRITE)
        batch = (self.event(each) for n, each in enumerate(seqs) if each == seqs[0] - n)
        return [event for event in batch if isinstance(event, Change)]

    def effects(self, call: ToolCall) -> list[Change]:
        seqs = self.after([CHANGES], call.seq, MAX_ROWS_IN_WRITE)
        batch = (self.event(each) for n, each in enumerate(seqs, 1) if each == call.seq + n)
        return [event for event in batch if isinstance(event, Change) and event.turn == call.turn]

    def cause(self, change: Change) -> int:
        """The call behind a change. The world's own changes have none, and stand for themselves."""
        call = self.latest(ToolCall, change.seq, turn=change.turn) if change.turn else None
        return (call or change).seq
