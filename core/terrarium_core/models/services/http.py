"""Requests through the OpenAI and Anthropic SDKs, whose clients have one shape.

Their ``post`` method keeps the SDK's addressing, authentication and errors. It skips the typed
layer, which costs more CPU than all the rest of a call and drops the fields of other vendors.
"""

from __future__ import annotations

import json
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any, Protocol
from urllib.request import getproxies

import httpx2
import msgspec

from terrarium_core.errors import RunError
from terrarium_core.models.base import Progress, Transient
from terrarium_core.models.services.access import Access, is_local
from terrarium_core.models.services.conversation import Json
from terrarium_core.models.services.faults import Rejection

CONNECT_SECONDS = 15.0
MAX_REPLY_BYTES = 128 * 2**20


class Assembler(Protocol):
    """Joins a stream's events into the object that a plain request would have returned."""

    def add(self, event: Json) -> str | None:
        """Returns any text worth showing while the reply arrives."""

    def whole(self) -> Json | None:
        """None if the stream ended early."""


@cache
def _tls(needed: bool) -> ssl.SSLContext:
    """Loading certificates is slow, so plain HTTP gets a context that trusts nobody."""
    return httpx2.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class _Lanes(httpx2.AsyncBaseTransport):
    """One connection for each request in flight, reused newest first.

    The stock pool looks at every connection twice for each request. With hundreds of calls in
    flight, that costs more than the calls.
    """

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._all: list[httpx2.AsyncHTTPTransport] = []
        self._idle: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if not self._idle:
            self._all.append(httpx2.AsyncHTTPTransport(verify=self._tls))
            self._idle.append(self._all[-1])
        lane = self._idle.pop()
        try:
            response = await lane.handle_async_request(request)
        except BaseException:
            self._idle.append(lane)
            raise
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Body(response.stream, lambda: self._idle.append(lane))
        return response

    async def aclose(self) -> None:
        for lane in self._all:
            await lane.aclose()


@dataclass
class _Body(httpx2.AsyncByteStream):
    stream: httpx2.AsyncByteStream
    on_close: Callable[[], None]

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self.stream)

    async def aclose(self) -> None:
        await self.stream.aclose()
        self.on_close()


def http_client(url: str, seconds: float | None, headers: Json | None = None) -> httpx2.AsyncClient:
    """It follows no redirect, which could carry a key elsewhere, and uses no proxy for loopback."""
    proxied = not is_local(url) and getproxies()
    tls = _tls(bool(proxied) or not url.startswith("http://"))
    return httpx2.AsyncClient(
        verify=tls,
        headers=headers,
        timeout=httpx2.Timeout(seconds, connect=min(seconds or CONNECT_SECONDS, CONNECT_SECONDS)),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        transport=None if proxied else _Lanes(tls),
    )


def connection_fault(access: Access, error: BaseException) -> Transient:
    if isinstance(error, httpx2.TimeoutException):
        return Transient(f"{access.shown_url} did not answer within request_timeout")
    if isinstance(error, httpx2.ConnectError):
        return Transient(f"cannot connect to {access.shown_url}: {error}")
    return Transient(f"the connection to {access.shown_url} broke ({type(error).__name__})")


async def post(
    sdk: ModuleType,
    client: Any,
    access: Access,
    request: tuple[str, Json, Json],
    assembler: Assembler,
    progress: Progress,
) -> Json:
    """Send a path, a body and headers. Returns the whole reply, streamed or not."""
    path, body, headers = request
    content, options = msgspec.json.encode(body), {"headers": headers}
    sending = client.post(
        path, cast_to=httpx2.Response, content=content, options=options, stream=True
    )
    async with _response(sdk, access, sending) as response:
        return await _read(response, assembler, progress)


async def model_ids(
    sdk: ModuleType, client: Any, access: Access, path: str, headers: Json
) -> list[str]:
    sending = client.get(path, cast_to=httpx2.Response, options={"headers": headers})
    async with _response(sdk, access, sending) as response:
        listing = response.json()
    models = listing if isinstance(listing, list) else listing["data"]  # Together's is a bare list.
    return [str(model["id"]) for model in models]


@asynccontextmanager
async def _response(
    sdk: ModuleType, access: Access, sending: Awaitable[httpx2.Response]
) -> AsyncIterator[httpx2.Response]:
    try:
        response = await sending
        try:
            yield response
        finally:
            await response.aclose()
    except sdk.APIStatusError as error:
        raise Rejection(error.status_code, error.body, error.response.headers) from None
    except sdk.APIConnectionError as error:
        raise connection_fault(access, error.__cause__ or error) from None
    except httpx2.RequestError as error:
        raise connection_fault(access, error) from None


async def _read(response: httpx2.Response, assembler: Assembler, progress: Progress) -> Json:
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
