"""How one text became another, word by word."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, islice
from typing import Literal, NamedTuple

from terrarium_core.log.prompts import Prompt
from terrarium_core.seeding import canonical_json

MAX_PIECES = 2_000
"""Matching costs the square of the length, so a longer stretch is shown as replaced whole."""
MIN_LIKENESS = 0.4
"""Texts with less in common share words by chance, and are easier to read whole."""

_WORDS = re.compile(r"\w+|\s+|[^\w\s]")


class Edit(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


def word_edits(a: str, b: str) -> list[Edit]:
    """Without what was added they join up into ``a``, and without what was removed into ``b``."""
    edits: list[Edit] = []
    for old, new in _stretches(a.splitlines(keepends=True), b.splitlines(keepends=True)):
        words = [(old, new)] if old == new else _reworded(old, new)
        for before, after in words:
            both = [Edit("removed", before), Edit("added", after)]
            edits += [Edit("same", before)] if before == after else both
    runs = groupby((edit for edit in edits if edit.text), lambda edit: edit.kind)
    return [Edit(kind, "".join(edit.text for edit in run)) for kind, run in runs]


def _reworded(old: str, new: str) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    for before, after in _stretches(_WORDS.findall(old), _WORDS.findall(new)):
        # Changes with only a space between them read as one.
        if before != after and len(found) > 1 and found[-1] == (" ", " "):
            (first, second), _ = found[-2:]
            found[-2:] = [(f"{first} {before}", f"{second} {after}")]
        else:
            found.append((before, after))
    alike = sum(len(before) for before, after in found if before == after)
    return found if alike >= MIN_LIKENESS * min(len(old), len(new)) else [(old, new)]


def _stretches(a: Sequence[str], b: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Both sequences in step, as pairs of texts that are by turns equal and not."""
    start = _shared(a, b)
    end = _shared(a[start:][::-1], b[start:][::-1])
    left, right = a[start : len(a) - end], b[start : len(b) - end]
    pairs = [(left, right)]
    if max(len(left), len(right)) <= MAX_PIECES:
        steps = SequenceMatcher(None, left, right).get_opcodes()
        pairs = [(left[i:j], right[k:m]) for _, i, j, k, m in steps]
    for old, new in [(a[:start], b[:start]), *pairs, (a[len(a) - end :], b[len(b) - end :])]:
        if old or new:
            yield "".join(old), "".join(new)


def _shared(a: Sequence[str], b: Sequence[str]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((n for n, (x, y) in pairs if x != y), min(len(a), len(b)))


def prompt_edits(a: Prompt, b: Prompt) -> dict[str, list[Edit]]:
    """The edits to each part of a prompt that has any."""
    ours, theirs = _parts(a), _parts(b)
    return {
        part: word_edits(ours[part], theirs[part]) for part in ours if ours[part] != theirs[part]
    }


def _parts(prompt: Prompt) -> dict[str, str]:
    messages = (f"{who}: {''.join(p.text for p in said)}" for who, said in prompt.messages)
    return {
        "system": prompt.system,
        "user": prompt.opening_text,
        "later messages": "\n".join(islice(messages, bool(prompt.opening), None)),
        "tools": "\n".join(canonical_json(tool).decode() for tool in prompt.tools),
    }
