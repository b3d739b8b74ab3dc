"""One agent's turn: a prompt, then replies and tool calls until it is done."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from msgspec import structs

from terrarium_core.config.llm import Llm
from terrarium_core.engine.boards import ends_turn
from terrarium_core.engine.context import Context, fit
from terrarium_core.engine.dispatch import Dispatcher
from terrarium_core.engine.past import is_aside
from terrarium_core.engine.prompts import Cut, Draft, Sight
from terrarium_core.engine.scope import Scope
from terrarium_core.log.events import Answer, ModelRequest, RoundStarted, TurnStarted
from terrarium_core.log.faults import is_limit
from terrarium_core.models.inline import spoken
from terrarium_core.models.messages import Exchange, Reply, Request
from terrarium_core.seeding import seeded
from terrarium_core.world.policy import Move, Observation

MAX_ACTION_STEPS = 1000


class Turn(Scope):
    """A protocol calls ``play``; or ``begin``, and then ``think`` and ``act`` until ``done``.

    Only ``begin`` reads the world and the boards, and only ``act`` changes them.
    """

    agent: str
    round: RoundStarted
    _sight: Sight
    _view: dict[str, Any]
    _asked: ModelRequest

    def __init__(
        self, dispatcher: Dispatcher, number: int, agent: str, round: RoundStarted, nth: int
    ) -> None:
        """It is the agent's ``nth`` turn in the round."""
        super().__init__(dispatcher.state, dispatcher.publish, number, agent, round)
        self.live = False
        self.done = False
        self.exchanges: list[Exchange] = []
        self._dispatcher = dispatcher
        self._point = (round.place, nth)
        self._cut = Cut()
        self._draft: Draft | None = None
        """The request of the latest reply."""
        self._reply: Reply | None = None
        self._steps = 0

    async def play(self) -> None:
        self.begin()
        while not self.done:
            await self.think()
            await self.act()

    def begin(self) -> None:
        if self.done:
            return
        state = self._state
        self.emit(TurnStarted(self.round.phase))
        self._view = state.world.view(state.db, self.agent)
        self._sight = self._dispatcher.sight(self, self._view, self._dispatcher.hooks.active)
        self.view = self._sight.sections.get("view", "")
        # An agent with no board and no planning tool has nothing to do, and is not asked.
        self.done = not self._sight.tools and self.phase == "planning"
        self.done &= not (self.live and state.past.holds(self.number))

    def skip(self) -> None:
        """End a turn that the log has ended already."""
        self.done = True
        self._waiting.clear()

    async def think(self) -> None:
        self._reply = None
        if (stored := self._state.past.next_step(self.number)) is not None:
            await self._think_as_logged(stored)
            return
        summaries = self._state.summaries
        remembers = self._sight.earlier is not None
        lasting = self._sight.forgotten if remembers else summaries.get(self.agent, Cut())
        summarised = self._cut if self._cut.summary else lasting
        hooks = self._dispatcher.hooks.active
        cut = await fit(Context(self, self._sight, self.exchanges, summarised, hooks), self._llm)
        if cut is not None:
            # With no memory, a summary of boards lasts into later turns; one of calls does not.
            if cut.summary and not cut.exchanges and not remembers:
                summaries[self.agent] = cut
            self._cut, self._draft = cut, self._sight.draft(self.boards, cut)
            self._reply = await self._send(self._llm, self._draft)

    async def _think_as_logged(self, stored: object) -> None:
        """Take the logged request. If the log has none, the turn ended here."""
        state = self._state
        if isinstance(stored, ModelRequest) and stored.turn == self.number:
            assert state.stored is not None
            state.restore_through(stored.seq)
            self._cut = self._sight.cut_of(stored, state.stored.text)
            self._draft = Draft.stored(stored, state.stored.text)
            self._reply = await self._answer_stored(self._llm, stored)
            return
        while (head := state.past.head) and head.turn == self.number and is_aside(head):
            state.restore()

    async def act(self) -> None:
        reply, state, dispatcher = self._reply, self._state, self._dispatcher
        if reply is None or reply.fault is not None:
            cut = reply is not None and reply.fault is not None and is_limit(reply.fault[0])
            if cut and reply and reply.text.strip() and self.phase == "execution":
                await self._answer_with(reply.text)  # The run counts, so what was said is graded.
                self.settle()
            self.done = True
            return
        results = [await dispatcher.call(self, call.tool, call.arguments) for call in reply.calls]
        self.exchanges.append(Exchange(reply, results))
        if self._draft is not None:  # A program drafts its own requests.
            earlier = self._sight.kept_by(self._draft.event)
            state.memories.keep(self.agent, earlier, self.number, self._draft, self.exchanges)
        acted = any(map(dispatcher.is_action, results))
        # A step that decides something is free, so one call a reply can still decide everything.
        self._steps += not acted or len(self.exchanges) > MAX_ACTION_STEPS
        last_word = reply.ends_turn or not reply.calls
        # A model that says nothing after a deed has still handed the word to the user.
        if last_word and (reply.text or reply.usage) and self.phase == "execution":
            await self._answer_with(reply.text)
        self.done = not state.past.holds(self.number) and (
            last_word
            or ends_turn(results)
            or self._steps >= self._max_steps
            or (acted and not state.world.undecided(state.db, self.agent))
        )
        self.settle()
        await self.pass_gate()

    async def _answer_with(self, text: str) -> None:
        if text := spoken(text):  # A script's reply is not checked as a model's is.
            self.emit(Answer(text))
        if (user := self._dispatcher.hooks.user) is not None:
            await user.hear(self, text)

    @property
    def _llm(self) -> Llm:
        return self.revision.roles[self.agent].llm

    @property
    def _max_steps(self) -> int:
        return self._state.scenario.config.simulation.max_conversation_steps

    def _request(self, draft: Draft) -> Request:
        self._asked = draft.event
        if draft.event.purpose != "turn":
            return super()._request(draft)
        if self.revision.player_kinds[id(self._llm)] == "rules":
            # Rules read the observation, so the boards need not be joined into text for them.
            draft = replace(draft, event=structs.replace(draft.event, parts=[]))
        return replace(
            super()._request(draft),
            exchanges=self.exchanges[self._cut.exchanges :],
            earlier=[each.messages for each in self._sight.kept_by(draft.event)],
            steer=self._steer,
        )

    def _steer(self, seen: Observation, move: Move) -> Move:
        for interceptor in self._dispatcher.hooks.active:
            move = interceptor.steer(self, seen, move)
        return move

    def _observed(self, request: Request) -> Request:
        if self._asked.purpose != "turn":
            return request
        state = self._state
        simulation = state.scenario.config.simulation
        shown = (part for part in self._asked.boards if not state.boards.all[part.board].user)
        seen = Observation(
            agent=self.agent,
            phase=self.round.base,
            team=state.revision.roles,
            phase_name=self.round.phase,
            iteration=self.round.iteration,
            round=self.round.round,
            rounds=state.scenario.planning_rounds,
            view=self._view,
            boards={
                state.boards.all[part.board]: state.boards.entries[part.board][
                    part.start : part.stop
                ]
                for part in shown
            },
            briefing=self._sight.sections.get("briefing", ""),
            tools=request.tools,
            results=[call for each in request.exchanges for call in each.results],
            rng=seeded(simulation.seed, state.salt, self.number, len(self.exchanges)),
            cache=state.rules_cache,
        )
        return replace(request, observation=seen)
