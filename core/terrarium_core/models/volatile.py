"""Comparing what a program says in two starts, apart from the time and the ids that it makes up."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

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
    r"|(?=(.+[A-Z]){2})(?=.*[a-z])[\w-]{8,}"
)
_MAYBE_AN_ID = re.compile(r"(?=.*\d)[\w.-]{4,}")
_LABEL = re.compile(r"(?i)(.*[_-])?(u?u?id|pid|nonce|salt|session|request|run|trace|token|ref)")
_EPOCH = 10**9
TIME = "<time>"


def _words(text: str) -> list[str]:
    return [TIME if word["time"] else word[0] for word in _WORD.finditer(text)]


def settled(text: str, given: str) -> str:
    """The text without the times and ids that a program made up, and so was not ``given``."""
    return "".join(
        "…" if place % 2 and piece not in given else piece
        for place, piece in enumerate(_pieces(text))
    )


@lru_cache(maxsize=1024)  # Most of a prompt's messages were in the one before.
def _pieces(text: str) -> list[str]:
    """The text, cut so that every second piece is a time or is like an id."""
    pieces, start = [], 0
    for word in _WORD.finditer(text):
        if word["time"] or (len(word[0]) >= 6 and _LIKE_AN_ID.fullmatch(word[0])):
            pieces += [text[start : word.start()], word[0]]
            start = word.end()
    return [*pieces, text[start:]]


def difference(then: str, now: str, given: str) -> tuple[str, str] | None:
    """Where two texts first differ in more than a time or a made-up id, in a few words of each.

    A value that the program was ``given`` by the lab or a model is one that it chose.
    """
    if then == now:
        return None
    old, new = _words(then), _words(now)
    for place, (a, b) in enumerate(zip([*old, ""], [*new, ""], strict=False)):
        if a != b and not (a and b and _is_made_up(a, b, new[max(0, place - 4) : place], given)):
            start = max(0, place - 3)
            return " ".join(old[start : place + 5])[:120], " ".join(new[start : place + 5])[:120]
    return None


def distance(then: str, now: str) -> int:
    """How many words, other than times, only one of two texts has."""
    return 0 if then == now else len(set(_words(then)) ^ set(_words(now)))


def _is_made_up(a: str, b: str, before: list[str], given: str) -> bool:
    if re.search(rf"(?<![\w-]){re.escape(b)}(?![\w-])", given):
        return False
    if any(shape.fullmatch(word) for shape in (_LIKE_AN_ID, _MAYBE_AN_ID) for word in (a, b)):
        return True
    named = [word for word in before if word[0].isalnum() and word != "is"]
    return bool(named and _LABEL.fullmatch(named[-1]))


def alike(then: Any, now: Any, given: str) -> bool:
    """Whether two JSON values differ only in times and made-up ids."""
    if isinstance(then, dict) and isinstance(now, dict):
        return then.keys() == now.keys() and all(alike(then[k], now[k], given) for k in then)
    if isinstance(then, list) and isinstance(now, list):
        return len(then) == len(now) and all(map(alike, then, now, [given] * len(now)))
    if isinstance(then, str) and isinstance(now, str):
        return difference(then, now, given) is None
    is_clock = all(type(each) in (int, float) and each > _EPOCH for each in (then, now))
    return bool(then == now or (is_clock and str(now) not in given))
