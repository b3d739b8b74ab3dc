"""The part of a criterion that exact code leaves open: whether texts assert claims."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from terrarium_core.grading.text import one_line
from terrarium_core.log.events import Evidence

SETTLE = "terrarium-tui grade RUN --set judge.provider=local"
ASK_ANOTHER = "terrarium-tui grade RUN --set judge.provider=NAME --set judge.NAME.model=MODEL"

Pair = tuple[str, str]
"""A claim and a text."""


class Claim(NamedTuple):
    """A claim that a text must assert (``wanted``), or must not."""

    claim: str
    text: str
    wanted: bool


class Candidate(NamedTuple):
    """A row or an answer that meets the exact tests, and so counts if its claims come out right."""

    name: str
    evidence: Evidence
    claims: Sequence[Claim]


class Tally(NamedTuple):
    passed: bool | None
    refuted: list[tuple[Candidate, Claim]]
    unknown: list[Claim]


@dataclass(frozen=True)
class Open:
    """The candidates of a criterion, and which numbers of them it ``accepts``."""

    candidates: Sequence[Candidate]
    accepts: Callable[[int], bool]
    exact: str
    """What exact code found, in words."""

    @property
    def claims(self) -> Iterator[Claim]:
        return (claim for candidate in self.candidates for claim in candidate.claims)

    @property
    def key(self) -> Hashable:
        """The same in two runs exactly when the judge would have the same to decide."""
        return tuple(sorted(_worded(each.claims) for each in self.candidates))

    def tally(self, asserted: Mapping[Pair, bool]) -> Tally:
        """The outcome, if it is the same whatever is true of the pairs that ``asserted`` lacks."""
        refuted: list[tuple[Candidate, Claim]] = []
        unknown: list[Claim] = []
        sure = 0
        for candidate in self.candidates:
            found = [(c, asserted.get(c[:2]) if c.text else False) for c in candidate.claims]
            if wrong := [claim for claim, said in found if said == (not claim.wanted)]:
                refuted.append((candidate, wrong[0]))
            elif missing := [claim for claim, said in found if said is None]:
                unknown += missing
            else:
                sure += 1
        most = len(self.candidates) - len(refuted)
        outcomes = set(map(self.accepts, range(sure, most + 1)))
        return Tally(outcomes.pop() if len(outcomes) == 1 else None, refuted, unknown)


def _worded(claims: Iterable[Claim]) -> tuple[Claim, ...]:
    return tuple(claim._replace(text=one_line(claim.text)) for claim in claims)
