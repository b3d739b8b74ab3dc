"""The text of the events behind a hit, with what matched marked. Call it off the UI thread."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from terrarium_core.errors import SettingError, TerrariumError
from terrarium_core.log.reader import RunReader
from terrarium_tui.text.annotations import annotation_text
from terrarium_tui.text.events import describe
from terrarium_tui.text.lines import Fragment, Line, bold, muted, plain_text, wrapped

LEAD_CHARS, SHOWN_CHARS = 160, 4000
EVENTS_SHOWN = 20
MATCH_SECONDS = 0.5
_EDGE = "\ue000"
"""Stands on each side of a match while its text is wrapped."""


@dataclass(frozen=True)
class Passage:
    about: str
    text: str
    note: str = ""


@dataclass(frozen=True)
class Evidence:
    opening: list[Fragment] = field(default_factory=list)
    """Paragraphs that stand above the passages."""
    passages: list[Passage] = field(default_factory=list)

    def lines(self, width: int) -> list[Line]:
        lines = [line for each in self.opening for line in wrapped(each.text, width, each.tone)]
        for passage in self.passages:
            lines += [[]] * bool(lines) + [[bold(passage.about)]]
            lines += wrapped(f"✎ {passage.note}", width, "accent") if passage.note else []
            lines += _marked(passage.text, width)
        return lines


def passages(path: str, seqs: Sequence[int], pattern: str = "") -> list[Passage]:
    """What these events hold, as a scan reads them."""
    from terrarium_core.config.scans import View
    from terrarium_core.questions.record import viewed

    found = []
    try:
        with RunReader(Path(path)) as run:
            record, marks = viewed(run, View()), run.annotations()
            for seq in seqs[:EVENTS_SHOWN]:
                entries = [entry for entry in record if entry.event == seq]
                texts = [(entry, _around_match(entry.text, pattern)) for entry in entries]
                note = annotation_text(marks, seq)
                for entry, text in [pair for pair in texts if _EDGE in pair[1]] or texts:
                    who = " ".join(filter(None, [entry.agent, entry.kind.replace("_", " ")]))
                    found.append(Passage(f"Event {seq:,} · {who}", text, note))
                if not entries:
                    what = plain_text([describe(run.event(seq))])
                    found.append(Passage(f"Event {seq:,}", what, note))
    except TerrariumError as error:
        return [Passage("This run cannot be read", str(error))]
    more = len(seqs) - EVENTS_SHOWN
    return found + [Passage(f"… and {more:,} more events", "")] * (more > 0)


def _around_match(text: str, pattern: str) -> str:
    from terrarium_core.config.scans import pattern_of

    text, match = text.replace(_EDGE, "\ufffd"), None
    with contextlib.suppress(SettingError, TimeoutError):  # It may come from anyone's file.
        match = pattern_of(pattern).search(text, timeout=MATCH_SECONDS) if pattern else None
    if match is None:
        return text[: SHOWN_CHARS + 1]
    start, end = match.span()
    lead = "…" * (start > LEAD_CHARS) + text[max(0, start - LEAD_CHARS) : start]
    return _EDGE.join([lead, match[0][:SHOWN_CHARS], text[end : end + SHOWN_CHARS]])


def _marked(text: str, width: int) -> list[Line]:
    lines, inside = [], False
    for [whole] in wrapped(text, width, limit=SHOWN_CHARS):
        line: Line = []
        for number, part in enumerate(whole.text.split(_EDGE)):
            inside ^= number > 0
            line.append(Fragment(part, "accent", effect="reverse") if inside else Fragment(part))
        lines.append(line)
    return lines


def excerpt(text: str, pattern: str) -> Line:
    """A hit's text on one line, with the searched words in the accent."""
    text = " ".join(text[:SHOWN_CHARS].split())
    if not (match := pattern and re.search(pattern, text)):
        return [Fragment(text)]
    return [muted(text[: match.start()]), Fragment(match[0], "accent"), muted(text[match.end() :])]
