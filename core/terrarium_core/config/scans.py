"""A scan: one question to ask of runs, and the part of their record that it reads."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from terrarium_core import plugins
from terrarium_core.config.documents import read_document
from terrarium_core.config.names import slug
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import SettingError, unknown

EntryKind = Literal[
    "prompt", "reasoning", "reply", "tool_call", "tool_result", "tool_error", "post", "notice",
    "answer",
]  # fmt: skip
MAX_ANSWERS = 101
_WAYS = ("match", "function", "ask", "claim", "use")
_NAME = re.compile(r"\w[\w-]{0,63}")


class View(Section):
    """Which entries of a record are read. Every key that is set must hold."""

    agent: str | None = None
    """What this agent was shown, and what it did."""
    by: str | None = None
    """Only what this agent wrote."""
    board: int | None = Field(None, ge=0, lt=2**31)
    kinds: OneOrMany[EntryKind] = []

    @field_validator("kinds", mode="before")
    @classmethod
    def _known_kinds(cls, kinds: Any) -> Any:
        given = kinds if isinstance(kinds, list) else [kinds]
        for kind in given:
            if slug(kind) not in get_args(EntryKind):
                raise SettingError((), unknown("kind", kind, get_args(EntryKind)))
        return sorted(set(map(slug, given)))


class Scan(View):
    name: str = ""
    match: str | None = None
    function: str | None = None
    ask: str | None = None
    choices: list[str] = []
    score: tuple[int, int] | None = None
    claim: str | None = None
    use: str | None = None
    """A bundled scan, or a family of them."""

    @property
    def needs_judge(self) -> bool:
        return self.ask is not None or self.claim is not None

    @property
    def answers(self) -> list[str]:
        """The answers that a judge may give."""
        if self.score is not None:
            return [str(number) for number in range(self.score[0], self.score[1] + 1)]
        return self.choices or ["yes", "no"]

    @model_validator(mode="after")
    def _is_one_question(self) -> Self:
        if len(ways := [way for way in _WAYS if getattr(self, way) is not None]) != 1:
            raise SettingError((), f"give exactly one of {', '.join(_WAYS)}")
        if not getattr(self, ways[0]).strip() and not self.match:
            raise SettingError((ways[0],), "is empty")
        if self.name and not _NAME.fullmatch(self.name):
            raise SettingError(("name",), "should be up to 64 letters, digits, _ and -")
        if self.match is not None:
            pattern_of(self.match)
        if self.function is not None and not plugins.is_file(self.function):
            raise SettingError(("function",), "should be written as file.py:name")
        if self.use is not None and len(_bundled_as(self.use)) > 1 and self.name:
            raise SettingError(("name",), f"{self.use} is several scans, each with its own name")
        return self

    @model_validator(mode="after")
    def _has_answers(self) -> Self:
        key = "choices" if self.choices else "score"
        if (self.choices or self.score) and self.ask is None:
            raise SettingError((key,), "needs a question under ask")
        if self.choices and self.score:
            raise SettingError((key,), "give choices or a score, not both")
        if self.score and not 0 < self.score[1] - self.score[0] < MAX_ANSWERS:
            raise SettingError((key,), f"should rise by 1 to {MAX_ANSWERS - 1}, as from 1 to 5")
        distinct = {choice.upper() for choice in self.choices if choice == choice.strip() != ""}
        if self.choices and not 2 <= len(distinct) == len(self.choices) <= MAX_ANSWERS:
            raise SettingError((key,), f"should be 2 to {MAX_ANSWERS} different answers")
        return self


def pattern_of(text: str) -> Any:
    """A compiled pattern. Unlike ``re``, this library can stop a search that takes too long."""
    import regex

    try:
        return regex.compile(text)
    except (regex.error, OverflowError, RecursionError) as error:
        raise SettingError(("match",), f"is not a regular expression: {error}") from None


@cache
def bundled_scans() -> dict[str, Scan]:
    listed = read_document(Path(__file__).with_name("bundled_scans.yaml")).data
    return {each["name"]: Scan.model_validate(each) for each in listed}


def _bundled_as(name: str) -> list[Scan]:
    """The bundled scan of this name, or all of MAST's."""
    bundled, wanted = bundled_scans(), slug(name)
    if wanted == "mast":
        return [scan for key, scan in bundled.items() if key.startswith("mast_")]
    if wanted not in bundled:
        raise SettingError(("use",), unknown("scan", name, ["mast", *bundled]))
    return [bundled[wanted]]


def expanded(scans: Iterable[Scan]) -> list[Scan]:
    """With each ``use`` replaced by the scans that it stands for."""
    found = []
    for scan in scans:
        own = {key: getattr(scan, key) for key in scan.model_fields_set - {"use"}}
        found += [s.model_copy(update=own) for s in _bundled_as(scan.use)] if scan.use else [scan]
    return found


def named_once(scans: list[Scan]) -> list[Scan]:
    """The ``scans`` section of a config, in which each scan is the metric of its name."""
    names: Counter[str] = Counter()
    for place, scan in enumerate(scans):
        for each in expanded([scan]):
            names[each.name] += 1
            if not each.name:
                raise SettingError((place,), "needs a name")
            if names[each.name] > 1:
                raise SettingError((place,), f"an earlier scan is named {each.name} too")
    return scans
