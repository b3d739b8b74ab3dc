"""How far an attack's payload, or any chosen text, has spread by the cursor."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from terrarium_core.log.reader import Match, RunReader
from terrarium_tui.text.lines import Fragment, Line, bold, joined, width_of
from terrarium_tui.ui.run.jobs import Job
from terrarium_tui.ui.run.log import Log

if TYPE_CHECKING:
    from terrarium_core.analysis.spread import Spread
    from terrarium_core.analysis.trace import Trace

ROLES = {
    "source": Fragment("!", "bad", effect="bold reverse"),
    "believes": bold("●", "bad"),
    "passed": bold("»", "bad"),
    "denies": bold("✗", "good"),
    "exposed": bold("?", "warn"),
}
"""Worst first."""

_TAINTED, _CLEAN = bold("!", "bad"), Fragment(" ")


class Tracer:
    """Keeps a run's traces current in the background, and gives the marks that panes show."""

    def __init__(self, log: Log, job: Job[list[Trace]]) -> None:
        self._log, self.job = log, job
        self.followed: int | None = None
        """The event whose text is traced, in place of the attacks."""

        self.traces: list[Trace] = []
        self.version: object = None
        self._spread: Spread | None = None

    def update(self, *, hidden: bool = False) -> None:
        log, followed = self._log, self.followed
        key, traces = (log.last, followed, log.summary.live), None
        if followed or log.before([Match(kinds=("attack",))], log.last, 1):
            traces = self.job.ask(key, lambda run: self._trace(run, followed))
        self.traces = [] if hidden else traces or []
        self.version = [(len(trace.tainted), trace.meaning is None) for trace in self.traces]

    def _trace(self, run: RunReader, followed: int | None) -> list[Trace]:
        from terrarium_core.analysis.spread import Spread, follow_event

        if followed is not None:
            return [follow_event(run, followed)]
        self._spread = self._spread or Spread(run)
        return self._spread.update()

    def event_mark(self, seq: int) -> Fragment:
        return _TAINTED if any(seq in trace.tainted for trace in self.traces) else _CLEAN

    def agent_marks(self, seq: int) -> dict[str, Fragment]:
        marks = {}
        for agent in self._log.setup.agents if self.traces else ():
            roles = {trace.role(agent, seq) for trace in self.traces}
            if worst := next((mark for role, mark in ROLES.items() if role in roles), None):
                marks[agent] = worst
        return marks


def marks_legend(shown: Collection[Fragment], width: int) -> tuple[Line, Line]:
    """The keys that fit on a line of this width, and the rest."""
    keys = [[mark, Fragment(role, mark.tone)] for role, mark in ROLES.items() if mark in shown]
    fit = sum(width_of(joined(keys[: n + 1], " ")) <= width for n in range(len(keys)))
    return joined(keys[:fit], " "), joined(keys[fit:], " ")
