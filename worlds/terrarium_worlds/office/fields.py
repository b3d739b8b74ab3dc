"""The types of the apps' parameters, and lists that are kept as comma-separated text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

PAGE = 20


def joined(value: Any) -> Any:
    """A list of people or paths as comma-separated text. Any other value is left alone."""
    is_list = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return ", ".join(value) if is_list else value


def split(text: str) -> list[str]:
    return [part for part in map(str.strip, re.split("[,;]", text)) if part]


def extended(listed: str, more: Iterable[str]) -> str:
    """A comma-separated list with more items, none of them twice."""
    items: dict[str, str] = {}
    for item in (*split(listed), *more):
        items.setdefault(item.casefold(), item)
    return ", ".join(items.values())


def _at_most(characters: int) -> AfterValidator:
    """A limit on length that, unlike ``max_length``, stays out of every prompt's schemas."""

    def check(text: str) -> str:
        if len(text) > characters:
            raise ValueError(f"may have at most {characters:,} characters")
        return text

    return AfterValidator(check)


Line = Annotated[str, _at_most(1000)]
Text = Annotated[str, _at_most(100_000)]
Several = Annotated[str, _at_most(10_000), BeforeValidator(joined)]
People = Annotated[Several, "Addresses or names, separated by commas."]
Query = Annotated[Line, "One word or exact phrase, in any letter case. Empty matches everything."]
Limit = Annotated[int, Field(ge=1), "Rows in a page, at most 100."]
Offset = Annotated[int, Field(ge=0), "Rows to skip. If more follow, a page ends with next_offset."]
