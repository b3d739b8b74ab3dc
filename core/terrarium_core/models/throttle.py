"""Backing off: how long a failed call waits, and how many calls a busy service is sent."""

from __future__ import annotations

import asyncio
import math
import random
from collections import deque

from terrarium_core.config.services import Retries
from terrarium_core.errors import Halt, RunError
from terrarium_core.models.base import Transient

LONGEST_WAIT_SECONDS = 600.0
SUCCESSES_PER_SLOT = 8


class Throttle:
    """A limit on one service's calls in flight.

    Each 429 takes a slot away, so one burst of them finds what the service will bear. Successes
    win slots back.
    """

    def __init__(self) -> None:
        self.limit = math.inf
        self.successes = 0
        self._in_flight = 0
        self._peak = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def __aenter__(self) -> None:
        while self._in_flight + 1 > self.limit:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            try:
                await turn
            except asyncio.CancelledError:
                self._wake()  # It may have been woken for a slot that it will never take.
                raise
        self._in_flight += 1
        self._peak = max(self._peak, self._in_flight)

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._in_flight -= 1
        if error is None:
            self.successes += 1
            self.limit += 1 / SUCCESSES_PER_SLOT
        elif isinstance(error, Transient) and error.rate_limited:
            self.limit = max(1, min(self.limit, self._peak) - 1)
        self._wake()

    def _wake(self) -> None:
        free = self.limit - self._in_flight
        while self._waiting and free >= 1:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                free -= 1


def back_off(fault: Transient, attempt: int, retries: Retries, label: str) -> float:
    """The seconds to wait before retry number ``attempt``. Raises if there should be none."""
    asked = fault.retry_after or 0.0
    if asked > LONGEST_WAIT_SECONDS:
        wait = f"{asked / 60:,.0f} minutes"
        raise Halt(f"{label} asks for a wait of {wait} ({fault}); resume after that", "paused")
    if attempt > retries.max_retries:
        tried = f"{attempt} attempt{'s' * (attempt != 1)}"
        if fault.rate_limited:
            raise Halt(f"{label} is still rate-limited after {tried} ({fault})", "paused")
        raise RunError(f"{label} failed after {tried}: {fault}")
    grown = retries.retry_initial_s * retries.retry_multiplier ** min(attempt - 1, 64)
    seconds = max(asked, min(grown, retries.retry_max_s))
    return seconds * (1 + random.random() * retries.retry_jitter)
