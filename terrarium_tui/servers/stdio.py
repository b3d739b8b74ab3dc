"""One session over standard input and output, for as long as its MCP client stays."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Callable

from mcp.server.stdio import stdio_server

from terrarium_core.errors import InputError
from terrarium_core.hosting.mcp_server import mcp_server
from terrarium_core.log.summary import Summary
from terrarium_core.runs.remote import wait_for
from terrarium_tui.servers.catalogue import Catalogue
from terrarium_tui.servers.place import SessionPlace, greeting
from terrarium_tui.servers.service import Service
from terrarium_tui.servers.session import Session

LINGER_SECONDS = 1.0
"""How long to wait for teammates to finish. Clients kill a server that stays for two."""

DYING_SECONDS = 0.05
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def serve_stdio(catalogue: Catalogue, name: str, tell: Callable[[Summary], None]) -> Summary:
    """``tell`` gets the run's summary at the start and at the end."""
    served = catalogue.default
    if len(served.players) > 1:
        raise InputError(
            f"standard input serves one agent, and {len(served.players)} would be outside; "
            "mark one with --agent NAME, or serve several with --port"
        )
    [agent], client = served.players, os.getppid()
    # Teammates play on after the client has ended this process, so they get one of their own.
    session, _ = Service(catalogue).create(name, detach=served.takes_turns)
    loop = asyncio.get_running_loop()
    ending: asyncio.Future[int | None] = loop.create_future()

    def end(number: int | None = None) -> None:
        if not ending.done():
            ending.set_result(number)

    for number in _SIGNALS:
        loop.add_signal_handler(number, end, number)
    tell(session.summary())
    talking = asyncio.create_task(_talk(session, agent))
    talking.add_done_callback(lambda _: end())
    signalled = await ending
    # A client that dies closes its pipes just as one that leaves does, and then is gone.
    await asyncio.sleep(DYING_SECONDS)
    await session.leave(agent, lost=os.getppid() != client)
    summary = await asyncio.to_thread(wait_for, session.path, lambda _: False, LINGER_SECONDS)
    with contextlib.suppress(OSError):  # The client may have closed standard error too.
        tell(summary)
    if signalled is not None:
        # The thread that reads standard input cannot be cancelled, and would keep us alive.
        signal.signal(signalled, signal.SIG_DFL)
        signal.raise_signal(signalled)
    await talking
    return summary


async def _talk(session: Session, agent: str) -> None:
    server = mcp_server(greeting(session.served), lambda _: SessionPlace(session, agent))
    try:
        async with contextlib.AsyncExitStack() as stack:
            # Only the transport gets the real standard output; the caller has diverted the rest.
            with contextlib.redirect_stdout(sys.__stdout__):
                incoming, outgoing = await stack.enter_async_context(stdio_server())
            await server.run(incoming, outgoing, server.create_initialization_options())
    except* BrokenPipeError:
        pass  # The client left without reading its last result.
