"""Going through run files with some questions: claims, budgets, stops and what is stored."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from terrarium_core.config.schema import Simulation
from terrarium_core.engine.inquiry import Inquiry
from terrarium_core.engine.spending import Spending
from terrarium_core.errors import Halt, InputError, TerrariumError
from terrarium_core.log.claim import is_claimed
from terrarium_core.log.findings import ANSWER, Finding, claimed_for_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.models.pool import ModelPool
from terrarium_core.paths import data_folder
from terrarium_core.questions.scan import Outcome, Question, ScanError, news, outcomes_of
from terrarium_core.runs.loops import play_blocking, stopping_on_signals
from terrarium_core.seeding import content_hash

RUNS_AT_ONCE = 32
"""Each holds up to four files open, and macOS allows a process 256."""
FAILURES_IN_A_ROW = 5
LIVE = "the run still has a worker"
READ_ONLY = "the file is read-only"

OnProgress = Callable[[int, int, Spending], None]
"""Is told how many runs are done, of how many, and what has been spent."""


@dataclass
class Visit:
    """A run's outcome for each question. ``unstored`` says why its file could not take them."""

    summary: Summary
    outcomes: list[Outcome]
    unstored: str | None = None
    failed: bool = False
    """Whether something is unknown that another try could settle."""


@dataclass
class _Allowance(Spending):
    """A budget that keeps its own clock, and that can be withdrawn."""

    started: float = field(default_factory=time.monotonic)
    withdrawn: str | None = None

    def check(self) -> None:
        if self.withdrawn is not None:
            raise Halt(self.withdrawn)
        self.seconds = time.monotonic() - self.started
        super().check()


class Scanner:
    def __init__(
        self, questions: Sequence[Question], limits: Simulation, on_progress: OnProgress | None
    ) -> None:
        self.spending = _Allowance(limits.budget)
        self._questions = questions
        self._concurrency = limits.concurrency
        self._on_progress = on_progress or (lambda *_: None)
        self._failures = 0

    def visit(self, runs: Sequence[Summary], first: Collection[str] = ()) -> list[Visit]:
        """The judge reads the runs at the paths ``first`` before the others."""
        if any(question.scan.needs_judge for question in self._questions):
            # In a shuffled order, what a budget leaves out is not the last tasks or conditions.
            order = sorted(runs, key=lambda run: (run.path not in first, content_hash(run.id)))
            by_path = {v.summary.path: v for v in play_blocking(self._ask_all(order))}
            return [by_path[run.path] for run in runs]
        computed = []
        for done, summary in enumerate(runs):
            self._on_progress(done, len(runs), self.spending)
            computed.append(self._compute(summary))
        # Only now, so that a pattern or a function that turns out faulty has replaced nothing.
        for done, (visit, findings) in enumerate(computed):
            if findings:
                self._on_progress(done, len(runs), self.spending)
                self._store(visit, findings)
        return [visit for visit, _ in computed]

    def _unknown(self, summary: Summary, reason: object) -> Visit:
        return Visit(summary, [Outcome(None, str(reason))] * len(self._questions), failed=True)

    def _compute(self, listed: Summary) -> tuple[Visit, list[Finding]]:
        try:
            with RunReader(Path(listed.path)) as run:
                summary = run.summary()
                outcomes = [each.computed(run, summary) for each in self._questions]
                if summary.live:  # What it has done so far can be found, but is no answer.
                    return Visit(summary, [Outcome(None, LIVE, e.found) for e in outcomes]), []
                return (visit := Visit(summary, outcomes)), self._news(run, visit)
        except ScanError:
            raise
        except InputError as error:
            return self._unknown(listed, error), []

    def _news(self, run: RunReader, visit: Visit) -> list[Finding]:
        pairs = zip(self._questions, visit.outcomes, strict=True)
        findings = [q.finding(got, visit.summary) for q, got in pairs if q.scan.name]
        return findings and news(run, findings)

    def _store(self, visit: Visit, findings: list[Finding]) -> None:
        visit.unstored = _obstacle(path := Path(visit.summary.path))
        try:
            if visit.unstored is None:
                with claimed_for_findings(path) as keep:
                    keep(*findings)
        except TerrariumError as error:
            visit.unstored, visit.failed = str(error), True

    async def _ask_all(self, runs: Sequence[Summary]) -> list[Visit]:
        pool, waiting = ModelPool(self._concurrency), iter(runs)
        visits: dict[str, Visit] = {}
        stops: list[str] = []

        async def work() -> None:
            for summary in waiting:
                if stops:
                    return
                visits[summary.path] = await self._ask(summary, pool)
                self._on_progress(len(visits), len(runs), self.spending)
                await asyncio.sleep(0)  # Stored answers never wait, and a signal must be heard.

        def stop(reason: str) -> None:
            """Replies in flight are paid for, so only a second signal gives them up."""
            for task in workers if stops else ():
                task.cancel()
            stops.append(reason)
            self.spending.withdrawn = reason

        self._on_progress(0, len(runs), self.spending)
        workers = [asyncio.create_task(work()) for _ in range(min(RUNS_AT_ONCE, self._concurrency))]
        try:
            with stopping_on_signals(stop):
                await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
                self.spending.withdrawn = self.spending.withdrawn or "the scan failed"
                stops.append(self.spending.withdrawn)
                await asyncio.wait(workers)
        finally:
            await pool.close()
        for task in workers:
            if not task.cancelled():
                task.result()
        return [visits.get(run.path) or self._unknown(run, stops[0]) for run in runs]

    async def _ask(self, listed: Summary, pool: ModelPool) -> Visit:
        path = Path(listed.path)
        if (obstacle := _obstacle(path)) == LIVE:
            return self._unknown(listed, LIVE)
        try:
            with contextlib.ExitStack() as stack:
                keep = None if obstacle else stack.enter_context(claimed_for_findings(path))
                run = stack.enter_context(RunReader(path))
                summary = run.summary()
                aside = _AnswersAside(summary)
                inquiry = Inquiry(
                    run, keep or aside.keep, pool, [self.spending], elsewhere=aside.read()
                )
                try:
                    got = await outcomes_of(self._questions, inquiry, summary)
                finally:
                    await inquiry.replies.drain(0)
                errors = [each for each in got if isinstance(each, TerrariumError)]
                self._count(errors)
                outcomes = [e if isinstance(e, Outcome) else Outcome(None, str(e)) for e in got]
                visit = Visit(summary, outcomes, failed=bool(errors))
                if findings := self._news(run, visit):
                    visit.unstored = obstacle
                    if keep is not None:
                        keep(*findings)
                return visit
        except ScanError:
            raise
        except TerrariumError as error:
            return self._unknown(listed, error)

    def _count(self, errors: list[TerrariumError]) -> None:
        """A service that keeps failing is not tried on every run. Stored answers still serve."""
        if faulty := next((each for each in errors if isinstance(each, ScanError)), None):
            raise faulty
        failure = next((e for e in errors if not isinstance(e, Halt) or e.status == "paused"), None)
        self._failures = self._failures + 1 if failure else 0
        if self._failures >= FAILURES_IN_A_ROW:
            self.spending.withdrawn = self.spending.withdrawn or str(failure)


def _obstacle(path: Path) -> str | None:
    """Why nothing can be added to a run's file now."""
    if is_claimed(path):
        return LIVE
    return None if all(os.access(p, os.W_OK) for p in (path, path.resolve().parent)) else READ_ONLY


def answers_file(run: Summary) -> Path:
    name = content_hash([run.id, run.created, run.digest])[:32]
    return data_folder() / "answers" / f"{name}.jsonl"


class _AnswersAside:
    """The judge's replies about a read-only run, kept in the data folder so none is paid twice."""

    def __init__(self, run: Summary) -> None:
        self._path = answers_file(run)

    def read(self) -> Iterator[Finding]:
        for line in self._path.read_bytes().splitlines() if self._path.is_file() else ():
            with contextlib.suppress(msgspec.MsgspecError):  # A kill can cut a line short.
                if (finding := msgspec.json.decode(line, type=Finding)).kind == ANSWER:
                    yield finding

    def keep(self, *findings: Finding) -> None:
        try:
            for finding in findings:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("ab") as file:
                    file.write(b"\n" + msgspec.json.encode(finding))
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from error
