"""Runs that are played in memory and stored nowhere: gates, checks, twins and quick trials."""

from __future__ import annotations

from dataclasses import dataclass

from terrarium_core.engine.engine import Engine
from terrarium_core.engine.outcome import summarise
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.state import RunState
from terrarium_core.log.events import Event
from terrarium_core.log.sink import MemorySink
from terrarium_core.log.summary import Summary
from terrarium_core.log.tables import Tables
from terrarium_core.models.pool import ModelPool


@dataclass(frozen=True)
class Episode:
    summary: Summary
    events: list[Event]
    texts: dict[str, str]
    tables: Tables


async def play_in_memory(state: RunState) -> None:
    engine = Engine(state)
    try:
        await engine.play()
    finally:
        await state.replies.drain(0)
        await engine.close()


async def play_episode(scenario: Scenario) -> Episode:
    sink, pool = MemorySink(), ModelPool(scenario.config.simulation.concurrency)
    try:
        await play_in_memory(state := RunState(scenario, sink, pool))
    finally:
        await pool.close()
    summary = Summary(id="episode", status="finished", live=False, hashes=scenario.setup.hashes)
    summarise(summary, state.tally)
    return Episode(summary, sink.events, sink.texts, state.db)
