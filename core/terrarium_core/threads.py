"""Work on a thread that nobody waits for in the end, so that it cannot hold up a stop."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import TypeVar

T = TypeVar("T")


def in_thread(work: Callable[[], T], room: threading.Semaphore | None = None) -> Future[T]:
    """Start the work on a thread of its own, once there is ``room``."""
    future: Future[T] = Future()

    def run() -> None:
        with room or nullcontext():
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:  # noqa: BLE001  Whoever waits gets it.
                    future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
