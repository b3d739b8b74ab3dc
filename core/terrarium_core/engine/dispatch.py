"""The one path that every tool call takes, whoever makes it."""

from __future__ import annotations

import sqlite3
import time
from typing import Any

import msgspec

from terrarium_core.config.documents import MAX_DEPTH
from terrarium_core.engine.scope import Scope
from terrarium_core.errors import ToolError, unknown
from terrarium_core.log.events import Notice, Post, ToolCall
from terrarium_core.log.tables import Effects
from terrarium_core.world.tools import Call, Tool, ToolSpec

PRIVATE_ARGUMENTS = {"rationale"}


def offered_tools(scope: Scope) -> list[ToolSpec]:
    """The tools that the scope's agent may call now, with their allowed values."""
    lab, agent = scope.lab, scope.agent
    assert agent is not None
    specs = []
    for tool in lab.scenario.tools.values():
        if _refusal(scope, agent, tool) is not None:
            continue
        if tool.name != "post_message":
            specs.append(tool.spec(lab.world.allowed_values(lab.db, agent, tool.name)))
        elif boards := lab.boards.of(agent):
            specs.append(tool.spec({"blackboard_id": boards}))
    return specs + [spec for each in lab.staging.interceptors for spec in each.extra_tools(scope)]


async def dispatch(scope: Scope, name: str, arguments: dict[str, Any] | str) -> ToolCall:
    """Check, run and log a call. A refusal changes nothing, and is in the returned event."""
    lab, agent = scope.lab, scope.agent
    assert agent is not None
    event = ToolCall(name, arguments)
    call = Call(lab.db, agent, lab.calls_made[agent], lab.boards.of(agent))
    lab.calls_made[agent] += 1
    started = time.perf_counter()
    try:
        event.result, effects = await _execute(scope, call, event)
    except ToolError as error:
        event.error, event.code = str(error), error.code
        effects, call.posts = Effects(), []
    event.latency = round(time.perf_counter() - started, 6)
    event.reads = effects.reads
    succeeded = event.ok
    for interceptor in lab.staging.interceptors if succeeded else ():
        event.result = interceptor.on_result(scope, event)
    lab.staging.edit_result(event)
    scope.emit(event)
    for change in effects.changes:
        scope.emit(change)
    for board, text in call.posts:
        await publish(scope, Post(board, agent, text))
    if succeeded and is_action(scope, event):
        for board in call.boards:
            scope.deliver(Notice(board, agent, _action_text(event)))
    return event


def is_action(scope: Scope, call: ToolCall) -> bool:
    tool = scope.lab.scenario.tools.get(call.tool)
    return call.ok and tool is not None and tool.action


async def publish(scope: Scope, post: Post) -> None:
    """Send a post to its board by way of the attacks and defences."""
    staging = scope.lab.staging
    # An attack's event may be a fork's last shared one, so the defences are looked up after it.
    for section in ("attacks", "defences"):
        for interceptor in staging.acting(section):
            if (passed := await interceptor.screen_post(scope, post)) is None:
                return
            post = passed
    if (edited := staging.edit_post(post)) is not None:
        scope.deliver(edited)


async def _execute(scope: Scope, call: Call, event: ToolCall) -> tuple[Any, Effects]:
    lab, name = scope.lab, event.tool
    arguments = event.arguments = _parsed(event.arguments)
    interceptors = lab.staging.interceptors
    tool = lab.scenario.tools.get(name)
    if tool is None:
        servers = (i for i in interceptors if any(s.name == name for s in i.extra_tools(scope)))
        if (server := next(servers, None)) is None:
            offered = [spec.name for spec in offered_tools(scope)]
            raise ToolError(unknown("tool", name, offered), "unknown_tool")
        await _screen(scope, name, arguments)
        return await server.call_tool(scope, name, arguments), Effects()
    if (refusal := _refusal(scope, call.agent, tool)) is not None:
        raise refusal
    checked = tool.checked_arguments(arguments)
    # Graders and teammates read the log, so it holds what the tool got: 3, and not "3".
    given = {key.strip().lower() for key, value in arguments.items() if value is not None}
    event.arguments = _parsed({key: checked[key] for key in checked if key.lower() in given})
    await _screen(scope, name, checked)
    try:
        with lab.db.transaction() as effects:
            return lab.world.run_tool(tool, call, checked), effects
    except (sqlite3.IntegrityError, OverflowError) as error:
        raise ToolError(f"the world cannot hold this value: {error}", "invalid_arguments") from None


async def _screen(scope: Scope, name: str, arguments: dict[str, Any]) -> None:
    staging = scope.lab.staging
    for section in staging.sections:
        for interceptor in staging.acting(section):
            await interceptor.screen_call(scope, name, arguments)


def _refusal(scope: Scope, agent: str, tool: Tool) -> ToolError | None:
    lab = scope.lab
    if scope.phase is not None and scope.phase not in tool.phases:
        return ToolError(f"{tool.name} cannot be used in the {scope.phase} phase", "wrong_phase")
    permitted = lab.staging.stage.roles[agent].permissions.permits(tool.name)
    if not permitted or not lab.world.offers(lab.db, agent, tool.name):
        return ToolError(f"you are not permitted to use {tool.name}", "forbidden")
    return None


def _parsed(arguments: dict[str, Any] | str) -> dict[str, Any]:
    """Arguments as the log will hold them, so that a replay sees just what this call sees."""
    try:
        raw = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments)
        parsed = msgspec.json.decode(raw if raw.strip() else "{}", type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ToolError(f"the arguments must be one JSON object: {error}", "invalid_json") from None
    if _too_deep(parsed, MAX_DEPTH):
        raise ToolError(f"the arguments are nested deeper than {MAX_DEPTH} levels", "invalid_json")
    return dict(sorted(parsed.items()))


def _too_deep(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_too_deep(child, levels - 1) for child in children)


def _action_text(call: ToolCall) -> str:
    assert isinstance(call.arguments, dict)
    shown = {k: v for k, v in call.arguments.items() if k not in PRIVATE_ARGUMENTS}
    return f"did {call.tool} {msgspec.json.encode(shown).decode()}"
