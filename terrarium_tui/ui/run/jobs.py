"""Background jobs: work whose cost depends on the run, done off the interface's thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from terrarium_core.errors import TerrariumError
from terrarium_core.log.reader import RunReader

T = TypeVar("T")

_NOTHING = object()


class Jobs:
    """A screen's jobs. None starts before ``report_to``, which follows the first frame."""

    def __init__(self) -> None:
        self.on_done: Callable[[], object] | None = None
        """Called from another thread."""

        self._all: list[Job[Any]] = []

    def new(self, *paths: Path) -> Job[Any]:
        self._all.append(Job(self, paths))
        return self._all[-1]

    def report_to(self, on_done: Callable[[], object] | None) -> None:
        """Let the jobs run or, with ``None``, end them."""
        self.on_done = on_done
        for job in self._all:
            job.wake()

    @property
    def busy(self) -> bool:
        return any(not job.fresh for job in self._all)


class Job(Generic[T]):
    """One kind of work, on a thread with its own reader of each run. It does the latest request."""

    def __init__(self, jobs: Jobs, paths: tuple[Path, ...]) -> None:
        self.result: T | None = None
        self.error: str | None = None
        self._jobs, self._paths = jobs, paths
        self._wanted: tuple[Hashable, Callable[..., T] | None] = _NOTHING, None
        self._done: Hashable = _NOTHING
        self._woken = threading.Event()
        # A daemon, so that quitting never waits for a long search.
        self._thread = threading.Thread(target=self._serve, daemon=True)

    @property
    def fresh(self) -> bool:
        return self._done == self._wanted[0]

    def ask(self, key: Hashable, work: Callable[..., T]) -> T | None:
        """The latest result, at once. If that is not for ``key``, the work is begun."""
        if key != self._wanted[0]:
            self._wanted = key, work
            self.wake()
        return self.result

    def wake(self) -> None:
        self._woken.set()
        if self._thread.ident is None and self._jobs.on_done is not None and not self.fresh:
            self._thread.start()

    def _serve(self) -> None:
        with ExitStack() as held:
            reader = cache(lambda path: held.enter_context(RunReader(path)))
            while self._woken.wait():
                self._woken.clear()
                (key, work), on_done = self._wanted, self._jobs.on_done
                if on_done is None:
                    return
                if work is not None and key != self._done:
                    self.result, self.error = self._attempt(work, reader)
                    self._done = key
                    on_done()

    def _attempt(
        self, work: Callable[..., T], reader: Callable[[Path], RunReader]
    ) -> tuple[T | None, str | None]:
        try:
            for run in (runs := list(map(reader, self._paths))):
                run.changed()  # A finished worker may have put a new file in the old one's place.
            return work(*runs), None
        except TerrariumError as error:
            return None, str(error)
        except Exception as error:  # noqa: BLE001  A world's bug must cost a pane, not the screen.
            return None, f"{type(error).__name__}: {error}"
