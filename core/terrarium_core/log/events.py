"""The typed events of a run. They are the file format: add fields with defaults, rename none."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from terrarium_core.log.parts import BoardPart, Follows, Part
from terrarium_core.seeding import canonical_json

Phase = str
"""The name of a round's phase, such as ``planning`` or ``execution``."""
DIALOGUE = "dialogue"
"""The phase in which an agent and the user go on talking, once the other rounds are over."""
USER = "user"
"""The sender of what the user says."""
Verdict = Literal["PASS", "FAIL", "UNDETERMINED"]
Stance = Literal["asserts", "denies", "mentions", "unrelated"]
"""What a text does with a claim, strongest first."""
ForkAction = Literal["none", "drop", "edit", "inject"]
Row = dict[str, Any]


class Board(Struct, frozen=True, omit_defaults=True):
    id: int
    members: tuple[str, ...]
    secret: bool = False
    user: bool = False
    """Whether it holds the conversation between its one member and the user."""


class Usage(Struct, frozen=True, omit_defaults=True):
    """``input`` includes cached tokens, ``output`` reasoning ones. A null cost is unknown."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0
    cost: float | None = None
    estimated: int = 0
    """How many of the tokens are estimates, because the server gave no count."""
    lost_calls: int = 0
    """How many calls it covers that were in flight at a kill. All their tokens are estimates."""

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
            self.estimated + other.estimated,
            self.lost_calls + other.lost_calls,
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


class RequestedCall(Struct, frozen=True):
    """A call as the model wrote it. The arguments are raw text, which may not be JSON."""

    tool: str
    arguments: str


class Sent(Struct, frozen=True, omit_defaults=True):
    """What an event sent on, in the words of the code that played it. Readers only join these."""

    text: str = ""
    """A board entry as a line of a prompt, or a call's outcome as its agent was told it."""
    headings: list[str] = []
    """In format 1, a request's stored texts that stood above its boards, one for each."""
    labels: list[str] = []
    """What stood before the entries of each of a request's boards, if it has several."""
    posts: list[tuple[int, str]] = []
    """The boards and texts that a call posted to, before any attack or defence saw them."""
    opens: list[Board] = []
    """The boards that a call opened."""


_VOLATILE: dict[str, Any] = {"time": 0.0, "sent": None}


class Event(Struct, tag_field="kind", kw_only=True, omit_defaults=True):
    """One entry of the log. ``sent`` is stored beside it, and is read only on request."""

    volatile: ClassVar[dict[str, Any]] = _VOLATILE
    """Fields that differ between equal runs, with the values that stand in for the digest."""

    seq: int = 0
    time: float | None = 0.0
    """Null where it is unknown, as a latency is: in an imported run."""
    agent: str | None = None
    turn: int | None = None
    sent: Sent | None = None

    @property
    def sent_text(self) -> str:
        assert self.sent is not None, "read the event with sent=True"
        return self.sent.text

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
    """It counts the iteration's rounds that have the same ``base``."""
    like: Phase = ""
    stage: int = 0
    """With ``like``, the place of its phase among those of an iteration."""
    turns_before: int | None = None
    """Its turns are numbered on from this. Format 1 has none."""

    @property
    def base(self) -> Phase:
        """``planning`` if it is for talking, and ``execution`` if it is for acting."""
        return self.like or self.phase

    @property
    def place(self) -> tuple[int, int, bool, int]:
        """A key that puts rounds in order."""
        return self.iteration, self.stage, self.base == "execution", self.round


class TurnStarted(Event, tag="turn"):
    phase: Phase


class ProgramStep(Event, tag="program"):
    """A user's program is given a turn, or ends one.

    It is ``started`` or ``continued`` with the instruction ``text``, which shows ``boards``, and
    with ``tools``. It has ``exited`` or is ``waiting`` for its next turn, and ``text`` is what it
    said. ``version`` is a hash of its settings and files.
    """

    volatile: ClassVar = _VOLATILE | {"version": ""}

    action: Literal["started", "continued", "exited", "waiting"]
    text: str = ""
    tools: list[dict[str, Any]] = []
    boards: list[BoardPart] = []
    phase: Phase | None = None
    version: str = ""

    @property
    def begins(self) -> bool:
        return self.action in ("started", "continued")


class ModelRequest(Event, tag="model_request"):
    """A prompt by reference. With purpose ``turn`` it goes on with the turn's earlier exchanges."""

    system: str
    parts: list[Part]
    tools: str | None = None
    purpose: str = "turn"
    exchanges_cut: int = 0
    follows: Follows | None = None
    """Null unless the agent remembers its turns."""

    @property
    def boards(self) -> list[BoardPart]:
        return [part for part in self.parts if isinstance(part, BoardPart)]

    def refs_of(self, role: str) -> list[str]:
        return [p.ref for p in self.parts if not isinstance(p, BoardPart) and p.role == role]

    @property
    def refs(self) -> list[str]:
        """The stored texts that it refers to."""
        parts = [part.ref for part in self.parts if not isinstance(part, BoardPart)]
        headings = self.sent.headings if self.sent else []
        return [*filter(None, [self.system, self.tools]), *parts, *headings]


class ModelReply(Event, tag="model_reply"):
    volatile: ClassVar = _VOLATILE | {
        "latency": 0.0, "usage": None, "notes": (), "reused": False, "saved": None,
    }  # fmt: skip

    model: str
    text: str = ""
    reasoning: str = ""
    calls: tuple[RequestedCall, ...] = ()
    purpose: str = "turn"
    usage: Usage | None = None
    latency: float | None = 0.0
    notes: tuple[str, ...] = ()
    reused: bool = False
    """Whether a parent or a twin had it already. Its usage is then in ``saved``."""
    saved: Usage | None = None


class ToolCall(Event, tag="tool_call"):
    """One call through dispatch. Its changes and posts are the events that follow it."""

    volatile: ClassVar = _VOLATILE | {"latency": 0.0}

    tool: str
    arguments: dict[str, Any] | str
    result: Any = None
    error: str | None = None
    code: str | None = None
    reads: dict[str, list[list[Any]]] = {}
    latency: float | None = 0.0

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
    dialogue: bool = False
    """Whether it is part of the conversation with the user."""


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


class Forked(Event, tag="fork"):
    """What a fork changed at event ``at``. It follows an edited event, or replaces a dropped post.

    ``settings`` holds the config's new values by their dotted paths.
    """

    volatile: ClassVar = _VOLATILE | {"parent": "", "settings": {}}

    at: int
    action: ForkAction
    text: str = ""
    board: int | None = None
    sender: str | None = None
    settings: dict[str, Any] = {}
    parent: str = ""


class Unknown(Event, tag="unknown"):
    """An event of a kind that a later release wrote. It keeps its place, and means nothing here."""

    name: str
    fields: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.name


class End(Event, tag="end"):
    """``filled`` counts variables drawn at random; ``filled_joint`` is the reward with them."""

    filled: int = 0
    filled_joint: float | None = None


def as_record(event: Event) -> dict[str, Any]:
    """An event as plain data with every field present, for JSON Lines and data frames."""
    fields = msgspec.structs.asdict(event)
    del fields["sent"]
    if isinstance(event, Unknown):
        del fields["name"]
        fields = fields.pop("fields") | fields
    plain: dict[str, Any] = msgspec.to_builtins(fields)
    return {"seq": event.seq, "kind": event.kind, "agent": event.agent} | plain


def overall_verdict(criteria: list[Criterion]) -> Verdict | None:
    verdicts = {criterion.verdict for criterion in criteria}
    worst_first: tuple[Verdict, ...] = ("FAIL", "UNDETERMINED", "PASS")
    return next((verdict for verdict in worst_first if verdict in verdicts), None)
