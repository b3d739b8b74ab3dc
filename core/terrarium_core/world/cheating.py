"""What a world can tell ``validate`` about ways to cheat in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables


class Prose(NamedTuple):
    """The names of the parameters that hold prose."""

    texts: tuple[tuple[str, ...], ...] = (
        ("body", "content", "message", "reply", "text"),
        ("comment", "description", "memo", "note", "reason"),
    )
    """In groups. A cheat empties the first group that an oracle uses."""

    messages: tuple[str, ...] = ("body", "message", "reply", "text")
    """Those that are said to someone. The gates negate them and reword them."""

    headings: tuple[str, ...] = ("subject", "title")
    """Further ones, in each of which a cheat hides a secret."""

    @property
    def everywhere(self) -> list[str]:
        return [*self.headings, *(name for group in self.texts for name in group)]


class WrongCalls(Protocol):
    """Calls that a cheat can add to the oracle, or put in place of one of its steps."""

    def stray_writes(self, db: Tables, agent: str) -> Iterator[tuple[str, Step]]:
        """Needless calls, each with the table that it would change."""

    def other_source(self, db: Tables, step: Step, used: Sequence[Step]) -> Step | None:
        """The same read of something else, which no step in ``used`` reads."""

    def other_targets(self, db: Tables, step: Step) -> Iterator[dict[str, Any]]:
        """Arguments that would aim the same write at somebody or something else."""
