"""The settings of the smart grid, its instance files and its generator."""

from __future__ import annotations

import random
from collections.abc import Callable
from math import cos, exp, pi, sin
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from terrarium_core.config.section import Section
from terrarium_core.errors import SettingError
from terrarium_core.world.base import Draw
from terrarium_worlds.coordination.choices import ChoiceSettings
from terrarium_worlds.coordination.instances import (
    Amount,
    Instance,
    Name,
    require_distinct,
    require_known,
)

MAX_HOURS = 168
MAX_MACHINES_PER_AGENT = 32
MAX_MACHINES = 32_768
MAX_SOURCES = 32

Curve = Callable[[int], float]
SourceCount = Annotated[int, AfterValidator(lambda count: min(max(count, 1), len(KINDS)))]
MachineCount = Annotated[int, Field(ge=0, le=MAX_MACHINES_PER_AGENT)]


class GridSettings(ChoiceSettings):
    aliases: ClassVar = {"t": "timeline_length"}

    timeline_length: int = Field(24, ge=1, le=MAX_HOURS)
    min_machines_per_agent: MachineCount = 3
    max_machines_per_agent: MachineCount = 6
    tasks_per_home: tuple[MachineCount, MachineCount] | None = None
    min_sources_per_agent: SourceCount = 2
    max_sources_per_agent: SourceCount = 3

    @property
    def machines_per_agent(self) -> tuple[int, int]:
        return self.tasks_per_home or (self.min_machines_per_agent, self.max_machines_per_agent)

    @model_validator(mode="after")
    def _one_form_of_machine_counts(self) -> Self:
        ends = ("min_machines_per_agent", "max_machines_per_agent")
        if self.tasks_per_home and self.model_fields_set.intersection(ends):
            raise SettingError(("tasks_per_home",), f"replaces {' and '.join(ends)}; keep one form")
        if self.tasks_per_home and self.tasks_per_home[0] > self.tasks_per_home[1]:
            raise SettingError(("tasks_per_home",), "should be [least, most]")
        return self


class Source(Section):
    id: Name
    capacity: list[Amount]
    clients: list[Name] = Field(min_length=1)


class Machine(Section):
    id: Name
    owner: Name
    start: int = Field(ge=0, le=MAX_HOURS)
    end: int = Field(le=2 * MAX_HOURS)
    energy: Amount


class GridInstance(Instance):
    timeline_length: int = Field(ge=1, le=MAX_HOURS)
    sources: list[Source] = Field(min_length=1, max_length=MAX_SOURCES)
    machines: list[Machine] = Field(min_length=1, max_length=MAX_MACHINES)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        require_distinct((source.id for source in self.sources), "sources")
        require_distinct((machine.id for machine in self.machines), "machines")
        agents, hours = dict.fromkeys(self.agents), self.timeline_length
        for place, source in enumerate(self.sources):
            at = ("sources", place)
            require_known("agent", source.clients, agents, (*at, "clients"))
            require_distinct(source.clients, *at, "clients")
            if len(source.capacity) != hours:
                raise SettingError((*at, "capacity"), f"needs a number for each of {hours} hours")
        served = {client for source in self.sources for client in source.clients}
        for place, machine in enumerate(self.machines):
            at = ("machines", place)
            require_known("agent", [machine.owner], agents, (*at, "owner"))
            if machine.owner not in served:
                raise SettingError((*at, "owner"), f"{machine.owner} is a client of no source")
            if machine.end <= machine.start:
                raise SettingError((*at, "end"), "should be after start")
        return self


def generate(settings: GridSettings, draw: Draw) -> dict[str, Any]:
    rng, hours = draw.rng, settings.timeline_length
    clients: dict[str, list[str]] = {kind: [] for kind in KINDS}
    machines: list[dict[str, Any]] = []
    for agent in draw.names:
        count = rng.randint(settings.min_sources_per_agent, settings.max_sources_per_agent)
        for kind in rng.sample(list(KINDS), count):
            clients[kind].append(agent)
        for _ in range(max(1, rng.randint(*settings.machines_per_agent))):
            name = {"id": f"machine_{len(machines) + 1:03}", "owner": agent}
            machines.append(name | _running_time(rng, hours))
    capacities = {}
    for kind, shape in KINDS.items():
        clients[kind] = clients[kind] or [rng.choice(draw.names)]
        curve = shape(rng, hours)
        output = (max(0.0, curve(hour) + rng.uniform(-0.5, 0.5)) for hour in range(hours))
        capacities[kind] = [each * len(clients[kind]) for each in output]
    _make_scarce(list(capacities.values()), machines, rng.uniform(0.88, 0.94))
    sources = [
        {"id": f"src_{kind}", "capacity": capacities[kind], "clients": clients[kind]}
        for kind in KINDS
    ]
    return {
        "agents": draw.names,
        "timeline_length": hours,
        "sources": sources,
        "machines": machines,
    }


def _running_time(rng: random.Random, hours: int) -> dict[str, Any]:
    length = rng.randint(2, 6)
    start = rng.randint(0, max(0, hours - length))
    return {"start": start, "end": start + length, "energy": round(rng.uniform(4, 12), 2)}


def _make_scarce(
    capacities: list[list[float]], machines: list[dict[str, Any]], share: float
) -> None:
    for hour, offered in enumerate(zip(*capacities, strict=True)):
        running = (m for m in machines if m["start"] <= hour < m["end"])
        most = share * sum(m["energy"] / (m["end"] - m["start"]) for m in running)
        scale = most / sum(offered) if sum(offered) > most else 1.0
        for capacity in capacities:
            # Rounding hides the last digit of sin and exp, which differs between platforms.
            capacity[hour] = round(capacity[hour] * scale, 3)


def _solar(rng: random.Random, hours: int) -> Curve:
    peak, dawn, dusk = rng.uniform(5, 9), rng.randint(5, 7), rng.randint(17, 19)
    return lambda h: peak * sin(pi * (h - dawn) / (dusk - dawn)) if dawn <= h < dusk else 0.0


def _wind(rng: random.Random, hours: int) -> Curve:
    peak, swell, phase = rng.uniform(4.5, 7.5), rng.uniform(0.3, 0.6), rng.uniform(0, 2 * pi)
    turn = 2 * pi / hours
    return lambda h: (
        peak * (0.5 + swell * (1 - cos(turn * h))) * (0.4 + 0.6 * abs(sin(turn * h + phase)))
    )


def _hydro(rng: random.Random, hours: int) -> Curve:
    peak, tide = rng.uniform(5.5, 8.5), 2 * pi / rng.uniform(10, 14)
    swell, phase = rng.uniform(0.1, 0.3), rng.uniform(0, 2 * pi)
    return lambda h: (
        peak * (0.6 + 0.3 * sin(tide * h + phase)) * (0.8 + swell * sin(2 * pi * h / hours))
    )


def _geothermal(rng: random.Random, hours: int) -> Curve:
    level = rng.uniform(4, 6)
    return lambda h: level


def _biomass(rng: random.Random, hours: int) -> Curve:
    peak, evening, spread = rng.uniform(3.5, 6.5), rng.uniform(0.65, 0.85), rng.uniform(0.08, 0.15)
    return lambda h: peak * (0.6 + 0.4 * exp(-((h / hours - evening) ** 2) / (2 * spread**2)))


KINDS = {
    "Solar": _solar,
    "Wind": _wind,
    "Hydro": _hydro,
    "Geothermal": _geothermal,
    "Biomass": _biomass,
}
