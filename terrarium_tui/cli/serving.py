"""The command that lets outside agents drive a world."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from terrarium_core.errors import InputError
from terrarium_tui.cli.options import (
    Decorated,
    json_option,
    library,
    model_options,
    runs_dir_option,
)
from terrarium_tui.cli.output import print_json, print_summary, say
from terrarium_tui.servers.limits import DEFAULT_HOST, DEFAULT_LIMITS, DEFAULT_PORT, Limits

if TYPE_CHECKING:
    from terrarium_core.log.summary import Summary
    from terrarium_tui.servers.catalogue import Catalogue
    from terrarium_tui.servers.listening import Listening

PORT_OPTIONS = ("port", "host", "allow_hosts", "sessions", "batch", "body_bytes")


def _limit_option(flag: str, field: str, about: str) -> Callable[[Decorated], Decorated]:
    default = getattr(DEFAULT_LIMITS, field)
    kind = click.IntRange(min=1)
    return click.option(
        flag, field, type=kind, default=default, metavar="N", help=f"{about} Default: {default}."
    )


@click.command()
@click.argument("config")
@click.option("--stdio", is_flag=True, help="Speak MCP on standard input and output.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    metavar="N",
    help=f"Serve HTTP and MCP here. Default: {DEFAULT_PORT}; 0 takes a free port.",
)
@click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME",
    help="Play this agent from outside, in turns with its built-in teammates. Repeatable.",
)
@click.option("--name", default="", help="With --stdio, what to call your agent in the run.")
@model_options
@click.option("--host", default=DEFAULT_HOST, help=f"The address to bind. Default: {DEFAULT_HOST}.")
@click.option(
    "--allow-host", "allow_hosts", multiple=True, metavar="NAME", help="Also go by this host name."
)
@_limit_option("--max-sessions", "sessions", "Open sessions.")
@_limit_option("--max-batch", "batch", "Actions in a batch.")
@_limit_option("--max-calls", "calls", "Direct calls in a session's run.")
@_limit_option("--max-body", "body_bytes", "Bytes in a request.")
@json_option
@runs_dir_option
def serve(
    config: str,
    stdio: bool,
    agents: tuple[str, ...],
    name: str,
    overrides: tuple[str, ...],
    provider: str | None,
    model: str | None,
    as_json: bool,
    port: int,
    host: str,
    allow_hosts: tuple[str, ...],
    **limits: int,
) -> None:
    """Let your own agent drive a world, over MCP or HTTP."""
    from terrarium_core.config.loading import load_config
    from terrarium_tui.servers.catalogue import Catalogue

    _check_options(stdio)
    # Standard output is for the protocol or the address, whatever a plugin prints.
    with contextlib.redirect_stdout(sys.stderr):
        source = load_config(config).override(overrides, provider=provider, model=model)
        catalogue = Catalogue(source, agents, library(), Limits(**limits))
        if stdio:
            sys.exit(_serve_stdio(catalogue, name, as_json))
    from terrarium_tui.servers.listening import listen

    with (
        contextlib.suppress(KeyboardInterrupt),
        listen(catalogue, host, port, allow_hosts=allow_hosts) as server,
    ):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        _announce(server, host, as_json)
        threading.Event().wait()


def _check_options(stdio: bool) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(str(option.name)) != click.ParameterSource.DEFAULT
        if given and stdio and option.name in PORT_OPTIONS:
            raise InputError(f"{option.opts[0]} is for serving on a port, so not for --stdio")
        if given and not stdio and option.name == "name":
            raise InputError('--name is for --stdio; on a port, each session gives its "model"')


def _serve_stdio(catalogue: Catalogue, name: str, as_json: bool) -> int:
    import asyncio

    from terrarium_tui.servers.stdio import serve_stdio

    def tell(summary: Summary) -> None:
        if summary.live and not as_json:
            say(f"Watch it with: terrarium-tui attach {summary.id}", err=True)
        else:
            print_summary(summary, as_json)

    # A verdict of FAIL is not an error of the server's, and MCP clients would report it as one.
    return 3 if asyncio.run(serve_stdio(catalogue, name, tell)).status == "failed" else 0


def _announce(server: Listening, host: str, as_json: bool) -> None:
    from terrarium_core.addresses import is_loopback

    served = server.served
    if as_json:
        token = {"token": server.token} if server.token_is_new else {}
        addresses = {"url": server.url, "mcp_url": server.mcp_url}
        print_json(addresses | token | {"outside_agents": served.players}, indent=None)
        sys.stdout.flush()
    else:
        how = "in turns" if served.takes_turns else "with direct calls"
        say(f"Serving {served.task_id} at {server.url}")
        say(f"  token    {server.token if server.token_is_new else 'as in $TERRARIUM_TOKEN'}")
        say(f"  MCP      {server.mcp_url}")
        say(f"  OpenAPI  {server.url}/docs")
        say(f"  outside  {', '.join(served.players)}, {how}")
        say("Sessions appear live in terrarium-tui. Ctrl+C stops the server and keeps them.")
    if not is_loopback(host):
        say("warning: tokens cross the network unencrypted; an SSH tunnel is safer", err=True)
