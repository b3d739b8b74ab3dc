"""The turn of an agent that the user's program plays.

Each step is one move of the program: a model call, a tool call, or the end of the turn. The moves
that the log holds are taken from it, so the program is needed only from the first new one on.
"""

from __future__ import annotations

import copy
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import msgspec

from terrarium_core.engine.prompts import Cut
from terrarium_core.engine.relaying import is_relayed, relay
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.seats import SeatedTurn
from terrarium_core.engine.turn import Turn
from terrarium_core.log.events import (
    Event,
    Fault,
    ModelReply,
    ModelRequest,
    ProgramStep,
    ToolCall,
)
from terrarium_core.log.faults import is_limit
from terrarium_core.log.reader import Match
from terrarium_core.log.setup import Step
from terrarium_core.models.base import CUT_OFF
from terrarium_core.models.messages import Reply, ToolUse
from terrarium_core.models.program import Program, is_program
from terrarium_core.models.services.conversation import ToolNames
from terrarium_core.models.services.wire import WireRequest, rejection_in
from terrarium_core.models.volatile import Given


@dataclass(frozen=True)
class Ending:
    """How a program ended its turn, and what it said."""

    action: Literal["exited", "waiting"]
    text: str = ""
    fault: tuple[str, str] | None = None
    unread: bool = False
    """Whether it exited without reading this turn, which a new start must then play."""


Move = WireRequest | Step | Ending


class Player(Protocol):
    """What runs an agent's program."""

    program: Program | None
    names: ToolNames
    given: Given
    is_waiting: bool
    """Whether the program has stayed on after its last turn."""

    async def catch_up(self, turn: ProgramTurn) -> None:
        """Bring the program to where the log leaves it, unless it is there."""

    async def give_turn(self, step: ProgramStep) -> None: ...

    async def next_move(self) -> Move: ...

    def answer(self, outcome: Reply | ToolCall) -> None:
        """Hand the program what came of its last move."""

    async def stop(self, fault: tuple[str, str]) -> Ending: ...


class ProgramTurn(Turn):
    """A fork may give the agent to a model, or back, and such steps are those of any turn."""

    player: Player | None = None
    edited_call: ToolCall | None = None
    """The call whose result a fork edited. It is made from the record, not by the program."""

    _point: tuple[Any, ...]
    _moves = 0
    _is_told = _is_own_step = _only_asked = _is_live_call = _met_limit = _was_cut_off = False
    _unanswered: ModelRequest | None = None
    _rejection = ""

    async def think(self) -> None:
        state = self._state
        self._is_own_step = is_program(self._llm) and bool(self.player or state.replies.offline)
        if not self._is_own_step:
            return await super().think()
        self._reply, self._only_asked, self._is_live_call = None, False, False
        if self._follow_log() or state.replies.offline or state.past.next_step(self.number):
            return None
        if (step := self._call_to_edit()) is not None:
            return self._make_call(step)
        return await self._play_on()

    async def act(self) -> None:
        if self._is_own_step and self._only_asked:
            return
        reply = self._reply
        await super().act()
        if self._is_own_step and reply is not None and reply.calls:
            self.done = False  # Only the program knows whether it has more to do.
            [call] = self.exchanges[-1].results
            if self._is_live_call and self.player is not None:
                self.player.answer(call)
            elif not call.seq or call.seq > self._state.past.length:
                self.edited_call = call

    @cached_property
    def _logged(self) -> deque[Event]:
        """The program's own events that the file holds of this turn."""
        state = self._state
        if state.stored is None:
            return deque()
        until = state.stored.last_seq() if state.replies.offline else state.past.length
        events = state.stored.events(Match(turn=self.number), until=until, sent=True)
        return deque(filter(_is_programs_own, events))

    def _follow_log(self) -> bool:
        """Take the next move from the log, if it has one."""
        while self._logged:
            match event := self._logged.popleft():
                case Event(seq=seq) if seq <= self._state.tally.seq:
                    continue
                case ProgramStep(begins=True):
                    self._tell(event.action)
                case ProgramStep():
                    self._end(copy.copy(event))
                    return True
                case ToolCall():
                    self._make_call(Step(self.agent, event.tool, event.arguments))
                    return True
                case ModelReply():
                    self._note_reply(self.repeat_reply(event))
                    return True
                case _:
                    self.emit(copy.copy(event))
                    self._unanswered = event if isinstance(event, ModelRequest) else None
        return False

    def _call_to_edit(self) -> Step | None:
        state = self._state
        first_new = state.past.length + 1
        forks = state.scenario.setup.forks if state.tally.seq < first_new else ()
        calls = (fork.call for fork in forks if fork.at == first_new and not fork.history)
        return next((call for call in calls if call and call.agent == self.agent), None)

    async def _play_on(self) -> None:
        player = self.player
        assert player is not None
        if player.program is None or player.program.llm is not self._llm:
            player.program = Program(self._llm)
        program = player.program
        await player.catch_up(self)
        if not self._is_told:
            await player.give_turn(self._tell("continued" if player.is_waiting else "started"))
        move = await player.next_move()
        if isinstance(move, Ending) and move.unread:
            await player.give_turn(self._tell("started"))
            move = await player.next_move()
        if not isinstance(move, Ending) and self._moves >= (most := program.settings.max_calls):
            move = await player.stop(("program_max_calls", f"it made {most:,} calls in one turn"))
        if isinstance(move, WireRequest):
            # A program may ask one thing twice in order to get two samples.
            self._point = (*self._point[:2], self._moves, program.version)
            asked = (move, player.names, player.given, self._unanswered)
            player.answer(reply := await relay(self, program.calling(move), *asked))
            self._note_reply(reply)
        elif isinstance(move, Step):
            self._make_call(move)
            self._is_live_call = True
        else:
            if fault := self._fault_of(move):
                self.emit(Fault(*fault))
            self._end(ProgramStep(move.action, move.text))

    def _fault_of(self, ending: Ending) -> tuple[str, str] | None:
        """Frameworks raise at a rejection, a full context or a cut reply, which is the cause."""
        if ending.fault is None:
            # A program may try a request, and then another. One that gave up was not the agent.
            return ("program_rejected", self._rejection) if self._rejection else None
        code, what = ending.fault
        if code == "program_crashed" and self._rejection:
            return "program_rejected", f"{self._rejection}; then {what}"
        if code == "program_crashed" and self._was_cut_off:
            return "program_cut_off", f"after a reply that was cut off at max_tokens, {what}"
        return None if code == "program_crashed" and self._met_limit else ending.fault

    def _tell(self, action: Any) -> ProgramStep:
        sight = self._sight
        shown = sight.draft(self.boards, Cut()).request(self.boards)
        text = f"{shown.system}\n{''.join(shown.opening)}".strip()
        version = self.player.program.version if self.player and self.player.program else ""
        tools = msgspec.to_builtins(shown.tools)
        self.emit(step := ProgramStep(action, text, tools, list(sight.boards), self.phase, version))
        self._is_told = True
        return step

    def _make_call(self, step: Step) -> None:
        given = step.arguments
        raw = given if isinstance(given, str) else msgspec.json.encode(given).decode()
        self._reply = Reply(calls=[ToolUse(f"call_{self._moves}", str(step.tool), raw)])
        self._moves += 1
        self._unanswered, self._met_limit = None, False

    def _note_reply(self, reply: Reply) -> None:
        self._moves += 1
        self._met_limit = reply.fault is not None and is_limit(reply.fault[0])
        self._was_cut_off = CUT_OFF in reply.notes
        self._only_asked, self._unanswered, self._rejection = True, None, rejection_in(reply)

    def _end(self, step: ProgramStep) -> None:
        self.emit(step)
        self._reply = Reply(text=step.text)


class SeatedProgramTurn(ProgramTurn, SeatedTurn):
    """The turn of an agent that a fork moves between a program and an outside player."""


def turn_class(*, seated: bool, program: bool) -> type[Turn]:
    if program:
        return SeatedProgramTurn if seated else ProgramTurn
    return SeatedTurn if seated else Turn


def _is_programs_own(event: Event) -> bool:
    own_fault = isinstance(event, Fault) and event.code.startswith("program_")
    return own_fault or is_relayed(event) or isinstance(event, ProgramStep | ToolCall)


def program_agents(scenario: Scenario) -> list[str]:
    """The agents that a program plays at some point of the run."""
    roles = (role for revision in scenario.revisions for role in revision.distinct_roles)
    programs = {id(role.llm) for role in roles if is_program(role.llm)}
    return [
        agent
        for agent in (scenario.setup.agents if programs and scenario.setup.mode == "turns" else ())
        if any(id(revision.roles[agent].llm) in programs for revision in scenario.revisions)
    ]
