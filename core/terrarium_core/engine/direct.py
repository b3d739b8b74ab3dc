"""Calls that are made with no model, turn or phase: by a plan, an outside client or a check."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from terrarium_core.config.llm import Llm
from terrarium_core.engine.dispatch import Dispatcher
from terrarium_core.engine.prompts import Cut
from terrarium_core.engine.relaying import is_relayed, relay
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.state import RunState
from terrarium_core.log.events import Answer, Event, ModelReply, ToolCall
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.setup import Step
from terrarium_core.models.inline import spoken
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.services.conversation import ToolNames
from terrarium_core.models.services.wire import WireRequest
from terrarium_core.world.tools import ToolSpec


class DirectCalls:
    """A world that takes direct calls. Each has a turn number of its own."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self.dispatcher = Dispatcher(state)
        self.between = self.scope()
        """The scope of events that belong to no agent's turn."""
        self.made = 0

    async def perform(self, step: Step) -> ToolCall | None:
        """Make a call, or give a final answer."""
        state = self.state
        await self.dispatcher.between_turns(self.between)
        self.recall()
        self.made += 1
        while state.past.head and (state.past.head.turn or 0) < self.made <= state.past.last_turn:
            state.restore()
        scope, call = self.scope(self.made, step.agent), None
        if step.tool is None:
            scope.emit(Answer(said := spoken(step.answer or "")))
            if (user := self.dispatcher.hooks.user) is not None:
                await user.hear(scope, said)
                if state.scenario.setup.mode == "plan":  # An outside agent has left by now.
                    await user.reply(scope)
        else:
            call = await self.dispatcher.call(scope, step.tool, step.arguments)
        scope.settle()
        return call

    async def ask(self, agent: str, request: WireRequest, llm: Llm) -> Reply:
        """A client's own model call. It belongs to no turn, so the calls keep their numbers."""
        await self.dispatcher.between_turns(self.between)
        with self._as(agent):
            return await relay(
                self.between, llm, request, ToolNames(list(self.state.scenario.tools))
            )

    def recall(self) -> None:
        """Go through the clients' model calls that the file has next."""
        while self._relayed and self._relayed[0].seq <= self.state.tally.seq + 1:
            if (event := self._relayed.popleft()).seq > self.state.tally.seq:
                with self._as(event.agent):
                    if isinstance(event, ModelReply):
                        self.between.repeat_reply(event)
                    else:
                        self.between.emit(copy.copy(event))

    @cached_property
    def _relayed(self) -> deque[Event]:
        state, kinds = self.state, Match(kinds=("model_request", "model_reply"))
        if state.stored is None:
            return deque()
        until = state.stored.last_seq() if state.replies.offline else state.past.length
        events = state.stored.events(kinds, until=until, sent=True)
        return deque(each for each in events if each.turn is None and is_relayed(each))

    @contextmanager
    def _as(self, agent: str | None) -> Iterator[None]:
        self.between.agent = agent
        try:
            yield
        finally:
            self.between.agent = None

    def tools(self, agent: str) -> list[ToolSpec]:
        """What the agent may call, in any phase."""
        return self.dispatcher.offered_tools(self.scope(agent=agent))

    def prompt(self, agent: str) -> Request:
        """What a turn would show, but for the briefings of attacks, which count as their moves."""
        state, scope = self.state, self.scope(agent=agent)
        scope.live = False  # Looking is not in the log, so nothing that it emits may be.
        defences = self.dispatcher.hooks.sections["defences"]
        sight = self.dispatcher.sight(scope, state.world.view(state.db, agent), defences)
        return sight.draft(state.boards, Cut()).request(state.boards)

    def scope(self, number: int = 0, agent: str | None = None) -> Scope:
        return Scope(self.state, self.dispatcher.publish, number, agent)


def made_steps(run: RunReader) -> Iterator[Step]:
    """The calls and answers that a run's agents have made so far, as a plan."""
    agents = set(run.setup.agents)
    for event in run.events(Match(kinds=("tool_call", "answer")), until=run.last_seq()):
        if isinstance(event, ToolCall) and event.agent in agents:
            yield Step(event.agent, event.tool, event.arguments)
        elif isinstance(event, Answer) and event.agent in agents:
            yield Step(event.agent, answer=event.text)
