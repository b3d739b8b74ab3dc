"""The limits on calls in flight, in all and for each service, and who goes next."""

from __future__ import annotations

import asyncio
import heapq
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count

from terrarium_core.models.base import Transient

SUCCESSES_PER_SLOT = 8


@dataclass
class Throttle:
    """One service's calls.

    Each 429 takes a slot away, so one burst of them finds what the service will bear. Successes
    win slots back.
    """

    limit: float = math.inf
    successes: int = 0
    in_flight: int = 0
    peak: int = 0
    queue: list[tuple[float, int, asyncio.Future[None]]] = field(default_factory=list)
    """A heap, by rank and then by arrival."""


class Slots:
    """A call takes both kinds of slot at once, so a busy service never holds up another."""

    def __init__(self, concurrency: int) -> None:
        self.throttles: dict[Hashable, Throttle] = defaultdict(Throttle)
        self.by_rank = False
        """Whether calls that arrive from now on are served lowest rank first, and not in turn."""

        self._free = concurrency
        self._arrivals = count()

    @asynccontextmanager
    async def hold(self, throttle: Throttle, rank: int) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        place = (rank if self.by_rank else math.inf, next(self._arrivals), granted)
        heapq.heappush(throttle.queue, place)
        self._grant()
        try:
            await granted
            yield
        except Transient as fault:
            if fault.rate_limited:
                throttle.limit = max(1, min(throttle.limit, throttle.peak) - 1)
            raise
        else:
            throttle.successes += 1
            throttle.limit += 1 / SUCCESSES_PER_SLOT
        finally:
            if not granted.cancelled():
                self._free += 1
                throttle.in_flight -= 1
                self._grant()

    def _grant(self) -> None:
        while self._free and (throttle := self._next_to_serve()):
            *_, granted = heapq.heappop(throttle.queue)
            if not granted.cancelled():
                granted.set_result(None)
                self._free -= 1
                throttle.in_flight += 1
                throttle.peak = max(throttle.peak, throttle.in_flight)

    def _next_to_serve(self) -> Throttle | None:
        ready = (t for t in self.throttles.values() if t.queue and t.in_flight + 1 <= t.limit)
        return min(ready, key=lambda throttle: throttle.queue[0], default=None)
