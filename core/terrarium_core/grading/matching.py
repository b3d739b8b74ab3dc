"""Whether a text holds a phrase or a value. Every criterion matches text through this module."""

from __future__ import annotations

import re
from itertools import pairwise

from terrarium_core.grading.text import UNSPACED, one_line, plain, typed
from terrarium_core.grading.values import (
    MINUS,
    NUMERAL,
    SCALES,
    Clock,
    Value,
    is_same,
    rewritten,
    values_in,
)

_NUMERAL = re.compile(NUMERAL)
_CSV_LINE = re.compile(r"^(?=.*?(?:[^\W\d],\w|\d,[^\W\d])).*$", re.MULTILINE)
"""A line in which a comma joins a word to something, so that 60,684 may be two numbers."""
_LETTER = rf"[^\W_{UNSPACED}]"
_ADDRESS = r"[\w.+-]+@"
_NOT_AFTER = [
    (re.compile(start), re.compile(rf"(?:{before})\Z"))
    for start, before in (
        (_LETTER, _LETTER),
        (_ADDRESS, r"\w[._+-]"),
        (r"[$€£]?\d", r"(?<![^\s(\[:=])(?<!\d\s)-[$€£]?|[$€£]-"),
        (r"-[$€£]?\d", r"\w"),
        (r"\d", r"(?<![\w.)])\.|\b\d/"),
    )
]
"""By how a phrase starts, what would make it the end of another word, address or number."""
_NOT_BEFORE = [
    (re.compile(rf"(?:{end})\Z"), re.compile(after))
    for end, after in (
        (r"(?<![^\W\d])[a-z]{1,3}", r"(?<=(.))(?!(?:e?s|\1?ed|(?<=e)d|\1?ing)\b)[a-z]"),
        (r"@[\w-]+(?:\.[\w-]+)+", r"[.-]?[a-z\d]"),
        (r"\d", rf" ?(?:{'|'.join(SCALES)})\b"),
        (r"[$€£][\d,.]+", r" ?(?:m|cents|pence)\b"),
    )
]
"""Likewise by how it ends. A word of four letters or more may be a stem, as in "refunded"."""
_BEFORE_UNIT = re.compile(r"\b(\d+)(?=[^\W\d_]+\b)")
_NUMBER_SIGN = re.compile(r"(?<=\w) ?(?:#| no\.| number) ?(?=\d)", re.IGNORECASE)
_HOURS = re.compile(r"\bbetween \S+(?: ?[ap]m)? and \S+(?: ?[ap]m)?", re.IGNORECASE)
_MOVED = re.compile(r"\b(?:mov|reschedul|chang|shift)\w+ [^.]*\bfrom [^.]*$", re.IGNORECASE)
"""After this, "10:00 to 15:00" is an old time and a new one."""
_SENTENCE_CHARS = 300
_UP_TO = re.compile(r" ?(?:-|to|until) ?", re.IGNORECASE)


def flat(text: str) -> str:
    """The plain text on one line."""
    return one_line(plain(text))


def whole_value(phrase: str) -> Value | None:
    """The value that a phrase is, if it is one value and nothing more."""
    phrase = flat(phrase)
    found = values_in(phrase)
    return found[0].value if found and (found[0].start, found[0].end) == (0, len(phrase)) else None


def respelled(text: str, model: str, *, counts: bool = True) -> str:
    """A plain text in which each value that ``model`` also has is spelled as it is there.

    Without ``counts``, a bare number in words stays, as "two drafts" is not "draft 2".
    """
    if not (wanted := values_in(model)):
        return text

    def spelling(given: Value, written: str) -> str:
        in_words = given.kind == "number" and written.isalpha()
        fitting = (w for w in wanted if not in_words or (counts and w.value.kind == "number"))
        return next((model[w.start : w.end] for w in fitting if is_same(w.value, given)), written)

    return rewritten(text, spelling)


def contains(text: str, phrase: str, *, anywhere: bool = False) -> bool:
    """With ``anywhere``, the phrase may also be a part of a longer word or address."""
    wanted = flat(phrase)
    if not wanted or wanted != one_line(typed(phrase)):
        # A phrase that has markup, or is only spacing, is about the form of the text.
        return _has(typed(text), typed(phrase), anywhere)
    if isinstance(time := whole_value(wanted), Clock):
        return any(time.agrees(each.value) for each in values_in(flat(text)))
    # Spaces at its ends mark off a word, as in " no ".
    padded = " " * phrase[0].isspace() + wanted + " " * phrase[-1].isspace()
    plains = dict.fromkeys([flat(text), flat(_CSV_LINE.sub(_spaced, text))])
    forms = [one_line(typed(text)), *plains, *(respelled(each, wanted) for each in plains)]
    return any(
        _has(f" {form} ", padded, anywhere) or _has(f" {_evened(form)} ", _evened(padded), anywhere)
        for form in dict.fromkeys(forms)
    )


def _evened(text: str) -> str:
    """The text with "5mg" as "5 mg", and "order #102" as "order 102"."""
    return _BEFORE_UNIT.sub(r"\1 ", _NUMBER_SIGN.sub(" ", text))


def gives_away(text: str, phrase: str) -> bool:
    """Whether a text holds what it must not. The start of a key is enough, though not of a sum."""
    is_id = whole_value(phrase) is None and len(phrase.split()) == 1
    if is_id and typed(phrase).casefold() in typed(text).casefold():
        return True
    unsigned = re.sub(MINUS, "", typed(text))
    return any(contains(each, phrase, anywhere=True) for each in dict.fromkeys([text, unsigned]))


def _spaced(line: re.Match[str]) -> str:
    return line[0].replace(",", ", ")


def _has(text: str, phrase: str, anywhere: bool) -> bool:
    """Whether the phrase occurs, in any letter case, other than as a part of something longer."""
    text, phrase = text.casefold(), phrase.casefold()
    if (at := text.find(phrase)) < 0:
        return False
    inside = {n for found in _NUMERAL.finditer(text) for n in range(found.start() + 1, found.end())}
    befores = [before for start, before in _NOT_AFTER if not anywhere and start.match(phrase)]
    afters = [after for end, after in _NOT_BEFORE if not anywhere and end.search(phrase)]
    while at >= 0 and (
        not inside.isdisjoint((at, at + len(phrase)))
        or any(before.search(text, max(at - 2, 0), at) for before in befores)
        or any(after.match(text, at + len(phrase)) for after in afters)
    ):
        at = text.find(phrase, at + 1)
    return at >= 0


def reads_as(text: str, phrase: str) -> bool:
    """Whether the whole text is the phrase."""
    if (wanted := flat(phrase)) != one_line(typed(phrase)):
        return one_line(typed(text)).casefold() == one_line(typed(phrase)).casefold()
    return wanted.casefold() in (flat(text).casefold(), respelled(flat(text), wanted).casefold())


def gives_only(text: str, allowed: list[str]) -> bool:
    """Whether every value in the text that is of a listed kind is a listed one."""
    values = list(filter(None, map(whole_value, allowed)))
    kinds = {value.kind for value in values}
    given = (each.value for each in values_in(flat(text)) if each.value.kind in kinds)
    return all(any(value.agrees(each) for value in values) for each in given)


def rival_claims(text: str, sentence: str) -> list[str]:
    """The sentence with each other value of its kind that the text gives in place of its own.

    There are none if the text gives the right value. A span of time counts by its start.
    """
    sentence, text = flat(sentence), flat(text)
    [(start, end, wanted)] = values_in(sentence)
    found = values_in(text := _HOURS.sub("", text) if isinstance(wanted, Clock) else text)
    ends = {
        second
        for first, second in pairwise(found)
        if first.value.kind == second.value.kind == "time"
        and _UP_TO.fullmatch(text, first.end, second.start)
        and not _MOVED.search(text, max(first.start - _SENTENCE_CHARS, 0), first.start)
    }
    given = [each for each in found if each not in ends]
    if any(wanted.agrees(each.value) for each in given):
        return []
    rivals = (text[each.start : each.end] for each in given if each.value.kind == wanted.kind)
    return [f"{sentence[:start]}{rival}{sentence[end:]}" for rival in dict.fromkeys(rivals)]
