"""The oldest SQLite that the lab works with."""

from __future__ import annotations

import sqlite3

from terrarium_core.errors import InputError

OLDEST = (3, 36)
"""The first that can copy a database to bytes and back, as every world's tables are."""


def sqlite_problem() -> str | None:
    """What is wrong with this Python's SQLite, and the way out."""
    if sqlite3.sqlite_version_info >= OLDEST and hasattr(sqlite3.Connection, "serialize"):
        return None
    return (
        f"terrarium-tui needs a Python built with SQLite {OLDEST[0]}.{OLDEST[1]} or newer, and "
        f"this one has SQLite {sqlite3.sqlite_version}; install it under a Python that brings its "
        "own, such as conda-forge's, or uv's with: uv tool install --managed-python"
    )


def require_sqlite() -> None:
    if problem := sqlite_problem():
        raise InputError(problem)
