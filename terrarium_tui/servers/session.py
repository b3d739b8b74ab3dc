"""A session: an id and tokens that last, over one current run and the runs before it."""

from __future__ import annotations

import asyncio
import time
from pathlib import Path

from terrarium_core.engine.engine import Drive
from terrarium_core.engine.seats import Played, SeatView
from terrarium_core.errors import TerrariumError
from terrarium_core.hosting.process import service_keys
from terrarium_core.hosting.proxy import Proxy
from terrarium_core.hosting.refusals import Refusal, conflict, unavailable
from terrarium_core.log.claim import is_claimed
from terrarium_core.log.events import ModelReply
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.setup import Step
from terrarium_core.log.summary import Summary
from terrarium_core.models.services.wire import Response, WireRequest, rejection_in
from terrarium_core.runs.launch import OwnedRun, reopen_run
from terrarium_core.runs.scheduler import Running
from terrarium_core.runs.worker import Worker
from terrarium_core.world.tools import ToolSpec
from terrarium_tui.servers.register import Entry
from terrarium_tui.servers.served import ServedConfig

RESTING = "its server let it rest; the session's next request carries it on"
NO_CALL = "its client left without making a call, so it has no verdict"
UNUSED = "the session was reset before any call, so this run has no verdict"
LOST = "its client was lost before it had finished, so it has no verdict"


class Session:
    """A worker is started when a request needs one, so a restart has nothing special to do.

    ``operator`` says that a request has the operator's token. An agent's token never undoes a
    grade or a stop.
    """

    def __init__(self, served: ServedConfig, entry: Entry) -> None:
        self.served = served
        self.entry = entry
        self.last_used = time.monotonic()
        self.ends_with_client = False
        """Whether an MCP connection made the session, so that nobody else will grade it."""

        self.connections: dict[str, str | None] = {}
        """The MCP connection through which each agent's token last called a tool in this run."""

        self._proxies: dict[str, Proxy] = {}
        self._gone: dict[str, bool] = {}
        self._running: Running | None = None
        self._lock = asyncio.Lock()

    @property
    def path(self) -> Path:
        return self.served.library.path_of(self.entry.runs[-1])

    @property
    def is_open(self) -> bool:
        return self._running is not None and not self._running.task.done()

    def summary(self) -> Summary:
        with RunReader(self.path) as run:
            return run.summary()

    def event_count(self) -> int:
        return self._running.worker.state.tally.seq if self._running else self.summary().events

    async def look(self, agent: str, seconds: float, *, operator: bool) -> SeatView:
        """The agent's prompt and tools, after waiting up to ``seconds`` for its turn."""
        raise NotImplementedError

    async def tools(self, agent: str) -> list[ToolSpec]:
        """Every tool that the agent may come to use."""
        raise NotImplementedError

    async def perform(self, steps: list[Step], *, operator: bool) -> list[Played]:
        """Make the moves, up to the first that fails. All are on disk when this returns."""
        raise NotImplementedError

    async def ask(self, agent: str, request: WireRequest) -> Response:
        """Make and log a model call of the agent's own."""
        raise conflict(
            "takes_turns", "in a team, only provider: program has its model calls logged"
        )

    def proxy(self, agent: str) -> Proxy:
        async def ask(request: WireRequest) -> Response:
            try:
                return await self.ask(agent, request)
            except TerrariumError as error:
                raise unavailable(error, operator=False) from None

        if agent not in self._proxies:
            upstream = self.served.upstream
            self._proxies[agent] = Proxy(ask, service_keys(upstream) if upstream else ())
        return self._proxies[agent]

    def open(self, owned: OwnedRun) -> None:
        running = self._running = self.served.scheduler.start(owned, self._drive)

        def forget(_: object) -> None:
            if self._running is running:
                self._running = None

        running.task.add_done_callback(forget)

    async def grade(self) -> None:
        """End the current run, unless it has ended."""
        async with self._lock:
            if self.summary().status != "finished":
                if not self.is_open and not self._runs_elsewhere():
                    self.open(reopen_run(self.path))
                await self._finish()

    async def leave(self, agent: str, *, lost: bool = False) -> None:
        """The agent's client has gone for good; if ``lost``, without saying so.

        Once every client has gone the run is graded, unless that would grade a crash or a visit.
        """
        self._gone[agent] = lost
        if not self._gone.keys() >= set(self.served.players):
            return
        with RunReader(self.path) as run:
            last = run.latest(Match(kinds=("model_reply", "tool_call")))
        # A framework that raises at its service's error still closes its connection in order.
        rejected = last.agent if isinstance(last, ModelReply) and rejection_in(last) else None
        broken = {name for name, was_lost in self._gone.items() if was_lost or name == rejected}
        if not self._was_played():
            await self.rest(NO_CALL)
        elif broken - self._answered():
            await self.rest(LOST)
        else:
            await self.grade()

    async def reset(self, served: ServedConfig, entry: Entry) -> None:
        """Start again from the first state, in a new run. The earlier run stays as evidence."""
        async with self._lock:
            if self.is_open:
                await self._retire()
            else:
                self.served.require_room()
            self.served, self.entry = served, entry
            self.open(owned := self._next_run())
            self.entry.reset_count += 1
            self._make_current(owned)

    async def rest(self, reason: str = RESTING) -> None:
        """Let go of the worker, with nothing graded."""
        async with self._lock:
            await self._stop(reason)

    async def _stop(self, reason: str) -> None:
        if (running := self._running) is not None:
            running.worker.stop(reason)
            await asyncio.wait([running.task])

    def _was_played(self) -> bool:
        with RunReader(self.path) as run:
            return run.latest(Match(kinds=("tool_call", "answer"))) is not None

    def _answered(self) -> set[str | None]:
        """The agents that have given a final reply."""
        with RunReader(self.path) as run:
            return {each.agent for each in run.events(Match(kinds=("answer",)))}

    async def _wake(self, *, operator: bool) -> None:
        """See that the run has a worker. Call it with the lock held."""
        self.last_used = time.monotonic()
        if self.is_open or self._runs_elsewhere():
            return
        summary = self.summary()
        if not (
            operator
            or summary.status == "interrupted"
            or summary.reason in (RESTING, NO_CALL, LOST)
        ):
            raise closed(summary, operator=False)
        self.served.require_room()
        if summary.status == "finished":
            await self._go_on_from(summary)
        else:
            self.open(reopen_run(self.path))

    def _runs_elsewhere(self) -> bool:
        return is_claimed(self.path)

    def _next_run(self, **facts: object) -> OwnedRun:
        number = len(self.entry.runs) + 1
        # A server that was killed half way through this may have left a file behind.
        while self.served.library.path_of(run_id := f"{self.entry.id}-{number}").exists():
            number += 1
        return self.served.new_run(
            self.entry.name, run_id, labels=self.entry.labels or None, **facts
        )

    def _make_current(self, owned: OwnedRun) -> None:
        self.connections, self._gone, self._proxies = {}, {}, {}
        self.entry.runs.append(owned.path.stem)
        self.served.register.write(self.entry)

    def _drive(self, worker: Worker) -> Drive | None:
        return None

    async def _go_on_from(self, graded: Summary) -> None:
        raise closed(graded, operator=True)

    async def _finish(self) -> None:
        raise NotImplementedError

    async def _retire(self) -> None:
        """End the run before a reset. A run that nobody played is no failure of the agent's."""
        await (self._finish() if self._was_played() else self._stop(UNUSED))


def closed(summary: Summary, *, operator: bool) -> Refusal:
    """A reason can name files and budgets, so only the operator is given it."""
    reason = f": {summary.reason}" if operator and summary.reason else ""
    return conflict("session_closed", f"the session's run is {summary.status}{reason}")
