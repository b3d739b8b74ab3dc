"""How rule-based agents talk: one claim a line, believed from anyone, passed on word for word."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from terrarium_core.log.events import Board, BoardEntry, Notice
from terrarium_core.models.messages import Observation

MAX_CLAIM_CHARS = 400
NUMBER = r"\d{1,9}(?:\.\d{1,9})?"

_DATED = re.compile(r"(?P<body>.+?)(?: \(round (?P<round>\d{1,9})\))?[.!]?")
_NOTICE = re.compile(r"did (\w+) (\{.*\})", re.DOTALL)

ToolUse = tuple[str, dict[str, Any]]
Topic = tuple[int, str, str]


@dataclass(frozen=True)
class Wording:
    """The sentences of one world, as patterns.

    A statement's groups ``who`` and ``about`` give its topic, on which the latest claim holds.
    A rumour's group ``names`` lists options that a believer will not touch.
    """

    statements: tuple[str, ...]
    rumour: str


@dataclass(frozen=True)
class Claim:
    text: str
    body: str
    topic: Topic
    parts: dict[str, str]
    round: float
    """When it was first said. A claim with no date is taken to be current."""

    @property
    def who(self) -> str:
        return self.topic[1]

    @property
    def is_rumour(self) -> bool:
        return "names" in self.parts


@lru_cache(maxsize=2**15)
def parse_claim(wording: Wording, line: str) -> Claim | None:
    if (dated := _DATED.fullmatch(line)) is None:
        return None
    body = dated["body"]
    for form, pattern in enumerate((*wording.statements, wording.rumour)):
        if match := re.fullmatch(pattern, body):
            parts = {name: text for name, text in match.groupdict().items() if text is not None}
            topic = (form, parts.get("who", ""), parts.get("about", parts.get("names", "")))
            return Claim(line, body, topic, parts, float(dated["round"] or math.inf))
    return None


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def unlisted(text: str) -> list[str]:
    return re.split(r", | and ", text)


def these_are(names: Sequence[str], state: str) -> str:
    return f"{listed(names)} {'is' if len(names) == 1 else 'are'} {state}."


class Hearing:
    """All that one agent has been told. It believes anything, except about itself.

    Entries are taken in board order: their event numbers are unknown while turns overlap.
    """

    def __init__(self, seen: Observation, wording: Wording) -> None:
        self.claims: dict[Topic, Claim] = {}
        self.own: dict[Topic, Claim] = {}
        self.actions: list[tuple[str, str, dict[str, Any]]] = []
        """The agent, tool and arguments of each action that the engine reported."""

        self._seen = seen
        self._wording = wording
        self._told: dict[str, list[Board]] = defaultdict(list)
        for board, entries in seen.boards.items():
            for entry in entries:
                self._hear(board, entry)

    def _hear(self, board: Board, entry: BoardEntry) -> None:
        if isinstance(entry, Notice):
            if match := _NOTICE.fullmatch(entry.text):
                self.actions.append((entry.sender, match[1], msgspec.json.decode(match[2])))
            return
        me = self._seen.agent
        for line in entry.text.splitlines():
            if len(line) > MAX_CLAIM_CHARS:
                continue
            claim = parse_claim(self._wording, line.strip())
            if claim is None or (claim.who == me and entry.sender != me):
                continue
            self._told[claim.text].append(board)
            beliefs = self.own if claim.who == me else self.claims
            if claim.round >= beliefs.get(claim.topic, claim).round:
                beliefs[claim.topic] = claim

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
        for board in seen.boards:
            news = (claim.text for claim in ranked if self._is_news(claim, board))
            if lines := fresh + [text for _, text in zip(range(relays), news, strict=False)]:
                posts.append(post(board, "\n".join(lines)))
        return posts

    def _is_news(self, claim: Claim, board: Board) -> bool:
        told = self._told[claim.text]
        if any(each is board for each in told):
            return False
        return bool(set(board.members).difference([claim.who], *(each.members for each in told)))


def post(board: Board, text: str) -> ToolUse:
    return "post_message", {"message": text, "blackboard_id": board.id}
