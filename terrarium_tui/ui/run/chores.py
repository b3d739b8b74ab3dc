"""Work whose cost depends on the run, done off the interface's thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Generic, TypeVar

from terrarium_core.errors import TerrariumError
from terrarium_core.log.reader import RunReader

T = TypeVar("T")

_NOTHING = object()


class Chores:
    """Nothing starts until ``begin``, which keeps heavy imports out of the first frame's way."""

    def __init__(self) -> None:
        self.on_done: Callable[[], object] | None = None
        """Called from another thread."""

        self._all: list[Chore[Any]] = []

    def new(self, path: Path) -> Chore[Any]:
        self._all.append(Chore(self, path))
        return self._all[-1]

    def begin(self, on_done: Callable[[], object]) -> None:
        self.on_done = on_done
        for chore in self._all:
            chore.start()

    def end(self) -> None:
        self.on_done = None
        for chore in self._all:
            chore.close()

    @property
    def busy(self) -> bool:
        return any(not chore.fresh for chore in self._all)


class Chore(Generic[T]):
    """One kind of work, with its own reader. Of many requests only the latest is done."""

    def __init__(self, chores: Chores, path: Path) -> None:
        self.result: T | None = None
        self.error: str | None = None
        self._chores = chores
        self._path = path
        self._run: RunReader | None = None
        self._lock = threading.Lock()
        self._working = False
        self._wanted: tuple[Hashable, Callable[[RunReader], T] | None] = _NOTHING, None
        self._done: Hashable = _NOTHING

    @property
    def fresh(self) -> bool:
        return self._done == self._wanted[0]

    def ask(self, key: Hashable, work: Callable[[RunReader], T]) -> T | None:
        """The latest result, at once. If that is not for ``key``, the work is begun."""
        if key != self._wanted[0]:
            self._wanted = key, work
            self.start()
        return self.result

    def start(self) -> None:
        with self._lock:
            if not self._working and not self.fresh and self._chores.on_done is not None:
                self._working = True
                # A daemon, so that quitting never waits for a long search.
                threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        with self._lock:
            if not self._working and self._run is not None:
                self._run.close()
                self._run = None

    def _work(self) -> None:
        while True:
            with self._lock:
                key, work = self._wanted
                if work is None or key == self._done or self._chores.on_done is None:
                    self._working = False
                    break
            self.result, self.error = self._attempt(work)
            self._done = key
            if (on_done := self._chores.on_done) is not None:
                on_done()
        if self._chores.on_done is None:
            self.close()

    def _attempt(self, work: Callable[[RunReader], T]) -> tuple[T | None, str | None]:
        try:
            self._run = self._run or RunReader(self._path)
            self._run.changed()
            return work(self._run), None
        except TerrariumError as error:
            return None, str(error)
        except Exception as error:  # noqa: BLE001  A world's bug must cost a pane, not the screen.
            return None, f"{type(error).__name__}: {error}"
