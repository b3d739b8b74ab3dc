"""One place in a grid of runs: its state, and what it says of each metric."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from terrarium_core.analysis import metrics
from terrarium_core.analysis.metrics import OUTCOMES, UNKNOWN, Reading
from terrarium_core.log.faults import may_pass
from terrarium_core.log.summary import Summary

State = Literal["finished", "undetermined", "failed", "unfinished", "running", "waiting"]


@dataclass(frozen=True)
class Cell:
    """One play of one condition on one seed."""

    run_id: str
    seed: int
    summary: Summary | None
    error: str | None = None
    repeat: int = 1
    expected: tuple[str, ...] = ()
    """Metrics that are unknown if it lacks them, as an imported run may lack its score."""
    outdated: bool = False
    """Whether others have since been graded in another way."""

    @cached_property
    def counts(self) -> bool:
        return self.summary is not None and metrics.counts(self.summary) and not self.outdated

    @cached_property
    def state(self) -> State:
        run = self.summary
        if run is not None and run.status == "finished":
            unsettled = any(
                self.readings[name].unknown for name in OUTCOMES if name in self.readings
            )
            return "undetermined" if unsettled or not self.counts else "finished"
        if run is not None and run.live:
            return "running"
        if self.error is not None or (run is not None and run.status == "failed"):
            return "failed"
        return "waiting" if run is None else "unfinished"

    @property
    def reason(self) -> str | None:
        run = self.summary
        if run is not None and run.status == "finished":
            if self.outdated:
                return "others were graded in another way; grade the whole sweep"
            spoiling = metrics.spoiling_faults(run)
            return f"met the fault {', '.join(spoiling)}" if spoiling else None
        return self.error or (run.reason if run else None)

    @property
    def is_owed(self) -> bool:
        """Whether sweeping again would play it, or some of it."""
        run = self.summary
        return run is None or run.status != "finished" or any(map(may_pass, run.faults or {}))

    @property
    def lacks_a_task(self) -> bool:
        run = self.summary
        return run is not None and run.is_imported and "task" not in (run.labels or {})

    @property
    def sample(self) -> str | None:
        """What the records of one imported trial have in common."""
        return self.summary.hashes.get("sample") if self.summary else None

    @property
    def attack_outcome(self) -> str | None:
        return metrics.attack_outcome(self.summary) if self.summary else None

    @cached_property
    def measured(self) -> dict[str, Reading]:
        found = metrics.measured(self.summary) if self.summary else {}
        return dict.fromkeys(self.expected, UNKNOWN) | found

    @cached_property
    def readings(self) -> dict[str, Reading]:
        return self.measured if self.counts else dict.fromkeys(self.measured, UNKNOWN)

    @cached_property
    def values(self) -> dict[str, float]:
        """The metrics that are known."""
        known = ((name, each.value) for name, each in self.readings.items() if not each.unknown)
        return {name: value for name, value in known if value is not None}
