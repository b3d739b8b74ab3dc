"""One run in progress: its world, boards and log, and the course from start to end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

from terrarium_core.config.llm import Llm
from terrarium_core.engine.boards import Boards
from terrarium_core.engine.context import Cut
from terrarium_core.engine.control import Control
from terrarium_core.engine.dispatch import dispatch
from terrarium_core.engine.hooks import Staging
from terrarium_core.engine.recorder import Recorder
from terrarium_core.engine.replies import Answers
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.seats import Seat, SeatedTurn, outside_agents
from terrarium_core.engine.spending import Spending
from terrarium_core.engine.turn import Turn
from terrarium_core.log.events import (
    Answer,
    Board,
    BoardOpened,
    End,
    RoundStarted,
    Start,
    ToolCall,
)
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.setup import Step
from terrarium_core.log.sink import Sink
from terrarium_core.log.tables import Tables
from terrarium_core.models.pool import ModelPool
from terrarium_core.seeding import seeded

Drive = Callable[["Lab"], Awaitable[None]]
"""An outside client's part in a session: it makes direct calls, and returns to end the run."""

TEAM_RULES = (
    "You are one of several agents. You hear only from those who share a blackboard with you. "
    "Planning rounds come first, for talking; then comes the execution phase, for acting."
)


class Lab:
    def __init__(
        self,
        scenario: Scenario,
        sink: Sink,
        *,
        pool: ModelPool | None,
        stored: RunReader | None = None,
        spendings: Iterable[Spending] = (),
    ) -> None:
        setup = scenario.setup
        self.scenario = scenario
        self.world = scenario.world
        self.db = Tables.from_snapshot(scenario.snapshot)
        self.boards = Boards(setup.boards)
        self.recorder = Recorder(sink, self.world, self.db, len(setup.agents), stored)
        self.answers = Answers(self.world, sink, stored, pool, list(spendings))
        self.control = Control()
        self.staging = Staging(scenario, partial(getattr, self.recorder, "digest"))
        self.recorder.on_next = self.staging.reach
        self.engine = Scope(self, 0, None)
        """The scope of events that belong to no agent's turn."""

        seated = outside_agents(scenario) if setup.mode == "turns" else []
        self.seats = {agent: Seat(agent) for agent in seated}
        self.order = list(setup.agents)
        seeded(scenario.config.simulation.seed, "order").shuffle(self.order)
        rules = self.world.rules(self.db)
        self.system_text = f"{rules}\n\n{TEAM_RULES}" if len(self.order) > 1 else rules
        self.calls_made: Counter[str] = Counter()
        self.summaries: dict[str, Cut] = {}
        """What the context policy has summarised of each agent's boards."""

        self.refused: list[ToolCall] = []
        """A plan goes on past these, and nobody else reads their errors."""

        self.turns_logged = 0
        self.end: End | None = None
        self._stored = stored
        self._offline = pool is None
        self._turn_numbers = count(1)
        self._round: RoundStarted | None = None

    @property
    def one_at_a_time(self) -> bool:
        staging = self.staging
        return (
            self._offline
            or staging.pending
            or staging.stage.source.config.simulation.concurrency == 1
            or any(interceptor.serial for interceptor in staging.interceptors)
        )

    async def play(self, drive: Drive | None = None) -> None:
        """Play to the end. A session first makes again the calls that its file holds."""
        setup = self.scenario.setup
        if setup.mode == "turns":
            self.recorder.keep_own_state()
        self.engine.emit(Start(setup.world, setup.hashes["world"], self.order, setup.boards))
        self.recorder.settle(exact=True)
        await self.staging.between_turns(self.engine)
        if setup.mode == "turns":
            await self._take_turns()
        else:
            for step in setup.plan if setup.mode == "plan" else self._stored_steps():
                await self._wait_to_go_on()
                call = await self.perform(step)
                if setup.mode == "plan" and call is not None and not call.ok:
                    self.refused.append(call)
            if drive is not None:
                await drive(self)
        await self._finish()

    async def close(self) -> None:
        for interceptor in self.staging.everyone:
            await interceptor.close()
        # With no cycle left, a sweep gets a run's memory back at once.
        del self.engine, self.recorder.on_next

    async def perform(self, step: Step) -> ToolCall | None:
        """Make a direct call, with no model, turn or phase check; or give a final answer."""
        await self.staging.between_turns(self.engine)
        scope = Scope(self, next(self._turn_numbers), step.agent)
        self.turns_logged = scope.number
        call = None
        if step.tool is None:
            scope.emit(Answer(step.answer or ""))
        else:
            call = await dispatch(scope, step.tool, step.arguments)
        scope.settle()
        return call

    def turns(self, round: RoundStarted) -> list[Turn]:
        kinds = ((agent, SeatedTurn if agent in self.seats else Turn) for agent in self.order)
        return [kind(self, next(self._turn_numbers), agent, round) for agent, kind in kinds]

    async def admit(self, turn: Turn) -> None:
        """Make this the turn that writes to the log, once pace and pauses allow."""
        await self._wait_to_go_on()
        self._announce(turn.round)
        await self.staging.between_turns(self.engine)
        self.turns_logged = max(self.turns_logged, turn.number)
        turn.go_live()
        self.control.wake()

    def open_board(self, members: Iterable[str], *, secret: bool = False) -> Board:
        board = Board(len(self.boards.all), tuple(sorted(members)), secret)
        self.boards.open(board)
        self.engine.emit(BoardOpened(board))
        return board

    @contextmanager
    def changing_world(self) -> Iterator[Tables]:
        """Change the tables between turns, with every change logged."""
        with self.db.transaction() as effects:
            yield self.db
        for change in effects.changes:
            self.engine.emit(change)

    async def _wait_to_go_on(self) -> None:
        if not self.recorder.replaying and not self._offline:
            await self.control.admit(self.staging.stage.source.config.simulation.pace)

    def _announce(self, round: RoundStarted) -> None:
        if round is not self._round:
            self._round = round
            self.recorder.settle(exact=True)
            self.engine.emit(round)

    async def _take_turns(self) -> None:
        simulation, protocol = self.scenario.config.simulation, self.scenario.protocol
        for iteration in range(1, simulation.max_iterations + 1):
            if iteration > 1:
                if self.world.finished(self.db):
                    return
                with self.changing_world() as db:
                    self.world.next_iteration(db)
            planning = range(1, simulation.max_planning_rounds + 1)
            rounds = [RoundStarted(iteration, "planning", number) for number in planning]
            rounds.append(RoundStarted(iteration, "execution", 1))
            if not self.staging.interceptors and not self.scenario.setup.forks:
                await protocol.play(self, rounds)
                continue
            # Interceptors act between rounds, so rounds must not overlap.
            for round in rounds:
                self._announce(round)
                await self.staging.between_turns(self.engine)
                for interceptor in self.staging.interceptors:
                    await interceptor.before_round(self.engine, round)
                await protocol.play(self, [round])

    def _stored_steps(self) -> Iterable[Step]:
        return made_steps(self._stored) if self._stored else ()

    async def _finish(self) -> None:
        world, recorder = self.world, self.recorder
        rng = seeded(self.scenario.config.simulation.seed, "fill")
        end = End()
        if world.keeps_fill:
            with self.changing_world() as db:
                end.filled = world.fill(db, rng)
        elif not world.graded and world.fill(filled := self.db.clone(), rng):
            end.filled_joint = world.score(filled, recorder.history).joint
        recorder.note_score(await world.final_score(self.db, recorder.history, self._ask_judge))
        self.engine.emit(end)
        self.end = end

    async def _ask_judge(self, llm: dict[str, Any], system: str, prompt: str) -> str | None:
        reply = await self.engine.ask(Llm.model_validate(llm), system, prompt, "judge")
        return None if reply.fault else reply.text


def made_steps(run: RunReader) -> Iterator[Step]:
    """The calls and answers that a run's agents have made so far, as a plan."""
    agents = set(run.setup.agents)
    for event in run.events(Match(kinds=("tool_call", "answer")), until=run.last_seq()):
        if isinstance(event, ToolCall) and event.agent in agents:
            yield Step(event.agent, event.tool, event.arguments)
        elif isinstance(event, Answer) and event.agent in agents:
            yield Step(event.agent, answer=event.text)
