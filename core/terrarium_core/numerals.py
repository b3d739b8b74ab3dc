"""Numbers written to a fixed number of decimals, none of which comes out as minus zero."""

from __future__ import annotations


def fixed(value: float, decimals: int = 2, *, signed: bool = False, grouped: bool = False) -> str:
    """A negative number that rounds to zero has no sign, since a plus would be as wrong."""
    sign = "+" if signed and not (value < 0 and round(value, decimals) == 0) else ""
    return f"{value:{sign}z{',' * grouped}.{decimals}f}"


def percent(share: float) -> str:
    return f"{fixed(share * 100, 0)}%"
