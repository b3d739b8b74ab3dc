"""MCP over streamable HTTP.

An agent's token names its session, so those requests need no MCP session and outlast a restart.
With the operator's token, each connection gets a new session, graded when the client leaves.
"""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator
from typing import NoReturn

import mcp_types as types
from mcp import MCPError
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from terrarium_tui.servers.limits import invalid
from terrarium_tui.servers.mcp_server import Context, mcp_server
from terrarium_tui.servers.service import Service
from terrarium_tui.servers.session import Session
from terrarium_tui.servers.shapes import MAX_NAME_CHARS


class McpEndpoint:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._by_connection: dict[str, Session] = {}
        venue, limits = service.venue, service.venue.limits
        # The guard has checked Host and Origin, for whatever address the server is bound to.
        self._for_agents = StreamableHTTPSessionManager(
            mcp_server(venue, self._seat_by_token),
            json_response=True,
            stateless=True,
            max_request_body_size=limits.body_bytes,
        )
        connected = mcp_server(venue, self._seat_by_connection)
        connected.add_request_handler("server/discover", types.RequestParams, _ask_for_handshake)
        self._for_operator = StreamableHTTPSessionManager(
            connected,
            json_response=True,
            session_idle_timeout=limits.idle_seconds,
            max_request_body_size=limits.body_bytes,
        )

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._for_agents.run(), self._for_operator.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["caller"].is_operator:
            return await self._for_agents.handle_request(scope, receive, send)
        if scope["method"] == "DELETE":
            connection = Headers(scope=scope).get(MCP_SESSION_ID_HEADER, "")
            if (session := self._by_connection.pop(connection, None)) is not None:
                await session.leave(self._service.venue.players[0])
        return await self._for_operator.handle_request(scope, receive, send)

    def _seat_by_token(self, context: Context) -> tuple[Session, str]:
        assert context.request is not None
        caller = context.request.scope["caller"]
        return self._service.session(caller, caller.session), caller.agent

    def _seat_by_connection(self, context: Context) -> tuple[Session, str]:
        assert context.request is not None
        players = self._service.venue.players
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
        return self._by_connection[connection], players[0]


async def _ask_for_handshake(*_: object) -> NoReturn:
    """Since 2026-07-28 MCP has no connection to leave. Clients fall back to one that has."""
    raise MCPError(types.METHOD_NOT_FOUND, "with the operator's token, connect with initialize")
