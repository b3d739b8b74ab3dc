"""Giving a coroutine an event loop, and leaving the caller's process as it was."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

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

    return run_blocking(coroutine, uvloop.run)


@contextmanager
def stopping_on_signals(stop: Callable[[str], None]) -> Iterator[None]:
    """Afterwards the caller has its own handlers again, which neither kind of loop sees to."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers: dict[int, Callable[[], None]] = {
        signal.SIGINT: lambda: stop("stopped by Ctrl+C"),
        signal.SIGTERM: lambda: stop("stopped by SIGTERM"),
        signal.SIGHUP: lambda: None,  # A lost terminal is no reason to lose the run.
    }
    loop = asyncio.get_running_loop()
    earlier = {number: signal.getsignal(number) for number in handlers}
    for number, handler in handlers.items():
        loop.add_signal_handler(number, handler)
    try:
        yield
    finally:
        for number, theirs in earlier.items():
            loop.remove_signal_handler(number)
            if theirs is not None:
                signal.signal(number, theirs)
