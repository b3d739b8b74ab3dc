"""Keys that arrive together, as they do over a slow link, act as if typed one by one."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque

from textual import events
from textual.app import App
from textual.message_pump import MessagePump
from textual.widgets import Input

MAX_WAIT_SECONDS = 1.0


class TypeaheadApp(App[None], inherit_bindings=False):
    """An app that holds each key until the last has acted, or ``/stop`` would run four actions."""

    keys_ahead: deque[events.Key] | None = None
    """The keys that wait, while one is acting."""

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
        elif self.keys_ahead is not None:
            self.keys_ahead.append(event)
        else:
            self.keys_ahead = deque()
            await self._deliver(event)

    async def _deliver(self, key: events.Key) -> None:
        route: list[MessagePump] = [*(self.focused or self.screen).ancestors_with_self]
        # A field answers enter with a message, which takes the same route again.
        laps = 2 if isinstance(self.focused, Input) else 1
        await super().on_event(key)
        self._following = asyncio.create_task(self._follow(route * laps))

    async def _follow(self, route: list[MessagePump]) -> None:
        for stop in route:
            await _caught_up(stop)
        if self.screen_stack and self.screen not in route:
            await _caught_up(self.screen)
        if self.keys_ahead:
            self.call_later(self._deliver, self.keys_ahead.popleft())
        else:
            self.keys_ahead = None


async def _caught_up(pump: MessagePump) -> None:
    reached = asyncio.Event()
    if pump.call_later(reached.set):
        with contextlib.suppress(TimeoutError):  # It may close with the call still in its queue.
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await reached.wait()
