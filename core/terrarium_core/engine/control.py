"""Pausing and single-stepping a run."""

from __future__ import annotations

import asyncio
from collections.abc import Callable


class Control:
    """While paused, turns under way finish, and the log takes one more turn for each step."""

    def __init__(self) -> None:
        self.paused = False
        self.holding = False
        """Whether the run has come to rest."""
        self.watched = False
        """Whether it has breakpoints, so that no turn may run ahead of the log."""

        self._steps = 0
        self._changed = asyncio.Event()

    def pause(self) -> None:
        self.paused = True

    def resume(self) -> None:
        self.paused, self._steps = False, 0
        self.wake()

    def step(self) -> None:
        self.paused = True
        self._steps += 1
        self.wake()

    def wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()

    async def admit(self, pace: float) -> None:
        """Wait until the next turn may enter the log."""
        # Even with no pace, yield: rule-based agents never do, and commands must be heard.
        await asyncio.sleep(0 if self.paused else pace)
        self.holding = True
        await self.until(lambda: not self.paused or self._steps > 0)
        self.holding = False
        self._steps = max(0, self._steps - 1)
