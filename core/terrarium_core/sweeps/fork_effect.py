"""Was it that message? Edited forks beside unedited ones, and the difference between them."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from terrarium_core.analysis.estimates import Estimate, estimate, mean
from terrarium_core.analysis.metrics import PASS_RATE, counts
from terrarium_core.analysis.statistics import ALPHA
from terrarium_core.engine.prepare import check_scenario
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError, RunError
from terrarium_core.log.summary import Summary
from terrarium_core.models.outside import is_outside
from terrarium_core.runs.forks import ForkPoint
from terrarium_core.runs.launch import OwnedRun, new_run_id
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import stopping_on_signals
from terrarium_core.runs.scheduler import Played, Scheduler
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.record import ARM
from terrarium_core.sweeps.results import Grid, Results

MAX_REPEATS = 1000
FORKS_AT_ONCE = 16


class Difference(Struct, frozen=True):
    """The means of ``n`` pairs, and edited minus unedited with its 95% interval.

    The interval covers whatever ``unknown`` forks could have given. ``significant`` allows for
    the number of measures, but for the first, which stands alone.
    """

    n: int
    edited: float | None
    unedited: float | None
    difference: float | None
    low: float | None
    high: float | None
    unknown: int
    significant: bool

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.n, self.difference, self.low, self.high, self.unknown)

    @property
    def excludes_zero(self) -> bool:
        return self.estimate.excludes_zero


@dataclass(frozen=True)
class Effect:
    parent: str
    forked_at: int
    edit: str
    pairs: list[tuple[Summary, Summary]]
    """An edited fork, and the unedited one that had the same random draws."""

    @property
    def counted(self) -> list[tuple[Summary, Summary]]:
        """A fork that was cut short or met a provider's fault says nothing about the edit."""
        return [pair for pair in self.pairs if all(map(counts, pair))]

    @property
    def repeats_differ(self) -> bool:
        return len({(a.digest, b.digest) for a, b in self.counted}) > 1

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """By metric, as a sweep has them. The first is the run's own result."""
        arms = zip(("edited", "unedited"), zip(*self.pairs, strict=True), strict=True)
        # A pair has the same random draws, so its number stands where a sweep has the seed.
        grid: Grid = [
            ({ARM: arm}, [Cell(run.id, n, run) for n, run in enumerate(runs)]) for arm, runs in arms
        ]
        results = Results.of(self.parent, list(range(len(self.pairs))), grid)
        names = sorted(results.metrics, key=lambda name: name not in (PASS_RATE, "joint_reward"))
        found = {}
        for place, name in enumerate(names):
            edited, unedited = (row.column(name) for row in results.rows)
            if edited and unedited:
                terms, scale = [[(1, edited), (-1, unedited)]], results.rows[0].scales[name]
                gap = estimate(terms, scale)
                corrected = estimate(terms, scale, ALPHA / (len(names) - 1)) if place else gap
                means = (mean(column, scale).value for column in (edited, unedited))
                found[name] = Difference(
                    gap.n,
                    next(means),
                    next(means),
                    gap.value,
                    gap.low,
                    gap.high,
                    gap.unknown,
                    corrected.excludes_zero,
                )
        return found

    def as_json(self) -> dict[str, Any]:
        differences = msgspec.to_builtins(self.differences)
        measure = next(iter(differences), None)
        first = differences.get(measure, {})
        return {
            "parent": self.parent,
            "forked_at": self.forked_at,
            "edit": self.edit,
            "repeat": len(self.pairs),
            "set_aside": len(self.pairs) - len(self.counted),
            "repeats_differ": self.repeats_differ,
            "measure": measure,
            "difference": first.get("difference"),
            "interval": [first.get("low"), first.get("high")],
            "differences": differences,
            "model_calls": sum(run.paid.model_calls for pair in self.pairs for run in pair),
            "edited": [edited.id for edited, _ in self.pairs],
            "unedited": [unedited.id for _, unedited in self.pairs],
        }


async def measure_effect(
    point: ForkPoint, library: Library, repeat: int, on_done: Callable[[], None] = lambda: None
) -> Effect:
    if not 2 <= repeat <= MAX_REPEATS:
        raise InputError(f"an interval needs from 2 to {MAX_REPEATS:,} repeats")
    for edited in (True, False):
        _check_unattended(point.scenario(edited=edited))
    names = [(new_run_id(point.parent.name), new_run_id(point.parent.name)) for _ in range(repeat)]
    jobs = [_Repeat(point, n, pair, run_id) for n, pair in enumerate(names, 1) for run_id in pair]
    ended: dict[str, Played] = {}

    def note(played: Played) -> None:
        ended[played.run_id] = played
        on_done()

    concurrency = point.scenario().revisions[-1].source.config.simulation.concurrency
    async with contextlib.aclosing(Scheduler(concurrency)) as scheduler:
        with stopping_on_signals(scheduler.stop):
            await scheduler.play(deque(jobs), library, FORKS_AT_ONCE, note)
    played = [_summary(ended.get(job.run_id), scheduler) for job in jobs]
    pairs = list(zip(played[::2], played[1::2], strict=True))
    return Effect(point.parent.id, point.at, point.description, pairs)


@dataclass(frozen=True)
class _Repeat:
    point: ForkPoint
    number: int
    pair: tuple[str, str]
    """The ids of the edited fork and the unedited one."""
    run_id: str

    def open(self, library: Library) -> OwnedRun:
        edited = self.run_id == self.pair[0]
        return self.point.create(
            library,
            edited=edited,
            salt=self.number,
            pair=list(map(library.path_of, self.pair)),
            run_id=self.run_id,
            labels={"repeat": self.number, "arm": "edited" if edited else "unedited"},
        )


def _summary(played: Played | None, scheduler: Scheduler) -> Summary:
    if played is None or played.summary is None:
        raise RunError(
            f"the forks were not all played: {played.error if played else scheduler.allowance.halt}"
        )
    return played.summary


def _check_unattended(scenario: Scenario) -> None:
    """Each of many forks would wait for a player who never comes."""
    check_scenario(scenario)
    for agent, role in scenario.revisions[-1].roles.items():
        if scenario.setup.mode == "turns" and is_outside(role.llm):
            raise InputError(
                f"{agent} is played from outside, so these forks cannot be repeated; first fork "
                f"with --set agents.{agent}.llm.provider=PROVIDER, then repeat from that fork"
            )
