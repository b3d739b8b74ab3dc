"""Playing a run that this process owns, while keeping its file current and hearing commands."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from terrarium_core.config.secrets import redacted, withheld_texts
from terrarium_core.engine.engine import Drive, Engine
from terrarium_core.engine.inquiry import Inquiry
from terrarium_core.engine.limits import limits_met
from terrarium_core.engine.outcome import summarise
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.sharing import SHARES_WITH, SharedReplies
from terrarium_core.engine.spending import Spending
from terrarium_core.engine.state import RunState
from terrarium_core.errors import Halt, RunError, counted, explained
from terrarium_core.hosting.programs import host_programs
from terrarium_core.log.claim import Claim
from terrarium_core.log.copying import upgrade
from terrarium_core.log.findings import Finding, finding_row
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import ANSWERED_AS, Spent, Status, Summary
from terrarium_core.log.tables import Tables
from terrarium_core.log.writer import RunWriter
from terrarium_core.models.base import FREE_SLOT
from terrarium_core.models.pool import ModelPool
from terrarium_core.questions.aftermath import ask_questions, has_questions
from terrarium_core.runs import breakpoints
from terrarium_core.runs.code import code_from
from terrarium_core.runs.holding import Holder
from terrarium_core.runs.seating import host_seats
from terrarium_core.runs.watchdog import Interrupted
from terrarium_core.seeding import canonical_json
from terrarium_core.world.base import Reference

TICK_SECONDS = 0.04
STOP_GRACE_SECONDS = 2.0
HALT_GRACE_SECONDS = 120.0


class Worker:
    """Restores whatever the file holds, and plays the rest. ``blank`` is a new run's summary."""

    def __init__(
        self,
        claim: Claim,
        scenario: Scenario,
        blank: Summary | None = None,
        *,
        pool: ModelPool | None = None,
        shared_spendings: Iterable[Spending] = (),
        tick: float = TICK_SECONDS,
        on_progress: Callable[[Summary], None] | None = None,
        shares_with: Sequence[str] = (),
    ) -> None:
        self._claim = claim
        self._tick = tick
        self._on_progress = on_progress
        with contextlib.ExitStack() as files:
            files.callback(claim.release)
            if blank is None:
                upgrade(claim.run)
            self._writer = files.enter_context(contextlib.closing(RunWriter(claim.run)))
            stored = None
            if (summary := blank) is None:
                stored = files.enter_context(RunReader(claim.run))
                summary = stored.summary_as_played()
                summary.count_lost_calls()  # The claim is ours now, so the file looks live.
                shares_with = stored.meta(SHARES_WITH, list[str]) or ()
            self.summary = summary
            simulation = scenario.revisions[-1].source.config.simulation
            self._own_pool = None if pool else ModelPool(simulation.concurrency)
            self._pool = pool or self._own_pool
            paid, seconds = summary.paid, summary.seconds or 0.0
            self._spending = Spending(simulation.budget, paid.model_calls, paid.usage, seconds)
            spendings = [self._spending, *shared_spendings]
            self.state = RunState(scenario, self._writer, self._pool, stored, spendings)
            self.engine = Engine(self.state)
            self._holder = Holder(claim.run, self.engine, summary, self.save)
            files.callback(self._holder.close)
            if stored is not None:
                summary.code = code_from(self.state.past.length + 1, summary, scenario.setup)
            self._files = files.pop_all()
        self._replies = self.state.replies
        """Those of the play, and then those of the questions that follow it."""
        self._replies.persist = self._save_replies
        self._replies.playing = self._playing = Spent(summary.model_calls, summary.usage)
        self._replies.judging = self._judging = summary.judging or Spent()
        self._replies.reused = summary.reused or Spent()
        if files_shared := frozenset((claim.run.parent / each).resolve() for each in shares_with):
            self._replies.shared = SharedReplies.among(files_shared, self._pool)
        self._replies.redrawn = summary.redrawn or 0
        self._unseen_until = scenario.use_is_unseen_until
        self._program_notes: list[str] = []
        self._reference: Reference | None = None
        self._stop: Halt | None = None
        self._saved: dict[str, bytes] = {}

    def stop(self, reason: str = "stopped on request") -> None:
        self._stop = Halt(reason)

    async def run(self, drive: Drive | None = None) -> Summary:
        """Play until the run ends for any reason. The summary says which."""
        summary, state = self.summary, self.state
        summary.status, summary.live, summary.reason = "running", True, None
        with self._files:
            played = asyncio.Event()
            solving = asyncio.create_task(self._solve(played))
            try:
                status, reason = await self._outcome(self._play(drive))
                if status == "finished":
                    played.set()
                    status, reason = await self._outcome(self._await_reference(solving))
                if status == "finished" and has_questions(state.scenario, self.engine.hooks):
                    status, reason = await self._outcome(self._inquire())
            finally:
                solving.cancel()
                await asyncio.gather(solving, return_exceptions=True)
                await self._drain()
                await self._outcome(self.engine.close())
                # This ends the cycles through this worker.
                self._replies, state.replies.persist = state.replies, self._writer.flush
                if self._own_pool is not None:
                    await self._own_pool.close()
            try:
                reported = await self._outcome(self._save_and_report())
                if status == "finished":
                    status, reason = reported
                summary.status, summary.live, summary.reason = status, False, reason
                self.save()
            except RunError as error:
                summary.status, summary.live, summary.reason = "failed", False, str(error)
            # Closing waits for the disk several times, and other runs may share this loop.
            await asyncio.to_thread(self._files.pop_all().close)
        if status == "finished" and state.scenario.revisions[-1].source.config.scans:
            with RunReader(self._claim.run) as run:
                return summary.with_scans(run.summary().scans or {})
        return summary

    def save(self) -> None:
        """Write all that has happened, with the summary that matches it, in one transaction."""
        summary, state = self.summary, self.state
        if not state.past:
            summarise(summary, state.tally, self._reference)
        notes = [*summary.notes, *state.replies.left_out, *self._program_notes]
        summary.notes = list(dict.fromkeys(notes))
        activity = self._replies.activity()
        waits = ((f"{agent}: {w.waiting_on}", w.until) for agent, w in activity.items() if w.until)
        summary.waiting, summary.waiting_until = next(waits, (None, None))
        self._note("activity", activity)
        self._note(breakpoints.META_KEY, self._holder.armed)
        self._note_summary()
        self._writer.flush()
        self._holder.search()

    def _save_replies(self, *findings: Finding) -> None:
        """Calls and replies go to disk at once. Events, which cost more, wait for the tick."""
        for finding in findings:
            self._writer.finding(finding_row(finding))
        self._note_summary()
        self._writer.flush(("recordings", "findings", "meta"))

    def _note_summary(self) -> None:
        summary, playing, judging = self.summary, self._playing, self._judging
        summary.model_calls, summary.usage = playing.model_calls, playing.usage
        summary.in_flight = self._replies.in_flight()
        seen = playing.model_calls + self.state.replies.reused.model_calls >= self._unseen_until
        summary.tokens = playing.usage.tokens if seen else None
        summary.judging = judging if judging.model_calls or judging.usage.tokens else None
        reused = self.state.replies.reused
        summary.reused = reused if reused.model_calls else None
        summary.redrawn = self.state.replies.redrawn or None
        summary.seconds = round(self._spending.seconds, 1)
        for author in (*playing.models, *reused.models):
            if other := author.partition(ANSWERED_AS)[2]:
                summary.note_other_name(other)
        self._note("summary", summary.for_storage())

    def _note(self, key: str, value: object) -> None:
        if self._saved.get(key) != (encoded := canonical_json(value)):
            self._saved[key] = encoded
            self._writer.meta(key, value)

    async def _outcome(self, work: Awaitable[None]) -> tuple[Status, str | None]:
        """The status in which some work leaves the run, and the reason."""
        status: Status
        try:
            await work
        except Halt as halt:
            status, reason = halt.status, str(halt)
        except Interrupted as interrupted:
            status, reason = "stopped", str(interrupted)
        except Exception as error:  # noqa: BLE001  A plugin's bug must not leave a run unexplained.
            status, reason = "failed", explained(error)
        else:
            return "finished", None
        return status, redacted(reason, withheld_texts(self.state.scenario.setup.configs))

    async def _play(self, drive: Drive | None) -> None:
        async with host_programs(self.engine, self._program_notes):
            playing = asyncio.create_task(self.engine.play(drive))
            try:
                async with host_seats(self.engine.schedule.seats, self._writer):
                    await self._supervise(playing)
            finally:
                playing.cancel()
                await asyncio.gather(playing, return_exceptions=True)

    async def _inquire(self) -> None:
        scenario, hooks = self.state.scenario, self.engine.hooks
        assert self._pool is not None
        self.save()
        with RunReader(self._claim.run) as run:
            inquiry = Inquiry(run, self._save_replies, self._pool, self._replies.spendings)
            self._replies = inquiry.replies
            self._replies.judging = self._judging
            asking = asyncio.create_task(ask_questions(inquiry, scenario, hooks, self.summary))
            try:
                await self._supervise(asking)
            finally:
                asking.cancel()
                await asyncio.gather(asking, return_exceptions=True)
                await self._drain()

    async def _await_reference(self, solving: asyncio.Task[None]) -> None:
        """The log is whole by now, so it is saved first. A stop gives the solver a last chance."""
        if not solving.done():
            self.save()
        while self._stop is None and not solving.done():
            await asyncio.wait([solving], timeout=self._tick)
            self._hear_commands()
        if self._stop is not None:
            await asyncio.wait([solving], timeout=STOP_GRACE_SECONDS)
            if not solving.done():
                raise self._stop
        solving.result()

    async def _save_and_report(self) -> None:
        self.save()
        self._report()

    async def _supervise(self, playing: asyncio.Task[None]) -> None:
        control, last = self.engine.control, time.monotonic()
        while True:
            self._hear_commands()
            if self._stop is not None:
                raise self._stop
            self.summary.status = "paused" if control.paused and control.holding else "running"
            self.save()
            if self._on_progress is not None:
                self._on_progress(self.summary)
            working = self._is_working()
            await asyncio.wait([playing], timeout=self._tick)
            now = time.monotonic()
            self._spending.seconds += (now - last) * working
            last = now
            if playing.done():
                return playing.result()
            if working:
                self._spending.check_time()

    async def _drain(self) -> None:
        """Calls in flight are paid for, so they get time to land, unless someone says stop."""
        draining = asyncio.create_task(self._replies.drain(HALT_GRACE_SECONDS))
        try:
            while self._stop is None and not draining.done():
                await asyncio.wait([draining], timeout=self._tick)
                self._hear_commands()
            await asyncio.wait([draining], timeout=STOP_GRACE_SECONDS)
        finally:
            draining.cancel()
            await asyncio.gather(draining, return_exceptions=True)

    def _is_working(self) -> bool:
        """A run's clock stands still while it backs off, or queues behind other runs."""
        waits = self._replies.activity().values()
        held_up = bool(waits) and all(w.until or w.waiting_on == FREE_SLOT for w in waits)
        in_session = self.state.scenario.setup.mode == "session"
        return self.summary.status == "running" and not held_up and not in_session

    def _hear_commands(self) -> None:
        control = self.engine.control
        obey = {
            "pause": control.pause,
            "resume": control.resume,
            "step": control.step,
            "stop": self.stop,
        }
        for command in self._claim.commands():
            if not self._holder.hear(command) and command in obey:
                obey[command]()

    async def _solve(self, played: asyncio.Event) -> None:
        scenario = self.state.scenario
        if scenario.remote_players:  # Their first calls go out before the solver starts.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(played.wait(), self._tick)
        first_state = Tables.from_snapshot(scenario.snapshot)
        try:
            found = await asyncio.to_thread(scenario.world.reference, first_state)
            if found and not (math.isfinite(found.optimum) and math.isfinite(found.random_mean)):
                raise RunError(f"it gave {found}, and a run holds only finite numbers")
        except Exception as error:
            raise RunError(
                f"the world's reference failed: {explained(error)}. The play is whole; "
                "mend that, then resume the run"
            ) from error
        if found and found.iterations > scenario.config.simulation.max_iterations:
            found = replace(found, exact=False)
        self._reference = found

    def _report(self) -> None:
        if self.state.past:
            return
        if self.state.tally.end is not None and (refused := self.engine.refused):
            first = refused[0]
            self.summary.notes.append(
                f"The plan had {counted(len(refused), 'call')} refused, "
                f"first {first.tool[:80]} at event {first.seq}: {first.error}"
            )
        fault = self.state.tally.last_fault
        if self.state.tally.end is not None and fault and fault.code.startswith("program_"):
            self.summary.notes.append(f"{fault.agent}'s program was cut short: {fault.message}")
        scenario = self.state.scenario
        if scenario.setup.mode == "turns" and (
            self.summary.faults or not self.summary.is_rule_based
        ):
            with RunReader(self._claim.run) as run:
                self.summary.limits = limits_met(run, scenario) or None
        if self.engine.hooks.everyone:
            with RunReader(self._claim.run) as run:
                self.engine.hooks.report_in(self.summary, run)
