"""The state of a run in progress, and how stored events restore it."""

from __future__ import annotations

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable

from terrarium_core.engine import wording
from terrarium_core.engine.boards import Boards
from terrarium_core.engine.idleness import Idleness
from terrarium_core.engine.memory import Memories
from terrarium_core.engine.past import Past, counterparts, is_aside, stands_for_a_post
from terrarium_core.engine.prompts import Cut
from terrarium_core.engine.recorder import Recorder
from terrarium_core.engine.recordings import external_tool_names, has_recording
from terrarium_core.engine.replies import Replies
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.spending import Spending
from terrarium_core.errors import RunError
from terrarium_core.log.events import (
    BoardEntry,
    BoardOpened,
    Change,
    Event,
    Forked,
    ModelRequest,
    Score,
    ToolCall,
)
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink
from terrarium_core.log.tables import Tables
from terrarium_core.models.pool import ModelPool


class RunState:
    """The tables, boards, counters and log of one run.

    With ``stored``, the run has a past, whose events are restored one by one and never made again.
    With no ``pool`` it calls no model, and plays from the start with the replies in ``stored``.
    """

    def __init__(
        self,
        scenario: Scenario,
        sink: Sink,
        pool: ModelPool | None = None,
        stored: RunReader | None = None,
        spendings: Iterable[Spending] = (),
    ) -> None:
        self.scenario = scenario
        self.world = scenario.world
        self.stored = stored
        self.db = Tables.from_snapshot(scenario.snapshot)
        self.boards = Boards(scenario.setup.boards)
        self.recorder = Recorder(sink, self.world, self.db, len(scenario.setup.agents))
        self.tally = self.recorder.tally
        self.replies = Replies(self.world, sink, stored, pool, list(spendings))
        self.past = Past(stored if pool else None)
        self.revision = scenario.revisions[0]
        self.salt = 1 - scenario.setup.repeat
        """What makes the agents' random draws a repeat's own. A fork's repeats count up from 1."""
        if self.world.ends_when_idle:
            self.recorder.idleness = Idleness(scenario.tools)
        self.world_rules = rules = self.world.rules(self.db)
        self.rules = f"{rules}\n\n{wording.TEAM_RULES}" if len(scenario.setup.agents) > 1 else rules
        self.calls_made: Counter[str | None] = Counter()
        self.succeeded: dict[str | None, Counter[str]] = defaultdict(Counter)
        self.summaries: dict[str | None, Cut] = {}
        """What the context policy has summarised of the boards of each agent with no memory."""
        self.rules_cache: dict[object, object] = {}
        self.recordings_restored: Counter[int] = Counter()
        self.gate: Callable[[bool], Awaitable[None]] | None = None
        """Where breakpoints hold the run. It is told whether only the end is left."""
        self._external = external_tool_names(stored, scenario.tools) if stored else set()
        self.memories = Memories(self.boards, self.replies, stored, self._external)

    @property
    def sample(self) -> int:
        return self.scenario.sample_for(self.salt)

    def restore(self) -> Event:
        """Take the next event from the past, and make its effects."""
        past = self.past
        event = past.pop()
        try:
            if event.seq != self.tally.seq + 1:
                raise RunError("the event before it is missing")
            self._apply(event)
        except (sqlite3.Error, RunError, LookupError, OverflowError) as error:
            assert self.stored is not None
            raise self.stored.damaged(f"event {event.seq} does not fit: {error}") from error
        if type(past.head) is Forked and not stands_for_a_post(past.head):
            self.restore()
        elif past.head is None:
            self.recorder.log_forks()
        return event

    def _apply(self, event: Event) -> None:
        if isinstance(event, BoardEntry):
            self.boards.append(event)
        elif type(event) is Change:
            self.db.apply([event])
        elif type(event) is ToolCall:
            self.calls_made[event.agent] += 1
            self.succeeded[event.agent][event.tool] += event.ok
        elif type(event) is BoardOpened:
            self.boards.open(event.board)
        elif type(event) is ModelRequest and event.purpose == "turn" and event.follows is None:
            assert self.stored is not None
            cut = Cut.of(event, self.stored.text)
            if cut.summary and not cut.exchanges:
                self.summaries[event.agent] = cut
        if has_recording(event, self._external):
            self.recordings_restored[event.turn or 0] += 1
        self.recorder.count(event)

    def restore_through(self, seq: int) -> None:
        while (head := self.past.head) is not None and head.seq <= seq:
            self.restore()

    def restore_all(self) -> None:
        while self.past.head is not None:
            self.restore()

    def reach_present(self, turn: int | None) -> bool:
        """Whether the turn's next step is new. If only its asides are left, they are restored."""
        if self.past.head is not None and self.past.next_step(turn) is None:
            self.restore_all()
        return self.past.head is None

    def instead_of(self, event: Event) -> Event | None:
        """The past's version of an event that today's code has made, restored in its place.

        It is ``None`` once the past is over. Before then, an event that the log lacks never
        happened: it is returned as it is, and must have no effect.
        """
        past = self.past
        while type(past.head) is Score:
            self.restore()
        aside = is_aside(event)
        if past.head is None or (not aside and self.reach_present(event.turn)):
            return None
        stored = past.head if aside else past.next_step(event.turn)
        if stored is None or not counterparts(stored, event):
            return event
        self.restore_through(stored.seq)
        return stored

    def settle(self, *, exact: bool = False) -> None:
        """Mark a point between whole calls. Only a new one is scored."""
        if self.past.head is None:
            self.recorder.settle(exact=exact)
        elif self.recorder.score_is_due(exact=exact) and type(self.past.head) is Score:
            self.restore()
