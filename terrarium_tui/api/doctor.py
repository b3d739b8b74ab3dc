"""Checking that this machine, its terminal and a config's models are ready for a run."""

from __future__ import annotations

import os
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator

from terrarium_core import plugins
from terrarium_core.config.llm import Llm, McpServer
from terrarium_core.config.loading import Overrides, source_from_data
from terrarium_core.config.secrets import variable
from terrarium_core.engine.external_tools import chosen_tools, connect
from terrarium_core.engine.models_used import llms_of
from terrarium_core.errors import InputError, RunError
from terrarium_core.log.sqlite import sqlite_problem
from terrarium_core.models.checkup import Check, check_model
from terrarium_core.models.services.access import VENDORS
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import run_blocking
from terrarium_tui.api.runs import ConfigLike, Folder, load

LOW_DISK_BYTES = 200 * 2**20
SMALLEST_TERMINAL = (80, 24)


def doctor(
    config: ConfigLike | None = None,
    overrides: Overrides = (),
    *,
    provider: str | None = None,
    model: str | None = None,
    runs_dir: Folder = None,
    on_check: Callable[[Check], None] = lambda check: None,
) -> list[Check]:
    """Check the models of a config, or one provider, or else every provider whose key is set.

    A named model gets two small requests, which a hosted service bills.
    """
    if (sqlite := _check_sqlite()).status == "failed":  # No config could even be loaded.
        on_check(sqlite)
        return [sqlite]
    llms = _chosen_llms(config, overrides, provider, model)

    async def every_check() -> list[Check]:
        checks = []
        async for check in _checks(llms, Library(runs_dir)):
            on_check(check)
            checks.append(check)
        return checks

    return run_blocking(every_check())


def _chosen_llms(
    config: ConfigLike | None, overrides: Overrides, provider: str | None, model: str | None
) -> list[Llm] | None:
    if config is not None:
        return llms_of(load(config, overrides, provider=provider, model=model))
    source = source_from_data({"environment": {"name": "none"}})
    source = source.override(overrides, provider=provider, model=model)
    if "provider" in (llm := source.config.llm).model_fields_set:
        with source.locating("llm", "provider"):
            plugins.find("provider", llm.provider, object)
        return [llm]
    if model or overrides:
        raise InputError("name the provider too, with --provider or a config")
    return None


async def _checks(llms: list[Llm] | None, library: Library) -> AsyncIterator[Check]:
    for check in (_check_sqlite(), _check_folder(library), *_check_terminal()):
        yield check
    if llms is None:
        hosted = {name: vendor.key_variables for name, vendor in VENDORS.items() if vendor.domains}
        llms = [Llm(provider=name) for name, keys in hosted.items() if variable(*keys)[0]]
        if unset := [keys[0] for keys in hosted.values() if not variable(*keys)[0]]:
            fix = "rule-based agents and local servers need none; try doctor --provider vllm"
            yield Check("keys", "note", f"not set: {', '.join(unset)}", "" if llms else fix)
    for llm in llms:
        async for check in check_model(llm):
            yield check
    for server in llms[0].mcp_servers if llms else ():
        yield await _check_mcp_server(server)


def _check_sqlite() -> Check:
    problem = sqlite_problem()
    return Check("SQLite", "failed" if problem else "ok", problem or sqlite3.sqlite_version)


def _check_folder(library: Library) -> Check:
    name, fix = "runs folder", "choose another with --runs-dir or TERRARIUM_RUNS_DIR"
    try:
        library.make_folder()
        tempfile.TemporaryFile(dir=library.folder).close()
    except (InputError, OSError) as error:
        return Check(name, "failed", str(error), fix)
    free = shutil.disk_usage(library.folder).free
    detail = f"{library.folder}, {free / 2**30:,.1f} GiB free"
    return Check(name, "note", detail, fix) if free < LOW_DISK_BYTES else Check(name, "ok", detail)


def _check_terminal() -> Iterator[Check]:
    from rich.console import Console

    console = Console()
    if not sys.stdout.isatty() or console.is_dumb_terminal:
        fix = "the lab needs one: use ssh -t, and set TERM; every other command works without"
        yield Check("terminal", "note", "none", fix)
        return
    colours = {"truecolor": "24-bit colour", "256": "256 colours"}.get(console.color_system or "")
    yield Check("terminal", "ok", f"{console.width}×{console.height}, {colours or '16 colours'}")
    if console.width < SMALLEST_TERMINAL[0] or console.height < SMALLEST_TERMINAL[1]:
        yield Check("terminal", "note", "too small", "enlarge it to at least 80×24")
    if not console.encoding.startswith("utf"):
        yield Check("terminal", "note", f"uses {console.encoding}", "export LANG=C.UTF-8")
    if "TMUX" in os.environ:
        yield Check("terminal", "note", "inside tmux", "for copying: tmux set -g set-clipboard on")


async def _check_mcp_server(server: McpServer) -> Check:
    name = f"MCP {server.label}"
    try:
        connection = connect(server)
        try:
            tools = chosen_tools(server, 0, await connection.tools())
        finally:
            await connection.close()
    except RunError as error:
        return Check(name, "failed", str(error), "start it, correct its entry, or disable it")
    return Check(name, "ok", ", ".join(tool.spec.name for tool in tools) or "no tools")
