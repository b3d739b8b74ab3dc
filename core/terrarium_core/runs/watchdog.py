"""Stopping a process whose event loop is held by a plug-in, and so hears nothing.

A thread listens in the loop's place. Once a stop is asked for and the loop stays silent, it raises
``Interrupted`` inside the plug-in, and the run ends in order.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from types import FrameType
from typing import ClassVar, Self

from terrarium_core.errors import EXIT_UNFINISHED
from terrarium_core.log.claim import stop_is_asked

LOOK_SECONDS = 0.25
INTERRUPT_SECONDS = 0.02
"""Every turn that is ready may block in its turn, so interruptions follow one another closely."""
SILENT_SECONDS = 2.0
LAST_RESORT_SECONDS = 8.0

_INTERRUPT = signal.SIGURG  # It is ignored by default, so a late one does no harm.
_CALLERS_OF_PLUGINS = ("terrarium_core.engine.", "terrarium_core.world.", "terrarium_core.models.")


class Interrupted(BaseException):
    """Raised in code that kept a run from stopping. ``except Exception`` lets it through."""


class Watchdog:
    """Watches the running loop, on the main thread only. Afterwards all handlers are as before.

    ``asked`` tells of a stop that comes neither by signal nor by a run's claim. Each of
    ``on_signals`` runs in the loop, and counts as a stop.
    """

    may_end_process: ClassVar[bool] = False
    """Whether the process is ours alone, to end when a plug-in cannot be interrupted."""

    def __init__(
        self,
        asked: Callable[[], bool] = lambda: False,
        on_signals: Mapping[int, Callable[[], None]] | None = None,
    ) -> None:
        self._asked = asked
        self._on_signals = on_signals or {}
        self._undo = contextlib.ExitStack()
        self._signalled = False
        self._heard = time.monotonic()

    def __enter__(self) -> Self:
        if threading.current_thread() is not threading.main_thread():
            return self
        import asyncio  # The command line imports this module before it needs a loop.

        self._loop, undo = asyncio.get_running_loop(), self._undo
        # Python runs handlers only between its own steps, but writes to this pipe at once.
        self._signals, writing = os.pipe()
        os.set_blocking(writing, False)
        undo.callback(os.close, self._signals)
        thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)
        thread.start()
        undo.callback(thread.join)
        undo.callback(os.close, writing)
        undo.callback(os.write, writing, b"\0")
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writing))
        self._handle(_INTERRUPT, self._interrupt)
        for number in self._on_signals:
            self._handle(number, lambda *_: None)
        if self._on_signals:  # A lost terminal is no reason to lose the run.
            self._handle(signal.SIGHUP, lambda *_: None)
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def _handle(self, number: int, handler: Callable[[int, FrameType | None], None]) -> None:
        if (theirs := signal.signal(number, handler)) is not None:
            self._undo.callback(signal.signal, number, theirs)

    def _watch(self) -> None:
        import selectors

        stuck_since = None
        with selectors.DefaultSelector() as selector:
            selector.register(self._signals, selectors.EVENT_READ)
            while True:
                wait = LOOK_SECONDS if stuck_since is None else INTERRUPT_SECONDS
                numbers = os.read(self._signals, 512) if selector.select(wait) else b""
                if 0 in numbers:
                    return
                for number in self._on_signals.keys() & set(numbers):
                    self._signalled = True
                    self._loop.call_soon_threadsafe(self._on_signals[number])
                if _INTERRUPT in numbers:
                    continue
                self._loop.call_soon_threadsafe(self._answer)
                if not self._is_silent or not (self._signalled or stop_is_asked() or self._asked()):
                    stuck_since = None
                    continue
                stuck_since = stuck_since or time.monotonic()
                if self.may_end_process and time.monotonic() - stuck_since > LAST_RESORT_SECONDS:
                    _end_process()
                signal.pthread_kill(threading.main_thread().ident or 0, _INTERRUPT)

    def _answer(self) -> None:
        self._heard = time.monotonic()

    @property
    def _is_silent(self) -> bool:
        return time.monotonic() - self._heard > SILENT_SECONDS

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        """Only code that the engine has called out to is cut short, never the writing of a log."""
        if frame is None or not self._is_silent:
            return
        called = None
        while frame is not None:
            if (module := frame.f_globals.get("__name__", "")).startswith("terrarium_core."):
                if called is not None and module.startswith(_CALLERS_OF_PLUGINS):
                    place = f"{called.f_code.co_filename}:{called.f_lineno}"
                    raise Interrupted(f"stopped while it was blocked at {place}")
                return
            called, frame = frame, frame.f_back


def _end_process() -> None:
    """Each reply went to disk as it came, so a resume makes the last events again for nothing."""
    with contextlib.suppress(OSError, ValueError):
        print("error: a plug-in would not stop; the run can be resumed", file=sys.stderr)
    os._exit(EXIT_UNFINISHED)
