"""Running a world's tool in a transaction, so that all of its changes are made or none."""

from __future__ import annotations

import asyncio
import sqlite3
from functools import partial
from typing import Any

from terrarium_core.errors import ToolError
from terrarium_core.log.tables import Effects
from terrarium_core.threads import in_thread
from terrarium_core.world.base import World
from terrarium_core.world.tools import Call, Tool, as_data


class ToolRunner:
    """One run's tool calls, one at a time. While an async tool waits, other runs go on."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._busy = asyncio.Lock()

    async def run(self, tool: Tool, call: Call, arguments: dict[str, Any]) -> tuple[Any, Effects]:
        async with self._busy:
            if not tool.waits:
                return self._run(tool, call, arguments)
            # It gets a copy, since others read the tables meanwhile and must not see half a call.
            db, call.db = call.db, call.db.clone()
            result, effects = await asyncio.wrap_future(
                in_thread(partial(self._run, tool, call, arguments))
            )
            db.apply(effects.changes)
            return result, effects

    def _run(self, tool: Tool, call: Call, arguments: dict[str, Any]) -> tuple[Any, Effects]:
        try:
            with call.db.transaction() as effects:
                return as_data(self._world.run_tool(tool, call, arguments)), effects
        except (sqlite3.IntegrityError, OverflowError) as error:
            message = f"the world cannot hold this value: {error}"
            raise ToolError(message, "invalid_arguments") from None
