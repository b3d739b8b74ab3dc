"""Runs that live only in memory, for validity gates, conformance checks and quick trials."""

from __future__ import annotations

from dataclasses import dataclass

from terrarium_core.engine.engine import Lab
from terrarium_core.engine.outcome import summarise
from terrarium_core.engine.scenario import Scenario
from terrarium_core.log.events import Event
from terrarium_core.log.sink import MemorySink
from terrarium_core.log.summary import Summary
from terrarium_core.log.tables import Tables
from terrarium_core.models.pool import ModelPool
from terrarium_core.world.base import Reference


@dataclass(frozen=True)
class Episode:
    summary: Summary
    events: list[Event]
    texts: dict[str, str]
    tables: Tables


async def play_episode(scenario: Scenario, reference: Reference | None = None) -> Episode:
    sink = MemorySink()
    pool = ModelPool(scenario.config.simulation.concurrency)
    lab = Lab(scenario, sink, pool=pool)
    try:
        await lab.play()
    finally:
        await lab.answers.drain(0)
        await lab.close()
        await pool.close()
    summary = Summary(id="episode", status="finished", live=False, hashes=scenario.setup.hashes)
    summarise(summary, lab, reference)
    return Episode(summary, sink.events, sink.texts, lab.db)
