"""One agent's side of a session, as MCP tools, a prompt and a resource."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Any

import mcp_types as types
import msgspec
from mcp import MCPError
from mcp.server import Server, ServerRequestContext

from terrarium_core.engine.seats import SeatView
from terrarium_core.errors import TerrariumError, unknown
from terrarium_core.log.setup import Step
from terrarium_core.world.tools import ToolSpec
from terrarium_tui.servers.direct import direct_view
from terrarium_tui.servers.limits import MAX_WAIT_SECONDS, Refusal, invalid, unavailable
from terrarium_tui.servers.served import ServedConfig
from terrarium_tui.servers.session import Session, unplayed

Context = ServerRequestContext[Any, Any]
Seater = Callable[[Context], tuple[Session, str]]
"""Finds the session and the agent that a request acts for."""

INSTRUCTION = "instruction"
INSTRUCTION_URI = "terrarium://instruction"
INSTRUCTION_ABOUT = "The rules of the world, your task, and what you know."


def _taking_text(name: str, description: str, about: str) -> ToolSpec:
    properties = {"text": {"type": "string", "description": about}}
    return ToolSpec(name, description, {"type": "object", "properties": properties})


FINAL_ANSWER = _taking_text(
    "final_answer", "Give your final reply, once the task is done.", "What you tell the user."
)
END_TURN = _taking_text(
    "end_turn", "End your turn, unless a call has said that it is over.", "A short closing remark."
)
WAIT_FOR_TURN = ToolSpec(
    "wait_for_turn",
    "Wait for your turn, and read your boards, your private view and the tools allowed now. "
    "Call it before each turn, and again if the status is waiting, until the status is over.",
    {"type": "object", "properties": {}},
)
HOW_TO_PLAY = (
    f"Agents take turns. Call {WAIT_FOR_TURN.name}, act with your tools, then call "
    f"{END_TURN.name}. Repeat this until the status is over."
)


class _Handlers:
    def __init__(self, served: ServedConfig, seater: Seater) -> None:
        self._served = served
        self._seater = seater
        self._closing = END_TURN if served.takes_turns else FINAL_ANSWER

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        with _as_protocol_errors():
            session, agent = self._seater(context)
            specs = await session.tools(agent)
        own = [WAIT_FOR_TURN, END_TURN] if self._served.takes_turns else [FINAL_ANSWER]
        return types.ListToolsResult(tools=[self._tool(spec) for spec in [*specs, *own]])

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            return await self._call(*self._seater(context), params.name, params.arguments or {})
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
            session, agent = self._seater(context)
            if self._served.takes_turns:
                return f"{_greeting(self._served)}\n\nYou are {agent}."
            return _view_text(await session.look(agent, 0, operator=False))

    async def _call(
        self, session: Session, agent: str, name: str, arguments: dict[str, Any]
    ) -> types.CallToolResult:
        takes_turns = self._served.takes_turns
        if takes_turns and name == WAIT_FOR_TURN.name:
            view = await session.look(agent, MAX_WAIT_SECONDS, operator=False)
            return _success(_turn_text(view), msgspec.to_builtins(view))
        if name == self._closing.name:
            if arguments.keys() - {"text"} or not isinstance(arguments.get("text", ""), str):
                raise invalid(f"{name} takes one argument, text, which is a string")
            step = Step(agent, answer=arguments.get("text", ""))
            [played] = await session.perform([step], operator=False)
            text = "Recorded." if played.accepted else "Your turn was already over."
            return _success(text, {"recorded": played.accepted})
        [played] = await session.perform([Step(agent, name, arguments)], operator=False)
        if (call := played.call) is None:
            return _failure(*unplayed(played, WAIT_FOR_TURN.name))
        turn = {"turn_over": played.turn_over} if takes_turns else {}
        if call.error is not None:
            result = _failure(call.code, call.error, **turn)
        else:
            result = _success(call.text, {"result": call.result} | turn)
        if played.turn_over:
            note = f"Your turn is over. Call {WAIT_FOR_TURN.name}."
            result.content.append(types.TextContent(text=note))
        return result

    def _tool(self, spec: ToolSpec) -> types.Tool:
        tool = self._served.scenario.tools.get(spec.name)
        # A post writes no table, yet others see it.
        reads_only = tool is not None and not tool.writes and "execution" in tool.phases
        return types.Tool(
            name=spec.name,
            description=spec.description,
            input_schema=spec.parameters,
            annotations=types.ToolAnnotations(read_only_hint=reads_only),
        )


def mcp_server(served: ServedConfig, seater: Seater) -> Server[Any]:
    """Whatever token reached it, an MCP client has only an agent's powers: a model is calling."""
    handlers = _Handlers(served, seater)
    return Server(
        "terrarium-tui",
        version=metadata.version("terrarium-tui"),
        instructions=_greeting(served),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_list_resources=handlers.list_resources,
        on_read_resource=handlers.read_resource,
    )


def _greeting(served: ServedConfig) -> str:
    """Every client gets this text, so it is private only where there is one agent."""
    if served.takes_turns:
        return f"{served.untouched.state.rules}\n\n{HOW_TO_PLAY}"
    if len(served.players) == 1:
        return _view_text(direct_view(served.untouched, served.players[0]))
    return f"Read the prompt named {INSTRUCTION} first."


def _view_text(view: SeatView) -> str:
    if view.status == "over":
        return "The run is over."
    return f"{view.rules}\n\n{view.prompt}\n\nGive your final reply through {FINAL_ANSWER.name}."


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
