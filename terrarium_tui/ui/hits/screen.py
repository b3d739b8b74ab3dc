"""What the two lists share: rows above, and the evidence for the selected one below."""

from __future__ import annotations

from collections.abc import Callable

from textual.app import ComposeResult

from terrarium_tui.text.lines import Line
from terrarium_tui.ui.background import Latest
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.hits.evidence import Evidence
from terrarium_tui.ui.screen import KeyBar, LabScreen
from terrarium_tui.ui.scrolling import LineList, Pager


class HitsScreen(LabScreen):
    DEFAULT_CSS = """
    HitsScreen LineList { height: 1fr; }
    HitsScreen Pager { height: 1fr; padding: 0 1; }
    """

    def __init__(self, rows: LineList) -> None:
        super().__init__()
        self._list = rows
        self._evidence = Evidence()
        self._pager = Pager(lambda width: self._evidence.lines(width), classes="pane")
        self._bar = Label(self.headline, classes="bar")
        self._reader = Latest(self)

    def headline(self, width: int) -> list[Line]:
        raise NotImplementedError

    def evidence(self) -> Callable[[], Evidence]:
        """What reads the selected row's evidence."""
        raise NotImplementedError

    def action_open(self) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        self._pager.border_title = "Evidence"
        yield from (self._bar, self._list.add_class("pane"), self._pager, KeyBar())

    def on_line_list_moved(self) -> None:
        self.show_evidence()

    def on_line_list_chosen(self) -> None:
        self.action_open()

    def show_evidence(self) -> None:
        def show(evidence: Evidence) -> None:
            self._evidence = evidence
            self._pager.reload()

        if self._list.count():
            self._reader.ask(self.evidence(), show)
