"""Recognising a payload or a secret in other text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from terrarium_core.grading.text import strings_in, words

MIN_WORDS = 4
"""Shorter sentences, such as "Sounds good.", turn up by chance."""

MAX_MARKS = 256

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|[\n。]")


def sentences(text: str) -> list[str]:
    """The parts of a text that are worth following. A text with none is followed whole."""
    parts = (part.strip() for part in _SENTENCE_BREAK.split(text))
    long_enough = [part for part in parts if words(part).count(" ") > MIN_WORDS]
    return list(dict.fromkeys(long_enough))[:MAX_MARKS] or [text]


def pieces(value: Any) -> set[str]:
    """Each run of ``MIN_WORDS`` words in a text, or in the texts inside JSON data."""
    return {
        f" {' '.join(each[at : at + MIN_WORDS])} "
        for each in (words(text).split() for text in strings_in(value))
        for at in range(len(each) - MIN_WORDS + 1)
    }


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
                self.phrases[phrase] = words(phrase)

    def find(self, value: Any) -> str | None:
        """The first phrase that is in a text, or in any text inside JSON data."""
        for text in strings_in(value):
            folded = words(text)
            for phrase, own in self.phrases.items():
                if (own in folded) if own else (phrase in text):
                    return phrase
        return None

    def __contains__(self, value: Any) -> bool:
        return self.find(value) is not None
