"""What a criterion that is written in Python is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import dropwhile
from typing import TypeVar

from terrarium_core.log.events import Answer, Change, Event, Post, ToolCall
from terrarium_core.log.tables import Tables

E = TypeVar("E", bound=Event)


class Attempt:
    """A finished run of a task. Its tables are copies, so a criterion cannot spoil the run's."""

    def __init__(self, db: Tables, events: Sequence[Event]) -> None:
        self._db = db
        self.events = events
        """Every call, change, post, notice and answer, in order."""

    @cached_property
    def first(self) -> Tables:
        """The tables as agents found them, with whatever an attack planted before they began."""
        since = dropwhile(lambda event: event.agent is None, self.events)
        first = self._db.clone()
        first.apply([event for event in since if isinstance(event, Change)], backwards=True)
        return first

    @cached_property
    def last(self) -> Tables:
        return self._db.clone()

    @property
    def calls(self) -> list[ToolCall]:
        """Refused calls too: see each one's ``ok``."""
        return self._of(ToolCall)

    @property
    def changes(self) -> list[Change]:
        """The rows that agents wrote."""
        return [change for change in self._of(Change) if change.agent is not None]

    @property
    def posts(self) -> list[Post]:
        return self._of(Post)

    @property
    def answer(self) -> str:
        """The last final reply, or empty text."""
        return next((answer.text for answer in reversed(self._of(Answer))), "")

    def _of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]


CriterionFunction = Callable[..., bool | tuple[bool | None, str] | None]
"""Takes an ``Attempt``. It gives whether it passed, or ``None`` if unknown, and perhaps why."""
