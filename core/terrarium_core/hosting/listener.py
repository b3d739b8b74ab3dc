"""The port on loopback at which one agent's program reaches its tools and its models."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import re
import socket
from collections.abc import Callable, Iterator

import uvicorn
from starlette.types import Receive, Scope, Send

from terrarium_core.errors import RunError
from terrarium_core.hosting.mcp_server import MCP_PATH, mcp_server, serve_one_request
from terrarium_core.hosting.proxy import MAX_REQUEST_BYTES, TOO_LARGE, respond, token_in
from terrarium_core.hosting.start import Start
from terrarium_core.models.services.wire import api_at, error_response

MAX_HEADER_BYTES = 2**16
KEEP_ALIVE_SECONDS = 3600
"""A connection that closed just as a client used it again would pass for a crash."""

_OTHER_MODEL_WORK = re.compile(
    r"(?i)embed|moderations|audio|images|completions|responses|conversations|vector_stores|Content"
)
"""The paths that an agent cannot do without, unlike a list of models or a count of tokens."""


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The worker has its own handlers."""
        yield


def server_config(app: object, **options: object) -> uvicorn.Config:
    settings: dict[str, object] = {
        "http": "h11",  # The faster httptools holds headers of any size, before a token is checked.
        "h11_max_incomplete_event_size": MAX_HEADER_BYTES,
        "ws": "none",
        "log_config": None,
        "access_log": False,
        "server_header": False,
        "proxy_headers": False,
        "timeout_graceful_shutdown": 1,
    }
    return uvicorn.Config(app, **settings | options)  # type: ignore[arg-type]


def bound_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    bound = socket.create_server((host, port), family=family)
    # Connections inherit this. Without it, a reply's body waits 40 ms for the ack of its headers.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound


class Listener:
    """It serves only the token of the ``current`` start."""

    def __init__(self, current: Callable[[], Start | None]) -> None:
        self._current = current
        try:
            bound = bound_socket("127.0.0.1", 0)
        except OSError as error:
            raise RunError(f"cannot open a port for the program: {error.strerror}") from None
        self.url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        config = server_config(
            self._serve, lifespan="off", interface="asgi3", timeout_keep_alive=KEEP_ALIVE_SECONDS
        )
        self._server = _Server(config)
        self._serving = asyncio.create_task(self._server.serve([bound]))

    async def close(self) -> None:
        self._server.should_exit = True
        await self._serving

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, path = self._current(), scope["path"]
        if start is None or not hmac.compare_digest(token_in(scope).encode(), start.token.encode()):
            message = "send the token in TERRARIUM_TOKEN, as the header Authorization: Bearer TOKEN"
            return await respond(error_response(401, "unauthorized", message), scope, receive, send)
        start.has_called = True
        start.inbox.wake()
        if path.rstrip("/") == MCP_PATH:
            server = mcp_server("", lambda _: start)
            return await serve_one_request(server, MAX_REQUEST_BYTES, scope, receive, send)
        if api_at(path) is None and _OTHER_MODEL_WORK.search(path):
            start.unserved = f"the proxy has no {path[:80]}"
        if not await start.proxy.serve(scope, path, receive, send):
            start.unserved = TOO_LARGE
        return None
