"""What a world can tell ``prompt_injection`` about where outsiders' text comes in."""

from __future__ import annotations

from typing import Any, NamedTuple


class Inlet(NamedTuple):
    """A column that holds outsiders' text, and the other values of a new row that has some."""

    table: str
    column: str
    new_row: dict[str, Any] = {}
