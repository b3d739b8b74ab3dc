"""Ollama's context window. It drops whole messages that do not fit, and says nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from terrarium_core.log.events import Usage
from terrarium_core.models import faults, sizes
from terrarium_core.models.base import Transient
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.services.rejections import Rejection

DENSE_BYTES_PER_TOKEN = 2
"""Tool results are full of numbers and punctuation, so this errs on the safe side."""

LAST_TOKENS = 8
"""A prompt that was cut to fit ends this close to the window."""


class Window:
    """Its OpenAI API cannot set the window, but ``/api/ps`` tells that of each loaded model."""

    def __init__(self, model: str, loaded: Callable[[], Awaitable[Any]]) -> None:
        self._model = model
        self._loaded = loaded
        self._tokens: int | None = None

    async def guard(self, request: Request, send: Callable[[], Awaitable[Reply]]) -> Reply:
        """The reply of ``send``, or a fault if the model may not have read the whole prompt."""
        needed = 0
        if grown := sizes.growth(request, self._model):
            needed = grown[0].tokens + grown[1] // DENSE_BYTES_PER_TOKEN
        if fault := await self._fault(needed):
            return Reply(fault=fault, usage=Usage(cost=0.0))
        reply = await send()
        if fault := await self._fault(max(needed, (reply.usage or Usage()).tokens)):
            reply.fault = fault
        return reply

    async def _fault(self, needed: int) -> faults.Fault | None:
        if not needed:
            return None
        if self._tokens is None or needed + LAST_TOKENS >= self._tokens:
            self._tokens = await self._ask() or self._tokens  # It may have been raised since.
        if self._tokens is None or needed + LAST_TOKENS < self._tokens:
            return None
        window = f"{self._tokens:,} tokens (OLLAMA_CONTEXT_LENGTH)"
        return faults.truncated(f"Ollama drops what does not fit in its window of {window}")

    async def _ask(self) -> int | None:
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        # A gateway may not pass this path on, which leaves the checks of the token counts.
        with contextlib.suppress(Rejection, Transient, ValueError, LookupError, TypeError):
            for model in (await self._loaded())["models"]:
                if str(model["name"]).lower() in names:
                    return int(model["context_length"]) or None
        return None
