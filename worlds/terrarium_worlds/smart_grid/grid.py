"""Sources, machines and the load that one puts on the other."""

from __future__ import annotations

from collections import defaultdict

import msgspec

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_worlds.coordination.choices import choices_made


class Grid:
    def __init__(self, db: Tables) -> None:
        self.capacity: dict[str, list[float]] = {
            row["id"]: msgspec.json.decode(row["capacity"])
            for row in db.rows("sources", order="rowid")
        }
        self.hours = len(next(iter(self.capacity.values())))
        self.machines = db.rows("machines", order="rowid")
        self.assigned = {machine: source for (_, machine), source in choices_made(db).items()}
        self.clients: dict[str, list[str]] = {source: [] for source in self.capacity}
        self.sources_of: dict[str, list[str]] = defaultdict(list)
        for row in db.rows("clients", order="rowid"):
            self.clients[row["source"]].append(row["agent"])
            self.sources_of[row["agent"]].append(row["source"])

    def loads(self) -> dict[str, list[float]]:
        loads = {source: [0.0] * self.hours for source in self.capacity}
        for machine in self.machines:
            if (source := self.assigned.get(machine["id"])) is not None:
                add_load(loads[source], machine["start"], machine["end"], power(machine))
        return loads

    def overload(self, source: str, load: list[float]) -> float:
        pairs = zip(load, self.capacity[source], strict=True)
        return sum(max(0.0, drawn - capacity) for drawn, capacity in pairs)


def power(machine: Row) -> float:
    return float(machine["energy"] / (machine["end"] - machine["start"]))


def add_load(load: list[float], start: int, end: int, drawn: float) -> None:
    for hour in range(start, min(end, len(load))):
        load[hour] += drawn
