"""Reading the seating world's tables: who sits where, and how each of them feels."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Any

import msgspec

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_worlds.is_this_seat_taken.room import Room, irritation

SCHEMA = """
    CREATE TABLE agents (
        agent TEXT PRIMARY KEY, seat TEXT, seat_row INTEGER, seat_col INTEGER,
        settled INTEGER DEFAULT 0, place INTEGER
    );
    CREATE TABLE moods (
        agent TEXT PRIMARY KEY, moves INTEGER DEFAULT 0, appeals INTEGER DEFAULT 0,
        pressure REAL DEFAULT 0, requests REAL DEFAULT 0, complaints REAL DEFAULT 0,
        owes_reaction INTEGER DEFAULT 0
    );
    CREATE TABLE wishes (agent TEXT PRIMARY KEY, wishes TEXT, tolerance REAL);
    CREATE TABLE traits (agent TEXT PRIMARY KEY, loudness REAL, scent REAL, talkativeness REAL);
    CREATE TABLE room (id INTEGER PRIMARY KEY, plan TEXT);
    CREATE TABLE cycles (cycle INTEGER PRIMARY KEY, joint REAL);
"""

OUT_OF_EARSHOT = """agent != :agent AND agent NOT IN (
    SELECT them.agent FROM agents AS them JOIN agents AS me ON me.agent = :agent
    WHERE abs(them.seat_row - me.seat_row) + abs(them.seat_col - me.seat_col) = 1
)"""

WEAR = {"pressure": 0.15, "complaints": 0.05, "requests": 0.02}
"""How much tolerance each unit takes away."""


def seat_columns(seat: str | None) -> Row:
    row, col = map(int, seat.split("_")[1:]) if seat else (None, None)
    return {"seat": seat, "seat_row": row, "seat_col": col}


@lru_cache(maxsize=16)
def _room(plan: str) -> Room:
    return Room(msgspec.json.decode(plan))


class Cabin:
    """One reading of the tables. It reads a private row only when asked about its owner."""

    def __init__(self, db: Tables) -> None:
        self._db = db
        self.room = _room(db.value("SELECT plan FROM room"))
        self.people = {row["agent"]: row for row in db.query("SELECT * FROM agents ORDER BY place")}
        self.seats: dict[str, str | None] = {a: row["seat"] for a, row in self.people.items()}

    @cached_property
    def sitting(self) -> dict[str, str]:
        return {seat: agent for agent, seat in self.seats.items() if seat}

    def row(self, table: str, agent: str) -> Row:
        found = self._db.peek(table, agent)
        assert found is not None
        return found

    def wishes(self, agent: str) -> dict[str, Any]:
        return msgspec.json.decode(self.row("wishes", agent)["wishes"], type=dict[str, Any])

    def neighbours(self, agent: str) -> list[str]:
        return self.room.neighbours(self.seats[agent], self.sitting)

    def tolerance(self, agent: str) -> float:
        """What is left of it under pressure."""
        mood = self.row("moods", agent)
        worn = sum(mood[name] * wear for name, wear in WEAR.items())
        return float(max(0.0, self.row("wishes", agent)["tolerance"] - worn))

    def comfort(self, agent: str) -> int:
        tolerance = self.tolerance(agent)
        bother = sum(irritation(tolerance, self.row("traits", n)) for n in self.neighbours(agent))
        return self.room.comfort(self.wishes(agent), self.seats[agent], self.sitting) - bother
