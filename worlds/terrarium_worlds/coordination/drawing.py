"""Laying out spans in a fixed number of terminal cells."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence

from terrarium_core.world.picture import Picture, Span, Tone


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def clip(text: str, width: int) -> str:
    if cells(text) <= width:
        return text
    text = text[: max(0, width - 1)]
    while text and cells(text) >= width:
        text = text[:-1]
    return text + "…" * (width > 0)


def pad(text: str, width: int) -> str:
    text = clip(text, width)
    return text + " " * (width - cells(text))


def widest(texts: Iterable[str], most: int) -> int:
    return min(most, max(map(cells, texts), default=0))


def muted(text: str) -> Span:
    return Span(text, "muted")


def named(agent: str, width: int | None = None) -> Span:
    return Span(agent if width is None else pad(agent, width), agent=agent)


def headline(heading: str, *counts: tuple[str, Tone]) -> list[Span]:
    """The first line of a picture."""
    return [Span(heading, "heading"), *(Span(f"  {text}", tone) for text, tone in counts if text)]


def ruler(length: int, width: int) -> str:
    """Labels for ``length`` time slots that are spread over ``width`` cells."""
    room = len(str(length)) + 2
    steps = (1, 2, 3, 4, 6, 12, 24, 48, 96, 240)
    step = next((each for each in steps if each * width >= room * length), length)
    line = ""
    for slot in range(0, length, step):
        if (at := slot * width // length) + len(str(slot)) <= width:
            line = line.ljust(at) + str(slot)
    return line.ljust(width)


def stretch(start: int, end: int, length: int, width: int) -> range:
    """The cells, at least one, of a window on the same scale as ``ruler``."""
    first = min(start * width // length, width - 1)
    return range(first, min(width, max(first + 1, end * width // length)))


def fitted(lines: Iterable[Sequence[Span]], width: int) -> Picture:
    """Lines with like neighbours joined, and cut where they are too wide."""
    return [_fit(line, width) for line in lines]


def _fit(line: Sequence[Span], room: int) -> list[Span]:
    kept: list[Span] = []
    for span in line:
        if not (text := clip(span.text, room)):
            continue
        if kept and kept[-1][1:] == span[1:]:
            kept[-1] = span._replace(text=kept[-1].text + text)
        else:
            kept.append(span._replace(text=text))
        room -= cells(text)
    return kept
