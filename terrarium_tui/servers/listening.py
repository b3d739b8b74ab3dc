"""Binding a port, and running the web application on a thread of its own."""

from __future__ import annotations

import contextlib
import os
import secrets
import socket
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import uvicorn

from terrarium_core.addresses import is_loopback
from terrarium_core.errors import InputError, RunError
from terrarium_core.hosting.listener import bound_socket, server_config
from terrarium_core.hosting.mcp_server import MCP_PATH
from terrarium_core.runs.open_files import allow_many_open_files
from terrarium_tui.servers.app import build_app
from terrarium_tui.servers.catalogue import Catalogue
from terrarium_tui.servers.guard import Hosts
from terrarium_tui.servers.served import ServedConfig
from terrarium_tui.servers.service import Service

TOKEN_VARIABLE = "TERRARIUM_TOKEN"
MIN_NETWORK_TOKEN_CHARS = 16
KEEP_ALIVE_SECONDS = 75
GIVE_UP_SECONDS = 10
"""A plug-in may block the server's thread for ever. Every call that ended is on disk by then."""


@dataclass(frozen=True)
class Listening:
    url: str
    token: str = field(repr=False)
    """The operator's."""

    token_is_new: bool
    served: ServedConfig = field(repr=False)

    @property
    def mcp_url(self) -> str:
        return self.url + MCP_PATH


@contextlib.contextmanager
def listen(
    catalogue: Catalogue,
    host: str,
    port: int,
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
) -> Iterator[Listening]:
    """Serve until the block ends. Open sessions then rest, and a later server carries them on."""
    given = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
    token = _checked_token(given, host) if given else secrets.token_urlsafe(32)
    served = catalogue.default
    served.library.make_folder()
    allow_many_open_files()
    app = build_app(Service(catalogue, token), Hosts(host, allow_hosts))
    config = server_config(app, loop="uvloop", lifespan="on", timeout_keep_alive=KEEP_ALIVE_SECONDS)
    server = uvicorn.Server(config)
    with _bound(host, port) as bound:
        url = _url(bound)
        thread = threading.Thread(target=server.run, args=([bound],), name="serve", daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.005)
                if not thread.is_alive():
                    raise RunError("the server failed to start")
            yield Listening(url, token, not given, served)
        finally:
            server.should_exit = True
            thread.join(GIVE_UP_SECONDS)


def _checked_token(token: str, host: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} must be printable ASCII, to fit in a header")
    if len(token) < MIN_NETWORK_TOKEN_CHARS and not is_loopback(host):
        raise InputError(
            f"{TOKEN_VARIABLE} needs at least {MIN_NETWORK_TOKEN_CHARS} characters to guard a "
            "server that the network can reach; unset it to have one made"
        )
    return token


def _bound(host: str, port: int) -> socket.socket:
    try:
        return bound_socket(host, port)
    except OSError as error:
        advice = "choose another --host or --port"
        raise InputError(
            f"cannot listen on {host} port {port}: {error.strerror}; {advice}"
        ) from None


def _url(bound: socket.socket) -> str:
    address, port = bound.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
