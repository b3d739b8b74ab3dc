"""Runs that live only in memory, for validity gates, conformance checks and quick trials."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from terrarium_core.engine.lab import Lab
from terrarium_core.engine.outcome import summarise
from terrarium_core.engine.scenario import Scenario
from terrarium_core.log.events import Event
from terrarium_core.log.sink import MemorySink
from terrarium_core.log.summary import Summary
from terrarium_core.models.pool import ModelPool
from terrarium_core.world.base import Reference
from terrarium_core.world.tables import Tables

T = TypeVar("T")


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


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """``asyncio.run``, but also from a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, coroutine).result()
    return asyncio.run(coroutine)
