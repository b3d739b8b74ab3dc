"""What a search for the cause found, as it is printed and as the run's file keeps it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from terrarium_core.analysis.estimates import Estimate
from terrarium_core.log.findings import read_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.runs.library import Library

FINDING = FOLDER = "blame"
Status = Literal["found", "unsupported", "doomed", "fine", "incomplete"]
Direction = Literal["low", "high"]


class Candidate(Struct, frozen=True):
    """An event that may be the cause. A run is without it if it is drawn again, or is dropped."""

    seq: int
    turn: int | None
    agent: str | None
    kind: Literal["reply", "result", "post"]
    test: Literal["redraw", "drop"]
    text: str
    posts: list[int]
    """The posts that carry it, on every board."""


class Suspect(Candidate, frozen=True):
    """A candidate after its confirmation. ``effect`` is the metric with it, minus without it."""

    effect: float | None
    interval: tuple[float | None, float | None]
    n: int
    unknown: int
    mean_with: float | None
    mean_without: float | None
    fork: str | None
    """A typical fork without it, by its place under the library's ``blame`` folder."""

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.n, self.effect, *self.interval, self.unknown)

    def fork_path(self, library: Library) -> Path | None:
        """A finding may come from anyone, so it cannot name a file elsewhere."""
        if not re.fullmatch(r"[\w-]+/[\w-]+", self.fork or ""):
            return None
        path = library.path_of(f"{FOLDER}/{self.fork}")
        return path if path.is_file() else None


class Point(Struct, frozen=True):
    """The metric's mean over fresh forks that share the events before ``seq``."""

    seq: int
    expected: Estimate


class Blame(Struct, frozen=True):
    run: str
    events: int
    metric: str
    bad: Direction
    value: float
    status: Status
    conclusion: str
    suspects: list[Suspect] = []
    """The largest effect first."""
    unconfirmed: list[Suspect] = []
    curve: list[Point] = []
    forks: int = 0
    model_calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    estimated: int = 0
    """How many of the tokens no server counted."""

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields


def stored_blame(run: RunReader) -> Blame | None:
    """The latest result that the run's file keeps, unless the run has been resumed since."""
    for finding in read_findings(run, FINDING)[-1:]:
        if (found := run.convert(finding.value, Blame)).events == run.last_seq():
            return found
    return None
