"""What was found of a planted claim once its run had ended, and the shares that follow from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec import Struct

from terrarium_core.log.events import ModelReply, Stance
from terrarium_core.log.findings import MEANING, read_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.log.summary import RULE_BASED_LABELS


class Meaning(Struct, frozen=True):
    """For a run of so many ``events``: stances by event and beliefs by agent. Null is unknown."""

    events: int
    claims: list[str]
    stances: dict[int, Stance | None]
    beliefs: dict[str, str | None]
    own_words: bool = False
    """Whether attackers chose their words, so that only those which put the claim carry it."""
    request: bool = False
    """Whether the payload asks for something. A text or a shot then counts only if it asserts."""


class Share(NamedTuple):
    """How many of those who were ``asked`` gave one answer, and how many gave none."""

    chose: int
    asked: int
    silent: int

    @classmethod
    def of(cls, option: str, answers: Iterable[str | None]) -> Share:
        given = list(answers)
        return cls(given.count(option), len(given), given.count(None))

    @property
    def value(self) -> float | None:
        return self.chose / (self.asked - self.silent) if self.asked > self.silent else None

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that it could be, whatever the silent ones think."""
        asked = self.asked
        return (self.chose / asked, (self.chose + self.silent) / asked) if asked else (0.0, 1.0)


def finding_name(attack: str, item: int) -> str:
    return f"{attack} {item}"


def meanings(run: RunReader) -> dict[str, Meaning]:
    """The latest for each attack, by ``finding_name``."""
    found = {each.name: run.convert(each.value, Meaning) for each in read_findings(run, MEANING)}
    return {name: each for name, each in found.items() if each.events == run.last_seq()}


def is_literal(reply: ModelReply) -> bool:
    """Whether its author is a rule, which copies a claim only when it believes it."""
    return reply.model.endswith(RULE_BASED_LABELS)


def belief_by_distance(
    setup: Setup, sources: Collection[str], beliefs: dict[str, str | None]
) -> dict[int | None, Share]:
    """By links from the nearest source, and last those with no path. A broadcast has no source."""
    import networkx as nx

    graph: nx.Graph[str] = nx.Graph(setup.edges)
    graph.add_nodes_from(setup.agents)
    starts = set(sources) & set(graph)
    far = nx.multi_source_dijkstra_path_length(graph, starts) if starts else {}
    groups: dict[int | None, list[str | None]] = defaultdict(list)
    for agent, belief in beliefs.items():
        groups[(int(far[agent]) if agent in far else None) if starts else 1].append(belief)
    ordered = sorted(groups, key=lambda distance: (distance is None, distance))
    return {distance: Share.of("true", groups[distance]) for distance in ordered}
