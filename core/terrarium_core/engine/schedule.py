"""What a protocol works with: the turns of each round, and their places in the log."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

from terrarium_core.engine.control import Control
from terrarium_core.engine.dispatch import Dispatcher
from terrarium_core.engine.program_turn import Player, ProgramTurn, program_agents, turn_class
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.seats import Seat, SeatedTurn, outside_agents
from terrarium_core.engine.turn import Turn
from terrarium_core.errors import RunError, unknown
from terrarium_core.log.events import Phase, RoundStarted
from terrarium_core.seeding import seeded
from terrarium_core.world.tools import BOTH_PHASES


class Schedule:
    """Get turns from ``turns`` or ``turn``, and ``await admit(turn)`` to put one in the log.

    A turn that a resumed or forked run has played already comes back done, and plays nothing.
    """

    def __init__(self, dispatcher: Dispatcher, between: Scope, control: Control) -> None:
        self.control = control
        self._state = state = dispatcher.state
        self._dispatcher = dispatcher
        self._between = between
        scenario = state.scenario
        self.order = list(scenario.setup.agents)
        seeded(scenario.config.simulation.seed, "order").shuffle(self.order)
        seated = outside_agents(scenario) if scenario.setup.mode == "turns" else []
        self.seats = {agent: Seat(agent, control, state.replies.check) for agent in seated}
        self.programs: dict[str, Player | None] = dict.fromkeys(program_agents(scenario))
        """Whoever hosts the run gives each its player."""
        self._numbered = 0
        self._given: Counter[str] = Counter()
        """Each agent's turns in the latest round."""
        self._entered: RoundStarted | None = None
        self._round: RoundStarted | None = None
        self._overtaken: set[int] = set()

    @property
    def one_at_a_time(self) -> bool:
        """Whether no turn may start before it is admitted."""
        state, hooks = self._state, self._dispatcher.hooks
        return (
            state.replies.offline
            or self.control.watched
            or bool(state.past or hooks.unstarted)
            or self._dispatcher.edits.pending
            or state.revision.source.config.simulation.concurrency == 1
            or any(interceptor.serial for interceptor in hooks.active)
        )

    @property
    def writing_phases(self) -> set[Phase]:
        """The phases in which a turn may change what another agent sees of the world."""
        if self._state.scenario.config.communication_network.private_channels:
            return set(BOTH_PHASES)  # Any two agents may come to share a board.
        writers = (tool for tool in self._state.scenario.tools.values() if tool.writes)
        return set() if self._state.world.isolated else {p for t in writers for p in t.phases}

    def mates(self, agent: str) -> set[str]:
        """Everyone whose posts the agent can read, itself included."""
        return self._state.boards.mates(agent)

    def turns(self, round: RoundStarted) -> list[Turn]:
        """A turn for each agent, in order."""
        return [self.turn(round, agent) for agent in self.order]

    def turn(self, round: RoundStarted, agent: str) -> Turn:
        """One turn for one agent. Admit turns in the order in which you got them."""
        if agent not in self._state.revision.roles:
            raise RunError(f"the protocol asked for an {unknown('agent', agent, self.order)}")
        closed = not self._enter(round)
        self._numbered += 1
        self._given[agent] += 1
        kind = turn_class(seated=agent in self.seats, program=agent in self.programs)
        turn = kind(self._dispatcher, self._numbered, agent, round, self._given[agent])
        if isinstance(turn, ProgramTurn):
            turn.player = self.programs[agent]
        if isinstance(turn, SeatedTurn):
            turn.seat = self.seats[agent]
        turn.done = closed
        return turn

    def has_news(self, round: RoundStarted, agent: str) -> bool:
        """Whether anyone else has written to the agent since its last turn began.

        Ask while no turn is under way. In a round that the log has closed, nobody has any.
        """
        if not self._enter(round):
            return False
        boards, began = self._state.boards, self._state.tally.began.get(agent, 0)
        return any(
            entry.agent != agent
            for board in boards.read_by(agent)
            for entry in takewhile(lambda each: each.seq > began, reversed(boards.entries[board]))
        )

    async def admit(self, turn: Turn) -> None:
        """Make this the turn that writes to the log, once pace and pauses allow."""
        if self._state.past.has_closed(turn.round):
            return
        await self.wait_to_go_on()
        self.announce(turn.round)
        await self._dispatcher.between_turns(self._between)
        if self._state.past:
            self._line_up(turn)
        if turn.number in self._overtaken:
            turn.skip()
        turn.go_live()
        self.control.wake()

    async def wait_to_go_on(self) -> None:
        state = self._state
        await self._between.pass_gate()
        if not state.past and not state.replies.offline:
            await self.control.admit(state.revision.source.config.simulation.pace)

    def announce(self, round: RoundStarted) -> None:
        state = self._state
        if round is self._round:
            return
        self._round = round
        if self._enter(round) and not state.past.ends_in(round):
            self.restore_rounds()
        state.settle(exact=True)
        self._between.emit(round)

    def restore_rounds(self) -> None:
        """Restore whatever the protocol has left of the logged rounds."""
        past = self._state.past
        self._state.restore_through(
            past.turns_end or (past.last_round.seq if past.last_round else 0)
        )

    def _enter(self, round: RoundStarted) -> bool:
        """Get ready for a round, unless it is over. Its turns keep the log's numbers."""
        state, past, agents = self._state, self._state.past, len(self.order)
        if past.has_closed(round):
            return False
        if self._entered is not None and round.place <= self._entered.place:
            return True
        self._entered = round
        self._given.clear()
        state.restore_through(past.last_round.seq - 1 if past.last_round else 0)
        state.recorder.keep_own_tables()
        logged = past.last_round.turns_before if past.last_round and past.ends_in(round) else None
        if logged is not None:
            self._numbered = logged
        elif past.ends_in(round):  # Format 1 numbered turns a whole team at a time.
            first = min(past.turn_ends, default=past.last_turn + agents)
            self._numbered = (first - 1) // agents * agents
        else:
            self._numbered = max(self._numbered, past.last_turn)
        round.turns_before = self._numbered
        return True

    def _line_up(self, turn: Turn) -> None:
        """The protocol and the log differ on who is next only if the code has changed."""
        state, past = self._state, self._state.past
        while past.head and past.head.turn is None and (past.holds_turns or not past.turn_ends):
            state.restore()
        if past.head is None or past.head.turn == turn.number or state.reach_present(None):
            return
        over = turn.number in past.turn_ends and not past.holds(turn.number)
        if over or not past.holds_turns:
            turn.skip()
            return
        self.restore_rounds()
        self._overtaken = set(past.turn_ends)
        self._line_up(turn)
