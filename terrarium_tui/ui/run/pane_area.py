"""The panes of a run, arranged for the terminal's size."""

from __future__ import annotations

from collections.abc import Iterable

from textual.containers import Container
from textual.geometry import Region, Size

from terrarium_core.errors import TerrariumError
from terrarium_tui.ui.run.frame import Frame
from terrarium_tui.ui.run.layout import INSPECTOR, NETWORK, SCORE, TIMELINE, arrange
from terrarium_tui.ui.run.panes.boards import Boards
from terrarium_tui.ui.run.panes.charts import Charts
from terrarium_tui.ui.run.panes.inspector import Inspector
from terrarium_tui.ui.run.panes.network import NetworkPane
from terrarium_tui.ui.run.panes.score import Scores
from terrarium_tui.ui.run.panes.status import StatusPane
from terrarium_tui.ui.run.panes.timeline import Timeline
from terrarium_tui.ui.run.panes.world import Picture, WorldPane
from terrarium_tui.ui.run.playhead import Playhead

BARS = 3


class PaneArea(Container):
    DEFAULT_CSS = "PaneArea > Frame { position: absolute; }"

    def __init__(self, head: Playhead) -> None:
        super().__init__()
        self.world, self.status, self.inspector = WorldPane(head), StatusPane(head), Inspector(head)
        panes = [Boards(head), self.world, Timeline(head), NetworkPane(head), Charts(head)]
        panes += [Picture(head), Scores(head), self.status, self.inspector]
        agents = head.log.setup.agents
        self.frames = {n: Frame(pane, n, agents) for n, pane in enumerate(panes, 1)}
        self.zoomed = False
        self._team = len(agents) > 1
        # With an attack, its funnel matters more than whatever shares the place.
        self._recent = [TIMELINE, *[SCORE] * bool(head.log.setup.configs[-1].get("attacks"))]
        self._head = head
        self._room = Size()
        self._talking = False

    def compose(self) -> Iterable[Frame]:
        width, height = self.app.size
        self._talking = self._is_talking()
        self._place(Size(width, height - BARS))
        return self.frames.values()

    def on_mount(self) -> None:
        self.screen.set_focus(self.current, scroll_visible=False)

    def on_resize(self) -> None:
        if self.size != self._room:
            self._place(self.size)

    def on_descendant_focus(self) -> None:
        focused = self.screen.focused
        # The inspector stays open while the timeline beside it is used.
        if isinstance(focused, Frame) and focused.display:
            place = self._recent[0] == INSPECTOR and focused.number != INSPECTOR
            self._note(focused.number, int(place))

    def _note(self, number: int, place: int = 0) -> None:
        self._recent = [each for each in self._recent if each != number]
        self._recent.insert(place, number)

    @property
    def current(self) -> Frame:
        focused = self.screen.focused
        return focused if isinstance(focused, Frame) else self.frames[self._recent[0]]

    def _place(self, room: Size) -> None:
        self._room = room
        area = Region(0, 0, *room)
        recent, imported = (
            self._recent + [NETWORK] * self._talking,
            self._head.log.summary.is_imported,
        )
        placed = arrange(area, team=self._team, recent=recent, imported=imported)
        if self.zoomed:
            placed = {self._recent[0]: (area, ())}
        for number, frame in self.frames.items():
            frame.display = number in placed
            if number in placed:
                region, behind = placed[number]
                frame.behind = [(each, self.frames[each].pane.title) for each in behind]
                frame.styles.offset = region.offset
                frame.styles.width, frame.styles.height = region.size

    def show(self, number: int) -> None:
        self._note(number)
        self._place(self._room)
        self.screen.set_focus(self.frames[number], scroll_visible=False)

    def zoom(self) -> None:
        self.zoomed = not self.zoomed
        self.show(self.current.number)

    def leave_inspector(self) -> bool:
        """Go back to the pane that opened it, and say whether it was open."""
        if self._recent[0] != INSPECTOR:
            return False
        self.show(self._recent[1])
        return True

    def _is_talking(self) -> bool:
        """While agents plan, the network says more than the tables, should they share a place."""
        if not self._team or self._head.log.setup.mode != "turns":
            return False
        try:
            round = self._head.now.round
        except TerrariumError:  # The panes say what is wrong.
            return False
        return round is None or round.base == "planning"

    def repaint(self) -> None:
        if self._talking != (talking := self._is_talking()):
            self._talking = talking
            self._place(self._room)
        for frame in self.frames.values():
            if frame.display:
                frame.repaint()
