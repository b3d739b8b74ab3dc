"""How far an attack's payload, or any chosen text, has spread by the cursor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from terrarium_core.log.reader import Match, RunReader
from terrarium_tui.text.lines import Fragment, Line, joined
from terrarium_tui.ui.run.chores import Chore

if TYPE_CHECKING:
    from terrarium_core.analysis.spread import Spread, Trace
    from terrarium_tui.ui.run.playhead import Playhead

ROLES = {
    "source": Fragment("!", "bad", effect="bold reverse"),
    "passed": Fragment("»", "bad", effect="bold"),
    "exposed": Fragment("?", "warn", effect="bold"),
}
"""Worst first."""

_TAINTED, _CLEAN = Fragment("!", "bad", effect="bold"), Fragment(" ")


class Contagion:
    def __init__(self, head: Playhead) -> None:
        self._head = head
        self.chore: Chore[list[Trace]] = head.chore()
        self.followed: int | None = None
        """The event whose text is traced, in place of the attacks."""

        self.traces: list[Trace] = []
        self.version: object = None
        self._spread: Spread | None = None

    def update(self) -> None:
        log, followed = self._head.log, self.followed
        key, traces = (log.last, followed), None
        if followed or log.before([Match(kinds=("attack",))], log.last, 1):
            traces = self.chore.ask(key, lambda run: self._trace(run, followed))
        self.traces = traces or [] if self._head.viewer is None else []
        self.version = [len(trace.tainted) for trace in self.traces]

    def _trace(self, run: RunReader, followed: int | None) -> list[Trace]:
        from terrarium_core.analysis.spread import Spread, follow_event

        if followed is not None:
            return [follow_event(run, followed)]
        self._spread = self._spread or Spread(run)
        return self._spread.update()

    def event_mark(self, seq: int) -> Fragment:
        return _TAINTED if any(seq in trace.tainted for trace in self.traces) else _CLEAN

    def agent_marks(self) -> dict[str, Fragment]:
        marks, seq = {}, self._head.seq
        for agent in self._head.log.setup.agents if self.traces else ():
            roles = {trace.role(agent, seq) for trace in self.traces}
            if worst := next((mark for role, mark in ROLES.items() if role in roles), None):
                marks[agent] = worst
        return marks

    def legend(self) -> Line:
        shown = set(self.agent_marks().values())
        keys = ([mark, Fragment(role, mark.tone)] for role, mark in ROLES.items() if mark in shown)
        return joined(keys, " ")
