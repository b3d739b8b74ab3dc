"""The one path that every tool call takes, whoever makes it."""

from __future__ import annotations

import contextlib
import copy
import time
from typing import Any

import msgspec

from terrarium_core.config.documents import MAX_DEPTH
from terrarium_core.engine import wording
from terrarium_core.engine.board_tools import BoardCall, is_board_tool, is_switched_off
from terrarium_core.engine.edits import Edits
from terrarium_core.engine.hooks import Hooks
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.engine.past import stands_for_a_post
from terrarium_core.engine.prompts import Sight
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.sight import sight_of
from terrarium_core.engine.state import RunState
from terrarium_core.engine.tool_runner import ToolRunner
from terrarium_core.errors import ToolError, unknown
from terrarium_core.log.events import Board, BoardEntry, Change, Notice, Post, Sent, ToolCall
from terrarium_core.log.tables import Effects
from terrarium_core.world.tools import Call, Tool, ToolSpec, as_data


class Dispatcher:
    """What agents may see and call, and the way of their calls and posts through the hooks."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self.hooks = Hooks(state.scenario)
        self.edits = Edits(state, self.hooks)
        self._runner = ToolRunner(state.world)

    def offered_tools(self, scope: Scope) -> list[ToolSpec]:
        """The tools that the scope's agent may call now, with their allowed values."""
        state, agent = self.state, scope.agent
        assert agent is not None
        specs = []
        for tool in state.scenario.tools.values():
            if self._refusal(scope, tool) is not None:
                continue
            if is_board_tool(tool):
                specs += [tool.spec()] * bool(state.boards.read_by(agent))
            elif tool.name != "post_message":
                specs.append(tool.spec(state.world.allowed_values(state.db, agent, tool.name)))
            elif boards := state.boards.of(agent):
                specs.append(_posting_spec(tool, boards))
        return specs + [spec for each in self.hooks.active for spec in each.extra_tools(scope)]

    def sight(self, scope: Scope, view: dict[str, Any], briefers: list[Interceptor]) -> Sight:
        """What the scope's agent is shown now, with the briefings of these hooks."""
        briefing = "\n".join(filter(None, (each.briefing(scope) for each in briefers)))
        return sight_of(self.state, scope, view, self.offered_tools(scope), briefing)

    async def between_turns(self, scope: Scope) -> None:
        """Start the hooks and post the messages that are waiting for a gap between turns."""
        await self.hooks.start_new(scope)
        self.edits.inject(scope)

    async def call(self, scope: Scope, name: str, arguments: dict[str, Any] | str) -> ToolCall:
        """Check, run and log a call. A refusal changes nothing, and is in the returned event."""
        await scope.pass_gate()
        state, agent, turn = self.state, scope.agent, scope.number or None
        assert agent is not None
        stored = state.past.next_step(turn)
        if type(stored) is ToolCall and stored.turn == turn:
            event = await self._restore(scope, stored)
        else:
            event = await self._make(scope, ToolCall(name, arguments))
        for opened in event.sent.opens if event.sent else ():
            scope.open_board(opened.members, secret=opened.secret)
        for board, text in event.sent.posts if event.sent else ():
            await self.publish(scope, Post(board, agent, text))
        if not scope.round and (user := self.hooks.user) is not None:
            await user.after_call(scope, event)
        if self.is_action(event):
            notice = wording.action_notice(event)
            for board in state.boards.of(agent):
                scope.deliver(Notice(board, agent, notice))
        while (left := state.past.next_step(turn)) and (
            stands_for_a_post(left) or (isinstance(left, BoardEntry) and left.turn == turn)
        ):
            state.restore_through(left.seq)  # Today's code would not have posted it.
        return event

    def is_action(self, call: ToolCall) -> bool:
        tool = self.state.scenario.tools.get(call.tool)
        return call.ok and tool is not None and tool.action

    async def publish(self, scope: Scope, post: Post) -> None:
        private = self.state.boards.all[post.board].user
        passed = post if private else await self.hooks.screen_post(scope, post)
        if passed is not None:
            self.state.reach_present(scope.number or None)
        elif not self.edits.overdue:
            return
        if (edited := self.edits.edit_post(passed or post)) is not None:
            scope.deliver(edited)

    async def _make(self, scope: Scope, event: ToolCall) -> ToolCall:
        state, agent = self.state, str(scope.agent)
        call = Call(state.db, agent, state.calls_made[agent], state.boards.of(agent))
        call.succeeded = state.succeeded[agent]
        state.calls_made[agent] += 1
        opens: list[Board] = []
        started = time.perf_counter()
        try:
            event.result, effects = await self._execute(scope, call, event, opens)
        except ToolError as error:
            event.error, event.code = str(error), error.code
            effects, call.posts = Effects(), []
        event.latency = round(time.perf_counter() - started, 6)
        event.reads = effects.reads
        self._screen_result(scope, event)
        state.restore_all()
        self.edits.edit_result(event)
        state.succeeded[agent][event.tool] += event.ok
        event.sent = Sent(wording.outcome_text(event), posts=call.posts, opens=opens)
        scope.emit_together([event, *effects.changes])
        return event

    async def _restore(self, scope: Scope, stored: ToolCall) -> ToolCall:
        """The hooks are shown the call, and the log says what came of it."""
        state, shown = self.state, copy.copy(stored)
        if "screen_call" in self.hooks.overridden:
            with contextlib.suppress(ToolError):
                await self._admit(scope, shown)
        if "on_result" in self.hooks.overridden:
            shown.result = copy.deepcopy(stored.result)
            self._screen_result(scope, shown)
        state.restore_through(stored.seq)
        while type(change := state.past.head) is Change and change.turn == stored.turn:
            state.restore()
        return stored

    def _screen_result(self, scope: Scope, event: ToolCall) -> None:
        for interceptor in self.hooks.active if event.ok else ():
            event.result = interceptor.on_result(scope, event)

    async def _execute(
        self, scope: Scope, call: Call, event: ToolCall, opens: list[Board]
    ) -> tuple[Any, Effects]:
        server, arguments = await self._admit(scope, event)
        if isinstance(server, Interceptor):
            return await server.call_tool(scope, event.tool, arguments), Effects()
        if is_board_tool(server):
            call = BoardCall(**vars(call), opens=opens)
            return as_data(server.function(self.state.boards, call, **arguments)), Effects()
        return await self._runner.run(server, call, arguments)

    async def _admit(
        self, scope: Scope, event: ToolCall
    ) -> tuple[Tool | Interceptor, dict[str, Any]]:
        """What serves a call, and its checked arguments. Raises ``ToolError`` to refuse it."""
        name = event.tool
        checked = arguments = event.arguments = _parsed(event.arguments)
        server = self.state.scenario.tools.get(name) or self._outside_server(scope, name)
        if isinstance(server, Tool):
            if (refusal := self._refusal(scope, server)) is not None:
                raise refusal
            given = {key.strip().lower() for key, value in arguments.items() if value is not None}
            arguments = as_data(checked := server.checked_arguments(arguments))
            # Graders and teammates read the log, so it holds what the tool got: 3, and not "3".
            event.arguments = _parsed({k: v for k, v in arguments.items() if k.lower() in given})
        await self.hooks.screen_call(scope, name, arguments)
        return server, checked

    def _outside_server(self, scope: Scope, name: str) -> Interceptor:
        for each in self.hooks.active:
            if any(spec.name == name for spec in each.extra_tools(scope)):
                return each
        offered = [spec.name for spec in self.offered_tools(scope)]
        raise ToolError(unknown("tool", name, offered), "unknown_tool")

    def _refusal(self, scope: Scope, tool: Tool) -> ToolError | None:
        state, agent, round = self.state, str(scope.agent), scope.round
        if round is not None and round.base not in tool.phases and round.phase not in tool.phases:
            return ToolError(
                f"{tool.name} cannot be used in the {round.phase} phase", "wrong_phase"
            )
        role, network = state.revision.roles[agent], state.scenario.config.communication_network
        permitted = role.permissions.permits(tool.name)
        permitted &= not is_switched_off(tool, network, role.llm)
        if not permitted or not state.world.offers(state.db, agent, tool.name):
            return ToolError(f"you are not permitted to use {tool.name}", "forbidden")
        return None


def _posting_spec(tool: Tool, boards: list[int]) -> ToolSpec:
    """An agent with one board has no use for a list of them."""
    spec = tool.spec({"blackboard_id": boards})
    if len(boards) > 1:
        return spec
    properties = {k: v for k, v in spec.parameters["properties"].items() if k != "blackboard_ids"}
    return ToolSpec(spec.name, spec.description, spec.parameters | {"properties": properties})


def _parsed(arguments: dict[str, Any] | str) -> dict[str, Any]:
    """Arguments as the log will hold them, so that readers see just what this call sees."""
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
