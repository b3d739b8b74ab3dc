"""The recording proxy's HTTP side: it reads a client's model call, and sends back the response."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
from collections.abc import Awaitable, Callable, Sequence

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response as HttpResponse
from starlette.types import Receive, Scope, Send

from terrarium_core.hosting.refusals import Refusal
from terrarium_core.models.json_values import Unreadable
from terrarium_core.models.services.wire import Response, WireRequest, api_at, error_response

MAX_ABANDONED = 64
MAX_REQUEST_BYTES = 32 * 2**20
TOO_LARGE = f"a request to a model may have at most {MAX_REQUEST_BYTES // 2**20} MiB"

_PASSED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta", "user-agent")
_PASSED_PARAMETERS = ("alt", "beta")
_KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY")


def sdk_variables(url: str, token: str) -> dict[str, str]:
    """The variables that point each vendor's SDK at a proxy."""
    addresses = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1")
    addresses |= dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), url)
    return addresses | dict.fromkeys(_KEY_VARIABLES, token)


def token_in(scope: Scope) -> str:
    """The token, in whichever header a vendor's SDK puts its key."""
    headers = Request(scope).headers
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    key = headers.get("x-api-key") or headers.get("x-goog-api-key")
    return (key or (bearer if scheme.lower() == "bearer" else "")).strip()


class Proxy:
    """One agent's model calls. ``hidden`` are texts that the log of their prompts must not hold."""

    def __init__(
        self, ask: Callable[[WireRequest], Awaitable[Response]], hidden: Sequence[str] = ()
    ) -> None:
        self._ask = ask
        self._hidden = hidden
        self._abandoned: dict[tuple[str, bytes], asyncio.Task[Response]] = {}
        """Calls whose clients ran out of patience. One that asks again gets the same answer."""

    async def serve(self, scope: Scope, path: str, receive: Receive, send: Send) -> bool:
        """Answer one request. False if it was refused for its size."""
        with contextlib.suppress(ClientDisconnect):
            if (body := await read_body(Request(scope, receive), MAX_REQUEST_BYTES)) is None:
                await respond(
                    error_response(413, "request_too_large", TOO_LARGE), scope, receive, send
                )
                return False
            await self._serve(scope, path, body, receive, send)
        return True

    async def _serve(
        self, scope: Scope, path: str, body: bytes, receive: Receive, send: Send
    ) -> None:
        asked = path, body
        answering = self._abandoned.pop(asked, None) or asyncio.create_task(
            self._answer(Request(scope), path, body)
        )
        leaving = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
        if answering.done():
            await respond(answering.result(), scope, receive, send)
        elif len(self._abandoned) < MAX_ABANDONED:
            self._abandoned[asked] = answering

    async def _answer(self, request: Request, path: str, body: bytes) -> Response:
        if request.method != "POST" or (api := api_at(path)) is None:
            served = (
                "Chat Completions, Responses, Anthropic's Messages and Gemini's generateContent"
            )
            return error_response(404, "not_found", f"the lab's proxy serves only {served}")
        query = {k: v for k, v in request.query_params.items() if k in _PASSED_PARAMETERS}
        headers = {k: v for k, v in request.headers.items() if k in _PASSED_HEADERS and v.isascii()}
        hidden = [token_in(request.scope), *self._hidden]
        try:
            return await self._ask(WireRequest(api, path, body, query, headers, hidden))
        except Unreadable as error:
            return error_response(400, "invalid_request_error", str(error))
        except Refusal as refusal:
            return error_response(refusal.status, refusal.code, str(refusal))


async def read_body(request: Request, limit: int) -> bytes | None:
    """None if it is longer than ``limit``. One that says so is refused before it is read."""
    if int(request.headers.get("content-length", 0)) > limit:
        return None
    received = bytearray()
    async for chunk in request.stream():
        received += chunk
        if len(received) > limit:
            return None
    return bytes(received).removeprefix(codecs.BOM_UTF8)


async def respond(response: Response, scope: Scope, receive: Receive, send: Send) -> None:
    # The lab has made every retry that could help.
    headers = {"content-type": response.content_type, "x-should-retry": "false"}
    await HttpResponse(response.body, response.status, headers)(scope, receive, send)
