"""Where replies come from: the run file if it has them, then a parent or twin, then a model."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial

import msgspec

from terrarium_core.config.llm import Llm
from terrarium_core.config.schema import Budget
from terrarium_core.config.secrets import redacted, withheld_texts
from terrarium_core.engine.sharing import SharedReplies, encodable, model_mark
from terrarium_core.engine.spending import Amount, Spending, request_bytes, total_lost
from terrarium_core.errors import Halt, TerrariumError
from terrarium_core.log.events import Usage
from terrarium_core.log.format import text_ref
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink
from terrarium_core.log.summary import Activity, InFlight, Spent
from terrarium_core.models.base import LEFT_OUT, Model, Progress
from terrarium_core.models.checking import checked
from terrarium_core.models.faults import REDRAWN
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.pool import ModelPool
from terrarium_core.models.rules import RuleAgent
from terrarium_core.seeding import content_hash
from terrarium_core.world.base import World

Key = tuple[int, int]
"""A turn, and the place of a call within it. Unlike event numbers, it is known ahead of the log."""

Produce = Callable[[Progress], Awaitable[Reply]]


class NothingRecorded(Halt):
    """A run with no models needs a reply that its file lacks."""


class _NoRoom(Exception):
    """A call's failed attempts have used up its reservation, so it must wait for another."""


def _mark(question: Request | str) -> str:
    """A hash of what was asked."""
    if isinstance(question, str):
        return text_ref(question)
    return content_hash(question.content)[:20]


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
        self.playing, self.judging = Spent(), Spent()
        """What the agents used, and what their judges, monitors and surveys did."""
        self.reused = Spent()
        self.shared: SharedReplies | None = None
        self.redrawn = 0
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
        self._marks: dict[int, str] = {}
        self._times_asked: Counter[str] = Counter()
        self._in_flight: dict[asyncio.Task[Reply], tuple[str, Progress]] = {}
        self._sent_playing: dict[Progress, Usage] = {}
        self._sent_judging: dict[Progress, Usage] = {}
        # The last one is shared most widely, so it has seen the most replies.
        self._forecast = (spendings[-1] if spendings else Spending(Budget())).forecast
        self._halt: TerrariumError | None = None
        self._local_models_spend = False
        self._withheld: set[str] = set()
        """The models' private settings, which a service or a plug-in may echo in a fault."""

    def activity(self) -> dict[str, Activity]:
        now = {agent: progress.activity for agent, progress in self._in_flight.values()}
        for activity in now.values():
            if activity.until is not None:  # It gives the fault that it is backing off from.
                activity.waiting_on = redacted(activity.waiting_on, self._withheld)
        return now

    def in_flight(self) -> InFlight | None:
        """``persist`` must store this together with ``playing`` and ``judging``."""
        playing, judging = self._sent_playing.values(), self._sent_judging.values()
        return InFlight(total_lost(playing), total_lost(judging)) if playing or judging else None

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
                return reply if isinstance(question, str) or question.can_reuse(reply) else None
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
        point: object = None,
    ) -> Reply:
        """``observed`` adds the prompt as data, for a reader in this process.

        ``point`` says who asks and when, in terms that hold for a fork or a twin too.
        """
        pool, world = self._pool, self._world
        assert pool is not None
        if id(llm) not in self._models:
            self._models[id(llm)] = (llm, pool.model(llm))
            self._withheld.update(withheld_texts({"llm": llm.model_dump(exclude_unset=True)}))
        model = self._models[id(llm)][1]

        async def produce(progress: Progress) -> Reply:
            if model.remote:
                reply = await self._within_budgets(pool, model, request, progress)
            else:
                if self._local_models_spend:
                    self.check()
                reply = await model.complete(observed(request), world, progress)
                if not isinstance(model, RuleAgent):
                    reply = checked(reply, request, model, world, progress)
                self._local_models_spend |= reply.usage is not None
            reply.model = reply.model or model.label
            reply.notes = [redacted(note, self._withheld) for note in reply.notes]
            if reply.fault is not None:
                reply.fault = (reply.fault[0], redacted(reply.fault[1], self._withheld))
            return reply

        if not model.remote:
            return self._record(key, request, await produce(Progress()))
        question = self._question(model, request, point)

        async def shared(progress: Progress) -> Reply:
            ask = partial(produce, progress)
            reply = await (self.shared.once(question, request, ask) if self.shared else ask())
            reply.question = question
            return reply

        return await self.from_outside(key, agent or request.purpose, request, shared)

    def _question(self, model: Model, request: Request, point: object) -> str:
        if id(model) not in self._marks:
            self._marks[id(model)] = model_mark(model)
        own = [
            [each.reply.text, *((call.tool, call.arguments) for call in each.reply.calls)]
            for each in request.all_exchanges
        ]
        asked = content_hash([point, self._marks[id(model)], request.content, own])
        if not request.is_play:  # A monitor may be asked one thing twice.
            self._times_asked[asked] += 1
        return f"{asked[:24]}-{self._times_asked[asked]}"

    async def _within_budgets(
        self, pool: ModelPool, model: Model, request: Request, progress: Progress
    ) -> Reply:
        """Call a model once every budget has room. Record the reply before awaiting anything."""
        call = partial(pool.complete, model, request, self._world, progress)
        limited = [each for each in self.spendings if each.limits_calls]
        forecast, size = self._forecast(model, request), request_bytes(request)
        priced = any(each.budget.cost is not None for each in limited)
        attempts, charged = 1, False

        def before_attempt() -> None:
            self.check()
            backing_off = progress.activity.until is not None
            uncovered = charged and attempts == 1 and not backing_off
            if uncovered and not all(each.may_attempt(progress) for each in limited):
                raise _NoRoom

        def charge(usage: Usage) -> None:
            nonlocal charged
            charged = True
            if not usage.estimated:
                forecast.learn(size, usage)
            self._charge(request, usage)

        def bound() -> Amount:
            return forecast.bound(size, priced=priced).times(attempts)

        @contextlib.contextmanager
        def sending() -> Iterator[None]:
            """The note leaves the file with the next write, which has the attempt's real cost."""
            sent = self._sent_playing if request.is_play else self._sent_judging
            sent[progress] = forecast.if_lost(size)
            try:
                self.persist()
                for spending in self.spendings:
                    spending.sending()
                yield
            finally:
                del sent[progress]

        while True:
            try:
                async with contextlib.AsyncExitStack() as reserved:
                    # Always in this order, so no two calls can wait for each other.
                    for spending in limited:
                        await reserved.enter_async_context(spending.reserving(progress, bound))
                    reply = await call(before_attempt, self._rank, charge, sending)
            except _NoRoom:  # This time it reserves for every attempt that it may need.
                attempts += max(1, model.retries.max_retries)
            else:
                forecast.learn(size, reply.usage or Usage())
                return reply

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
                reply = self._record(key, question, reply)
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

    def _account(self, question: Request | str) -> Spent:
        return self.playing if isinstance(question, str) or question.is_play else self.judging

    def _charge(self, request: Request, usage: Usage) -> None:
        """Count an attempt that was paid for, and gave no reply."""
        self._account(request).usage += usage
        for spending in self.spendings:
            spending.usage += usage
        self.persist()

    def _record(self, key: Key, question: Request | str, reply: Reply) -> Reply:
        # The round trip makes a fresh reply exactly what a resumed run will read.
        reply = msgspec.json.decode(encodable(reply), type=Reply)
        self._sink.recording(*key, reply)
        self.redrawn += REDRAWN in reply.notes and self._account(question) is self.playing
        for note in reply.notes:
            if note.startswith(LEFT_OUT):
                self.left_out[f"For {reply.model}, the run {note}"] = None
        if reply.usage is not None and not (
            reply.reused and self._account(question) is self.judging
        ):
            account = self.reused if reply.reused else self._account(question)
            account.model_calls += 1
            account.usage += reply.usage
            account.models += [reply.author] * (reply.author not in account.models)
            for spending in () if reply.reused else self.spendings:
                spending.add(reply.usage)
        return reply
