"""JSON that another program wrote, as values and texts that a run file can hold."""

from __future__ import annotations

import json
import math
import re
from typing import Any

MAX_DEPTH = 64
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


class Unreadable(ValueError):
    """What is wrong with a record. Whoever knows its place adds that."""


def storable(value: Any, depth: int = 0) -> Any:
    """The value as strict JSON holds it: half a character is U+FFFD, and NaN or infinity text."""
    if isinstance(value, str):
        return value if value.isascii() else _HALF_CHARACTER.sub("\ufffd", value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if not isinstance(value, dict | list):
        return value
    if depth >= MAX_DEPTH:
        raise Unreadable(TOO_DEEP)
    if isinstance(value, list):
        return [storable(item, depth + 1) for item in value]
    return {storable(key): storable(item, depth + 1) for key, item in value.items()}


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def described(value: Any) -> str:
    """A value in a few words, for a message about it."""
    kinds: dict[type, str] = {dict: "an object", list: "a list"}
    return kinds.get(type(value)) or json.dumps(value, ensure_ascii=False)[:60]
