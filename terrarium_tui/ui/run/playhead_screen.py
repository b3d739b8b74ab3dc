"""What the screens that show runs share: noticing new events, and repainting what differs."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from terrarium_core.errors import TerrariumError
from terrarium_tui.ui.run.frame import Frame
from terrarium_tui.ui.run.log import Replaced
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.screen import LabScreen

LIVE_POLL_SECONDS = 0.06
RESTING_POLL_SECONDS = 0.5


class PlayheadScreen(LabScreen):
    """A screen of frames that show one playhead, or two."""

    AUTO_FOCUS = ""

    def __init__(self, heads: Sequence[Playhead]) -> None:
        super().__init__()
        self.heads = heads
        self._poller: asyncio.TimerHandle | None = None
        self._repaint_due = False
        self._second = 0
        self._last_problem = ""

    @property
    def frame(self) -> Frame:
        """The pane that keys act on."""
        raise NotImplementedError

    @property
    def ticks(self) -> bool:
        """Whether something on show changes with the clock."""
        return False

    def paint(self) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        loop = asyncio.get_running_loop()

        def job_done() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._repaint_soon)

        self.repaint()
        for head in self.heads:
            head.jobs.begin(job_done)
        self._poll()

    def on_unmount(self) -> None:
        if self._poller is not None:
            self._poller.cancel()
        for head in self.heads:
            head.close()

    def on_screen_resume(self) -> None:
        self._repaint_soon()

    def _poll(self) -> None:
        """Look for new events. On the bare event loop, finding none costs far less than a timer."""
        changed, second = False, int(time.time())
        with self._telling(once=True):
            for head in self.heads:
                changed |= head.refresh()
        if changed or (second != self._second and self.ticks):
            self._second = second
            self._repaint_soon()
        live = any(head.log.summary.live for head in self.heads)
        wait = LIVE_POLL_SECONDS if live else RESTING_POLL_SECONDS
        self._poller = asyncio.get_running_loop().call_later(wait, self._poll)

    def _repaint_soon(self) -> None:
        """Paint once, however much happens meanwhile."""
        if not self._repaint_due:
            self._repaint_due = self.call_later(self.repaint)

    def repaint(self) -> None:
        self._repaint_due = False
        if self.is_attached and self.is_current:
            with self._telling(once=True):
                for head in self.heads:
                    head.tracer.update(hidden=head.viewer is not None)
                self.paint()

    @contextlib.contextmanager
    def _telling(self, *, once: bool = False) -> Iterator[None]:
        """A damaged file or an unreachable worker gives a message."""
        try:
            yield
        except TerrariumError as error:
            for head in self.heads:
                head.playing = False
            if not once or str(error) != self._last_problem:
                self.lab.say(error, "error")
            self._last_problem = str(error)
            if isinstance(error, Replaced):
                self.call_later(self._leave)

    def _leave(self) -> None:
        if self.is_active:
            self.lab.go_back()

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        with self._telling():
            yield
        self.repaint()

    def on_frame_used(self, message: Frame.Used) -> None:
        with self.acting():
            if message.change() and message.twice:
                self.action_inspect()

    def on_frame_wanted(self, message: Frame.Wanted) -> None:
        with self.acting():
            self.action_show(message.number)

    def action_show(self, number: int) -> None:
        raise NotImplementedError

    def action_inspect(self) -> None:
        raise NotImplementedError

    def action_tab(self, change: int) -> None:
        self.frame.pane.open_tab(self.frame.pane.tab + change)

    def action_column(self, change: int) -> None:
        self.frame.pane.showing.shift(change)

    def action_copy(self) -> None:
        self._export(self.lab.copy)

    def action_save(self) -> None:
        pane = self.frame.pane
        name = f"{pane.log.path.stem}-{pane.head.seq}-{pane.title.lower()}.txt"
        self._export(lambda text: self.lab.save(text, name))

    def _export(self, deliver: Callable[[str], None]) -> None:
        if text := self.frame.pane.showing.text():
            deliver(text)
        else:
            self.lab.say("There is nothing here to take.")
