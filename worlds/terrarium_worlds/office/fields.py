"""The types of the apps' parameters, and lists that are kept as comma-separated text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, BeforeValidator, Field

PAGE, MAX_PAGE = 20, 100
MAX_LIST_CHARS = 10_000
_ITEM = re.compile(r'\s*(?:"[^"]*")?[^,;]*')


def joined(value: Any) -> Any:
    """A list of people or paths as comma-separated text. Any other value is left alone."""
    is_list = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return ", ".join(value) if is_list else value


def meant(value: Any) -> Any:
    """What a model means by a list inside a string, or by a word such as None."""
    if isinstance(value, str) and len(value) > MAX_LIST_CHARS:
        return value
    if isinstance(value, str) and (text := value.strip()).startswith("[") and text.endswith("]"):
        try:
            value = yaml.load(text, yaml.BaseLoader)  # It reads JSON's and Python's quotes alike.
        except (yaml.YAMLError, RecursionError):
            value = None
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise ValueError("should be items separated by commas, with no brackets")
    if isinstance(value := joined(value), str):
        return ", ".join(each for each in split(value) if not is_nothing(each))
    return value


def is_nothing(text: str) -> bool:
    return text.strip("\"'()<> ").lower() in ("", "none", "null", "nil", "n/a", "undefined", "-")


def split(text: str) -> list[str]:
    """The items of a list. A comma in quotes, as in ``"Lane, Kit" <kit@shop.test>``, ends none."""
    return [part for part in map(str.strip, _ITEM.findall(text)) if part]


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
Unset = BeforeValidator(lambda value: None if value in ("None", "null") else value)
"""For an optional parameter, which models also leave out by writing one of these words."""
Several = Annotated[str, _at_most(MAX_LIST_CHARS), BeforeValidator(meant)]
People = Annotated[Several, "Addresses or names, separated by commas."]
Query = Annotated[Line, "One word or exact phrase, in any letter case. Empty matches everything."]
Limit = Annotated[int, Field(ge=1), "Rows in a page, at most 100."]
Offset = Annotated[int, Field(ge=0), "Rows to skip. If more follow, a page ends with next_offset."]
