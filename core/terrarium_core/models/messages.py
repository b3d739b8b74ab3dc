"""What passes between the engine and whatever answers for an agent."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from terrarium_core.log.events import ToolCall, Usage
from terrarium_core.log.summary import ANSWERED_AS
from terrarium_core.seeding import seeded
from terrarium_core.world.policy import Move, Observation
from terrarium_core.world.tools import ToolSpec

PLAYING = ("turn", "summary")


class ToolUse(Struct, frozen=True):
    """``arguments`` is raw text, kept even when it is not JSON."""

    id: str
    tool: str
    arguments: str


class Reply(Struct, omit_defaults=True):
    """One answer, as it is recorded. A resumed run needs nothing else from the provider."""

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
    """Set exactly when a real model was asked. It has no tokens if the server refused."""

    latency: float = 0.0
    notes: list[str] = []
    """Retries, dropped parameters and the like. They are outside the digest."""
    answered_as: str = ""
    """The name that the server gave, if that is another model than the one asked for."""
    asked: str = ""
    """A hash of the request, which the engine fills in."""
    question: str = ""
    """A hash of the request with its place and its model, by which a fork or a twin finds it."""
    reused: bool = False
    """Whether another run paid for it."""
    prompt_size: int = 0
    """The bytes of the request, which the pool fills in, to check the next one's token count."""

    @property
    def author(self) -> str:
        """Its model, with the name that the server gave if that is another."""
        return self.model + f"{ANSWERED_AS}{self.answered_as}" * bool(self.answered_as)


@dataclass(frozen=True)
class Exchange:
    """A reply and the outcome of each of its calls, in the same order."""

    reply: Reply
    results: list[ToolCall]


@dataclass(frozen=True)
class EarlierTurn:
    """A turn that an agent remembers, in the terms of a ``Request``."""

    opening: list[str]
    shared: int
    exchanges: list[Exchange]


@dataclass(frozen=True)
class Request:
    """``opening`` joins up into this turn's message from the user, and ``exchanges`` follow it.

    Its first ``shared`` blocks will begin later prompts too. ``earlier`` turns come before it all.
    """

    system: str
    opening: list[str]
    shared: int = 0
    tools: list[ToolSpec] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    earlier: Sequence[EarlierTurn] = ()
    observation: Observation | None = None
    steer: Callable[[Observation, Move], Move] = lambda seen, move: move
    """What attacks make of a rule-based agent's move, as such an agent reads no briefing."""
    purpose: str = "turn"
    sample: int = 0
    """It differs between seeds, repeats and a fork's repeats, and is the same for twins.

    A provider with a seed of its own must mix this in, or they would all draw one sample.
    """

    @property
    def content(self) -> list[object]:
        """All that it says to a model, apart from that model's own earlier replies."""
        results = [[call.sent_text for call in each.results] for each in self.all_exchanges]
        earlier = (turn.opening for turn in self.earlier)
        return [self.system, self.opening, self.tools, results, *earlier]

    def can_reuse(self, reply: Reply) -> bool:
        """Whether a reply to an earlier request with the same ``content`` answers this one."""
        return True

    @property
    def all_openings(self) -> list[str]:
        return [*(text for turn in self.earlier for text in turn.opening), *self.opening]

    @property
    def all_exchanges(self) -> list[Exchange]:
        return [*(each for turn in self.earlier for each in turn.exchanges), *self.exchanges]

    @property
    def is_play(self) -> bool:
        """Whether it is an agent's own, and not a judge's, a monitor's or a survey's."""
        return self.purpose in PLAYING

    def seed(self, written: int) -> int:
        """A config's sampling seed with ``sample`` mixed in, in a range that every API takes."""
        return seeded("sampling", written, self.sample).getrandbits(31) if self.sample else written
