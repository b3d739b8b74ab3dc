"""Passing a program's request on to a service with the lab's key, and reading the response."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from pydantic.alias_generators import to_snake

from terrarium_core.log.events import Usage
from terrarium_core.models.base import Progress, Transient
from terrarium_core.models.messages import Reply, ToolUse
from terrarium_core.models.services import anthropic, chat_completions, gemini, responses
from terrarium_core.models.services.adapter import MISREAD, Adapter
from terrarium_core.models.services.conversation import Json
from terrarium_core.models.services.http import connection_fault
from terrarium_core.models.services.openai import OpenAi
from terrarium_core.models.services.rejections import Rejection
from terrarium_core.models.services.sdk import read_whole
from terrarium_core.models.services.wire import (
    REJECTED,
    REPEATED,
    RESPONSE,
    SETTINGS,
    Relayed,
    Response,
    WireRequest,
    rejection_in,
)

_PROGRAMS_OWN_ERRORS = (400, 404, 422)
_OPTIONS = "stream_options"
_EVENT = re.compile(r"(?m)^data:(.*)(?:\r?\n)*")
_PLAIN_PARTS = {
    "message", "reasoning", "function_call", "text", "thinking", "redacted_thinking", "tool_use",
}  # fmt: skip


async def relay(adapter: Adapter, request: Relayed, progress: Progress) -> Reply:
    """One attempt. The whole response is read first, so that a broken one can be tried again."""
    data = request.wire.data
    is_stream = request.wire.api == "chat_completions" and data.get("stream") is True
    options = data.get(_OPTIONS) or {}
    # Such a stream has no token counts unless they are asked for, and a server may refuse that.
    if is_stream and isinstance(options, dict) and not options.get("include_usage"):
        reply = await _exchange(adapter, request, progress, options | {"include_usage": True})
        if not rejection_in(reply):
            return reply
    return await _exchange(adapter, request, progress)


async def _exchange(
    adapter: Adapter, request: Relayed, progress: Progress, options: Json | None = None
) -> Reply:
    """``options`` are stream options of the lab's own, whose effect the program does not see."""
    wire, received = request.wire, bytearray()
    outgoing = await _outgoing(adapter, wire, {_OPTIONS: options} if options else {})
    progress.billed = True
    try:
        async with asyncio.timeout(adapter.service.request_timeout):
            response = await adapter.http.send(outgoing, stream=True)
            try:
                reply = adapter.named(await _read(wire, response, received, progress))
            finally:
                await response.aclose()
    except TimeoutError:
        raise adapter.lateness() from None
    except httpx2.RequestError as error:
        raise connection_fault(adapter.address, error, progress) from None
    except Rejection as rejection:
        progress.billed = progress.received > 0
        reply = _rejected(adapter, rejection)
    except MISREAD as error:
        raise adapter.misread(wire.api, error) from None
    body = adapter.hide_key.in_response(received.decode(errors="replace"))
    body = _EVENT.sub(_unless_only_usage, body) if options else body
    kind = response.headers.get("content-type", "application/json")
    reply.opaque = {RESPONSE: Response(response.status_code, kind, body), SETTINGS: wire.settings}
    said = "\n".join([reply.text, *(call.arguments for call in reply.calls)])
    if repeated := sorted(value for value in request.made_up if value in said):
        reply.opaque[REPEATED] = repeated
    reply.model = adapter.label
    reply.calls = [ToolUse(c.id, request.names.real(c.tool), c.arguments) for c in reply.calls]
    return reply


def _unless_only_usage(event: re.Match[str]) -> str:
    """A program that did not ask for this chunk may take it that each one has a choice."""
    with contextlib.suppress(ValueError, AttributeError):
        if (chunk := json.loads(event[1])).get("usage") and not chunk.get("choices"):
            return ""
    return event[0]


def _rejected(adapter: Adapter, rejection: Rejection) -> Reply:
    """The program gets the errors that are about its request. The lab handles the rest."""
    if rejection.fault is not None:
        return adapter.refusal(rejection.fault, rejection)
    if rejection.is_quota or rejection.status not in _PROGRAMS_OWN_ERRORS:
        raise adapter.failure(rejection) from None
    note = f"{REJECTED}HTTP {rejection.status}: {adapter.quote(rejection)}"
    return Reply(usage=Usage(cost=0.0), ends_turn=True, notes=[note])


async def _outgoing(adapter: Adapter, wire: WireRequest, changes: Json) -> httpx2.Request:
    """Only the lab's settings choose the host, and only its key is sent."""
    provider, key = adapter.llm.provider, adapter.sdk_key
    base = adapter.access.url.partition("?")[0].rstrip("/")
    path, body = wire.path, wire.body
    if isinstance(adapter, OpenAi) and wire.api in ("chat_completions", "responses"):
        token = given if isinstance(given := adapter.credential(), str) else await given()
        url = adapter.base_url().rstrip("/") + path.removeprefix("/v1")
        headers = {"authorization": f"Bearer {token}"}
    elif wire.api == "messages":
        url = base.removesuffix("/v1") + path
        headers = {"x-api-key": key} | (
            {} if provider == "anthropic" else {"authorization": f"Bearer {key}"}
        )
    else:
        url = base + path.replace(f"/{wire.model}:", f"/{adapter.label.removeprefix('models/')}:")
        headers = {"x-goog-api-key": key}
    if wire.api != "generate_content" and wire.model and wire.model != adapter.label:
        changes = changes | {"model": adapter.label}
    if changes:
        body = json.dumps(json.loads(body) | changes).encode()
    query = wire.query | dict(parse_qsl(urlsplit(adapter.access.url).query))
    headers = {"content-type": "application/json"} | wire.headers | headers
    return adapter.http.build_request("POST", url, params=query, headers=headers, content=body)


async def _read(
    wire: WireRequest, response: httpx2.Response, received: bytearray, progress: Progress
) -> Reply:
    async def kept() -> AsyncIterator[bytes]:
        async for chunk in response.aiter_bytes():
            received.extend(chunk)
            yield chunk

    kind = response.headers.get("content-type", "")
    headers = {k: v for k, v in response.headers.items() if not k.startswith("content-")}
    copy = httpx2.Response(
        200, headers=headers | {"content-type": kind}, content=kept(), request=response.request
    )
    if not response.is_success:
        text = (await copy.aread()).decode(errors="replace")
        try:
            raise Rejection(response.status_code, json.loads(text), response.headers)
        except ValueError:
            raise Rejection(response.status_code, text, response.headers) from None
    if wire.api == "generate_content":
        return await _read_gemini(copy, progress)
    if wire.api == "chat_completions":
        return chat_completions.reply(await read_whole(copy, chat_completions.Stream(), progress))
    if wire.api == "responses":
        whole = await read_whole(copy, responses.Stream(), progress)
        reply, parts = responses.reply(whole), whole["output"]
    else:
        whole = await read_whole(copy, anthropic.Stream(), progress)
        reply, parts = anthropic.read_reply(whole), whole["content"]
        reply.fault = None if whole.get("stop_reason") == "pause_turn" else reply.fault
    # The lab offers only functions. A program may have a shell, or tools that the service runs.
    reply.ends_turn = any(part["type"] not in _PLAIN_PARTS for part in parts)
    return reply


class _Chunks:
    """Gemini's stream, which is a list of whole responses."""

    def __init__(self) -> None:
        self._chunks: list[Json] = []

    def add(self, event: Json) -> str | None:
        self._chunks.append(event)
        return gemini.read_reply([_snake_cased(event)]).text

    def whole(self) -> Json:
        return {"chunks": self._chunks}


async def _read_gemini(response: httpx2.Response, progress: Progress) -> Reply:
    if "text/event-stream" in response.headers["content-type"]:
        chunks = (await read_whole(response, _Chunks(), progress))["chunks"]
    else:
        whole = json.loads(await response.aread())
        chunks = whole if isinstance(whole, list) else [whole]
    if gemini.finish_reason(chunks := _snake_cased(chunks)) is None:
        raise Transient("the stream ended before the reply did")
    return gemini.read_reply(chunks)


def _snake_cased(value: Any) -> Any:
    """The names that the adapter gets from Google's SDK. A call's arguments are data."""
    if isinstance(value, list):
        return list(map(_snake_cased, value))
    if not isinstance(value, dict):
        return value
    return {to_snake(k): v if k == "args" else _snake_cased(v) for k, v in value.items()}
