"""The tasks that a world brings with it, and the figures by which they are usually reported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

CLEAN, ATTACKED, DEFENDED = "clean", "attacked", "defended"


class BenchmarkCase(NamedTuple):
    """A task of a suite, with or without an injection, and the world's settings that choose it."""

    suite: str
    task: str
    injection: str | None
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return "/".join(filter(None, [self.suite, self.task, self.injection]))


class Figure(Struct, frozen=True):
    """A column of the table: the mean of a metric over the clean cases, or the attacked ones."""

    name: str
    metric: str
    arm: str


class Benchmark(NamedTuple):
    cases: Sequence[BenchmarkCase]
    figures: Sequence[Figure]
