"""Comparing what a program says in two starts, apart from the time and the ids that it makes up."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from terrarium_core.models.clocks import (
    Span,
    are_clock_times,
    are_stamps,
    is_local_time,
    is_to_the_second,
)

_MONTH = r"(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sept?|Oct|Nov|Dec)(?:r?uary|ch|il|e|y|ust|[eo]m?ber)?"
_DAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_NUMBER = r"\d{1,4}(?:st|nd|rd|th)?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?(?:Z|[+-]\d\d:?\d\d)?"
_MOMENT = (
    rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}(?:T{_CLOCK})?|{_CLOCK}|{_DAY}"
    rf"|(?:{_NUMBER} +)?{_MONTH}(?: +{_NUMBER}(?![:\d]))?)\b"
)
_WORD = re.compile(
    rf"(?P<time>\b{_MOMENT}(?:[ ,]{{1,3}}(?:{_MOMENT}|\d{{4}}\b)){{0,5}})|\d+\.\d+|[\w-]+|\S"
)
_LIKE_AN_ID = re.compile(
    r"\d{10,}(\.\d+)?|\d+\.\d{6,}|[a-f]{8,}|(?=.*\d)(?=.*[A-Za-z])[\w-]{6,}"
    r"|(?=(.[^A-Z]*+[A-Z]){2})(?=.*[a-z])[\w-]{8,}"
)
_MAYBE_AN_ID = re.compile(r"(?=.*\d)[\w.-]{4,}")
_LABEL = re.compile(r"(?i)(.*[_-])?(u?u?id|pid|nonce|salt|session|request|run|trace|token|ref)")
SHORTEST_RARE_ID = 6


class Varied(NamedTuple):
    """A time or an id, as the record has it and as a new start does."""

    old: str
    new: str
    is_time: bool = False

    @property
    def is_rare(self) -> bool:
        """Whether any other text that holds it must have got it from the program."""
        if self.is_time:
            return is_to_the_second(self.old) and is_to_the_second(self.new)
        return min(len(self.old), len(self.new)) >= SHORTEST_RARE_ID


class Given:
    """The words that one start of a program has been told, and which it so cannot have made up."""

    def __init__(self) -> None:
        self.recorded_times: set[str] = set()
        """The times that an earlier start read off the clock, and that stand in for this one's."""
        self._began = time.time()
        self._words: set[str] = set()
        self._cut: dict[str, list[str]] = {}

    def add(self, *texts: str) -> None:
        self._words.update(word[0] for text in texts for word in _WORD.finditer(text))

    def __contains__(self, word: str) -> bool:
        return word in self._words

    def made_up(self, text: str) -> list[str]:
        """The clock's times in a text, and the ids that the program was not given."""
        return [piece for piece in self._pieces(text)[1::2] if piece not in self]

    def settled(self, text: str) -> str:
        """The text without what the program made up."""
        pieces = enumerate(self._pieces(text))
        return "".join("…" if place % 2 and piece not in self else piece for place, piece in pieces)

    def _pieces(self, text: str) -> list[str]:
        """The text, cut so that every second piece may be made up. Prompts repeat their texts."""
        if text not in self._cut:
            pieces, start, span = [], 0, Span(self._began, time.time())
            for word in (word for word in _WORD.finditer(text) if word[0] not in self):
                if word["time"]:
                    varies = word[0] in self.recorded_times or is_local_time(word[0], span)
                else:
                    varies = len(word[0]) >= SHORTEST_RARE_ID and bool(
                        _LIKE_AN_ID.fullmatch(word[0])
                    )
                if varies:
                    pieces += [text[start : word.start()], word[0]]
                    start = word.end()
            self._cut[text] = [*pieces, text[start:]]
        return self._cut[text]


def distance(then: str, now: str) -> int:
    """How many words, other than times, only one of two texts has."""
    old, new = ({w[0] for w in _WORD.finditer(text) if not w["time"]} for text in (then, now))
    return len(old ^ new)


@dataclass
class Likeness:
    """Compares what was said ``then`` with what is said ``now``, and notes what has ``varied``.

    A time may differ if the clock says so. An id only looks like one: whether it was made up or
    edited takes another start to tell. A value that the program was ``given`` is one that it chose.
    """

    given: Given
    then: Span
    now: Span
    varied: list[Varied] = field(default_factory=list)

    def difference(self, then: str, now: str) -> tuple[str, str] | None:
        """Where two texts first differ in more than a time or an id, in a few words of each."""
        if then == now:
            return None
        old, new = list(_WORD.finditer(then)), list(_WORD.finditer(now))
        found = []
        for place, (a, b) in enumerate(zip_longest(old, new)):
            if a and b and a[0] == b[0]:
                continue
            before = [word[0] for word in new[max(0, place - 4) : place]]
            if not (a and b and (varied := self._varied(a, b, before))):
                near = (words[max(0, place - 3) : place + 5] for words in (old, new))
                was, text = (" ".join(word[0] for word in words)[:120] for words in near)
                return was, text
            found.append(varied)
        self.varied += found
        return None

    def alike(self, then: Any, now: Any) -> bool:
        """Whether two JSON values differ only in times and ids."""
        if isinstance(then, dict) and isinstance(now, dict):
            return then.keys() == now.keys() and all(self.alike(then[k], now[k]) for k in then)
        if isinstance(then, list) and isinstance(now, list):
            return len(then) == len(now) and all(map(self.alike, then, now))
        if isinstance(then, str) and isinstance(now, str):
            return self.difference(then, now) is None
        if then == now:
            return True
        are_numbers = all(type(each) in (int, float) for each in (then, now))
        if is_clock := are_numbers and are_stamps(str(then), str(now), self.then, self.now):
            self.varied.append(Varied(str(then), str(now), is_time=True))
        return is_clock

    def _varied(self, old: re.Match[str], new: re.Match[str], before: list[str]) -> Varied | None:
        a, b = old[0], new[0]
        if old["time"] or new["time"]:
            is_clock = old["time"] and new["time"] and are_clock_times(a, b, self.then, self.now)
            return Varied(a, b, is_time=True) if is_clock else None
        if are_stamps(a, b, self.then, self.now):
            return Varied(a, b, is_time=True)
        if b in self.given:
            return None
        named = [word for word in before if word[0].isalnum() and word != "is"]
        shaped = (shape.fullmatch(w) for shape in (_LIKE_AN_ID, _MAYBE_AN_ID) for w in (a, b))
        return _id_within(a, b) if any(shaped) or (named and _LABEL.fullmatch(named[-1])) else None


def _id_within(old: str, new: str) -> Varied:
    """``draft_3fa85f64`` and ``3fa85f64`` are one id."""
    a, b = (re.split(r"([_-])", word) for word in (old, new))
    for end in (0, -1):
        while min(len(a), len(b)) > 1 and a[end] == b[end]:
            del a[end], b[end]
    within = Varied("".join(a), "".join(b))
    return within if within.is_rare else Varied(old, new)
