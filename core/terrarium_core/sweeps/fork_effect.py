"""Was it that message? Edited forks beside unedited ones, and the difference between them."""

from __future__ import annotations

import asyncio
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from terrarium_core.analysis.statistics import paired_difference, rate_difference
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError
from terrarium_core.log.summary import Summary
from terrarium_core.models.outside import is_outside
from terrarium_core.models.pool import ModelPool
from terrarium_core.runs.forks import ForkPoint
from terrarium_core.runs.library import Library
from terrarium_core.runs.worker import Worker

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
    pool = ModelPool(point.scenario().stages[-1].source.config.simulation.concurrency)
    slots = asyncio.Semaphore(FORKS_AT_ONCE)

    async def play(number: int, edited: bool) -> Summary:
        async with slots:
            labels = {"repeat": number, "arm": "edited" if edited else "unedited"}
            owned = point.create(library, edited=edited, salt=number, labels=labels)
            summary = await Worker(owned, pool=pool).run()
        on_done()
        return summary

    try:
        forks = (play(n, edited) for n in range(1, repeat + 1) for edited in (True, False))
        played = await asyncio.gather(*forks)
    finally:
        await pool.close()
    pairs = list(zip(played[::2], played[1::2], strict=True))
    return Effect(point.parent.id, point.at, point.description, pairs)


def _check_unattended(scenario: Scenario) -> None:
    """Each of many forks would wait for a player who never comes."""
    scenario.check()
    for agent, role in scenario.stages[-1].roles.items():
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
