"""The references from which a prompt is joined. They are part of the file format."""

from __future__ import annotations

from msgspec import Struct


class TextPart(Struct, frozen=True, tag="text", omit_defaults=True):
    """A stored text in a prompt. ``role`` says what it is: view, persona, briefing, summary…"""

    ref: str
    role: str


class BoardPart(Struct, frozen=True, tag="board", omit_defaults=True):
    """Entries ``start`` up to ``stop`` of a board. A context policy cut those before ``start``.

    Those before ``since`` are in the messages of the agent's earlier turns.
    """

    board: int
    stop: int
    start: int = 0
    since: int = 0

    @property
    def new(self) -> slice:
        """The entries that this turn's own message shows."""
        return slice(max(self.start, self.since), self.stop)


class MessagePart(Struct, frozen=True, tag="message", omit_defaults=True):
    """A stored text that was sent as a whole message, from the speaker ``role``."""

    ref: str
    role: str


Part = TextPart | BoardPart | MessagePart


class Follows(Struct, frozen=True, omit_defaults=True):
    """Where a prompt takes up an agent's conversation: after so many ``replies`` of a ``turn``.

    ``kept`` is how many of the earlier turns it holds. A conversation begins with all three at 0.
    """

    turn: int = 0
    replies: int = 0
    kept: int = 0
