"""Noticing that the folder of runs has changed, and reading it. Call it off the UI thread."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from terrarium_core.errors import InputError
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import sweeps_folder
from terrarium_core.sweeps.selection import sweeps_in
from terrarium_tui.text.display import score_text
from terrarium_tui.ui.home.tree import Grouper, Item, runs_in

RELIST_SECONDS = 30.0
COPYING_SECONDS = 10.0
"""For how long an unreadable file is tried again, as one that is still being copied in."""
MAX_SCORE_CELLS = 22


@dataclass(frozen=True)
class Contents:
    items: list[Item] = field(default_factory=list)
    paths: set[str] = field(default_factory=set)
    runs: int = 0
    live: int = 0
    unreadable: int = 0
    score_cells: int = 0

    def prepare_for_filters(self) -> None:
        """So that the first key of a filter is as quick as the next."""
        for each in runs_in(self.items):
            _ = each.searched, each.own


class Watcher:
    """Workers add and remove files as they come and go, so a still folder needs no listing."""

    def __init__(self, library: Library) -> None:
        self._library, self._grouper = library, Grouper()
        self._sweeps = Library(sweeps_folder(library))
        self._stamp: object = None
        self._seen: object = None
        self._changed = self._due = 0.0

    def look(self) -> Contents | None:
        """The folder's contents, if they differ from those that it last gave."""
        stamp, now = (self._library.stamp(), self._sweeps.stamp()), time.monotonic()
        if stamp != self._stamp:
            self._stamp, self._changed = stamp, now
        elif now < self._due:
            return None
        try:
            listing, sweeps = self._library.listing(), sweeps_in(self._library)
        except InputError:
            self._seen, self._due = None, now + RELIST_SECONDS
            return Contents(unreadable=1)
        runs, live = listing.runs, sum(run.live for run in listing.runs)
        copying = bool(listing.problems) and now < self._changed + COPYING_SECONDS
        in_motion = live or copying or any(sweep.live for sweep in sweeps)
        self._due = now if in_motion else now + RELIST_SECONDS
        if (listing, sweeps) == self._seen:
            return None
        self._seen = listing, sweeps
        return Contents(
            self._grouper.items(runs, sweeps),
            {*(run.path for run in runs), *(sweep.path for sweep in sweeps)},
            len(runs),
            live,
            len(listing.problems),
            min(MAX_SCORE_CELLS, max(map(len, map(score_text, runs)), default=0)),
        )
