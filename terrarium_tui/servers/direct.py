"""A session with no turns: each call goes straight through dispatch, as a plan's calls do."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from terrarium_core.engine.direct import DirectCalls, made_steps
from terrarium_core.engine.engine import Drive, Engine
from terrarium_core.engine.seats import CallResult, Played, SeatView
from terrarium_core.errors import SettingError
from terrarium_core.hosting.refusals import Refusal, conflict
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Step
from terrarium_core.log.summary import Summary
from terrarium_core.models.services.wire import Response, WireRequest, response_of
from terrarium_core.runs.worker import Worker
from terrarium_core.world.tools import ToolSpec
from terrarium_tui.servers.session import Session, closed

T = TypeVar("T")

STEPS_BETWEEN_BREATHS = 16
"""A long batch lets other sessions' requests through this often."""


Work = Callable[[Engine], Awaitable[T]]


@dataclass(frozen=True)
class _Job:
    work: Work[Any]
    deadline: float | None
    """Until when it waits for a paused run. With none, a pause does not hold it."""

    done: asyncio.Future[Any]
    """``None`` if the run stayed paused until the deadline."""


class DirectSession(Session):
    """Calls run in the worker's task, so a client that hangs up never cuts one in half."""

    _jobs: asyncio.Queue[_Job | None]

    async def look(self, agent: str, seconds: float, *, operator: bool) -> SeatView:
        async with self._lock:
            if not self.is_open and self.summary().status == "finished":
                return SeatView(agent, "over")
            await self._wake(operator=operator)
            view = direct_view(await self._caught_up(operator=operator), agent)
            # A client that plays until it is told "over" would otherwise do its task again.
            return replace(view, status="over") if agent in self._answered() else view

    async def tools(self, agent: str) -> list[ToolSpec]:
        async with self._lock:
            # A client lists tools on connecting. It is told of a closed session when it calls one.
            with contextlib.suppress(Refusal):
                await self._wake(operator=False)
                return (await self._caught_up(operator=False)).tools(agent)
            return self.served.untouched.tools(agent)

    async def perform(self, steps: list[Step], *, operator: bool) -> list[Played]:
        deadline = time.monotonic() + self.served.limits.paused_seconds
        async with self._lock:
            await self._wake(operator=operator)
            await self._require_allowance(len(steps), operator=operator)
            return await self._submit(partial(_play, steps), deadline, operator=operator)

    async def ask(self, agent: str, request: WireRequest) -> Response:
        if (upstream := self.served.upstream) is None or not upstream.speaks(request.api):
            message = f"the server has no service with the {request.api} API; give it --provider"
            raise conflict("no_upstream", message)
        try:
            _ = upstream.address
        except SettingError as error:
            raise conflict("no_upstream", f"the server cannot reach its models: {error}") from None
        deadline = time.monotonic() + self.served.limits.paused_seconds
        llm = upstream.calling(request)
        async with self._lock:
            await self._wake(operator=False)
            await self._require_allowance(1, operator=False)
            reply = await self._submit(
                lambda engine: engine.direct.ask(agent, request, llm), deadline, operator=False
            )
        self.last_used = time.monotonic()
        return response_of(reply)

    async def _require_allowance(self, steps: int, *, operator: bool) -> None:
        """An agent that is stuck in a loop must not fill the disk."""
        assert self._running is not None
        if (worker := self._running.worker).state.past:
            await self._caught_up(operator=operator)
        made = worker.engine.direct.made + worker.summary.model_calls
        if made + steps > (limit := self.served.limits.calls):
            raise conflict(
                "call_limit", f"a run may have at most {limit:,} calls; nothing was done"
            )

    async def _caught_up(self, *, operator: bool) -> DirectCalls:
        """The world, once the calls that its file holds are restored."""
        await self._submit(partial(_play, []), None, operator=operator)
        assert self._running is not None
        return self._running.worker.engine.direct

    async def _submit(self, work: Work[T], deadline: float | None, *, operator: bool) -> T:
        assert self._running is not None
        ended = self._running.task
        job = _Job(work, deadline, asyncio.get_running_loop().create_future())
        self._jobs.put_nowait(job)
        either: list[asyncio.Future[Any]] = [job.done, ended]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not job.done.done():
            raise closed(ended.result(), operator=operator)
        outcome: T | None = job.done.result()
        if outcome is None:
            raise conflict("session_paused", "the session is paused; nothing was done, try later")
        return outcome

    def _runs_elsewhere(self) -> bool:
        return False  # Only this process can feed a run direct calls; reopening it will say so.

    def _drive(self, worker: Worker) -> Drive:
        jobs = self._jobs = asyncio.Queue()

        async def drive(engine: Engine) -> None:
            while True:
                engine.control.holding = True
                if (job := await jobs.get()) is None:
                    return
                outcome = await job.work(engine) if await _admitted(engine, job) else None
                worker.save()
                job.done.set_result(outcome)

        return drive

    async def _go_on_from(self, graded: Summary) -> None:
        """A graded run is final, so further calls go to a new run that repeats its calls first."""
        with RunReader(self.path) as run:
            steps = list(made_steps(run))
        self.open(owned := self._next_run(parent=graded.id, forked_at=graded.events))
        await self._submit(partial(_play, steps, stop_at_error=False), None, operator=True)
        self._make_current(owned)

    async def _finish(self) -> None:
        assert self._running is not None
        self._jobs.put_nowait(None)
        await asyncio.wait([self._running.task])


def direct_view(direct: DirectCalls, agent: str) -> SeatView:
    shown, rules = direct.prompt(agent), direct.state.world.rules(direct.state.db)
    prompt = "".join(shown.opening).strip()
    return SeatView(agent, "your_turn", rules=rules, prompt=prompt, tools=shown.tools)


async def _admitted(engine: Engine, job: _Job) -> bool:
    if job.deadline is None or not engine.control.paused:
        return True
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(job.deadline - time.monotonic()):
            await engine.control.admit(0)
            return True
    return False


async def _play(steps: list[Step], engine: Engine, *, stop_at_error: bool = True) -> list[Played]:
    played = []
    for number, step in enumerate(steps, 1):
        call = await engine.direct.perform(step)
        played.append(Played(True, turn_over=False, call=CallResult.of(call) if call else None))
        if stop_at_error and call is not None and not call.ok:
            break
        if number % STEPS_BETWEEN_BREATHS == 0:
            await asyncio.sleep(0)
    return played
