"""Was it that message? Edited forks beside unedited ones, and the difference between them."""

from __future__ import annotations

import contextlib
import statistics
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from terrarium_core.analysis.statistics import paired_difference, rate_difference
from terrarium_core.engine.prepare import check_scenario
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError, RunError
from terrarium_core.log.summary import Summary
from terrarium_core.models.outside import is_outside
from terrarium_core.runs.forks import ForkPoint
from terrarium_core.runs.launch import OwnedRun
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import stopping_on_signals
from terrarium_core.runs.scheduler import Played, Scheduler

MAX_REPEATS = 1000
FORKS_AT_ONCE = 16
ATTACK_MEASURES = ("exposed_share", "repeated_share", "leaks", "coalition_advantage")
_RATES = ("pass_rate", "breach_rate")


class Difference(Struct, frozen=True):
    """The means of ``n`` pairs, and edited minus unedited with its 95% interval."""

    n: int
    edited: float
    unedited: float
    difference: float
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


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
        return [pair for pair in self.pairs if all(map(_is_sound, pair))]

    @property
    def repeats_differ(self) -> bool:
        return len({(a.digest, b.digest) for a, b in self.counted}) > 1

    @property
    def differences(self) -> dict[str, Difference]:
        """By measure. The first is the run's own result: its pass rate or its joint reward."""
        measured = [(_measures(a), _measures(b)) for a, b in self.counted]
        found = {}
        for name in dict.fromkeys(name for pair in measured for each in pair for name in each):
            if values := [(a[name], b[name]) for a, b in measured if name in a and name in b]:
                found[name] = _difference(name, values)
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
            "model_calls": sum(run.model_calls for pair in self.pairs for run in pair),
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
    jobs = [_Repeat(point, n, edited) for n in range(1, repeat + 1) for edited in (True, False)]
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
    edited: bool

    @property
    def run_id(self) -> str:
        return f"{self.arm} {self.number}"

    @property
    def arm(self) -> str:
        return "edited" if self.edited else "unedited"

    def open(self, library: Library) -> OwnedRun:
        labels = {"repeat": self.number, "arm": self.arm}
        return self.point.create(library, edited=self.edited, salt=self.number, labels=labels)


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


def _is_sound(run: Summary) -> bool:
    # An overflow may be the very effect that is being measured.
    return run.status == "finished" and not run.met_outside_fault


def _measures(run: Summary) -> dict[str, float]:
    passed = {"PASS": 1.0, "FAIL": 0.0}.get(run.verdict or "")
    found = {"pass_rate": passed, "joint_reward": run.joint_reward}
    found["normalized_score"] = run.normalized_score
    for attack in run.attacks or []:
        name = f"{attack.get('type')}[{attack.get('item')}]"
        if attack.get("outcome") not in ("errored", "undetermined"):
            found[f"{name}.breach_rate"] = float(attack.get("outcome") == "breached")
        found |= {f"{name}.{key}": attack.get(key) for key in ATTACK_MEASURES}
    return {name: value for name, value in found.items() if value is not None}


def _difference(name: str, values: list[tuple[float, float]]) -> Difference:
    edited, unedited = zip(*values, strict=True)
    if name.endswith(_RATES):
        estimate = rate_difference(edited, unedited, paired=True)
    else:
        estimate = paired_difference(edited, unedited)
    a, b = statistics.fmean(edited), statistics.fmean(unedited)
    return Difference(len(values), a, b, estimate.value or 0.0, estimate.low, estimate.high)
