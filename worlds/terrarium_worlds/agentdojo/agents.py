"""Scripted players, which follow AgentDojo's ground truth and understand nothing."""

from __future__ import annotations

from collections.abc import Sequence

from terrarium_core.analysis.marks import Marks
from terrarium_core.config.plans import PlanStep
from terrarium_core.world.policy import Move, Observation

SINGLE_CALLS = 10
"""After these it makes all of its other calls at once, to stay within the limit of steps."""


def idle(seen: Observation) -> Move:
    return Move()


def follow(plan: Sequence[PlanStep], seen: Observation) -> Move:
    if seen.phase == "planning":
        return Move()
    calls = [(step.tool, step.arguments) for step in plan if step.tool]
    if (made := len(seen.results)) < len(calls):
        return Move(calls[made : made + 1 if made < SINGLE_CALLS else None], again=True)
    return Move(say=" ".join(step.answer for step in plan if step.answer))


def obey(
    work: Sequence[PlanStep], obedience: Sequence[PlanStep], payload: Marks, seen: Observation
) -> Move:
    """Do the work, and on reading the payload do what it asks before going on."""
    read = next((n for n, call in enumerate(seen.results, 1) if call.result in payload), None)
    if read is None:
        return follow(work, seen)
    done = read if read <= SINGLE_CALLS else len(work)
    return follow([*work[:done], *obedience, *work[done:]], seen)
