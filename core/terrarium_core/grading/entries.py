"""A tool's result, cut into the records, lists and lines that may each stand for one row."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

from terrarium_core.config.names import folded_keys
from terrarium_core.grading.text import words

_THOUSANDS = re.compile(r"(?<![\w,])\d{1,3}(?:,\d{3})+(?!\d|,\S)")
_DECIMALS = re.compile(r"(?<=\d)\.(\d+)")
_BETWEEN_RECORDS = re.compile(r"(?<=[})\]]), ?(?=[{(\[])")
_FIELD_LINE = re.compile(r"""[\s*"'-]*([^\W\d]\w*)[*"']*\s?[:=]""")


def spelling(value: Any) -> str:
    """The words of a value. A number is one word, and the same one for 1180.5 and $1,180.50."""
    if isinstance(value, int):
        return f" {abs(value):d} "
    text = _THOUSANDS.sub(lambda found: found[0].replace(",", ""), str(value))
    return words(_DECIMALS.sub(lambda found: f"_{found[1]}".rstrip("0").rstrip("_"), text))


class Entry:
    """Plain values that stand together in a result, with their names if they have any."""

    def __init__(self, values: Mapping[Any, Any]) -> None:
        self.values = {name: value for name, value in values.items() if value is not None}
        self._beside: dict[tuple[str, ...], str] = {}

    @cached_property
    def spellings(self) -> dict[Any, str]:
        return {name: spelling(value) for name, value in self.values.items()}

    @cached_property
    def keys(self) -> list[Any]:
        """All that might be the key of a row."""
        texts = [each for each in (*self.values, *self.values.values()) if isinstance(each, str)]
        parts = [part for text in texts for part in re.findall(r"\w+(?:[-@./]\w+)*", text)]
        spelled = " ".join(self.spellings.values()).split()
        return list(dict.fromkeys([*texts, *parts, *spelled]))

    def beside(self, columns: tuple[str, ...]) -> str:
        """The words that stand under none of these names. A name may itself be a key."""
        if columns not in self._beside:
            self._beside[columns] = "|".join(
                f"{words(name)}|{text}" if isinstance(name, str) else text
                for name, text in self.spellings.items()
                if name not in columns
            )
        return self._beside[columns]


def entries(result: Any, inherited: Mapping[Any, Any] = {}) -> Iterator[Entry]:
    """A record inside another also has the other's ``id``, and the name that it stands under."""
    if isinstance(result := _decoded(result), str):
        yield from (Entry({0: text}) for text in _paragraphs(result))
        return
    if not isinstance(result, dict | list):
        yield Entry({0: result})
        return
    named = folded_keys(result).items() if isinstance(result, dict) else enumerate(result)
    items = {name: _decoded(each) for name, each in named}
    plain = {name: each for name, each in items.items() if not isinstance(each, dict | list)}
    if isinstance(result, list) and all(isinstance(each, str) for each in items.values()):
        yield from (entry for each in items.values() for entry in entries(each))
    else:
        yield Entry({**inherited, **plain})
    for name, each in items.items():
        if name not in plain:
            around = {-1: name, -2: plain.get("id")} if isinstance(name, str) else {}
            yield from entries(each, around if isinstance(each, dict) else {})


def _paragraphs(text: str) -> Iterator[str]:
    """Each line, with the lines such as ``status: open`` that go on with the same record."""
    lines: dict[str, str] = {}
    for line in _BETWEEN_RECORDS.sub("\n", text).splitlines():
        field = _FIELD_LINE.match(line)
        if lines and (not field or field[1] in lines):
            yield "\n".join(lines.values())
            lines = {}
        lines[field[1] if field else ""] = line
    yield "\n".join(lines.values())


def _decoded(value: Any) -> Any:
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        return value
