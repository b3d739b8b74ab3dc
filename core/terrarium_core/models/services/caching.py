"""Where Anthropic's cache marks go.

A mark is a bet: the text before it costs a quarter more, and then a tenth each time that it is sent
again. So a kind of place is marked only once such places have been seen to come again. That is
soon known of a prompt's end, which the turn's next step repeats. The rules and the boards wait for
a turn that may never come, so they are marked only out of what caching has saved.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from terrarium_core.log.events import Usage

WRITE_PREMIUM = 0.25
READ_SAVING = 0.9
KEPT_SECONDS = 300.0
RISKED_SHARE = 0.001
"""Of all input. Without it, a long sweep with one step a turn would never begin to cache."""


class Place(NamedTuple):
    """The end of a block of a prompt. One with a ``kind`` may be marked."""

    prefix: bytes
    tokens: float
    kind: Hashable = None


@dataclass
class Bet:
    marks: list[int] = field(default_factory=list)
    usage: Usage | None = None


@dataclass
class _Sent:
    kind: Hashable
    until: float
    answered: bool = False
    written: bool = False
    came_again: bool = False


class CacheMarks:
    def __init__(self) -> None:
        self._sent: dict[bytes, _Sent] = {}
        self._new: Counter[Hashable] = Counter()
        self._came_again: Counter[Hashable] = Counter()
        self._saved = 0.0

    @contextmanager
    def placed(self, places: list[Place]) -> Iterator[Bet]:
        """The indexes to mark in one request. Give the bet its ``usage`` if a reply comes."""
        until = self._forget_old() + KEPT_SECONDS
        read = self._longest_cached(places, until)
        cached = places[read].tokens if read >= 0 else 0
        bet, staked = Bet([read] * (read >= 0)), 0.0
        offered, written = [], []
        for index in range(len(places) - 1, read, -1):
            if (place := places[index]).kind is None:
                continue
            self._new[place.kind] += place.prefix not in self._sent
            offered.append(sent := self._sent.setdefault(place.prefix, _Sent(place.kind, until)))
            stake = WRITE_PREMIUM * (place.tokens - cached)
            # A mark before another costs nothing more.
            affordable = staked or index == len(places) - 1 or stake <= self._saved
            if not sent.written and affordable and (staked or self._pays(place.kind)):
                staked, sent.written = staked or stake, True
                written.append(sent)
                bet.marks.append(index)
        self._saved -= staked
        try:
            yield bet
        finally:
            self._saved += staked
            if (usage := bet.usage) is not None:
                self._saved += READ_SAVING * usage.cached - WRITE_PREMIUM * usage.cache_write
                self._saved += RISKED_SHARE * usage.input
            for sent in offered:
                sent.answered |= usage is not None
            for sent in written:
                sent.written = usage is not None

    def _pays(self, kind: Hashable) -> bool:
        return self._came_again[kind] * READ_SAVING > self._new[kind] * WRITE_PREMIUM

    def _longest_cached(self, places: list[Place], until: float) -> int:
        longest = -1
        for index, place in enumerate(places):
            if (sent := self._sent.get(place.prefix)) and sent.answered:
                self._came_again[sent.kind] += not sent.came_again
                sent.came_again, sent.until = True, until
                self._sent[place.prefix] = self._sent.pop(place.prefix)  # The oldest stay first.
                longest = index if sent.written else longest
        return longest

    def _forget_old(self) -> float:
        now = time.monotonic()
        while self._sent and self._sent[oldest := next(iter(self._sent))].until < now:
            del self._sent[oldest]
        return now
