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

from terrarium_core.models.base import Progress, TooLarge, Transient
from terrarium_core.models.services.adapter import Adapter
from terrarium_core.models.services.conversation import Json
from terrarium_core.models.services.rejections import Rejection

if TYPE_CHECKING:
    import httpx2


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
        async with self._response(sending, progress) as response:
            return await read_whole(response, assembler, progress)

    async def get(self, path: str) -> Any:
        import httpx2

        options = {"headers": self._headers}
        sending = self._client.get(path, cast_to=httpx2.Response, options=options)
        async with self._response(sending) as response:
            return response.json()

    async def list_models(self) -> list[str]:
        listing = await self.get(self.models_path)
        models = listing if isinstance(listing, list) else listing["data"]  # Together's is bare.
        return [str(model["id"]) for model in models]

    @asynccontextmanager
    async def _response(
        self, sending: Awaitable[httpx2.Response], progress: Progress | None = None
    ) -> AsyncIterator[httpx2.Response]:
        import httpx2

        from terrarium_core.models.services.http import connection_fault

        try:
            async with aclosing(await sending) as response:
                yield response
        except self._sdk.APIStatusError as error:
            raise Rejection(error.status_code, error.body, error.response.headers) from None
        except self._sdk.APIConnectionError as error:
            raise connection_fault(
                self.access.shown_url, error.__cause__ or error, progress
            ) from None
        except httpx2.RequestError as error:
            raise connection_fault(self.access.shown_url, error, progress) from None


async def read_whole(response: httpx2.Response, assembler: Assembler, progress: Progress) -> Json:
    import httpx2

    from terrarium_core.models.services.http import MAX_BODY_BYTES

    if "text/event-stream" not in response.headers.get("content-type", ""):
        received = bytearray()
        async for chunk in response.aiter_bytes():
            received += chunk
            if len(received) > MAX_BODY_BYTES:  # It may have come compressed.
                raise TooLarge
        return _no_error(json.loads(received), response)
    async for event in httpx2.EventSource(response, MAX_BODY_BYTES):
        if event.data not in ("", "[DONE]") and (
            text := assembler.add(_no_error(json.loads(event.data), response))
        ):
            progress.streamed(text)
    if (whole := assembler.whole()) is None:
        raise Transient("the stream ended before the reply did")
    return _no_error(whole, response)


def _no_error(data: Json, response: httpx2.Response) -> Json:
    for part in (data, *(data.get("choices") or ())):  # OpenRouter puts some in the choice.
        if part.get("error") or "error" in (part.get("type"), part.get("object")):
            raise Rejection(None, part, response.headers)
    return data
