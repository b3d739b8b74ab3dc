"""What a world's rule-based agents see, and what they answer."""

from __future__ import annotations

import random
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from terrarium_core.config.plans import PlanStep
from terrarium_core.log.events import DIALOGUE, Board, BoardEntry, Phase, ToolCall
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
    cache: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)
    """Shared by a run's turns. It is not stored, so it is only for what can be worked out again."""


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


def in_conversation(plan: list[PlanStep], follower: Callable[[list[PlanStep]], Policy]) -> Policy:
    """A lone agent that plays its plan up to each answer, and goes on when the user replies."""
    ends = [place + 1 for place, step in enumerate(plan[:-1]) if step.answer is not None]
    stretches = [follower(plan[a:b]) for a, b in pairwise([0, *ends, len(plan)])]

    def play(seen: Observation) -> Move:
        replies = seen.iteration - 1 + (seen.round if seen.phase_name == DIALOGUE else 0)
        # Each stretch starts afresh, whatever the view says of the earlier ones.
        fresh = replace(seen, iteration=1, view={})
        return stretches[replies](fresh) if replies < len(stretches) else Move()

    return play if ends else stretches[0]
