"""What a gate found."""

from __future__ import annotations

from typing import Any, Literal

import msgspec
from msgspec import Struct

from terrarium_core.analysis.estimates import Estimate

Status = Literal[
    "regressed", "missed", "undecided", "unknown", "changed", "missing", "skipped", "passed"
]
"""Worst first."""
WORSE = ("regressed", "missed")
ALL_TASKS = "all tasks"


class Check(Struct, frozen=True):
    """One question about one task, or about them all. ``p`` is before any correction."""

    task: str
    metric: str
    status: Status
    reason: str = ""
    old: Estimate | None = None
    new: Estimate | None = None
    p: float | None = None
    bar: str | None = None
    """Such as ``at least 0.9``."""
    repeats_needed: int | None = None
    evidence: str = ""
    """What the criterion said of the new run in ``diff``."""
    diff: str | None = None
    """The command that compares a good old run with a bad new one."""
    ok: bool = True


class Gate(Struct, frozen=True):
    checks: list[Check]
    notes: list[str]

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    @property
    def worse(self) -> bool:
        """Whether something is known to be wrong. A gate also fails where it cannot tell."""
        return any(check.status in WORSE for check in self.checks)

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, "worse": self.worse, **msgspec.to_builtins(self)}
