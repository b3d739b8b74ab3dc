"""Where replies come from: the run file if it has them, and otherwise a model."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable

import msgspec

from terrarium_core.config.llm import Llm
from terrarium_core.engine.spending import Spending
from terrarium_core.errors import Halt, TerrariumError
from terrarium_core.log.events import Usage
from terrarium_core.log.format import text_ref
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink
from terrarium_core.log.summary import Activity
from terrarium_core.models.base import LEFT_OUT, Model, Progress
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.pool import ModelPool
from terrarium_core.seeding import content_hash
from terrarium_core.world.base import World

Key = tuple[int, int]
"""A turn, and the place of a call within it. Unlike event numbers, it is known ahead of the log."""

Produce = Callable[[Progress], Awaitable[Reply]]


class NothingRecorded(Halt):
    """A run with no models needs a reply that its file lacks."""


def _mark(question: Request | str) -> str:
    """A hash of what was asked."""
    if isinstance(question, str):
        return text_ref(question)
    results = [[call.sent_text for call in each.results] for each in question.exchanges]
    return content_hash([question.system, question.opening, question.tools, results])[:20]


class Replies:
    """The replies of one run. With no ``pool``, nothing outside the run file is ever called."""

    def __init__(
        self,
        world: World,
        sink: Sink,
        stored: RunReader | None,
        pool: ModelPool | None,
        spendings: list[Spending],
    ) -> None:
        self.spendings = spendings
        self.offline = pool is None
        self.left_out: dict[str, None] = {}
        """A note for each parameter that a model would not take, in the order they came."""
        self.persist: Callable[[], None] = sink.flush
        self._world = world
        self._sink = sink
        self._stored = stored
        self._old_texts = stored.query("SELECT max(rowid) FROM texts")[0][0] if stored else None
        self._pool = pool
        self._rank = next(pool.ranks) if pool else 0
        self._models: dict[int, tuple[Llm, Model]] = {}
        self._in_flight: dict[asyncio.Task[Reply], tuple[str, Progress]] = {}
        self._halt: TerrariumError | None = None

    def activity(self) -> dict[str, Activity]:
        return {agent: progress.activity for agent, progress in self._in_flight.values()}

    def logged(self, key: Key) -> Reply:
        """The recording behind a reply that is in the log."""
        assert self._stored is not None
        if (reply := self._stored.recording(*key, Reply)) is None:
            raise self._stored.damaged(f"a reply of turn {key[0]} has no recording")
        return reply

    def reusable(self, key: Key, question: Request | str, refs: Iterable[str] = ()) -> Reply | None:
        """A reply that was recorded ahead of the log, unless today's code asks something else.

        A reply with no mark of its question is judged by ``refs``, the texts of today's prompt.
        """
        stored = self._stored
        reply = stored.recording(*key, Reply) if stored else None
        if stored is not None and reply is not None:
            sql = "SELECT 1 FROM texts WHERE ref = ? AND rowid <= ?"
            had_texts = (stored.query(sql, (ref, self._old_texts)) for ref in refs)
            if reply.asked == _mark(question) if reply.asked else self.offline or all(had_texts):
                return reply
        if self.offline:
            raise NothingRecorded("the run file has no further replies")
        return None

    async def from_model(
        self,
        key: Key,
        agent: str | None,
        llm: Llm,
        request: Request,
        observed: Callable[[Request], Request],
    ) -> Reply:
        """``observed`` adds the prompt as data, for a reader in this process."""
        pool, world = self._pool, self._world
        assert pool is not None
        if id(llm) not in self._models:
            self._models[id(llm)] = (llm, pool.model(llm))
        model = self._models[id(llm)][1]

        async def produce(progress: Progress) -> Reply:
            if model.remote:
                reply = await pool.complete(
                    model, request, world, progress, self.check, self._rank, self._charge
                )
            else:
                reply = await model.complete(observed(request), world, progress)
            reply.model = reply.model or model.label
            return reply

        if model.remote:
            return await self.from_outside(key, agent or "judge", request, produce)
        return self._record(key, await produce(Progress()))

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

    async def from_outside(
        self, key: Key, agent: str, question: Request | str, produce: Produce
    ) -> Reply:
        """Get a reply from outside this process, and put it on disk as soon as it arrives."""
        progress = Progress()

        async def land() -> Reply:
            try:
                reply = await produce(progress)
                reply.asked = _mark(question)
                reply = self._record(key, reply)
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

    def _charge(self, usage: Usage) -> None:
        for spending in self.spendings:
            spending.usage += usage

    def _record(self, key: Key, reply: Reply) -> Reply:
        # The round trip makes a fresh reply exactly what a resumed run will read.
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
