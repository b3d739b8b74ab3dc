"""Where replies come from: the run file if it has them, and otherwise a model."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from terrarium_core.config.llm import Llm
from terrarium_core.engine.spending import Spending
from terrarium_core.errors import Halt, TerrariumError
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink
from terrarium_core.log.summary import Activity
from terrarium_core.models.base import LEFT_OUT, Model, Progress
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.pool import ModelPool
from terrarium_core.world.base import World

Key = tuple[int, int]
"""A turn, and the place of a call within it. Unlike event numbers, it is known ahead of the log."""

Produce = Callable[[Progress], Awaitable[Reply]]


class NothingRecorded(Halt):
    """A run with no models needs a reply that its file lacks."""


class Answers:
    """With no ``pool``, nothing outside the run file is ever called."""

    def __init__(
        self,
        world: World,
        sink: Sink,
        stored: RunReader | None,
        pool: ModelPool | None,
        spendings: list[Spending],
    ) -> None:
        self.spendings = spendings
        self.left_out: dict[str, None] = {}
        """A note for each parameter that a model would not take, in the order they came."""

        self.persist: Callable[[], None] = sink.flush
        self._world = world
        self._sink = sink
        self._stored = stored
        self._pool = pool
        self._rank = next(pool.ranks) if pool else 0
        self._models: dict[int, tuple[Llm, Model]] = {}
        self._in_flight: dict[asyncio.Task[Reply], tuple[str, Progress]] = {}
        self._halt: TerrariumError | None = None

    def activity(self) -> dict[str, Activity]:
        return {agent: progress.activity for agent, progress in self._in_flight.values()}

    async def from_model(
        self, key: Key, agent: str | None, llm: Llm, request: Callable[[bool], Request]
    ) -> Reply:
        """``request`` builds the prompt, given whether its reader is in this process."""
        if (recorded := self._recorded(key)) is not None:
            return recorded
        pool, world = self._pool, self._world
        assert pool is not None
        if id(llm) not in self._models:
            self._models[id(llm)] = (llm, pool.model(llm))
        model = self._models[id(llm)][1]

        async def produce(progress: Progress) -> Reply:
            if model.remote:
                asked = request(False)
                reply = await pool.complete(model, asked, world, progress, self.check, self._rank)
            else:
                reply = await model.complete(request(True), world, progress)
            reply.model = reply.model or model.label
            return reply

        if model.remote:
            return await self._fly(key, agent or "judge", produce)
        return self._record(key, await produce(Progress()))

    async def from_outside(self, key: Key, agent: str | None, produce: Produce) -> Reply:
        """Record anything else that a replay must not do again, such as an external tool call."""
        recorded = self._recorded(key)
        return await self._fly(key, agent or "the run", produce) if recorded is None else recorded

    def check(self) -> None:
        """Raise if no more may be spent."""
        if self._halt is not None:
            raise self._halt
        for spending in self.spendings:
            spending.check()

    async def drain(self, seconds: float) -> None:
        """Start no new call, and give those in flight time to land: they are paid for."""
        self._halt = self._halt or Halt("the run is ending")
        if flights := list(self._in_flight):
            try:
                await asyncio.wait(flights, timeout=seconds)
            finally:
                for flight in flights:
                    flight.cancel()
                await asyncio.gather(*flights, return_exceptions=True)

    def _recorded(self, key: Key) -> Reply | None:
        reply = self._stored.recording(*key, Reply) if self._stored else None
        if reply is None and self._pool is None:
            raise NothingRecorded("the run file has no further replies")
        return reply

    async def _fly(self, key: Key, agent: str, produce: Produce) -> Reply:
        progress = Progress()

        async def land() -> Reply:
            try:
                reply = self._record(key, await produce(progress))
                self.persist()
            except TerrariumError as error:
                self._halt = self._halt or error
                raise
            finally:
                del self._in_flight[flight]
            return reply

        flight = asyncio.create_task(land())
        # Its turn may be gone by the time it fails, and asyncio would then print the error.
        flight.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._in_flight[flight] = (agent, progress)
        return await asyncio.shield(flight)

    def _record(self, key: Key, reply: Reply) -> Reply:
        # The round trip makes a fresh reply exactly what a replay will read.
        reply = msgspec.json.decode(_encodable(reply), type=Reply)
        self._sink.recording(*key, reply)
        for note in reply.notes:
            if note.startswith(LEFT_OUT):
                self.left_out[f"For {reply.model}, the run {note}"] = None
        if reply.usage is not None:
            for spending in self.spendings:
                spending.add(reply.usage)
        return reply


def _encodable(reply: Reply) -> bytes:
    try:
        return msgspec.json.encode(reply)
    except UnicodeEncodeError:  # Models do emit half of a surrogate pair.
        import json

        return json.dumps(msgspec.to_builtins(reply), ensure_ascii=False).encode(errors="replace")
