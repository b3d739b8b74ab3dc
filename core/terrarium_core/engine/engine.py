"""The course of one run, from its start or its stored past to its end."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

from msgspec.structs import replace

from terrarium_core.config.llm import Llm
from terrarium_core.engine.control import Control
from terrarium_core.engine.direct import DirectCalls, made_steps
from terrarium_core.engine.phases import make_protocol
from terrarium_core.engine.protocols import Protocol
from terrarium_core.engine.schedule import Schedule
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.state import RunState
from terrarium_core.errors import RunError
from terrarium_core.log.events import (
    DIALOGUE,
    Change,
    End,
    Forked,
    RoundStarted,
    Score,
    Start,
    ToolCall,
    TurnStarted,
)
from terrarium_core.models.judge import PURPOSE, whole_text
from terrarium_core.models.messages import PLAYING
from terrarium_core.seeding import seeded

Drive = Callable[["Engine"], Awaitable[None]]
"""An outside client's part in a session: it makes direct calls, and returns to end the run."""

NO_ANSWER = "no model ever answered"


class Engine:
    """Plays a run once. Close it afterwards, however it ended."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self.control = Control()
        self.direct = DirectCalls(state)
        self.hooks = self.direct.dispatcher.hooks
        self.schedule = Schedule(self.direct.dispatcher, self.direct.between, self.control)
        self.refused: list[ToolCall] = []
        """A plan goes on past these, and nobody else reads their errors."""
        self._dispatcher, self._between = self.direct.dispatcher, self.direct.between

    async def play(self, drive: Drive | None = None) -> None:
        state, setup = self.state, self.state.scenario.setup
        start = Start(setup.world, setup.hashes["world"], self.schedule.order, setup.boards)
        self._between.emit(start)
        state.settle(exact=True)
        await self._dispatcher.between_turns(self._between)
        if setup.mode == "turns":
            await self._take_turns()
        else:
            await self._make_calls(drive)
        await self._finish()

    async def close(self) -> None:
        for interceptor in self.hooks.everyone:
            await interceptor.close()
        # With no cycle left, a sweep gets a run's memory back at once.
        self.state.recorder.on_event = None

    async def _make_calls(self, drive: Drive | None) -> None:
        state, setup = self.state, self.state.scenario.setup
        in_session = setup.mode == "session" and state.stored is not None
        for step in made_steps(state.stored) if in_session and state.stored else setup.plan:
            await self.schedule.wait_to_go_on()
            call = await self.direct.perform(step)
            if not in_session and call is not None and not call.ok:
                self.refused.append(call)
        self.direct.recall()
        if drive is not None and not state.past.ended:
            state.restore_all()  # A call that was cut off before it ran is not made.
            self.direct.made = max(self.direct.made, state.past.last_turn)
            await drive(self)

    async def _take_turns(self) -> None:
        state, past, scenario = self.state, self.state.past, self.state.scenario
        protocol = make_protocol(scenario.source, scenario.setup.agents)
        assert isinstance(protocol, Protocol)
        begun = past.last_round.iteration if past.last_round else 1
        last = scenario.config.simulation.max_iterations
        for iteration in range(1, last + 1):
            if iteration > begun:
                self.schedule.restore_rounds()
                if past.ended or state.world.finished(state.db) or self._is_idle:
                    return
                with self._between.changing_world() as db:
                    state.world.next_iteration(db)
            rounds = [replace(round, iteration=iteration) for round in scenario.rounds]
            # Hooks and forks act between rounds, so rounds must not overlap.
            while rounds and (self.hooks.active or self._awaits_a_gap):
                async with self._round_alone(round := rounds.pop(0)):
                    await protocol.play(self.schedule, [round])
            if rounds:
                await protocol.play(self.schedule, rounds)
            talks = self.hooks.user is not None and iteration >= begun
            if talks and (iteration == last or state.world.finished(state.db)):
                await self._converse(iteration)
                return

    @property
    def _is_idle(self) -> bool:
        idleness, user = self.state.recorder.idleness, self.hooks.user
        return bool(idleness and idleness.is_idle and not (user and user.is_due(self.state.boards)))

    @property
    def _awaits_a_gap(self) -> bool:
        return bool(self.hooks.unstarted) or self._dispatcher.edits.pending

    @asynccontextmanager
    async def _round_alone(self, round: RoundStarted) -> AsyncIterator[None]:
        self.schedule.announce(round)
        await self._dispatcher.between_turns(self._between)
        for interceptor in self.hooks.active:
            await interceptor.before_round(self._between, round)
        yield
        if self.state.past.has_closed(round):
            await self._restore_round(round)

    async def _converse(self, iteration: int) -> None:
        """Let one agent and the user go on until one of them has no more to say."""
        state, past, stage = self.state, self.state.past, len(self.state.scenario.phases)
        for number in count(1):
            user = self.hooks.user
            if user is None or not user.is_due(state.boards) or (past.ended and not past):
                return
            round = RoundStarted(iteration, DIALOGUE, number, "execution", stage)
            async with self._round_alone(round):
                if answered := user.has_spoken(state.boards):
                    await self.schedule.admit(turn := self.schedule.turn(round, user.agent))
                    await turn.play()
            if not answered:
                return

    async def _restore_round(self, round: RoundStarted) -> None:
        """Restore a round that the log has closed. The hooks are shown its turns and calls."""
        state, past, dispatcher = self.state, self.state.past, self._dispatcher
        scopes: dict[int, Scope] = {}
        turn = None
        while (head := past.head) is not None and type(head) is not RoundStarted:
            if head.turn != turn and type(head) not in (Score, Change, Forked):
                turn = head.turn
                if self._awaits_a_gap:
                    await dispatcher.between_turns(self._between)
                continue
            if head.turn is None or not self.hooks.active:
                state.restore()
                continue
            if (scope := scopes.get(head.turn)) is None:
                scope = Scope(state, dispatcher.publish, head.turn, head.agent, round)
                scopes[head.turn] = scope
            own = getattr(head, "purpose", None) in PLAYING
            call = None if own else past.next_step(head.turn)
            if type(call) is ToolCall and call.turn == head.turn:
                await dispatcher.call(scope, call.tool, call.arguments)
            elif type(state.restore()) is TurnStarted:
                for interceptor in self.hooks.active:
                    interceptor.briefing(scope)

    async def _finish(self) -> None:
        state = self.state
        if state.past.ended:
            state.restore_all()
            return
        self.schedule.restore_rounds()
        self._require_an_answer()
        world, history = state.world, state.recorder.history
        rng = seeded(state.scenario.config.simulation.seed, "fill")
        end = End()
        if world.keeps_fill:
            with self._between.changing_world() as db:
                end.filled = world.fill(db, rng)
        elif world.has_reward() and world.fill(filled := state.db.clone(), rng):
            end.filled_joint = world.score(filled, history).joint
        while type(state.past.head) is Change:
            state.restore()
        score = await world.final_score(state.db, history, self._ask_judge)
        state.restore_all()
        state.recorder.note_score(score)
        await self._between.pass_gate(at_end=True)
        self._between.emit(end)

    def _require_an_answer(self) -> None:
        """With no word from any model, a score would only measure the random fill."""
        tally, scenario = self.state.tally, self.state.scenario
        if (fault := tally.last_fault) is not None and scenario.setup.mode == "turns":
            played_by_models = scenario.remote_players
            if played_by_models and tally.answered.isdisjoint(played_by_models):
                raise RunError(f"{NO_ANSWER}: {fault.code}: {fault.message}")

    async def _ask_judge(self, llm: dict[str, Any] | None, system: str, prompt: str) -> str | None:
        judge = self.state.revision.judge if llm is None else Llm.model_validate(llm)
        if judge is None:
            return None
        return whole_text(await self._between.ask(judge, system, prompt, PURPOSE))
