"""Two runs side by side. The selected pair of events is the cursor of both."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal

from terrarium_core.errors import TerrariumError, counted
from terrarium_core.sweeps.record import key_names
from terrarium_tui.text.events import STATUSES
from terrarium_tui.text.lines import Fragment, Line, bold, clip, cropped, joined, muted, width_of
from terrarium_tui.text.names import condition_text, run_title
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.run.bars import result
from terrarium_tui.ui.run.frame import Frame
from terrarium_tui.ui.run.keys import pane_actions
from terrarium_tui.ui.run.log import Labels, Log
from terrarium_tui.ui.run.panes.base import Pane
from terrarium_tui.ui.run.panes.boards import Boards
from terrarium_tui.ui.run.panes.changes import Changes, Settings
from terrarium_tui.ui.run.panes.comparing import Aligned, Outcome
from terrarium_tui.ui.run.panes.inspector import Inspector
from terrarium_tui.ui.run.panes.score import Scores
from terrarium_tui.ui.run.panes.world import Picture, WorldPane
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.playhead_screen import PlayheadScreen
from terrarium_tui.ui.screen import KeyBar

ABOVE = (Aligned, Outcome, Settings)
FOR_EACH_RUN = (Inspector, Boards, WorldPane, Picture, Scores)
PANES: tuple[type[Pane], ...] = (Aligned, Outcome, *FOR_EACH_RUN, Changes, Settings)
"""In the order of their keys."""


def _heading(letter: str, log: Log, other: Log, width: int) -> list[Line]:
    run = log.summary
    fork = f"forked at {run.forked_at}" * (run.parent == other.summary.id)
    condition = condition_text(run.labels) if not run.is_imported else ""
    condition = condition or f"a fork of {'A' if letter == 'B' else 'B'}" * bool(fork)
    # Ids differ at their end, so a long one loses its start.
    short_id = run.id if len(run.id) < width - 4 else f"…{run.id[6 - width :]}"
    name = [
        Fragment(f" {letter} ", "accent", effect="bold reverse"),
        bold(f" {condition or short_id}"),
    ]
    facts = [fork or run_title(run, {}, named=False), run.model]
    status = [STATUSES[run.status]] * (run.status != "finished")
    parts = [result(run), status, *([muted(clip(fact, 40))] for fact in facts if fact)]
    if width_of(about := joined(parts)) > width - 5:  # The model goes first, and goes whole.
        about = joined(parts[:-1])
    return [cropped(name, width - 1), cropped([Fragment("    "), *about], width - 1)]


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
            for n, name in enumerate((pane.title.lower() for pane in PANES), 1)
        ),
    ]
    DEFAULT_CSS = """
    CompareScreen {
        Frame { width: 1fr; height: 1fr; }
        #headings { height: 2; }
        #headings Label { width: 1fr; background: $surface; }
        #settings { height: 1; background: $surface; }
        #sides { height: 1fr; }
    }
    """

    def __init__(
        self, a: Path, b: Path, at: int | None = None, labels: Sequence[Labels] = ({}, {})
    ) -> None:
        first = Playhead(a, labels=labels[0])
        try:
            second = Playhead(b, labels=labels[1])
        except TerrariumError:
            first.close()
            raise
        super().__init__([first, second])
        self.aligned = Aligned(first, second)
        if at is not None:
            self.aligned.to_event(at)
        self._settings = Settings(first, second)
        self._panes: list[list[Pane]] = [[self.aligned], [Outcome(first, second)]]
        self._panes += [[kind(first), kind(second)] for kind in FOR_EACH_RUN]
        self._panes += [[Changes(self.aligned)], [self._settings]]
        agents = list(dict.fromkeys([*first.log.setup.agents, *second.log.setup.agents]))
        self._top = Frame(self.aligned, 1, agents)
        self._sides = [Frame(pane, 3, agents) for pane in self._panes[2]]
        self._below = Horizontal(*self._sides, id="sides")
        sides = ("A", first.log, second.log), ("B", second.log, first.log)
        self._headings = [Label(partial(_heading, *side)) for side in sides]
        self._put(PANES.index(Changes) + 1)

    def compose(self) -> ComposeResult:
        yield Horizontal(*self._headings, id="headings")
        yield from (Label(self._settings_line, id="settings"), self._top, self._below, KeyBar())

    def _settings_line(self, width: int) -> list[Line]:
        if not (keys := [each.key for each in self._settings.differences]):
            return [[muted(" The same settings")]]
        names = ", ".join(key_names(keys[:50]).values())
        return [[muted(f" {counted(len(keys), 'setting')} different: "), Fragment(names)]]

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
        for part in (*self._headings, self._top):
            part.repaint()
        leader = self.frame if self.frame in self._sides else self._sides[0]
        leader.repaint()
        if (follower := leader.beside) is not None:
            if leader is self.frame:
                follower.pane.showing.keep_up_with(leader.pane.showing)
            follower.repaint()

    def _put(self, number: int) -> list[Frame]:
        """Put a pane in its frame, or one for each run in two, and give those frames."""
        panes, (left, right) = self._panes[number - 1], self._sides
        frames = [self._top] if PANES[number - 1] in ABOVE else self._sides[: len(panes)]
        for frame, pane in zip(frames, panes, strict=True):
            frame.pane, frame.number = pane, number
        right.display = both = type(left.pane) in FOR_EACH_RUN
        left.beside, right.beside = (right, left) if both else (None, None)
        shown = self._top.number, left.number
        hidden = [(n, kind) for n, kind in enumerate(PANES, 1) if n not in shown]
        self._top.behind = [(n, kind.title) for n, kind in hidden if kind in ABOVE]
        below = [(n, kind.title) for n, kind in hidden if kind not in ABOVE]
        left.behind, right.behind = (below[:2], below[2:]) if both else (below, [])
        return frames

    def action_show(self, number: int) -> None:
        in_use, frames = self.frame, self._put(number)
        if not self._split:
            self._top.display, self._below.display = self._top in frames, self._top not in frames
        self.set_focus(in_use if in_use in frames else frames[0])

    def _in_step(self) -> list[Pane]:
        """The pane in use, and the other run's if that is beside it."""
        return [frame.pane for frame in (self.frame, self.frame.beside) if frame]

    def action_zoom(self) -> None:
        whole, on_top = not self._split, self.frame is self._top
        self._top.display, self._below.display = whole or on_top, whole or not on_top

    def action_back(self) -> None:
        if self._split:
            super().action_back()
        else:
            self.action_zoom()

    def action_tab(self, change: int) -> None:
        tab = self.frame.pane.tab
        for pane in self._in_step():
            pane.open_tab(tab + change)

    def action_column(self, change: int) -> None:
        for pane in self._in_step():
            pane.showing.shift(change)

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
        self.lab.open_run(head.log.path, at=head.seq, labels=head.log.summary.labels)
