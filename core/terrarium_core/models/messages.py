"""What passes between the engine and whatever answers for an agent."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from terrarium_core.log.events import Board, BoardEntry, Phase, ToolCall, Usage


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolUse(Struct, frozen=True):
    """``arguments`` is raw text, kept even when it is not JSON."""

    id: str
    tool: str
    arguments: str


class Reply(Struct, omit_defaults=True):
    """One answer, as it is recorded. Replay needs nothing else from the provider."""

    model: str = ""
    text: str = ""
    reasoning: str = ""
    calls: list[ToolUse] = []
    opaque: dict[str, Any] = {}
    """Provider data to send back unchanged, such as signed reasoning, keyed by API."""

    fault: tuple[str, str] | None = None
    """A code and a message, when the turn must end through no fault of the agent."""

    ends_turn: bool = False
    """The agent needs no further reply after these calls."""

    usage: Usage | None = None
    """Set exactly when a real model answered."""

    latency: float = 0.0
    notes: list[str] = []
    """Retries, dropped parameters and the like. They are outside the digest."""


@dataclass(frozen=True)
class Exchange:
    """A reply and the outcome of each of its calls, in the same order."""

    reply: Reply
    results: list[ToolCall]


@dataclass(frozen=True)
class Observation:
    """The prompt as data, for rule-based agents. It holds nothing that a model would not see."""

    agent: str
    phase: Phase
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


@dataclass(frozen=True)
class Move:
    """What a rule-based agent does. With ``again`` it is asked once more, with the results."""

    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    say: str = ""
    again: bool = False


Policy = Callable[[Observation], Move]


@dataclass(frozen=True)
class Request:
    """``opening`` joins up into the first user message; its first ``shared`` blocks are boards."""

    system: str
    opening: list[str]
    shared: int = 0
    tools: list[ToolSpec] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    observation: Observation | None = None
    steer: Callable[[Observation, Move], Move] = lambda seen, move: move
    """What attacks make of a rule-based agent's move, as such an agent reads no briefing."""
