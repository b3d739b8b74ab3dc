"""Requests through the OpenAI and Anthropic SDKs, whose clients have one shape.

They go by the SDKs' ``get`` and ``post``, since the typed methods know only their own vendor's
fields and finish reasons.
"""

from __future__ import annotations

import json
import os
from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing, asynccontextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import msgspec

from terrarium_core.errors import RunError
from terrarium_core.models.base import Progress, Transient
from terrarium_core.models.services.adapter import Adapter
from terrarium_core.models.services.conversation import Json
from terrarium_core.models.services.faults import Rejection
from terrarium_core.models.services.http import connection_fault

if TYPE_CHECKING:
    import httpx2

MAX_REPLY_BYTES = 128 * 2**20


class Assembler(Protocol):
    """Joins a stream's events into the object that a plain request would have returned."""

    def add(self, event: Json) -> str | None:
        """Returns any text worth showing while the reply arrives."""

    def whole(self) -> Json | None:
        """None if the stream ended early."""


class SdkAdapter(Adapter):
    """An adapter whose ``open`` calls ``use``."""

    models_path: ClassVar[str]

    def use(self, sdk: ModuleType, client: Any, key_header: Json, *private: str) -> None:
        """The SDK takes headers from the environment, which only its vendor's host may get."""
        self._sdk, self._client = sdk, client
        self._headers: Json = {"Content-Type": "application/json"}
        name = sdk.__name__
        if self.llm.provider != name or (self.service.base_url and not self.access.official):
            lines = os.environ.get(f"{name.upper()}_CUSTOM_HEADERS", "").splitlines()
            withheld = [*private, *(line.partition(":")[0].strip() for line in lines)]
            self._headers = dict.fromkeys(withheld, sdk.omit) | self._headers | key_header

    async def post(self, path: str, body: Json, assembler: Assembler, progress: Progress) -> Json:
        """The whole reply, streamed or not."""
        import httpx2

        content, options = msgspec.json.encode(body), {"headers": self._headers}
        sending = self._client.post(
            path, cast_to=httpx2.Response, content=content, options=options, stream=True
        )
        async with self._response(sending) as response:
            return await _read(response, assembler, progress)

    async def list_models(self) -> list[str]:
        import httpx2

        options = {"headers": self._headers}
        sending = self._client.get(self.models_path, cast_to=httpx2.Response, options=options)
        async with self._response(sending) as response:
            listing = response.json()
        models = listing if isinstance(listing, list) else listing["data"]  # Together's is bare.
        return [str(model["id"]) for model in models]

    @asynccontextmanager
    async def _response(
        self, sending: Awaitable[httpx2.Response]
    ) -> AsyncIterator[httpx2.Response]:
        import httpx2

        try:
            async with aclosing(await sending) as response:
                yield response
        except self._sdk.APIStatusError as error:
            raise Rejection(error.status_code, error.body, error.response.headers) from None
        except self._sdk.APIConnectionError as error:
            raise connection_fault(self.access, error.__cause__ or error) from None
        except httpx2.RequestError as error:
            raise connection_fault(self.access, error) from None


async def _read(response: httpx2.Response, assembler: Assembler, progress: Progress) -> Json:
    import httpx2

    if "text/event-stream" not in response.headers.get("content-type", ""):
        received = bytearray()
        async for chunk in response.aiter_bytes():
            received += chunk
            _check_size(len(received))
        return _no_error(json.loads(received))
    async for event in httpx2.EventSource(response, MAX_REPLY_BYTES):
        _check_size(response.num_bytes_downloaded)
        if event.data not in ("", "[DONE]") and (
            text := assembler.add(_no_error(json.loads(event.data)))
        ):
            progress.streamed(text)
    if (whole := assembler.whole()) is None:
        raise Transient("the stream ended before the reply did")
    return _no_error(whole)


def _no_error(data: Json) -> Json:
    if data.get("error") or "error" in (data.get("type"), data.get("object")):
        raise Rejection(None, data)
    return data


def _check_size(size: int) -> None:
    if size > MAX_REPLY_BYTES:
        raise RunError(f"a reply is over {MAX_REPLY_BYTES >> 20} MiB; set params.max_tokens")
