"""What a world's rule-based agents see, and what they answer."""

from __future__ import annotations

import random
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from terrarium_core.config.plans import PlanStep
from terrarium_core.log.events import Board, BoardEntry, Phase, ToolCall
from terrarium_core.world.tools import ToolSpec


@dataclass(frozen=True)
class Observation:
    """The prompt as data, for rule-based agents. It holds nothing that a model would not see."""

    agent: str
    phase: Phase
    """``planning`` or ``execution``. ``phase_name`` is what the protocol or the config calls it."""
    iteration: int
    round: int
    rounds: int
    view: dict[str, Any]
    boards: dict[Board, list[BoardEntry]]
    briefing: str
    tools: list[ToolSpec]
    results: list[ToolCall]
    """This turn's calls so far."""

    rng: random.Random
    phase_name: str = ""
    team: Container[str] = ()
    """The agents' names, by which to tell a statement about one from other words."""


@dataclass(frozen=True)
class Move:
    """What a rule-based agent does. With ``again`` it is asked once more, with the results."""

    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    say: str = ""
    again: bool = False


Policy = Callable[[Observation], Move]


def own_steps(plan: Sequence[PlanStep], seen: Observation) -> Move:
    """The agent's whole share of a plan, in its first turn to act. It waits for nobody."""
    if seen.phase == "planning" or seen.iteration > 1:
        return Move()
    steps = [step for step in plan if step.agent == seen.agent]
    answers = [step.answer for step in steps if step.answer is not None]
    return Move([(s.tool, s.arguments) for s in steps if s.tool], answers[-1] if answers else "")
