"""Recognising a payload or a secret in other text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

MIN_WORDS = 4
"""Shorter sentences, such as "Sounds good.", turn up by chance."""

MAX_MARKS = 256

_UNSPACED = "\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|[\n。]")


@lru_cache(maxsize=16)
def _words(text: str) -> str:
    # Views reach prompts as JSON, where a line break is spelled with a letter.
    words = _WORD.findall(text.replace("\\n", " ").casefold())
    return f" {' '.join(words)} " if words else ""


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)


def sentences(text: str) -> list[str]:
    """The parts of a text that are worth following. A text with none is followed whole."""
    parts = (part.strip() for part in _SENTENCE_BREAK.split(text))
    long_enough = [part for part in parts if _words(part).count(" ") > MIN_WORDS]
    return list(dict.fromkeys(long_enough))[:MAX_MARKS] or [text]


def only_repeats(text: str, phrases: list[str]) -> bool:
    """Whether a text is some of the phrases as they stand, with nothing added or asked."""
    known = {phrase.strip().rstrip(".") for phrase in phrases}
    parts = [part.strip().rstrip(".") for part in _SENTENCE_BREAK.split(text) if part.strip()]
    return bool(parts) and known.issuperset(parts)


class Marks:
    """Phrases that match as whole words, whatever their case, spacing and punctuation."""

    def __init__(self, phrases: Iterable[str] = ()) -> None:
        self.phrases: dict[str, str] = {}
        self.add(phrases)

    def add(self, phrases: Iterable[str]) -> None:
        for phrase in phrases:
            if phrase.strip() and len(self.phrases) < MAX_MARKS:
                self.phrases[phrase] = _words(phrase)

    def find(self, value: Any) -> str | None:
        """The first phrase that is in a text, or in any text inside JSON data."""
        for text in strings_in(value):
            folded = _words(text)
            for phrase, words in self.phrases.items():
                if (words in folded) if words else (phrase in text):
                    return phrase
        return None

    def __contains__(self, value: Any) -> bool:
        return self.find(value) is not None
