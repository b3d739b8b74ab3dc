"""A run's world and tables, rebuilt for looking at."""

from __future__ import annotations

from typing import TYPE_CHECKING

from terrarium_core.errors import InputError
from terrarium_core.log.reader import RunReader
from terrarium_core.log.state import StateCursor
from terrarium_core.log.tables import Tables

if TYPE_CHECKING:
    from terrarium_core.world.base import World


class Replica:
    """A world and its tables at any event. They are kept, so the next look costs little."""

    def __init__(self) -> None:
        self._cursor: StateCursor | None = None
        self._world: World | None = None

    def tables(self, run: RunReader, seq: int) -> Tables:
        self._cursor = self._cursor or StateCursor(run, seq)
        if self._cursor.seq != seq:
            self._cursor.seek(seq)
        return self._cursor.tables

    def world(self, run: RunReader) -> World:
        if run.setup.mode == "imported":
            raise InputError("An imported run has no world to draw.")
        if self._world is None:
            from terrarium_core.config.loading import source_from_data
            from terrarium_core.engine.prepare import build_world
            from terrarium_core.runs.private import whole_setup
            from terrarium_core.runs.trust import Untrusted, require_trust

            try:
                require_trust(run, models=False)
            except Untrusted:
                raise InputError(
                    "This run was made elsewhere and names Python files, which are not loaded "
                    "just to look at it. Its tables are all here."
                ) from None
            self._world = build_world(source_from_data(whole_setup(run).config, str(run.path)))[1]
        return self._world
