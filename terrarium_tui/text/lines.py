"""Lines as plain data. Panes compare them to repaint little, and clean them in one place."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from rich.cells import cell_len, chop_cells, set_cell_size

from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import display

MAX_CACHED_CHARS = 5000
CHARS_PER_CELL = 4
"""How much text is looked at for each cell, which leaves room for combining marks."""


class Fragment(NamedTuple):
    """A world's ``Span``, with an ``effect`` such as ``bold``, ``reverse`` or ``selected``."""

    text: str
    tone: Tone = "plain"
    agent: str | None = None
    effect: str = ""


Line = list[Fragment]


def muted(text: str) -> Fragment:
    return Fragment(text, "muted")


def bold(text: str, tone: Tone = "plain") -> Fragment:
    return Fragment(text, tone, effect="bold")


def named(agent: str, width: int = 24) -> Fragment:
    return Fragment(clip(agent, width), agent=agent, effect="bold")


def heading(text: str) -> Line:
    return [Fragment(text, "heading", effect="bold")]


def selection(line: Line, width: int) -> Line:
    return [each._replace(effect=f"{each.effect} selected") for each in fitted(line, width)]


def faded(line: Line) -> Line:
    return [muted(fragment.text) for fragment in line]


def clip(value: object, width: int) -> str:
    """Clean text on one line, of at most ``width`` cells."""
    if width <= 0:
        return ""
    text = display(value, width * CHARS_PER_CELL, one_line=True)
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}…"


def padded(value: object, width: int, *, right: bool = False) -> str:
    text = clip(value, width)
    gap = " " * (width - cell_len(text))
    return gap + text if right else text + gap


def nickname(agent: str, width: int) -> str:
    """A name cut to a width, keeping what tells agents apart: a last word, or a final number."""
    name = clip(agent, 64)
    stem = name.rstrip("0123456789")
    digits = name[len(stem) :][-width:]
    if cell_len(name) > width >= 4 and not digits:
        *first, last = stem.split("_")
        stem = "".join(word[:1] for word in first) + "_" * bool(first) + last
    while cell_len(stem) > max(width - len(digits), 0):
        stem = stem[:-1]
    return stem + digits


def name_column(agent: str | None, width: int) -> Fragment:
    return Fragment(padded(nickname(agent or "", width), width), agent=agent)


def width_of(line: Line) -> int:
    return sum(cell_len(fragment.text) for fragment in line)


def cropped(line: Line, width: int) -> Line:
    """A clean line of at most ``width`` cells. All that reaches the screen passes through here."""
    kept: Line = []
    for fragment in line:
        if width <= 0:
            break
        text = clip(fragment.text, width)
        kept.append(fragment if text == fragment.text else fragment._replace(text=text))
        width -= cell_len(text)
    return kept


def fitted(line: Line, width: int, fill: Fragment | None = None) -> Line:
    """A clean line of exactly ``width`` cells."""
    kept, fill = cropped(line, width), fill or Fragment(" ")
    return [*kept, fill._replace(text=fill.text * (width - width_of(kept)))]


def justified(left: Line, right: Line, width: int, fill: Fragment | None = None) -> Line:
    """``right`` keeps its place at the edge, and ``left`` gives way."""
    right = cropped(right, width)
    return [*fitted(left, width - width_of(right), fill), *right]


def joined(groups: Iterable[Line], between: str = " · ") -> Line:
    line: Line = []
    for group in filter(None, groups):
        line += [muted(between), *group] if line else group
    return line


def merged(cells: Iterable[Fragment]) -> Line:
    """A line in which neighbours that look alike are one fragment."""
    runs = groupby(cells, itemgetter(1, 2, 3))
    return [Fragment("".join(map(itemgetter(0), run)), *look) for look, run in runs]


def _wrap_paragraph(paragraph: str, width: int) -> Iterator[str]:
    line, used = "", 0
    for number, word in enumerate(paragraph.split(" ")):
        size = cell_len(word) + bool(number)
        if used + size <= width:
            line, used = f"{line} {word}" if number else word, used + size
            continue
        if line.strip():
            yield line
        *whole, line = chop_cells(word, width) or [""]
        yield from whole
        used = cell_len(line)
    yield line


@lru_cache(maxsize=512)
def _wrap(text: str, width: int) -> tuple[str, ...]:
    return tuple(line for each in text.split("\n") for line in _wrap_paragraph(each, width))


def wrapped(
    text: str, width: int, tone: Tone = "plain", *, lead: Line | None = None, limit: int = 2000
) -> list[Line]:
    """The first ``limit`` characters of a text, with ``lead`` before each of its lines."""
    lead = lead or []
    wrap = _wrap if min(len(text), limit) <= MAX_CACHED_CHARS else _wrap.__wrapped__
    lines = wrap(display(text, limit), max(width - width_of(lead), 2))
    return [[*lead, Fragment(line, tone)] for line in lines]


def flowed(line: Line, width: int, hang: int = 0) -> list[Line]:
    """A clean line broken at spaces, so that none of it is cut. Later lines hang by so much."""
    lines: list[Line] = [[]]
    used, room = 0, max(width - hang, 2)
    for fragment in line:
        for word in re.findall(r"\n| +|[^ \n]+", display(fragment.text)):
            for piece in chop_cells(word, room) if cell_len(word) > room else [word]:
                size = cell_len(piece)
                if piece == "\n" or (used and used + size > width):
                    lines.append([Fragment(" " * hang)])
                    used = hang
                    if piece.isspace():
                        continue
                lines[-1].append(fragment._replace(text=piece))
                used += size
    return list(map(merged, lines))


def compact(value: Any) -> str:
    """A value as people read it: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def pretty(value: Any) -> str:
    """Like ``compact``, with a line for each entry of an object or a list of objects."""
    if isinstance(value, dict) and value:
        entries = ((key, pretty(each), isinstance(each, str)) for key, each in value.items())
        return "\n".join(
            f"{key}:\n{_indented(text)}" if "\n" in text and not plain else f"{key}: {text}"
            for key, text, plain in entries
        )
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return "\n".join(f"- {_indented(pretty(each))[2:]}" for each in value)
    return compact(value)


def _indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")


def bar(share: float, width: int, tone: Tone = "accent", agent: str | None = None) -> Line:
    full = round(width * min(max(share, 0.0), 1.0))
    return [Fragment("━" * full, tone, agent), muted("┄" * (width - full))]


def scrolled(top: int, row: int, height: int, rows: int) -> int:
    """The first row to show. It moves by half a page, since a scroll repaints every line."""
    return max(min(top if top <= row < top + height else row - height // 2, rows - height), 0)


def plain_text(lines: Iterable[Line]) -> str:
    return "\n".join(
        "".join(fragment.text for fragment in line).rstrip() for line in lines
    ).rstrip()
