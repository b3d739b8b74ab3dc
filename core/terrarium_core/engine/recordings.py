"""Which events have a recording behind them. A turn's recordings are numbered in their order."""

from __future__ import annotations

from collections.abc import Container

from terrarium_core.log.events import Event, ModelReply, ToolCall
from terrarium_core.log.reader import RunReader
from terrarium_core.models.messages import Reply

EXTERNAL_TOOLS = "tools"
"""The key in ``Reply.opaque`` under which the tools of external servers are recorded."""


def external_tool_names(run: RunReader, built_in: Container[str]) -> set[str]:
    rows = run.query("SELECT data FROM recordings WHERE turn = 0")
    lists = (run.decode(data, Reply).opaque.get(EXTERNAL_TOOLS, []) for (data,) in rows)
    try:
        names = {tool["spec"]["name"] for listed in lists for tool in listed}
    except (LookupError, TypeError) as error:
        raise run.damaged("its list of external tools cannot be read") from error
    return {name for name in names if name not in built_in}


def has_recording(event: Event, external: Container[str]) -> bool:
    """A reply has one, and so has a call that reached an external server."""
    if type(event) is ToolCall:
        return event.tool in external and (event.ok or str(event.code).startswith("external_"))
    return type(event) is ModelReply
