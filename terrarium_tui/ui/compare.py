"""Two runs side by side. The selected pair of events is the cursor of both."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal

from terrarium_core.errors import TerrariumError
from terrarium_tui.text.events import STATUSES
from terrarium_tui.text.lines import Fragment, Line, clip, joined, justified, muted, width_of
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.run.bars import result
from terrarium_tui.ui.run.frame import Frame
from terrarium_tui.ui.run.keys import pane_actions
from terrarium_tui.ui.run.log import Log
from terrarium_tui.ui.run.panes.base import Pane
from terrarium_tui.ui.run.panes.boards import Boards
from terrarium_tui.ui.run.panes.comparing import Aligned, Outcome
from terrarium_tui.ui.run.panes.inspector import Inspector
from terrarium_tui.ui.run.panes.score import Scores
from terrarium_tui.ui.run.panes.world import Picture, WorldPane
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.playhead_screen import PlayheadScreen
from terrarium_tui.ui.screen import KeyBar

ABOVE = (Aligned, Outcome)
BELOW = (Inspector, Boards, WorldPane, Picture, Scores)


def _heading(letter: str, log: Log, other: Log, width: int) -> list[Line]:
    run, room = log.summary, width - 6 - width_of(result(log.summary))
    # Ids differ at their end, so a long one loses its start.
    short_id = run.id if len(run.id) <= room else f"…{run.id[1 - room :]}"
    name = [Fragment(f" {letter} ", "accent", effect="bold reverse"), Fragment(f" {short_id}")]
    forked = run.parent == other.summary.id
    facts = [f"forked at {run.forked_at}" * forked, clip(run.model, 40), f"seed {run.seed}"]
    about = joined([[STATUSES[run.status]], *([muted(fact)] for fact in facts if fact)])
    top = justified(name, [Fragment(" "), *result(run), Fragment(" ")], width)
    return [top, [Fragment(" "), *about]]


class CompareScreen(PlayheadScreen):
    ACTIONS = [
        Action("compare.divergence", "d", "Go to the first divergence", "first divergence"),
        Action("compare.next", "n", "Next difference", "next", call="difference(1)"),
        Action("compare.previous", "N", "Previous difference", call="difference(-1)"),
        Action("compare.forward", "right", "On one pair of events", call="step(1)"),
        Action("compare.back_one", "left", "Back one pair of events", call="step(-1)"),
        Action("compare.inspect", "enter", "Open the run of the pane in use at this event"),
        Action("compare.open_a", "a", "Open run A at this event", "open A", call="open(0)"),
        Action("compare.open_b", "b", "Open run B at this event", "open B", call="open(1)"),
        *pane_actions("compare"),
        *(
            Action(f"compare.show_{name}", str(n), f"Show the {name} pane", call=f"show({n})")
            for n, name in enumerate((pane.title.lower() for pane in (*ABOVE, *BELOW)), 1)
        ),
    ]
    DEFAULT_CSS = """
    CompareScreen {
        Frame { width: 1fr; height: 1fr; }
        #headings { height: 2; }
        #headings Label { width: 1fr; background: $surface; }
        #sides { height: 1fr; }
    }
    """

    def __init__(self, a: Path, b: Path, at: int | None = None) -> None:
        first = Playhead(a)
        try:
            second = Playhead(b)
        except TerrariumError:
            first.close()
            raise
        super().__init__([first, second])
        self.aligned = Aligned(first, second)
        if at is not None:
            self.aligned.to_event(at)
        self._panes: list[list[Pane]] = [[self.aligned], [Outcome(first, second)]]
        self._panes += [[kind(first), kind(second)] for kind in BELOW]
        agents = list(dict.fromkeys([*first.log.setup.agents, *second.log.setup.agents]))
        self._top = Frame(self.aligned, 1, agents)
        self._sides = [Frame(pane, 3, agents) for pane in self._panes[2]]
        self._below = Horizontal(*self._sides, id="sides")
        sides = ("A", first.log, second.log), ("B", second.log, first.log)
        self._headings = [Label(partial(_heading, *side)) for side in sides]
        self._list_panes_behind()

    def compose(self) -> ComposeResult:
        yield from (Horizontal(*self._headings, id="headings"), self._top, self._below, KeyBar())

    def on_mount(self) -> None:
        self.set_focus(self._top)

    @property
    def frame(self) -> Frame:
        return self.focused if isinstance(self.focused, Frame) else self._top

    @property
    def _split(self) -> bool:
        return self._top.display and self._below.display

    def paint(self) -> None:
        self.aligned.settle()
        if self.aligned.missed:
            self.aligned.missed = False
            self.lab.say("There is no difference that way.")
        for part in (*self._headings, self._top, *self._sides):
            part.repaint()

    def _list_panes_behind(self) -> None:
        titles = [(number, panes[0].title) for number, panes in enumerate(self._panes, 1)]
        above, below = titles[: len(ABOVE)], titles[len(ABOVE) :]
        self._top.behind = [each for each in above if each[0] != self._top.number]
        below = [each for each in below if each[0] != self._sides[0].number]
        self._sides[0].behind, self._sides[1].behind = below[:2], below[2:]

    def action_show(self, number: int) -> None:
        panes = self._panes[number - 1]
        frames = [self._top] if number <= len(ABOVE) else self._sides
        for frame, pane in zip(frames, panes, strict=True):
            frame.pane, frame.number = pane, number
        if self.frame not in frames and not self._split:
            self.action_zoom()
        if frames[0] is self._top:
            self.set_focus(self._top)
        self._list_panes_behind()

    def action_zoom(self) -> None:
        whole, on_top = not self._split, self.frame is self._top
        self._top.display, self._below.display = whole or on_top, whole or not on_top

    def action_back(self) -> None:
        if self._split:
            super().action_back()
        else:
            self.action_zoom()

    def action_tab(self, change: int) -> None:
        """The two sides always show the same tab."""
        frames, tab = [self._top] if self.frame is self._top else self._sides, self.frame.pane.tab
        for frame in frames:
            frame.pane.open_tab(tab + change)

    def action_step(self, count: int) -> None:
        self.aligned.move(count)

    def action_divergence(self) -> None:
        self.aligned.to_divergence()

    def action_difference(self, direction: int) -> None:
        self.aligned.to_difference(direction)

    def action_inspect(self) -> None:
        self.action_open(int(self.frame is self._sides[1]))

    def action_open(self, side: int) -> None:
        head = self.heads[side]
        self.lab.open_run(head.log.path, at=head.seq)
