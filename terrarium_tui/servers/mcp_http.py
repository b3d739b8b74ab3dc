"""MCP over streamable HTTP.

An agent's token names its session, so those requests keep no MCP state and outlast a restart. With
the operator's token, each connection gets a new session. Either ends when its client leaves.
"""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import AsyncIterator
from typing import Any, NoReturn

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from terrarium_core.hosting.mcp_server import Context, Placer, mcp_server, serve_one_request
from terrarium_core.hosting.refusals import invalid
from terrarium_tui.servers.place import SessionPlace, greeting
from terrarium_tui.servers.service import Service
from terrarium_tui.servers.session import Session
from terrarium_tui.servers.shapes import MAX_NAME_CHARS


class McpEndpoint:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._by_connection: dict[str, Session] = {}
        served, limits = service.served, service.served.limits
        # The guard has checked Host and Origin, for whatever address the server is bound to.
        self._for_operator = StreamableHTTPSessionManager(
            _server(greeting(served), self._seat_by_connection),
            json_response=True,
            session_idle_timeout=limits.idle_seconds,
            max_request_body_size=limits.body_bytes,
        )

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._for_operator.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["caller"].is_operator:
            return await self._serve_agent(scope, receive, send)
        if scope["method"] == "DELETE":
            connection = Headers(scope=scope).get(MCP_SESSION_ID_HEADER, "")
            if (session := self._by_connection.pop(connection, None)) is not None:
                await session.leave(self._service.served.players[0])
        return await self._for_operator.handle_request(scope, receive, send)

    async def _serve_agent(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A client says that it is leaving only if it was given an id for its connection."""
        caller, connection = scope["caller"], Headers(scope=scope).get(MCP_SESSION_ID_HEADER)
        if scope["method"] == "DELETE" and connection is not None:
            session = self._service.session(caller, caller.session)
            if session.connections.get(caller.agent) == connection:
                await session.leave(caller.agent)
            return await Response()(scope, receive, send)

        is_handshake, served = _is_handshake(scope["json"]), self._service.served_to(caller)

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start" and is_handshake:
                MutableHeaders(scope=message)[MCP_SESSION_ID_HEADER] = secrets.token_hex(16)
            await send(message)

        server = _server(greeting(served) if is_handshake else "", self._seat_by_token)
        limit = served.limits.body_bytes
        return await serve_one_request(server, limit, scope, receive, send_with_id)

    def _seat_by_token(self, context: Context) -> SessionPlace:
        assert context.request is not None
        caller = context.request.scope["caller"]
        session = self._service.session(caller, caller.session)
        # Hosts connect just to list the tools, and such a visit must not end the run.
        if context.method == "tools/call":
            session.connections[caller.agent] = context.request.headers.get(MCP_SESSION_ID_HEADER)
        return SessionPlace(session, caller.agent)

    def _seat_by_connection(self, context: Context) -> SessionPlace:
        assert context.request is not None
        players = self._service.served.players
        connection = context.request.headers.get(MCP_SESSION_ID_HEADER)
        if (
            len(players) > 1
            or connection is None
            or context.protocol_version in MODERN_PROTOCOL_VERSIONS
        ):
            raise invalid("create a session with POST /v1/sessions, and use an agent's token")
        if connection not in self._by_connection:
            client = context.session.client_params
            name = client.client_info.name[:MAX_NAME_CHARS] if client else ""
            session, _ = self._service.create(name)
            session.ends_with_client = True
            self._by_connection[connection] = session
        return SessionPlace(self._by_connection[connection], players[0])


def _server(text: str, placer: Placer) -> Server[Any]:
    server = mcp_server(text, placer)
    server.add_request_handler("server/discover", types.RequestParams, _ask_for_handshake)
    return server


def _is_handshake(body: object) -> bool:
    return isinstance(body, dict) and body.get("method") == "initialize"


async def _ask_for_handshake(*_: object) -> NoReturn:
    """Since 2026-07-28 MCP has no connection to leave. Clients fall back to one that has."""
    raise MCPError(types.METHOD_NOT_FOUND, "connect with initialize")
