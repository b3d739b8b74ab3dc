"""SQL conditions that can be combined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple


class Where(NamedTuple):
    """A SQL condition with its values. ``&``, ``|`` and ``~`` combine them."""

    sql: str = "1"
    values: tuple[Any, ...] = ()

    def __and__(self, other: Where) -> Where:
        return Where(f"({self.sql}) AND ({other.sql})", self.values + other.values)

    def __or__(self, other: Where) -> Where:
        return Where(f"({self.sql}) OR ({other.sql})", self.values + other.values)

    def __invert__(self) -> Where:
        return Where(f"NOT ({self.sql})", self.values)


def equal(column: str, value: Any) -> Where:
    """Rows with this value in the column, or all rows if no value is given."""
    return Where() if value in (None, "") else Where(f"{column} = ? COLLATE NOCASE", (value,))


def among(column: str, values: Sequence[str]) -> Where:
    return Where(f"{column} COLLATE NOCASE IN ({', '.join('?' * len(values))})", tuple(values))


def listing(column: str, names: Sequence[str]) -> Where:
    """Rows whose comma-separated column holds any of the names."""
    items = f"',' || replace(replace(lower({column}), ';', ','), ' ', '') || ','"
    sql = " OR ".join([f"instr({items}, ',' || lower(?) || ',')"] * len(names))
    return Where(sql or "0", tuple(name.replace(" ", "") for name in names))
