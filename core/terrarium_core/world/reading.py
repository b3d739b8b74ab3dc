"""What a world's rows and calls amount to, where that is more than their columns and names."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any, ClassVar, NamedTuple, Self

from terrarium_core.log.events import Change, Row, ToolCall
from terrarium_core.log.tables import Tables
from terrarium_core.world.tools import Tool


class Sent(NamedTuple):
    """What a write put in front of others."""

    audience: Sequence[str]
    fields: Mapping[str, str]
    linked: Sequence[tuple[str, Any, str]] = ()
    """The table, key and column of each text that the audience can read from then on."""


class Reading:
    """A world's own account of its rows and calls. This one adds nothing to them."""

    joined: ClassVar[Mapping[str, Mapping[str, tuple[str, ...]]]] = {}
    """By table, further columns for criteria, each of which joins the text of real ones."""

    bookkeeping: ClassVar[Collection[str]] = ()
    """The tables that the world writes by itself. Agents are not held to account for them."""

    knows_what_is_sent: ClassVar[bool] = False

    _tools: Mapping[str, Tool] = {}

    def with_tools(self, tools: Mapping[str, Tool]) -> Self:
        reading = copy(self)
        reading._tools = tools
        return reading

    def only_reads(self, tool: str) -> bool:
        return tool in self._tools and not self._tools[tool].writes

    def defaults(self, tool: str) -> dict[str, Any]:
        """What a tool takes for the arguments that a call leaves out."""
        listed = self._tools[tool].spec().parameters["properties"] if tool in self._tools else {}
        return {
            k: v["default"] for k, v in listed.items() if isinstance(v, dict) and "default" in v
        }

    def row(self, table: str, row: Row) -> Row:
        """The row as criteria see it, whose names of columns are in lower case."""
        row = {column.lower(): value for column, value in row.items()}
        joined = self.joined.get(table, {}).items()
        return row | {name: "\n\n".join(row[c] for c in parts if row[c]) for name, parts in joined}

    def same_call(self, db: Tables, call: ToolCall) -> ToolCall | None:
        """The call of another tool that this call also counts as."""
        return None

    def is_scenery(self, change: Change) -> bool:
        """Whether the world made this change by itself, though it came with an agent's call."""
        return False

    def sent(self, change: Change) -> Sent | None:
        return None
