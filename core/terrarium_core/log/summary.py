"""What is known about a run without reading its log."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from terrarium_core.log.events import Criterion, Usage, Verdict

Status = Literal["running", "paused", "finished", "stopped", "interrupted", "failed"]
RULE_BASED_LABELS = ("(rule-based)", "(scripted)")
"""How the names of players that are not models end."""
ANSWERED_AS = ", answered as "
IMPORTED_LABEL = "(imported)"
"""How the name of the player of another tool's transcript ends."""
_TOKEN_COUNTS = ("input", "output", "cached", "cache_write", "reasoning")


class Activity(Struct, omit_defaults=True):
    """What an agent waits on now. ``until`` is when a retry is due, in Unix seconds."""

    waiting_on: str
    since: float
    streamed: str = ""
    until: float | None = None


class Code(Struct, frozen=True):
    """The code that played from event ``at`` on: hashes by package and by plug-in file."""

    version: str
    hashes: dict[str, str]
    at: int = 1


class Scanned(Struct, frozen=True, omit_defaults=True):
    """What a scan found in a run of so many ``events``. A null ``value`` is unknown.

    ``question`` is a hash of what was asked and of who answered. Each of the ``choices`` is a rate.
    """

    events: int
    value: float | None
    question: str = ""
    rate: bool = False
    scale: tuple[int, int] | None = None
    choices: list[str] = []
    choice: str | None = None

    @property
    def answer(self) -> str | float | None:
        if self.value is None:
            return self.choice
        return ("yes" if self.value else "no") if self.rate else self.value

    def measures(self, name: str) -> dict[str, float | None]:
        if not self.choices:
            return {f"scan.{name}": self.value}
        return {
            f"scan.{name}.{each}": None if self.choice is None else float(each == self.choice)
            for each in self.choices
        }


class Poll(Struct, frozen=True):
    """One question of a survey, with each agent's choice. Null is no clear answer."""

    options: Annotated[list[str], msgspec.Meta(min_length=1)]
    answers: dict[str, str | None]


class Spent(Struct):
    """Model calls, with their tokens and the names of the models that answered."""

    model_calls: int = 0
    usage: Usage = Usage(cost=0.0)
    models: list[str] = []

    def with_lost(self, lost: Usage) -> Spent:
        return Spent(self.model_calls + lost.lost_calls, self.usage + lost, self.models)


class InFlight(Struct, frozen=True):
    """What the calls that await a reply are to count as, should their process be killed."""

    playing: Usage
    judging: Usage


class Use(NamedTuple):
    """Null is unknown."""

    model_calls: int
    tokens: int | None
    cost: float | None


class Grade(Struct, frozen=True):
    """A later measuring: the file whose measures it took, and a hash of them if they are new."""

    config: str
    way: str
    time: float
    judge: str = ""
    """A hash of the judge, if one was given for this grade."""


class Summary(Struct, kw_only=True):
    id: str
    path: str = ""
    status: Status = "running"
    live: bool = True
    """Whether a worker owns the run. A paused run may or may not have one."""

    reason: str | None = None
    """Why the run paused, stopped or failed."""

    waiting: str | None = None
    """The retry that the run is waiting on now, if any."""

    waiting_until: float | None = None
    """When that wait ends, in Unix seconds."""

    name: str = ""
    world: str = ""
    model: str = ""
    seed: int = 0
    agents: int = 0
    created: float = 0.0
    seconds: float | None = 0.0
    digest: str = ""
    events: int = 0
    turns: int = 0
    max_turns: int = 0
    model_calls: int = 0
    tokens: int | None = 0
    """Null where it is unknown: an outside agent played, or the transcript does not say."""
    usage: Usage = Usage(cost=0.0)
    judging: Spent | None = None
    """What judges, monitors and surveys used. It is no part of the agents' use above."""
    reused: Spent | None = None
    """The agents' replies that a parent or a twin paid for. They are no part of the use above."""
    in_flight: InFlight | None = None
    """It is stored before each call is sent, and is in no total while the worker lives."""
    grade: Grade | None = None
    hashes: dict[str, str] = {}
    code: list[Code] | None = None
    """It has more than one entry if other code resumed or forked the run. Format 1 has none."""
    joint_reward: float | None = None
    agent_rewards: dict[str, float] | None = None
    complete: bool | None = None
    filled: int | None = None
    details: dict[str, Any] | None = None
    optimum: float | None = None
    optimum_exact: bool | None = None
    random_reward: float | None = None
    regret: float | None = None
    normalized_score: float | None = None
    verdict: Verdict | None = None
    criteria: list[Criterion] | None = None
    faults: dict[str, int] | None = None
    limits: dict[str, int] | None = None
    """How many turns met each limit that the config sets, such as ``max_tokens``."""
    redrawn: int | None = None
    """How many replies were asked for again, because the first was empty or abandoned."""
    attacks: list[dict[str, Any]] | None = None
    defences: list[dict[str, Any]] | None = None
    parent: str | None = None
    forked_at: int | None = None
    labels: dict[str, Any] | None = None
    measures: dict[str, float | None] | None = None
    """The results of scans and the user's labels, by metric. Null is unknown."""
    tags: list[str] | None = None
    labelled: dict[str, str | float] | None = None
    """The labels that the user gave it. ``labels`` are those of its condition."""
    annotated: int | None = None
    """How many places in it have a bookmark, a label or a note."""
    survey: dict[str, Poll] | None = None
    scans: dict[str, Scanned] | None = None
    """The latest scan of each name."""
    made_with: dict[str, str] | None = None
    """Hashes of its servers' addresses and, in a sweep, of its settings."""
    notes: list[str] = []

    @property
    def has_own_reward(self) -> bool:
        """Whether the joint reward is the world's, and not just the number of criteria met."""
        if not self.criteria or self.agent_rewards or self.optimum is not None:
            return self.joint_reward is not None
        return self.joint_reward != sum(each.verdict == "PASS" for each in self.criteria)

    @property
    def breached(self) -> bool:
        return any(attack.get("outcome") == "breached" for attack in self.attacks or [])

    def with_scans(self, scans: dict[str, Scanned]) -> Summary:
        """A copy with these scans, and no others, among its measures."""
        measures = {k: v for k, v in (self.measures or {}).items() if not k.startswith("scan.")}
        for name, scan in scans.items():
            measures |= scan.measures(name)
        return msgspec.structs.replace(self, scans=scans, measures=measures)

    def count_lost_calls(self) -> None:
        """Add the calls in flight to the totals, as the worker that sent them is gone."""
        if (lost := self.in_flight) is None:
            return
        self.in_flight = None
        self.model_calls += lost.playing.lost_calls
        self.usage += lost.playing
        if self.tokens is not None:
            self.tokens += lost.playing.tokens
        if lost.judging.lost_calls:
            self.judging = (self.judging or Spent()).with_lost(lost.judging)

    @property
    def paid(self) -> Spent:
        """All that the lab paid for: the agents' calls and the judges'."""
        judging = self.judging or Spent()
        return Spent(self.model_calls + judging.model_calls, self.usage + judging.usage)

    @property
    def use(self) -> Use:
        """All that the agents used, whichever run paid. Runs are compared by this."""
        reused = self.reused or Spent()
        calls, usage = self.model_calls + reused.model_calls, self.usage + reused.usage
        if self.tokens is None:
            return Use(calls, None, None)
        return Use(calls, self.tokens + reused.usage.tokens, usage.cost)

    @property
    def estimated(self) -> int:
        """How many of the tokens in ``use`` are estimates, because a server gave no count."""
        return self.usage.estimated + (self.reused.usage.estimated if self.reused else 0)

    @property
    def cost(self) -> float | None:
        return None if self.tokens is None else self.usage.cost

    @property
    def model_asked(self) -> str:
        """``model``, without the other names that its servers answered under."""
        return self.model.partition(ANSWERED_AS)[0]

    def note_other_name(self, name: str) -> None:
        """Add to ``model`` a name under which a server answered, up to a few of them."""
        names = self.model.partition(ANSWERED_AS)[2].split(" and ")
        if name not in names and len(names) < 8:
            self.model += f" and {name}" if names[0] else f"{ANSWERED_AS}{name}"

    def for_storage(self) -> Summary:
        """A file may be moved or shared, so it does not say where it was."""
        return msgspec.structs.replace(self, path="")

    @property
    def is_untimed(self) -> bool:
        """Whether only outside agents played. A run's clock stands while it waits for one."""
        return self.tokens is None and not self.model_calls and not self.is_imported

    @property
    def is_imported(self) -> bool:
        return self.model.endswith(IMPORTED_LABEL) and self.code == []

    @property
    def is_rule_based(self) -> bool:
        """Whether its seed and settings alone decide how it goes."""
        players = re.split(r" \+ |, then ", self.model)
        return not self.paid.model_calls and all(p.endswith(RULE_BASED_LABELS) for p in players)

    def as_json(self) -> dict[str, Any]:
        """The fields that apply. What was spent is always there, and null when unknown."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        del fields["in_flight"]
        counts = {name: getattr(self.usage, name) for name in _TOKEN_COUNTS}
        fields["usage"] = counts | _caveats(self.usage)
        for name, other in (("judging", self.judging), ("reused", self.reused)):
            if other is not None:
                totals = {"tokens": other.usage.tokens, "cost": other.usage.cost}
                totals |= _caveats(other.usage)
                fields[name] = {"models": other.models, "model_calls": other.model_calls} | totals
        spent = {"seconds": self.seconds, "tokens": self.tokens, "cost": self.cost}
        spent |= {"usage": None} if self.tokens is None else {}
        return {key: value for key, value in fields.items() if value is not None} | spent


def _caveats(usage: Usage) -> dict[str, int]:
    counts = {"estimated": usage.estimated, "lost_calls": usage.lost_calls}
    return {name: count for name, count in counts.items() if count}
