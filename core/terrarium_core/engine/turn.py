"""One agent's turn: a fresh prompt, then replies and tool calls until it is done."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec

from terrarium_core.config.llm import Llm
from terrarium_core.engine.context import Cut, fit
from terrarium_core.engine.dispatch import dispatch, is_action, offered_tools
from terrarium_core.engine.scope import Scope
from terrarium_core.log.events import (
    Answer,
    BoardPart,
    ModelRequest,
    Part,
    RoundStarted,
    TextPart,
    TurnStarted,
)
from terrarium_core.models.messages import Exchange, Reply, Request
from terrarium_core.seeding import seeded
from terrarium_core.world.policy import Move, Observation
from terrarium_core.world.tools import ToolSpec

if TYPE_CHECKING:
    from terrarium_core.engine.engine import Lab

MAX_ACTION_STEPS = 1000


class Turn(Scope):
    """A protocol calls ``begin``, then ``think`` and ``act`` in turn until ``done``.

    Only ``begin`` reads the world and the boards, and only ``act`` changes them.
    """

    agent: str

    def __init__(self, lab: Lab, number: int, agent: str, round: RoundStarted) -> None:
        super().__init__(lab, number, agent, round.phase)
        self.round = round
        self.live = False
        self.done = False
        self.exchanges: list[Exchange] = []
        self.boards: list[BoardPart] = []
        self.private: dict[str, str] = {}
        self.tools: list[ToolSpec] = []
        self.cut = Cut()
        """What the context policy left out of the latest prompt."""

        self._view: dict[str, Any] = {}
        self._reply: Reply | None = None
        self._steps_left = lab.scenario.config.simulation.max_conversation_steps

    async def play(self) -> None:
        self.begin()
        while not self.done:
            await self.think()
            await self.act()

    def begin(self) -> None:
        lab = self.lab
        self.emit(TurnStarted(self.round.phase))
        self.tools = offered_tools(self)
        self.boards = lab.boards.parts(self.agent)
        self._view = lab.world.view(lab.db, self.agent)
        persona = lab.staging.stage.roles[self.agent].persona
        briefings = filter(None, (each.briefing(self) for each in lab.staging.interceptors))
        sections = {
            "identity": f"## You are {self.agent}\n{persona}".rstrip(),
            "view": lab.world.describe(self._view),
            "briefing": "\n".join(briefings),
            "instruction": self._instruction(),
        }
        self.private = {role: f"\n{text}\n" for role, text in sections.items() if text}
        # An agent with no board and no planning tool has nothing to do, and is not asked.
        self.done = not self.tools and self.phase == "planning"

    async def think(self) -> None:
        self._reply = None
        if (cut := await fit(self, self._llm)) is None:
            return
        self.cut, text = cut, self.lab.recorder.text
        parts: list[Part] = [cut.shown(part) for part in self.boards]
        parts += [TextPart(text(passage), role) for role, passage in self._passages().items()]
        tools = text(msgspec.json.encode(self.tools).decode())
        system = text(self.lab.system_text)
        self.emit(ModelRequest(system, parts, tools, exchanges_cut=cut.exchanges))
        self._reply = await self.reply(self._llm, self._request, "turn")

    async def act(self) -> None:
        reply = self._reply
        if reply is None or reply.fault is not None:
            self.done = True
            return
        results = [await dispatch(self, call.tool, call.arguments) for call in reply.calls]
        self.exchanges.append(Exchange(reply, results))
        acted = any(is_action(self, result) for result in results)
        # A step that decides something is free, so one call a reply can still decide everything.
        self._steps_left -= not acted or len(self.exchanges) > MAX_ACTION_STEPS
        last_word = reply.ends_turn or not reply.calls
        self.done = (
            last_word
            or self._steps_left <= 0
            or (acted and not self.lab.world.undecided(self.lab.db, self.agent))
        )
        if last_word and reply.text and self.phase == "execution":
            self.emit(Answer(reply.text))
        self.settle()

    @property
    def _llm(self) -> Llm:
        return self.lab.staging.stage.roles[self.agent].llm

    def _passages(self) -> dict[str, str]:
        summary = self.cut.summary_text
        return ({"summary": summary} if summary else {}) | self.private

    def _instruction(self) -> str:
        if self.phase == "execution":
            return "## Now\nThis is the execution phase. Act with your tools."
        rounds = self.lab.scenario.config.simulation.max_planning_rounds
        return (
            f"## Now\nThis is planning round {self.round.round} of {rounds}. Post what your "
            "teammates need to know, then end your turn with a short reply and no tool call."
        )

    def _request(self, observed: bool) -> Request:
        shown = map(self.cut.shown, self.boards)
        boards = [block for part in shown for block in self.lab.boards.blocks(part)]
        return Request(
            system=self.lab.system_text,
            opening=[*boards, "".join(self._passages().values())],
            shared=len(boards),
            tools=self.tools,
            exchanges=self.exchanges[self.cut.exchanges :],
            observation=self._observation() if observed else None,
            steer=self._steer,
        )

    def _steer(self, seen: Observation, move: Move) -> Move:
        for interceptor in self.lab.staging.interceptors:
            move = interceptor.steer(self, seen, move)
        return move

    def _observation(self) -> Observation:
        lab = self.lab
        simulation = lab.scenario.config.simulation
        return Observation(
            agent=self.agent,
            phase=self.round.phase,
            iteration=self.round.iteration,
            round=self.round.round,
            rounds=simulation.max_planning_rounds,
            view=self._view,
            boards={
                lab.boards.all[part.board]: lab.boards.entries[part.board][part.start : part.stop]
                for part in map(self.cut.shown, self.boards)
            },
            briefing=self.private.get("briefing", ""),
            tools=self.tools,
            results=[
                call for each in self.exchanges[self.cut.exchanges :] for call in each.results
            ],
            rng=seeded(simulation.seed, lab.staging.salt, self.number, len(self.exchanges)),
        )
