"""The topology, with the speaker and the board in use lit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations

from terrarium_tui.text.lines import Fragment, Line, joined, muted
from terrarium_tui.ui.run.graph import Form, Graph, Highlight
from terrarium_tui.ui.run.panes.base import Blank, Pane
from terrarium_tui.ui.run.tracing import marks_legend

FORMS: tuple[Form, ...] = ("graph", "matrix", "summary")


class NetworkPane(Pane):
    title = "Network"

    def tabs(self) -> Sequence[str]:
        return FORMS

    def _prepare(self, width: int, height: int, viewer: str | None) -> Graph:
        """The graph that the viewer knows, drawn once so that its slow layout is cached."""
        agents = self.log.setup.agents
        edges: Iterable[tuple[str, str]] = self.log.setup.edges
        if viewer is not None:
            groups = [board.members for board in self.head.boards()]
            known = {viewer}.union(*groups)
            agents = [agent for agent in agents if agent in known]
            edges = (pair for members in groups for pair in combinations(members, 2))
        graph = Graph(agents, edges)
        graph.lines(width, height, Highlight())
        return graph

    def lines(self, width: int, height: int) -> list[Line]:
        head = self.head
        if len(self.log.setup.agents) < 2:
            raise Blank("One agent works alone here, so there is no network.")
        # The legend keeps its line before there is any mark, so that the graph holds still.
        has_legend = bool(head.tracer.traces) and height > 3
        height -= has_legend
        key = width, height, head.viewer
        graph = self.fetch(key, lambda run: self._prepare(*key))
        if not self.job.fresh:
            raise Blank("…")
        lit, form = self._lit(), FORMS[self.tab]
        lines = self.memo((graph, lit, form), lambda: graph.lines(width, height, lit, form))
        board = head.now.board if lit.board else None
        place = [Fragment(f"{'secret ' * board.secret}#{board.id}", "accent")] if board else []
        hint = f"{lit.speaker}'s links only" * graph.partial + "zoom to draw" * graph.cramped
        legend, rest = marks_legend(lit.marks.values(), width * has_legend)
        self.note = joined([rest, [muted(hint)] * bool(hint), place])
        return [*lines, *[Line()] * (height - len(lines)), legend] if has_legend else lines

    def _lit(self) -> Highlight:
        head, event, board = self.head, self.head.now.actor, self.head.now.board
        marks = head.tracer.agent_marks(head.seq)
        if event is None or not head.knows(event):
            return Highlight(marks=marks)
        return Highlight(head.author(event), board.members if board else (), marks)
