"""Searching a run's events for a text."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from terrarium_core.log.reader import Match, RunReader

SEARCH_STRIDE = 20_000


def search(run: RunReader, matches: list[Match], text: str, seq: int, direction: int) -> int | None:
    """The nearest event past ``seq`` that holds a text, going round the end of the run."""
    last, backwards = run.last_seq(), direction < 0
    spans = [(0, seq - 1), (seq - 1, last)] if backwards else [(seq, last), (0, seq)]
    for low, high in spans:
        # In strides, since one long query would hold up a worker that has no write-ahead log.
        for after in range(low, high, SEARCH_STRIDE)[::direction]:
            until = min(after + SEARCH_STRIDE, high)
            nearest = partial(run.seqs, after=after, until=until, limit=1, backwards=backwards)
            if found := [each for match in matches for each in nearest(replace(match, text=text))]:
                return max(found) if backwards else min(found)
    return None
