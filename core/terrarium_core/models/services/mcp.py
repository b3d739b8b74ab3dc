"""A connection to one external MCP server, on the official SDK."""

from __future__ import annotations

import asyncio
import contextlib
import json
import tempfile
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError

from terrarium_core.config.llm import McpServer
from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.config.secrets import child_variables, redacted, secrets_in, variable
from terrarium_core.errors import RunError
from terrarium_core.models.messages import Reply
from terrarium_core.models.services.http import http_client
from terrarium_core.models.services.servers import log_tail
from terrarium_core.world.tools import ToolSpec

MAX_TOOL_PAGES = 100
TIMEOUT = "external_timeout"
UNAVAILABLE = "external_unavailable"
TOOL_ERROR = "external_error"
"""The one code that is the server's answer to the agent. The others are faults."""

_SERVERS_OWN = (types.INTERNAL_ERROR, types.INVALID_REQUEST, types.PARSE_ERROR, -32000, -32001)
"""The last two are what servers commonly give for a lost connection or a timeout further on."""


class Connection:
    """The SDK's client must be entered and left by one task, so it has a task of its own."""

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._token = server.auth or variable(*filter(None, [server.auth_env_var]))[0]
        self._environment = child_variables(server.env)
        self._secrets = [
            self._token,
            *secrets_in(self._environment, [server.url or "", *server.args]),
        ]
        self._status = 200
        """Of the latest request over HTTP. The SDK turns it into an error like any other."""
        self._open()

    def _open(self) -> None:
        self._ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._holder = asyncio.create_task(self._hold())

    async def tools(self) -> list[ToolSpec]:
        client = await asyncio.shield(self._ready)
        tools: list[ToolSpec] = []
        cursor = None
        for _ in range(MAX_TOOL_PAGES):
            try:
                page = await client.list_tools(cursor=cursor)
            except (mcp.MCPError, ValueError) as error:
                raise self._failure(f"did not list its tools: {error}") from None
            tools += [ToolSpec(t.name, t.description or t.name, t.input_schema) for t in page.tools]
            if (cursor := page.next_cursor) is None:
                return tools
        raise self._failure(f"lists more than {MAX_TOOL_PAGES} pages of tools")

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        """A result is the reply's ``text``, and an error its ``fault``."""
        try:
            try:
                result = await (await asyncio.shield(self._ready)).call_tool(tool, arguments)
            except mcp.SessionNotFoundError:  # The call was not run, so it is safe to repeat.
                await self.close()
                self._open()
                result = await (await asyncio.shield(self._ready)).call_tool(tool, arguments)
        except ConnectionClosedError:
            raise self._failure(f"closed the connection during a call of {tool}") from None
        except mcp.MCPError as error:
            return Reply(fault=self._fault(tool, error))
        except ValueError:
            return Reply(fault=(UNAVAILABLE, f"{tool} gave a result that is not in MCP's format"))
        blocks = [block.text if block.type == "text" else _other(block) for block in result.content]
        text = self._storable("\n".join(blocks) or _structured(result))
        return Reply(fault=(TOOL_ERROR, text)) if result.is_error else Reply(text=text)

    def _fault(self, tool: str, error: mcp.MCPError) -> tuple[str, str]:
        if isinstance(error, RequestTimeoutError):
            return TIMEOUT, f"{tool} did not answer within timeout_seconds"
        answered = self._status < 300 or (self._status, error.code) == (400, types.INVALID_PARAMS)
        if answered and error.code not in _SERVERS_OWN:
            return TOOL_ERROR, self._storable(str(error))
        status = f"HTTP {self._status}: " * (self._status >= 300)
        return UNAVAILABLE, self._storable(f"the server of {tool} failed ({status}{error})")

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code

    async def close(self) -> None:
        self._closing.set()
        if not self._ready.done():
            self._holder.cancel()
        await asyncio.gather(self._holder, return_exceptions=True)

    async def _hold(self) -> None:
        seconds = self._server.timeout_seconds
        with tempfile.NamedTemporaryFile("w") as log:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    transport = await self._transport(stack, log)
                    client = mcp.Client(
                        transport, read_timeout_seconds=seconds, validate_tool_results=False
                    )
                    self._ready.set_result(await stack.enter_async_context(client))
                    await self._closing.wait()
            except Exception as error:  # noqa: BLE001  Each transport has errors of its own.
                if not self._ready.done():
                    said = f"{_cause(error)}\n{log_tail(Path(log.name), self._secrets)}".strip()
                    self._ready.set_exception(self._failure(f"cannot be reached: {said}"))

    async def _transport(self, stack: contextlib.AsyncExitStack, log: Any) -> Any:
        server = self._server
        if server.url is None:
            program = mcp.StdioServerParameters(
                command=server.command, args=server.args, env=self._environment
            )
            return stdio_client(program, errlog=log)
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        if server.url.partition("?")[0].rstrip("/").endswith("/sse"):
            return sse_client(server.url, headers, server.timeout_seconds)
        http = await stack.enter_async_context(http_client(server.url, None, headers))
        http.event_hooks = {"response": [self._note_status]}
        return streamable_http_client(server.url, http_client=http)

    def _storable(self, text: str) -> str:
        text, cut = redacted(text, self._secrets), "\n[the rest is cut: the result is too long]"
        return (
            text if len(text) <= MAX_MESSAGE_CHARS else text[: MAX_MESSAGE_CHARS - len(cut)] + cut
        )

    def _failure(self, what: str) -> RunError:
        return RunError(self._storable(f"the MCP server {self._server.label} {what}"))


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


def _other(block: Any) -> str:
    embedded = getattr(getattr(block, "resource", None), "text", None)
    return embedded or f"[{block.type} {getattr(block, 'uri', 'content, not shown')}]"


def _structured(result: types.CallToolResult) -> str:
    return "" if result.structured_content is None else json.dumps(result.structured_content)
