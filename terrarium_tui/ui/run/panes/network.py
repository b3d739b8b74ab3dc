"""The topology, with the speaker and the board in use lit."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from terrarium_tui.text.lines import Fragment, Line, joined, muted
from terrarium_tui.ui.run.chores import Chore
from terrarium_tui.ui.run.graph import Form, Lit
from terrarium_tui.ui.run.graph import Network as Drawing
from terrarium_tui.ui.run.panes.base import Pane, notice, pending
from terrarium_tui.ui.run.playhead import Playhead

FORMS: tuple[Form, ...] = ("graph", "matrix", "summary")


class Network(Pane):
    title = "Network"

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self._chore: Chore[Drawing] = head.chore()
        self._drawn: tuple[object, list[Line]] = None, []

    def tabs(self) -> Sequence[str]:
        return FORMS

    def _prepare(self, width: int, height: int, viewer: str | None) -> Drawing:
        """Laying out is the slow part, and a first drawing leaves the layout cached."""
        agents, edges = self.log.setup.agents, self.log.setup.edges
        if viewer is not None:
            groups = [board.members for board in self.head.boards()]
            known = {viewer}.union(*groups)
            agents = [agent for agent in agents if agent in known]
            edges = [pair for members in groups for pair in combinations(members, 2)]
        drawing = Drawing(agents, edges)
        drawing.lines(width, height, Lit())
        return drawing

    def lines(self, width: int, height: int) -> list[Line]:
        head = self.head
        if len(self.log.setup.agents) < 2:
            return notice("One agent works alone here, so there is no network.", width, height)
        key = width, height, head.viewer
        drawing = self._chore.ask(key, lambda run: self._prepare(*key))
        if drawing is None or not self._chore.fresh:
            return pending(self._chore, width, height)
        lit = self._lit()
        if self._drawn[0] != (look := (drawing, lit, self.tab)):
            self._drawn = look, drawing.lines(width, height, lit, FORMS[self.tab])
        board = head.now.board if lit.board else None
        place = [Fragment(f"{'secret ' * board.secret}#{board.id}", "accent")] if board else []
        hint = f"{lit.speaker}'s links only" * drawing.partial + "zoom to draw" * drawing.cramped
        self.note = joined([head.contagion.legend(), [muted(hint)] * bool(hint), place])
        return self._drawn[1]

    def _lit(self) -> Lit:
        head, event, board = self.head, self.head.now.actor, self.head.now.board
        if event is None or not head.knows(event):
            return Lit(marks=head.contagion.agent_marks())
        return Lit(head.author(event), board.members if board else (), head.contagion.agent_marks())
