"""One agent's side of a run, as MCP tools, a prompt and a resource."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib import metadata
from typing import Any

import mcp_types as types
import msgspec
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from msgspec.structs import replace
from starlette.types import Receive, Scope, Send

from terrarium_core.engine.seats import SeatView
from terrarium_core.errors import TerrariumError, unknown
from terrarium_core.hosting.places import WAIT_FOR_TURN, Place, as_offered
from terrarium_core.hosting.refusals import Refusal, invalid, unavailable, unplayed
from terrarium_core.log.setup import Step
from terrarium_core.world.tools import ToolSpec

Context = ServerRequestContext[Any, Any]
Placer = Callable[[Context], Place]
"""Finds the run and the agent that a request acts for."""

MCP_PATH = "/mcp"
INSTRUCTION = "instruction"
INSTRUCTION_URI = "terrarium://instruction"
INSTRUCTION_ABOUT = "The rules of the world, your task, and what you know."


class _Handlers:
    def __init__(self, placer: Placer) -> None:
        self._placer = placer

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        with _as_protocol_errors():
            place = self._placer(context)
            specs = [*await place.tools(), *place.own_tools * place.lists_own_tools]
        offered = zip(specs, as_offered(place.scenario, specs), strict=True)
        return types.ListToolsResult(tools=[_tool(place, own.name, spec) for own, spec in offered])

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            return await _call(self._placer(context), params.name, params.arguments or {})
        except Refusal as refusal:
            return _failure(refusal.code, str(refusal))
        except TerrariumError as error:
            hidden = unavailable(error, operator=False)
            return _failure(hidden.code, str(hidden))

    async def list_prompts(self, *_: object) -> types.ListPromptsResult:
        prompt = types.Prompt(name=INSTRUCTION, description=INSTRUCTION_ABOUT)
        return types.ListPromptsResult(prompts=[prompt])

    async def get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        text = await self._instruction(context, "prompt", params.name, INSTRUCTION)
        message = types.PromptMessage(role="user", content=types.TextContent(text=text))
        return types.GetPromptResult(description=INSTRUCTION_ABOUT, messages=[message])

    async def list_resources(self, *_: object) -> types.ListResourcesResult:
        resource = types.Resource(
            name=INSTRUCTION,
            uri=INSTRUCTION_URI,
            description=INSTRUCTION_ABOUT,
            mime_type="text/plain",
        )
        return types.ListResourcesResult(resources=[resource])

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        text = await self._instruction(context, "resource", params.uri, INSTRUCTION_URI)
        contents = types.TextResourceContents(
            uri=INSTRUCTION_URI, mime_type="text/plain", text=text
        )
        return types.ReadResourceResult(contents=[contents])

    async def _instruction(self, context: Context, noun: str, asked: str, known: str) -> str:
        if asked != known:
            raise MCPError(types.INVALID_PARAMS, unknown(noun, asked, [known]))
        with _as_protocol_errors():
            return await self._placer(context).instruction()


async def _call(place: Place, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    is_own = name not in place.scenario.tools and any(name == s.name for s in place.own_tools)
    if is_own and name == WAIT_FOR_TURN.name:
        view = await place.wait_for_turn()
        view = replace(view, tools=as_offered(place.scenario, view.tools))
        return _success(_turn_text(view), msgspec.to_builtins(view))
    if is_own:
        if arguments.keys() - {"text"} or not isinstance(arguments.get("text", ""), str):
            raise invalid(f"{name} takes one argument, text, which is a string")
        played = await place.perform(Step(place.agent, answer=arguments.get("text", "")))
        text = "Recorded." if played.accepted else "Your turn was already over."
        return _success(text, {"recorded": played.accepted})
    played = await place.perform(Step(place.agent, await place.real_name(name), arguments))
    if (call := played.call) is None:
        return _failure(*unplayed(played, WAIT_FOR_TURN.name))
    turn = {"turn_over": played.turn_over} if place.takes_turns else {}
    if call.error is not None:
        result = _failure(call.code, call.error, **turn)
    else:
        result = _success(call.text, {"result": call.result} | turn)
    if played.turn_over:
        note = f"Your turn is over. Call {WAIT_FOR_TURN.name}."
        result.content.append(types.TextContent(text=note))
    return result


def _tool(place: Place, own_name: str, spec: ToolSpec) -> types.Tool:
    tool = place.scenario.tools.get(own_name)
    # A post writes no table, yet others see it.
    reads_only = tool is not None and not tool.writes and "execution" in tool.phases
    return types.Tool(
        name=spec.name,
        description=spec.description,
        input_schema=spec.parameters,
        annotations=types.ToolAnnotations(read_only_hint=reads_only),
    )


def mcp_server(greeting: str, placer: Placer) -> Server[Any]:
    """Whatever token reached it, an MCP client has only an agent's powers: a model is calling."""
    handlers = _Handlers(placer)
    return Server(
        "terrarium-tui",
        version=lab_version(),
        instructions=greeting or None,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_list_resources=handlers.list_resources,
        on_read_resource=handlers.read_resource,
    )


async def serve_one_request(
    server: Server[Any], body_bytes: int, scope: Scope, receive: Receive, send: Send
) -> None:
    """Answer over HTTP, with no state: the request's token has said whose it is."""
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=body_bytes
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)


@cache
def lab_version() -> str:
    return metadata.version("terrarium-tui")


def _turn_text(view: SeatView) -> str:
    if view.status != "your_turn":
        return f"status: {view.status}"
    tools = "\n".join(f"{spec.name} {_json(spec.parameters['properties'])}" for spec in view.tools)
    return f"status: your_turn\n{view.prompt}\n## Tools allowed now\n{tools}"


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _success(text: str, structured: dict[str, Any]) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=structured
    )


def _failure(code: str | None, message: str, **more: Any) -> types.CallToolResult:
    error = {"error": message, "code": code}
    result = _success(_json(error), error | more)
    result.is_error = True
    return result


@contextlib.contextmanager
def _as_protocol_errors() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise MCPError(types.INVALID_REQUEST, str(refusal)) from None
    except TerrariumError as error:
        raise MCPError(types.INTERNAL_ERROR, str(unavailable(error, operator=False))) from None
