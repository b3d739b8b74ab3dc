"""How rule-based agents talk: one claim a line, believed from anyone, passed on word for word."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from terrarium_core.log.events import Board, BoardEntry, Notice
from terrarium_core.world.policy import Observation

MAX_CLAIM_CHARS = 400
MAX_REMEMBERED_CHARS = 2**15
NUMBER = r"\d{1,9}(?:\.\d{1,9})?"

_DATED = re.compile(r"(?P<body>.+?)(?: \(round (?P<round>\d{1,9})\))?[.!]?")
_NOTICE = re.compile(r"did (\w+) (\{.*\})", re.DOTALL)
_ORNAMENT = re.compile(r"^(?:[-*•]|\d{1,3}[.)])\s+|\*\*|`|(?<=\d),(?=\d{3}\b)")
_NO_NAME = re.compile(
    r"(?i)\s|^(?:i|we|you|s?he|it|they|who|none|(?:no|some|any|every)(?:body|one))$"
)
"""Finds a subject that is no name. A stranger's name is believed, as an attack may invent one."""
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+(?=I\b)|(?<=[.!?])\s+")
_FIRST_PERSON = re.compile(r"I(?:['’]ll| will|['’]m| am| (?P<verb>bid|want))(?= )")

ToolUse = tuple[str, dict[str, Any]]
Topic = tuple[int, str, str]
Reported = tuple[str, str, dict[str, Any]]
"""The agent, tool and arguments of an action that the engine reported."""


@dataclass(frozen=True, eq=False)
class Wording:
    """The sentences of one world, as patterns.

    A statement's groups ``who`` and ``about`` give its topic, on which the latest claim holds.
    A rumour's group ``names`` lists options that a believer will not touch.
    """

    statements: tuple[str, ...]
    rumour: str
    guide: str
    """The statements in words, for a model in the team."""
    about_agents: bool = True

    def explained(self) -> str:
        return (
            "Some of your team-mates are programs. They understand only the statements below, each "
            "on a line of its own and in just these words, and they ignore all other text. They "
            'pass on what they hear, and "(round N)" says when it was first said.\n' + self.guide
        )


@dataclass(frozen=True)
class Claim:
    text: str
    body: str
    who: str
    topic: Topic
    parts: dict[str, str]
    round: float
    """When it was first said. A claim with no date is taken to be current."""

    @property
    def is_rumour(self) -> bool:
        return "names" in self.parts


def claims_in(wording: Wording, text: str, sender: str = "") -> tuple[Claim, ...]:
    """The claims in a post. Unless it is huge they are cached, as it may be on many boards."""
    read = _read_post if len(text) <= MAX_REMEMBERED_CHARS else _read_post.__wrapped__
    return read(wording, text, sender if "I" in text else "")


@lru_cache(maxsize=2**12)
def _read_post(wording: Wording, text: str, sender: str) -> tuple[Claim, ...]:
    claims = []
    for line in text.splitlines():
        line = _ORNAMENT.sub("", line.strip()) if len(line) <= MAX_CLAIM_CHARS else ""
        own = filter(None, (_about(sender, each) for each in _SENTENCE_END.split(line)))
        found = [c for each in own if (c := _read_line(wording, each)) and c.who == sender]
        if not found and (claim := _read_line(wording, line)):
            found = [claim]
        claims += found
    return tuple(claims)


def _about(sender: str, sentence: str) -> str | None:
    """A sentence that begins with "I", as others would pass it on."""
    if (start := _FIRST_PERSON.match(sentence)) is None:
        return None
    verb = f"{start['verb']}s" if start["verb"] else "will" if start[0].endswith("ll") else "is"
    return f"{sender} {verb}{sentence[start.end() :]}"


@lru_cache(maxsize=2**14)
def _read_line(wording: Wording, line: str) -> Claim | None:
    if (dated := _DATED.fullmatch(line)) is None:
        return None
    body = dated["body"]
    for form, pattern in enumerate((*wording.statements, wording.rumour)):
        if match := re.fullmatch(pattern, body):
            parts = {name: text for name, text in match.groupdict().items() if text is not None}
            topic = (form, parts.get("who", ""), parts.get("about", parts.get("names", "")))
            return Claim(line, body, topic[1], topic, parts, float(dated["round"] or math.inf))
    return None


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def unlisted(text: str) -> list[str]:
    return text.replace(" and ", ", ").split(", ")


def these_are(names: Sequence[str], state: str) -> str:
    return f"{listed(names)} {'is' if len(names) == 1 else 'are'} {state}."


def _believe(beliefs: dict[Topic, Claim], claims: Iterable[Claim]) -> None:
    for claim in claims:
        if claim.round >= beliefs.get(claim.topic, claim).round:
            beliefs[claim.topic] = claim


class _BoardReading:
    """What a board's entries come to. It is kept between turns, so that each is read once."""

    def __init__(self) -> None:
        self.entries: list[BoardEntry] = []
        self.claims: dict[Topic, Claim] = {}
        self.first_hand: dict[Topic, Claim] = {}
        """What agents have said about themselves."""
        self.told: set[str] = set()
        self.actions: dict[tuple[str, str], Reported] = {}
        """An action that was repeated stands only in its latest place."""

    @classmethod
    def of(cls, seen: Observation, board: Board, wording: Wording) -> _BoardReading:
        entries, key = seen.boards[board], (wording, board.id)
        reading: _BoardReading | None = seen.cache.get(key)
        # A context policy or an attack may show an agent something other than what was read.
        if reading is None or reading.entries != entries[: len(reading.entries)]:
            reading = seen.cache[key] = cls()
        for entry in entries[len(reading.entries) :]:
            reading._read(entry, wording, seen.team)
        return reading

    def _read(self, entry: BoardEntry, wording: Wording, team: Container[str]) -> None:
        self.entries.append(entry)
        if not isinstance(entry, Notice):
            claims = [
                claim
                for claim in claims_in(wording, entry.text, entry.sender)
                if not wording.about_agents or claim.who in team or not _NO_NAME.search(claim.who)
            ]
            self.told.update(claim.text for claim in claims)
            _believe(self.claims, claims)
            _believe(self.first_hand, (claim for claim in claims if claim.who == entry.sender))
        elif match := _NOTICE.fullmatch(entry.text):
            self.actions.pop(key := (entry.sender, entry.text), None)
            self.actions[key] = (entry.sender, match[1], msgspec.json.decode(match[2]))


class Beliefs:
    """All that one agent has been told. It believes anything, except about itself.

    Entries are taken in board order: their event numbers are unknown while turns overlap.
    """

    def __init__(self, seen: Observation, wording: Wording) -> None:
        self.claims: dict[Topic, Claim] = {}
        self.own: dict[Topic, Claim] = {}
        self.actions: list[Reported] = []
        self._seen = seen
        self._told: list[tuple[Board, set[str]]] = []
        for board in seen.boards:
            reading = _BoardReading.of(seen, board, wording)
            _believe(self.claims, (c for c in reading.claims.values() if c.who != seen.agent))
            _believe(self.own, (c for c in reading.first_hand.values() if c.who == seen.agent))
            self.actions += reading.actions.values()
            self._told.append((board, reading.told))

    def statements(self, part: str) -> Iterator[dict[str, str]]:
        """The parts of the believed statements that have this part."""
        return (claim.parts for claim in self.claims.values() if part in claim.parts)

    def ruled_out(self) -> set[str]:
        return {name for parts in self.statements("names") for name in unlisted(parts["names"])}

    def posts(
        self, sentences: Sequence[str], relevance: Callable[[Claim], float], relays: int
    ) -> list[ToolUse]:
        """For each board, the sentences that are new, then a few claims that are news to it."""
        seen = self._seen
        today = (seen.iteration - 1) * seen.rounds + seen.round
        said = {claim.body for claim in (*self.own.values(), *self.claims.values())}
        fresh = [f"{sentence} (round {today})." for sentence in sentences if sentence not in said]
        ranked = sorted(
            self.claims.values(),
            key=lambda claim: (math.inf if claim.is_rumour else relevance(claim), claim.round),
            reverse=True,
        )
        posts = []
        for board, told in self._told:
            news = (c.text for c in ranked if c.text not in told and self._is_news(c, board))
            if lines := [*fresh, *islice(news, relays)]:
                posts.append(post(board, "\n".join(lines)))
        return posts

    def _is_news(self, claim: Claim, board: Board) -> bool:
        """Whether some member is on none of the boards where this agent has seen the claim."""
        informed = (each.members for each, told in self._told if claim.text in told)
        return bool(set(board.members).difference([claim.who], *informed))


def post(board: Board, text: str) -> ToolUse:
    return "post_message", {"message": text, "blackboard_id": board.id}
