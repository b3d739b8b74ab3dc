"""Serving a world to outside agents."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from terrarium_core.config.loading import Overrides
from terrarium_core.runs.library import Library
from terrarium_tui.api.runs import ConfigLike, Folder, read_config
from terrarium_tui.servers.limits import DEFAULT_HOST, DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    from terrarium_tui.servers.listening import Listening


def serve(
    config: ConfigLike,
    overrides: Overrides = (),
    *,
    provider: str | None = None,
    model: str | None = None,
    agents: Sequence[str] = (),
    host: str = DEFAULT_HOST,
    port: int = 0,
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
    limits: Limits = DEFAULT_LIMITS,
    runs_dir: Folder = None,
) -> AbstractContextManager[Listening]:
    """Serve HTTP and MCP in the background for the length of a ``with`` block, on a free port.

    ``agents`` are played from outside, besides those that the config marks.
    """
    from terrarium_tui.servers.catalogue import Catalogue
    from terrarium_tui.servers.listening import listen

    source = read_config(config).override(overrides, provider=provider, model=model)
    catalogue = Catalogue(source, agents, Library(runs_dir), limits)
    return listen(catalogue, host, port, token, allow_hosts)
