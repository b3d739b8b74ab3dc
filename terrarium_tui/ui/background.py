"""Reading and working things out off the screen's thread, where quitting need not wait for it."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from textual.widget import Widget

T = TypeVar("T")


async def in_background(work: Callable[[], T]) -> T:
    """Like ``asyncio.to_thread``, for work that writes nothing and so may be abandoned."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:  # noqa: BLE001  It is raised again where it is awaited.
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


class Latest:
    """Does one piece of work at a time, and shows only the result of the last that was asked for.

    It first waits ``delay`` seconds, so that what flies past under a held key costs nothing.
    """

    def __init__(self, owner: Widget, delay: float = 0.03) -> None:
        self._owner, self._delay = owner, delay
        self._wanted: tuple[Callable[[], Any], Callable[[Any], object]] | None = None
        self.busy = False

    def ask(self, work: Callable[[], T], show: Callable[[T], object]) -> None:
        self._wanted = work, show
        if not self.busy:
            self.busy = True
            self._owner.run_worker(self._serve(), group="latest")

    async def _serve(self) -> None:
        try:
            while (wanted := self._wanted) is not None:
                await asyncio.sleep(self._delay)
                if wanted is self._wanted:
                    result = await in_background(wanted[0])
                    if wanted is self._wanted:
                        self._wanted = None
                        wanted[1](result)
        finally:
            self.busy = False
