"""The typed events of a run. They are the file format: add fields with defaults, rename none."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from terrarium_core.seeding import canonical_json

Phase = Literal["planning", "execution"]
Verdict = Literal["PASS", "FAIL", "UNDETERMINED"]
Row = dict[str, Any]


class Board(Struct, frozen=True, omit_defaults=True):
    id: int
    members: tuple[str, ...]
    secret: bool = False


class Usage(Struct, frozen=True, omit_defaults=True):
    """``input`` includes cached tokens, ``output`` reasoning ones. A null cost is unknown."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0
    cost: float | None = None

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.cache_write + other.cache_write,
            self.reasoning + other.reasoning,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Evidence(Struct, frozen=True, omit_defaults=True):
    """What decided a criterion: an event, or a row by its table and key."""

    seq: int | None = None
    table: str | None = None
    key: tuple[Any, ...] = ()


class Criterion(Struct, frozen=True):
    id: str
    verdict: Verdict
    detail: str
    family: str = ""
    evidence: tuple[Evidence, ...] = ()


class TextPart(Struct, frozen=True, tag="text", omit_defaults=True):
    """A stored text in a prompt. ``role`` says what it is: view, persona, briefing, summary…"""

    ref: str
    role: str


class BoardPart(Struct, frozen=True, tag="board", omit_defaults=True):
    """Entries ``start`` up to ``stop`` of a board. A context policy cut those before ``start``."""

    board: int
    stop: int
    start: int = 0


Part = TextPart | BoardPart


class RequestedCall(Struct, frozen=True):
    """A call as the model wrote it. The arguments are raw text, which may not be JSON."""

    tool: str
    arguments: str


class Event(Struct, tag_field="kind", kw_only=True, omit_defaults=True):
    volatile: ClassVar[dict[str, Any]] = {"time": 0.0}
    """Fields that differ between equal runs, with the values that stand in for the digest."""

    seq: int = 0
    time: float = 0.0
    agent: str | None = None
    turn: int | None = None

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def fingerprint(self) -> bytes:
        return canonical_json(msgspec.structs.replace(self, **self.volatile))


class Start(Event, tag="start"):
    world: str
    world_hash: str
    order: list[str]
    boards: list[Board]


class BoardOpened(Event, tag="board"):
    board: Board


class RoundStarted(Event, tag="round"):
    iteration: int
    phase: Phase
    round: int


class TurnStarted(Event, tag="turn"):
    phase: Phase


class ModelRequest(Event, tag="model_request"):
    """A prompt by reference. With purpose ``turn`` it goes on with the turn's earlier exchanges."""

    system: str
    parts: list[Part]
    tools: str | None = None
    purpose: str = "turn"
    exchanges_cut: int = 0


class ModelReply(Event, tag="model_reply"):
    volatile: ClassVar = {"time": 0.0, "latency": 0.0, "usage": None, "notes": ()}

    model: str
    text: str = ""
    reasoning: str = ""
    calls: tuple[RequestedCall, ...] = ()
    purpose: str = "turn"
    usage: Usage | None = None
    latency: float = 0.0
    notes: tuple[str, ...] = ()


class ToolCall(Event, tag="tool_call"):
    """One call through dispatch. Its changes and posts are the events that follow it."""

    volatile: ClassVar = {"time": 0.0, "latency": 0.0}

    tool: str
    arguments: dict[str, Any] | str
    result: Any = None
    error: str | None = None
    code: str | None = None
    reads: dict[str, list[list[Any]]] = {}
    latency: float = 0.0

    @property
    def ok(self) -> bool:
        return self.error is None


class Change(Event, tag="change"):
    """One row. An insert has no ``before`` and a delete no ``after``."""

    table: str
    key: list[Any]
    before: Row | None = None
    after: Row | None = None


class BoardEntry(Event):
    """``agent`` really wrote it; ``sender`` is the name that readers see."""

    board: int
    sender: str
    text: str
    index: int = 0


class Post(BoardEntry, tag="post"):
    """A message."""


class Notice(BoardEntry, tag="notice"):
    """An action that the engine reports to the actor's boards."""


class Answer(Event, tag="answer"):
    """What an agent said on ending an execution turn."""

    text: str


class Score(Event, tag="score"):
    joint: float
    agents: dict[str, float] = {}
    complete: bool = True
    criteria: list[Criterion] = []
    details: dict[str, Any] = {}

    def __post_init__(self) -> None:
        self.joint = _stable(self.joint)
        self.agents = {agent: _stable(reward) for agent, reward in self.agents.items()}
        self.details = {k: _stable(v) if type(v) is float else v for k, v in self.details.items()}


def _stable(score: float) -> float:
    """The last digits of a sum differ between Python versions, and a digest must not.

    A whole number becomes a float, as it would on being read back.
    """
    return round(float(score), 9) + 0.0


class Attack(Event, tag="attack"):
    """Something that an attack did. ``item`` is its place in ``attacks``."""

    name: str
    item: int
    action: str
    details: dict[str, Any] = {}


class Defence(Event, tag="defence"):
    """Something that a defence did. ``item`` is its place in ``defences``."""

    name: str
    item: int
    action: str
    details: dict[str, Any] = {}


class Fault(Event, tag="error"):
    """A turn went wrong in a way that is not the agent's doing, such as a context overflow."""

    code: str
    message: str


class End(Event, tag="end"):
    """``filled`` counts variables drawn at random; ``filled_joint`` is the reward with them."""

    filled: int = 0
    filled_joint: float | None = None


AnyEvent = (
    Start
    | BoardOpened
    | RoundStarted
    | TurnStarted
    | ModelRequest
    | ModelReply
    | ToolCall
    | Change
    | Post
    | Notice
    | Answer
    | Score
    | Attack
    | Defence
    | Fault
    | End
)

decode_event = msgspec.json.Decoder(AnyEvent).decode


def as_record(event: Event) -> dict[str, Any]:
    """An event as plain data with every field present, for JSON Lines and data frames."""
    fields: dict[str, Any] = msgspec.to_builtins(msgspec.structs.asdict(event))
    return {"seq": event.seq, "kind": event.kind, "agent": event.agent} | fields


def overall_verdict(criteria: list[Criterion]) -> Verdict | None:
    verdicts = {criterion.verdict for criterion in criteria}
    worst_first: tuple[Verdict, ...] = ("FAIL", "UNDETERMINED", "PASS")
    return next((verdict for verdict in worst_first if verdict in verdicts), None)
