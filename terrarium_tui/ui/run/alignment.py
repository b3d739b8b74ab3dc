"""Two runs' events in pairs, worked out only as far as they are looked at."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from terrarium_core.analysis.comparison import aligned, first_divergence
from terrarium_core.log.reader import Match, RunReader


class SeqPair(NamedTuple):
    """The number of an event in each run; 0 where a run has no counterpart."""

    a: int
    b: int
    same: bool


class Alignment:
    """One thread extends it while another reads it, so it only ever grows at its end."""

    def __init__(self, a: RunReader, b: RunReader, kinds: tuple[str, ...]) -> None:
        parting = first_divergence(a, b)
        first = parting and (parting.a or parting.b)
        shared = first.seq - 1 if first else a.last_seq()
        self.identical = parting is None
        self.complete = False
        self._shared: Sequence[int] = range(1, shared + 1)
        if kinds:
            self._shared = array("q", a.seqs(Match(kinds=kinds), until=shared))
        self._pairs = aligned(a, b, kinds, after=shared)
        self._a, self._b, self._same = array("q"), array("q"), bytearray()

    def __len__(self) -> int:
        return len(self._shared) + len(self._same)

    def __getitem__(self, row: int) -> SeqPair:
        if (past := row - len(self._shared)) < 0:
            return SeqPair(self._shared[row], self._shared[row], True)
        return SeqPair(self._a[past], self._b[past], bool(self._same[past]))

    def extend(self, rows: int) -> None:
        for pair in islice(self._pairs, max(rows - len(self), 0)):
            self._a.append(pair.a.seq if pair.a else 0)
            self._b.append(pair.b.seq if pair.b else 0)
            self._same.append(pair.same)
        self.complete |= len(self) < rows

    def reached(self, row: int, side: int) -> int:
        """A run's event in this row or, where it has none, its last one before."""
        return next(filter(None, (self[each][side] for each in range(row, -1, -1))), 0)

    def row_of(self, seq: int) -> int:
        """The row of an event that both runs share, or else the row where they part."""
        return bisect_left(self._shared, seq)

    def difference(self, row: int, direction: int) -> int | None:
        """The nearest row past ``row`` that differs, among those worked out so far."""
        past = row - len(self._shared)
        if direction > 0:
            found = self._same.find(0, max(past + 1, 0))
        else:
            found = self._same.rfind(0, 0, max(past, 0))
        return None if found < 0 else found + len(self._shared)
