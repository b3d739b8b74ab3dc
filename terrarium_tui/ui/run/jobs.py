"""Background jobs: work whose cost depends on the run, done off the interface's thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from terrarium_core.errors import TerrariumError
from terrarium_core.log.reader import RunReader
from terrarium_tui.ui.run.log import Log

T = TypeVar("T")

_NOTHING = object()


class Jobs:
    """A screen's jobs. None starts until ``begin``, so heavy imports follow the first frame."""

    def __init__(self) -> None:
        self.on_done: Callable[[], object] | None = None
        """Called from another thread."""

        self._all: list[Job[Any]] = []

    def new(self, *logs: Log) -> Job[Any]:
        self._all.append(Job(self, logs))
        return self._all[-1]

    def begin(self, on_done: Callable[[], object]) -> None:
        self.on_done = on_done
        for job in self._all:
            job.start()

    def end(self) -> None:
        self.on_done = None
        for job in self._all:
            job.close()

    @property
    def busy(self) -> bool:
        return any(not job.fresh for job in self._all)


class Job(Generic[T]):
    """One kind of work, given its own reader of each run. Only the latest request is done."""

    def __init__(self, jobs: Jobs, logs: tuple[Log, ...]) -> None:
        self.result: T | None = None
        self.error: str | None = None
        self._jobs = jobs
        self._logs = logs
        self._runs: list[RunReader] = []
        self._lock = threading.Lock()
        self._working = False
        self._wanted: tuple[Hashable, Callable[..., T] | None] = _NOTHING, None
        self._done: Hashable = _NOTHING

    @property
    def fresh(self) -> bool:
        return self._done == self._wanted[0]

    def ask(self, key: Hashable, work: Callable[..., T]) -> T | None:
        """The latest result, at once. If that is not for ``key``, the work is begun."""
        if key != self._wanted[0]:
            self._wanted = key, work
            self.start()
        return self.result

    def start(self) -> None:
        with self._lock:
            if not self._working and not self.fresh and self._jobs.on_done is not None:
                self._working = True
                # A daemon, so that quitting never waits for a long search.
                threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        with self._lock:
            while not self._working and self._runs:
                self._runs.pop().close()

    def _work(self) -> None:
        while True:
            with self._lock:
                key, work = self._wanted
                if work is None or key == self._done or self._jobs.on_done is None:
                    self._working = False
                    break
            self.result, self.error = self._attempt(work)
            self._done = key
            if (on_done := self._jobs.on_done) is not None:
                on_done()
        if self._jobs.on_done is None:
            self.close()

    def _attempt(self, work: Callable[..., T]) -> tuple[T | None, str | None]:
        try:
            for log in self._logs[len(self._runs) :]:
                self._runs.append(log.another_reader())
            for run in self._runs:
                run.changed()  # A finished worker may have put a new file in the old one's place.
            return work(*self._runs), None
        except TerrariumError as error:
            return None, str(error)
        except Exception as error:  # noqa: BLE001  A world's bug must cost a pane, not the screen.
            return None, f"{type(error).__name__}: {error}"
