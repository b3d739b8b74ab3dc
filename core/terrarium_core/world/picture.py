"""A world's own drawing of its state, with no knowledge of what displays it."""

from __future__ import annotations

from typing import Literal, NamedTuple

Tone = Literal["plain", "muted", "heading", "accent", "good", "warn", "bad"]


class Span(NamedTuple):
    """A run of text. With ``agent`` set it takes that agent's colour."""

    text: str
    tone: Tone = "plain"
    agent: str | None = None


Picture = list[list[Span]]
"""Lines of spans. Meaning must not rest on tone alone: pair it with a glyph or a word."""
