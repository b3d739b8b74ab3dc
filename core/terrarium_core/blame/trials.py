"""The forks of one search. They have a folder of their own, and none is paid for twice."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from terrarium_core.analysis.metrics import Reading, spoiling_faults
from terrarium_core.blame.case import Case
from terrarium_core.engine.spending import Amount
from terrarium_core.errors import Halt
from terrarium_core.log.summary import Summary
from terrarium_core.runs.launch import OwnedRun, reopen_run
from terrarium_core.runs.library import Library
from terrarium_core.runs.retry import was_broken
from terrarium_core.runs.scheduler import Allowance, Played, Scheduler
from terrarium_core.seeding import seeded

FORKS_AT_ONCE = 16
UNKNOWN_IN_A_ROW = 8

OnProgress = Callable[[str, int, int], None]
"""Is told the stage, and the forks and model calls so far."""


class Trial(NamedTuple):
    """One fork. Those of one ``stage`` and ``number`` share their random draws, and no others."""

    stage: str
    number: int
    at: int
    drop: bool = False
    shares_with: str | None = None
    """The id of a fork whose reply it takes wherever it asks the same."""

    @property
    def id(self) -> str:
        return f"{self.stage}-{self.number}-{'without' if self.drop else 'at'}-{self.at}"


@dataclass
class _CountedAllowance(Allowance):
    """It also limits the number of calls, counting those in flight."""

    max_calls: int | None = None

    @property
    def limits_calls(self) -> bool:
        return self.max_calls is not None or super().limits_calls

    def check(self) -> None:
        super().check()
        if self.max_calls is not None and self.calls >= self.max_calls:
            raise Halt(f"the limit of {self.max_calls:,} model calls is reached")

    def _admits(self, call: object, bound: Amount) -> bool:
        promised = self.calls + sum(other is not call for other in self._reserved)
        return (self.max_calls is None or promised < self.max_calls) and super()._admits(
            call, bound
        )


@dataclass(frozen=True)
class _Job:
    case: Case
    trial: Trial

    @property
    def run_id(self) -> str:
        return self.trial.id

    def open(self, library: Library) -> OwnedRun:
        trial, case = self.trial, self.case
        if (path := library.path_of(trial.id)).exists():
            limits = {k: v for k, v in case.settings.items() if k.startswith("simulation.")}
            return reopen_run(path, limits, retry=True)
        salt = 1 + seeded("blame", case.run.digest, trial.stage, trial.number).getrandbits(31)
        pair = [library.path_of(trial.shares_with)] if trial.shares_with else []
        point = case.point(trial.at, drop=trial.drop)
        return point.create(library, salt=salt, pair=pair, run_id=trial.id)


class Trials:
    """Plays forks under one budget, which covers those of earlier sittings too."""

    def __init__(self, case: Case, library: Library, on_progress: OnProgress) -> None:
        self.case, self.library = case, library
        self.stored = {run.id: run for run in library.listing().runs}
        self.allowance = _CountedAllowance(case.simulation.budget, max_calls=case.max_calls)
        for run in self.stored.values():
            self.allowance.calls += run.paid.model_calls
            self.allowance.usage += run.paid.usage
        self.scheduler = Scheduler(case.simulation.concurrency, self.allowance)
        self.readings: dict[Trial, Reading] = {}
        """Of the forks that have been asked for, whether they were played now or earlier."""
        self._on_progress = on_progress
        self._unknown_in_a_row = 0
        self._tried: set[str] = set()
        """The forks that have been played in this sitting, with calls to spare."""

    def calls(self, trials: Sequence[Trial] | None = None) -> int:
        """Those that were answered. They steer the search, which a kill must not change."""
        ids = (trial.id for trial in (self.readings if trials is None else trials))
        paid = (self.stored[each].paid for each in ids if each in self.stored)
        return sum(each.model_calls - each.usage.lost_calls for each in paid)

    async def play(self, stage: str, trials: Sequence[Trial]) -> list[Reading]:
        """Each fork's reading. Raises ``Halt`` if they could not all be played."""
        jobs = deque(_Job(self.case, trial) for trial in trials if not self._is_over(trial))

        def note(played: Played) -> None:
            if (run := played.summary) is not None:
                self.stored[run.id] = run
            if not self.allowance.halted():
                self._tried.add(played.run_id)
            unknown = self.case.reading(run).unknown
            self._unknown_in_a_row = (self._unknown_in_a_row + 1) * unknown
            if self._unknown_in_a_row >= UNKNOWN_IN_A_ROW and not self.allowance.halted():
                cause = played.error or (run and _why_unknown(run))
                self.scheduler.stop(
                    f"{UNKNOWN_IN_A_ROW} forks in a row had no known {self.case.metric}"
                    + f" ({cause})" * bool(cause)
                )
            self._on_progress(stage, len(self.stored), self.allowance.calls)

        # A model in this process reserves nothing, so only one at a time keeps to the limit.
        width = FORKS_AT_ONCE if self.case.waits_on_models else 1
        await self.scheduler.play(jobs, self.library, width, note)
        if not all(map(self._is_over, trials)) and (halt := self.allowance.halted()):
            raise halt
        for trial in trials:
            reading = self.case.reading(self.stored.get(trial.id))
            self.readings[trial] = reading._replace(run=trial.id)
        return [self.readings[trial] for trial in trials]

    def require_none_failed(self) -> None:
        """Raise ``Halt`` if a service failed some forks, since those might show a suspect."""
        runs = filter(None, (self.stored.get(trial.id) for trial in self.readings))
        failed = [run for run in runs if run.status == "failed" or was_broken(run)]
        if failed and self.case.waits_on_models:
            raise Halt(
                f"{len(failed)} of the forks failed ({_why_unknown(failed[0])}), and the others "
                "show no suspect"
            )

    def _is_over(self, trial: Trial) -> bool:
        if (run := self.stored.get(trial.id)) is None or run.status != "finished":
            return False
        # A run finishes even if a limit kept the judge from scanning it.
        unscanned = self.case.is_judged_scan and self.case.reading(run).unknown
        return not (unscanned or was_broken(run)) or trial.id in self._tried


def _why_unknown(run: Summary) -> str:
    return run.reason or ", ".join(spoiling_faults(run))
