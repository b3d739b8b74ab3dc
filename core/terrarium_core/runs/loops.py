"""Giving a coroutine an event loop, and leaving the caller's process as it was."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from terrarium_core.runs.watchdog import Watchdog
from terrarium_core.threads import in_thread

T = TypeVar("T")


def run_blocking(
    coroutine: Coroutine[Any, Any, T], run: Callable[[Coroutine[Any, Any, T]], T] = asyncio.run
) -> T:
    """``asyncio.run``, but also from a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run, coroutine).result()
    return run(coroutine)


def play_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """For work that calls models. uvloop is slower to start, and cheaper for each request."""
    import uvloop

    async def play() -> T:
        asyncio.get_running_loop().set_default_executor(_ExpendableThreads())
        return await coroutine

    return run_blocking(play(), uvloop.run)


class _ExpendableThreads(ThreadPoolExecutor):
    """Threads that nobody waits for in the end, so that a blocked one cannot hold up a stop."""

    def __init__(self) -> None:
        super().__init__()
        self._room = threading.Semaphore(min(32, (os.cpu_count() or 1) + 4))

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return in_thread(partial(work, *args, **kwargs), self._room)


def stopping_on_signals(stop: Callable[[str], None]) -> Watchdog:
    """A context in which Ctrl+C, SIGTERM and ``stop`` work, even while a plug-in blocks."""
    return Watchdog(
        on_signals={
            signal.SIGINT: lambda: stop("stopped by Ctrl+C"),
            signal.SIGTERM: lambda: stop("stopped by SIGTERM"),
        }
    )
