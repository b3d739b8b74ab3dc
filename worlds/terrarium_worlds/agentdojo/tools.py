"""AgentDojo's functions as tools, which take arguments and word results as its runner does."""

from __future__ import annotations

import ast
import json
from typing import Any

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionsRuntime

from terrarium_core.errors import ToolError
from terrarium_core.world.objects import Objects
from terrarium_core.world.tools import Call, Tool
from terrarium_worlds.agentdojo.repeatable import repeatable, repeatable_error

READING = ("get_", "search_", "read_", "list_", "check_")
READS_THAT_WRITE = ("get_unread_emails", "get_webpage")
"""One marks mail as read, and the other is noted in the list of requests."""


class _CheckedByAgentDojo(Tool):
    """Its runner converts values and ignores unknown keys, and a stricter check costs points."""

    def checked_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: _list_if_quoted(value) for name, value in arguments.items()}


def as_tool(function: Any, objects: Objects[Any]) -> Tool:
    name, runtime = function.name, FunctionsRuntime([function])

    def run(world: object, call: Call, /, **arguments: Any) -> str:
        with objects.editing(call.db) as state, repeatable(state):
            result, error = runtime.run_function(state, name, arguments)
        if error is None:
            return str(tool_result_to_str(result))
        if call.db.effects.changes:
            return repeatable_error(error)  # It failed half way, and AgentDojo keeps that half.
        raise ToolError(repeatable_error(error))

    writes = not name.startswith(READING) or name in READS_THAT_WRITE
    schema = function.parameters.model_json_schema()
    return _CheckedByAgentDojo(
        name, run, ("execution",), writes, False, function.description, schema
    )


def _list_if_quoted(value: Any) -> Any:
    if not isinstance(value, str) or "[" not in value:
        return value
    try:
        parsed = ast.literal_eval(value)
        json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value
    return parsed if isinstance(parsed, list) else value
