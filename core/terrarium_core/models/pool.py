"""Models and one limit on calls in flight, shared by every run in an event loop."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from terrarium_core.config.llm import Llm
from terrarium_core.models.base import Model, Progress, make_model
from terrarium_core.models.messages import Reply, Request
from terrarium_core.world.base import World


class ModelPool:
    def __init__(self, concurrency: int) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._models: dict[str, Model] = {}

    def model(self, llm: Llm) -> Model:
        key = llm.model_dump_json()
        if key not in self._models:
            self._models[key] = make_model(llm)
        return self._models[key]

    async def complete(
        self,
        model: Model,
        request: Request,
        world: World,
        progress: Progress,
        before_call: Callable[[], None],
    ) -> Reply:
        """``before_call`` runs just before money is spent, and raises to prevent that."""
        async with self._slots:
            before_call()
            progress.waiting_on(model.label)
            started = time.perf_counter()
            reply = await model.complete(request, world, progress)
            reply.latency = round(time.perf_counter() - started, 4)
            return reply

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()
