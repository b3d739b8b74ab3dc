"""What a run or a sweep has spent and has in flight, against its budget.

Each call reserves the most that it is likely to cost, and starts only while what is spent and
reserved is below the budget. So only the last call to start can take the total over it.
"""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from terrarium_core.config.schema import Budget
from terrarium_core.errors import Halt
from terrarium_core.log.events import Usage
from terrarium_core.models.base import Model
from terrarium_core.models.messages import Request

FIRST_REPLY_TOKENS = 131_072
"""Reserved for a reply of a model that has not answered yet. It shrinks with each answer."""
LEAST_REPLY_TOKENS = 8192
REPLY_GROWTH = 4
"""With no ``max_tokens``, a reply may be this many times as long as the longest so far."""
LEAST_TOKENS_PER_BYTE = 0.5
"""About twice what prose takes."""
LEAST_LOST_REPLY_TOKENS = 1024


class Amount(NamedTuple):
    """Tokens and dollars. Either may be infinite."""

    tokens: float = 0.0
    cost: float = 0.0

    def times(self, factor: float) -> Amount:
        return Amount(self.tokens * factor, self.cost * factor)

    def at_least(self, other: Amount) -> Amount:
        return Amount(max(self.tokens, other.tokens), max(self.cost, other.cost))


def request_bytes(request: Request) -> int:
    """A request's size. An earlier reply counts by its tokens, as its reasoning may be hidden."""
    texts = msgspec.json.encode(request.content)
    written = sum(each.reply.usage.output for each in request.all_exchanges if each.reply.usage)
    return len(texts) + int(written / LEAST_TOKENS_PER_BYTE)


class Forecast:
    """The most that a call to one model is likely to cost, by its settings and earlier calls."""

    def __init__(self, model: Model) -> None:
        self._model = model
        service = model.llm.service
        self._max_tokens = (service.params.max_tokens if service else None) or 0
        self._answers = 0
        self._longest = 0
        self._tokens_per_byte = LEAST_TOKENS_PER_BYTE
        self._cost_per_token: float | None = None

    def learn(self, size: int, usage: Usage) -> None:
        if not usage.tokens:
            return
        self._answers += 1
        self._longest = max(self._longest, usage.output)
        self._tokens_per_byte = max(self._tokens_per_byte, usage.input / size)
        if usage.cost is not None:
            self._cost_per_token = max(self._cost_per_token or 0, usage.cost / usage.tokens)

    def bound(self, size: int, *, priced: bool) -> Amount:
        # Some servers ignore max_tokens, and some leave reasoning out of it.
        if self._answers and 0 < self._max_tokens >= self._longest:
            output = self._max_tokens
        else:
            unseen = FIRST_REPLY_TOKENS // (1 + self._answers)
            output = max(unseen, LEAST_REPLY_TOKENS, REPLY_GROWTH * self._longest)
        usage = self._usage(size, output)
        cost = self._cost(usage) if priced else 0.0
        return Amount(usage.tokens, math.inf if cost is None else cost)

    def if_lost(self, size: int) -> Usage:
        """A high estimate of a call whose reply is never seen.

        It is below ``bound``, since calls in flight often reserve all that is left of a budget.
        """
        least = min(LEAST_LOST_REPLY_TOKENS, self._max_tokens or LEAST_LOST_REPLY_TOKENS)
        usage = self._usage(size, max(least, self._longest if self._answers else self._max_tokens))
        cost = self._cost(usage)
        return Usage(usage.input, usage.output, cost=cost, estimated=usage.tokens, lost_calls=1)

    def _usage(self, size: int, output: int) -> Usage:
        return Usage(math.ceil(size * self._tokens_per_byte), output)

    def _cost(self, usage: Usage) -> float | None:
        cost, rate = self._model.cost(usage), self._cost_per_token
        # A plug-in may price only the replies that it gives.
        return rate * usage.tokens if cost is None and rate is not None else cost


def total_lost(calls: Collection[Usage]) -> Usage:
    """The sum of results of ``if_lost``. It runs twice for every call, so ``+`` is too slow."""
    read, written = sum([each.input for each in calls]), sum([each.output for each in calls])
    costs = [each.cost for each in calls if each.cost is not None]
    cost = math.fsum(costs) if len(costs) == len(calls) else None
    return Usage(read, written, cost=cost, estimated=read + written, lost_calls=len(calls))


@dataclass
class Spending:
    """A budget, with what is spent of it and what calls in flight have reserved."""

    budget: Budget
    calls: int = 0
    usage: Usage = field(default_factory=lambda: Usage(cost=0.0))
    seconds: float = 0.0
    """Working time. Whoever keeps the clock leaves out pauses and back-off."""

    def __post_init__(self) -> None:
        self._reserved: dict[object, Amount] = {}
        self._forecasts: dict[tuple[object, ...], Forecast] = {}
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()

    @property
    def limits_calls(self) -> bool:
        return self.budget.tokens is not None or self.budget.cost is not None

    def forecast(self, model: Model, request: Request) -> Forecast:
        """One for each kind of request, as a model that plans briefly may act at length."""
        kind = (id(model), request.purpose, *(tool.name for tool in request.tools))
        if kind not in self._forecasts:
            self._forecasts[kind] = Forecast(model)
        return self._forecasts[kind]

    def sending(self) -> None:
        """Is told that a call has been noted in its run's file, and is about to be sent."""

    def add(self, usage: Usage) -> None:
        self.calls += 1
        self.usage += usage

    def check(self) -> None:
        budget, cost = self.budget, self.usage.cost
        if budget.tokens is not None and self.usage.tokens >= budget.tokens:
            raise Halt(f"the budget of {budget.tokens:,} tokens is spent")
        self.check_time()
        if budget.cost is not None and cost is None:
            raise Halt("the cost budget cannot be kept, because the model's price is unknown")
        if budget.cost is not None and cost is not None and cost >= budget.cost:
            raise Halt(f"the budget of ${budget.cost:g} is spent")

    def check_time(self) -> None:
        if self.budget.seconds is not None and self.seconds >= self.budget.seconds:
            raise Halt(f"the budget of {self.budget.seconds:g} seconds is spent")

    @asynccontextmanager
    async def reserving(self, call: object, bound: Callable[[], Amount]) -> AsyncIterator[None]:
        """Wait in turn for room. With nothing in flight there is no wait, so none is endless."""
        async with self._queue:
            while self._reserved and not self._admits(call, bound()):
                self._released.clear()
                await self._released.wait()
            self._reserve(call, bound())
        try:
            yield
        finally:
            del self._reserved[call]
            self._released.set()

    def may_attempt(self, call: object) -> bool:
        """Whether a call that has a reservation may still go ahead, after what was charged."""
        return self._admits(call, self._reserved[call])

    def _reserve(self, call: object, bound: Amount) -> None:
        self._reserved[call] = bound

    def _admits(self, call: object, bound: Amount) -> bool:
        return self._leaves_room(call, Amount())

    def _leaves_room(self, call: object, extra: Amount) -> bool:
        held = [extra, *(bound for other, bound in self._reserved.items() if other is not call)]
        tokens = self.usage.tokens + sum(each.tokens for each in held)
        cost = (self.usage.cost or 0) + sum(each.cost for each in held)
        return all(
            limit is None or total < limit
            for total, limit in ((tokens, self.budget.tokens), (cost, self.budget.cost))
        )
