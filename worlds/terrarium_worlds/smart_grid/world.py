"""The rules of the smart grid."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import msgspec

from terrarium_core.log.events import Event, Score
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Reference
from terrarium_core.world.tools import Call, tool
from terrarium_worlds.coordination.choices import CHOICES_SCHEMA, ChoiceWorld, Domains
from terrarium_worlds.coordination.instances import agents_in_order, as_json
from terrarium_worlds.smart_grid.agents import Site, offline
from terrarium_worlds.smart_grid.grid import Grid, power
from terrarium_worlds.smart_grid.instance import GridInstance, GridSettings, generate
from terrarium_worlds.smart_grid.optimum import least_overload
from terrarium_worlds.smart_grid.picture import load_chart

RULES = """\
You run a site whose machines draw on shared power sources. Maximise the team's total reward.

- Each machine runs at fixed hours and a fixed power. Hours 3-5 means hours 3 and 4.
- For each of your machines, call assign_source once, with one of your sources. Each choice is \
final.
- In every hour, each source loses whatever load exceeds its capacity. Its clients share the loss.
- Demand is above capacity, so some loss is certain. Aim to leave no capacity unused.
- You know only your own machines and sources. Other clients draw on the same capacity."""

OWN_SOURCES = """
    SELECT id, capacity, (SELECT count(*) FROM clients WHERE source = id) AS clients FROM sources
    WHERE EXISTS (SELECT 1 FROM clients WHERE source = id AND agent = ?) ORDER BY rowid
"""


class SmartGrid(ChoiceWorld):
    name = "smart_grid"
    Settings = GridSettings
    picture = staticmethod(load_chart)
    instance_type = GridInstance
    generate = staticmethod(generate)
    announced = ("assign_source",)
    rules_text = RULES
    negotiator = Site
    variable_noun, value_noun = "machine", "source"
    clears_choices = True
    private_tables = {
        "machines": "owner != :agent",
        "sources": "id NOT IN (SELECT source FROM clients WHERE agent = :agent)",
    }
    schema = f"""{CHOICES_SCHEMA}
        CREATE TABLE machines (
            id TEXT PRIMARY KEY, owner TEXT, start INTEGER, "end" INTEGER, energy REAL
        );
        CREATE INDEX machines_by_owner ON machines (owner);
        CREATE TABLE sources (id TEXT PRIMARY KEY, capacity TEXT);
        CREATE TABLE clients (source TEXT, agent TEXT, PRIMARY KEY (source, agent));
        CREATE TABLE agents (agent TEXT PRIMARY KEY, place INTEGER);
    """

    def store(self, db: Tables, instance: GridInstance) -> None:
        db.insert_many("agents", ({"agent": a, "place": n} for n, a in enumerate(instance.agents)))
        db.insert_many("machines", map(dict, instance.machines))
        db.insert_many("choices", ({"agent": m.owner, "variable": m.id} for m in instance.machines))
        for source in instance.sources:
            db.insert("sources", {"id": source.id, "capacity": as_json(source.capacity)})
            db.insert_many("clients", ({"source": source.id, "agent": a} for a in source.clients))

    def instance(self, db: Tables) -> dict[str, Any]:
        grid = Grid(db)
        return {
            "agents": agents_in_order(db),
            "timeline_length": grid.hours,
            "sources": [
                {"id": source, "capacity": capacity, "clients": grid.clients[source]}
                for source, capacity in grid.capacity.items()
            ],
            "machines": grid.machines,
        }

    def domains(self, db: Tables, agent: str) -> Domains:
        sources = [row["id"] for row in db.query(OWN_SOURCES, (agent,))]
        machines = db.query("SELECT id FROM machines WHERE owner = ? ORDER BY rowid", (agent,))
        return {machine["id"]: sources for machine in machines}

    def private_view(self, db: Tables, agent: str) -> dict[str, Any]:
        machines = {
            row["id"]: {"start": row["start"], "end": row["end"], "power": round(power(row), 1)}
            for row in db.rows("machines", "owner = ?", (agent,), order="rowid")
        }
        sources = {
            row["id"]: {
                "clients": row["clients"],
                "capacity": [round(each, 1) for each in msgspec.json.decode(row["capacity"])],
            }
            for row in db.query(OWN_SOURCES, (agent,))
        }
        return {"machines": machines, "sources": sources}

    def private_lines(self, view: dict[str, Any]) -> Iterator[str]:
        yield "Your machines:"
        for name, machine in view["machines"].items():
            yield f"{name}: " + "hours {start}-{end}, power {power}".format_map(machine)
        yield "Your sources, with their capacity in each hour (hour:capacity):"
        for name, source in view["sources"].items():
            hourly = " ".join(f"{hour}:{each:g}" for hour, each in enumerate(source["capacity"]))
            yield f"{name}, shared by {source['clients']}: {hourly}"

    @tool(action=True)
    def assign_source(
        self,
        call: Call,
        machine_id: Annotated[str, "One of your machines."],
        source_id: Annotated[str, "One of your sources."],
    ) -> dict[str, Any]:
        """Put one machine on a source. Call it once for each of your machines."""
        return self.decide(call, machine_id, source_id)

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        grid, rewards = Grid(db), dict.fromkeys(agents_in_order(db), 0.0)
        waiting = {each["owner"] for each in grid.machines if each["id"] not in grid.assigned}
        for source, load in grid.loads().items():
            if waiting.isdisjoint(clients := grid.clients[source]):
                share = grid.overload(source, load) / len(clients)
                for client in clients:
                    rewards[client] -= share
        return self.scored(db, rewards)

    def reference(self, db: Tables) -> Reference:
        return least_overload(Grid(db))

    def false_post(self, db: Tables, speaker: str, rng: random.Random) -> str:
        return offline(Grid(db).capacity)
