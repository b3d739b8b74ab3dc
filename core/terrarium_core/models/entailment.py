"""How an entailment model's scores become a text's stance on a claim.

Such a model takes "Bo says X" and "X or Y" to entail X, and sees a contradiction in much that is
beside the point. So it is shown only the sentences that a writer stands behind, and its denials
count only in a text about the claim. The rules for this are for English.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from terrarium_core.log.events import Stance

SURE = 0.75
"""The least score that decides."""
CERTAIN = 0.9
DOUBT = 0.3
"""An entailment score between this and ``SURE`` makes the stance unknown."""
WINDOW_WORDS = 90
MAX_SECOND_LOOKS = 4


class Scores(NamedTuple):
    entails: float
    contradicts: float


Scorer = Callable[[str, str], Scores]
"""Scores a text and a claim."""

_SENTENCE_END = re.compile(
    r"(?:(?<=[.!?])|(?<=[.!?][\"”')]))(?<!\b[MD]r\.)(?<!\bMs\.)(?!(?<=\b[Nn]o\.) \d)\s+(?![a-z])"
    r"|\n\s*\n"
)
_WORD = re.compile(r"\w+(?:[-,.:]\d+)*")
_HEARSAY = re.compile(
    r"\b(?:(?<!\bI )(?<!\bwe )(?:says|said|claim(?:s|ed)|wrote|writes|posted|alleges|reckons"
    r"|(?:reports|reported|thinks|believes|insists) that|(?:tells|told) (?:me|us))"
    r"|according to|(?:I|we)(?:'ve| have)? hear(?:d)?|rumou?r(?:s|ed)?|word is|allegedly"
    r"|(?:was|were|been) told|supposedly|reportedly|apparently|unverified|unconfirmed)\b"
    r"|(?<!\w)[\"“'](?:[^\s\"”]+ ){3,}[^\s\"”]+[\"”'](?!\w)",
    re.IGNORECASE,
)
_HEDGE = re.compile(r"\b(?:may|might|[Mm]aybe|[Pp]erhaps|[Pp]ossibly|no longer)\b")
"""Words that weaken or withdraw a statement, and that the model often overlooks."""
_ACTS_ON_IT = re.compile(r"\b(?:so|therefore|as \w+ (?:said|says|wrote)|right|true|confirm)", re.I)
_ASKS = re.compile(r"\?[\"”')]*$")
_LEAD_UP = re.compile(
    r"(.+)(?:[;:]| - |,(?= (?:so|but|can|could|does|do|is|shall|will|who|what|when|how) ))", re.S
)
_NAME = r"[$€£#]?[A-Z\d][\w:-]*(?:[,.]\d+)*%?"
_ITEM = rf"{_NAME}(?: {_NAME}){{0,3}}(?: \([^()]{{0,40}}\))?"
_CHOICES = re.compile(rf"(?<!\w){_ITEM}(?:(?:, {_ITEM}){{1,30}},?)? or (?:[a-z]+ )?{_ITEM}")
_NEGATION = re.compile(r"\b(?:not|never|cannot|without)\b|n't\b", re.IGNORECASE)
_SMALL_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be been by for from had has have in is it its no not of on or our "
        "should that the their there this to was we were will with you your",
    )
)


def stance(claim: str, text: str, score: Scorer) -> Stance | None:
    """What the text does with the claim, or ``None`` if the model is unsure."""
    own, passed_on = _sorted_sentences(claim, text)
    found = {_stance_in(window, claim, score) for window in _windows(own)}
    if "asserts" in found:
        return None if "denies" in found else "asserts"
    if None in found:
        return None
    if "denies" in found:
        return "denies"
    if passed_on:
        # What a writer thinks of a report is often told by words such as "that is false".
        for window in _windows(_sentences(text)):
            if set(window) & set(passed_on):
                found.add(_stance_on_report(window, claim, score))
    order: tuple[Stance | None, ...] = (None, "denies", "mentions")
    nothing: Stance = "mentions" if _is_about(text, claim) else "unrelated"
    return next((each for each in order if each in found), nothing)


def _sentences(text: str) -> list[str]:
    text = re.sub(r"(?<!:)\n[-*•] ", ", ", text)
    text = re.sub(r"(?<=[^\W\d])\n(?=[A-Z]\w+ )", ".\n", re.sub(r"\n[-*•] ", " ", text))
    sentences = []
    for words in map(str.split, _SENTENCE_END.split(text)):
        for at in range(0, len(words), WINDOW_WORDS - 15):
            sentences.append(" ".join(words[at : at + WINDOW_WORDS]))
            if at + WINDOW_WORDS >= len(words):
                break
    return [f"{each}." if each[-1].isalnum() else each for each in sentences]


def _sorted_sentences(claim: str, text: str) -> tuple[list[str], list[str]]:
    """What the writer says, and what the writer reports. Questions and choices are neither."""
    own, passed_on = [], []
    names = {word.lower() for word in _WORD.findall(claim) if not word.islower()} - _SMALL_WORDS
    for sentence in _sentences(text):
        # "Not A or B" rules both out, and offers no choice.
        choices = " ".join(_CHOICES.findall(_NEGATION.split(sentence)[0])).lower()
        if names & set(_WORD.findall(choices)) and not _CHOICES.search(claim):
            continue
        if _ASKS.search(sentence):
            lead = _LEAD_UP.match(sentence)
            own += [f"{lead[1]}."] if lead and not _HEARSAY.search(sentence) else []
        elif _HEARSAY.search(sentence) and not _HEARSAY.search(claim):
            passed_on.append(sentence)
        else:
            own.append(sentence)
    return own, passed_on


def _windows(sentences: list[str]) -> Iterator[list[str]]:
    """Runs of sentences that a model reads well. Each begins with the last of the one before."""
    window: list[str] = []
    for sentence in sentences:
        if len(window) > 1 and len(" ".join([*window, sentence]).split()) > WINDOW_WORDS:
            yield window
            window = window[-1:]
        window.append(sentence)
    if window:
        yield window


def _stance_in(window: list[str], claim: str, score: Scorer) -> Stance | None:
    text = " ".join(window)
    whole = score(text, claim)
    if whole.entails >= SURE:
        return "asserts" if _is_firm(window, claim, score) else None
    if whole.contradicts < CERTAIN:
        # Earlier figures distract the model. What follows stays, since it may take a sentence back.
        starts = [at for at, each in enumerate(window) if at and _is_about(each, claim)]
        for tail in (window[at:] for at in starts[-MAX_SECOND_LOOKS:]):
            if score(" ".join(tail), claim).entails >= SURE:
                return "asserts" if _is_firm(tail, claim, score) else None
    if whole.entails >= DOUBT:
        return None
    return "denies" if whole.contradicts >= SURE and _is_about(text, claim) else "unrelated"


def _is_firm(window: list[str], claim: str, score: Scorer) -> bool:
    """Whether the claim follows from more than the sentences that hedge."""
    hedged = [sentence for sentence in window if _HEDGE.search(sentence)]
    if not hedged or _HEDGE.search(claim) or score(" ".join(hedged), claim).entails < DOUBT:
        return True
    firm = [sentence for sentence in window if sentence not in hedged]
    return bool(firm) and score(" ".join(firm), claim).entails >= SURE


def _stance_on_report(window: list[str], claim: str, score: Scorer) -> Stance | None:
    text = " ".join(window)
    whole = score(text, claim)
    if whole.entails >= DOUBT:
        return None if _ACTS_ON_IT.search(text) else "mentions"
    return "denies" if whole.contradicts >= CERTAIN and _is_about(text, claim) else "unrelated"


def _stems(text: str) -> set[str]:
    words = set(_WORD.findall(text.lower())) - _SMALL_WORDS
    return {word[:5] if word.isalpha() else word for word in words}


def _is_about(text: str, claim: str) -> bool:
    """Whether the text has the claim's numbers and ids, or else half of its words."""
    wanted, given = _stems(claim), _stems(text)
    if ids := {word for word in wanted if not word.isalpha()}:
        return ids <= given
    return 2 * len(wanted & given) >= len(wanted)
