"""The run screen. Live and replay are the same screen, and one cursor drives every pane."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from textual.app import ComposeResult
from textual.timer import Timer

from terrarium_core.log.claim import send
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.run.bars import Header, Scrubber
from terrarium_tui.ui.run.desk import Desk
from terrarium_tui.ui.run.errands import Errands
from terrarium_tui.ui.run.frame import Frame
from terrarium_tui.ui.run.keys import ACTIONS
from terrarium_tui.ui.run.layout import INSPECTOR, WORLD
from terrarium_tui.ui.run.playhead import EVENTS_PER_SECOND, SPEEDS, Filter, Playhead
from terrarium_tui.ui.run.watching import Watching
from terrarium_tui.ui.screen import KeyBar

FRAMES_PER_SECOND = 16


class RunScreen(Watching):
    ACTIONS = ACTIONS
    DEFAULT_CSS = "RunScreen > Scrubber { height: 1; }"

    def __init__(self, path: Path, follow: bool = False, *, at: int | None = None) -> None:
        self.head = head = Playhead(path, follow=follow)
        super().__init__([head])
        if at is not None:
            head.seek(at)
        self.desk = Desk(head)
        self.errands = Errands(self)
        self._header, self._scrubber = Header(head), Scrubber(head, self.go)
        self._keys = KeyBar()
        self._offered: object = None
        self._player: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from (self._header, self.desk, self._scrubber, self._keys)

    @property
    def frame(self) -> Frame:
        return self.desk.current

    @property
    def ticks(self) -> bool:
        return self.desk.status.ticks

    def paint(self) -> None:
        self.head.contagion.update()
        self.errands.report()
        for part in (self._header, self.desk, self._scrubber):
            part.repaint()
        if self._offered != (offered := (self._conditional(), self._in_motion)):
            self._offered = offered
            self._keys.repaint()

    def applies(self, action: Action) -> bool:
        return self._conditional().get(action.id, True)

    def offered(self) -> list[Action]:
        pause = {"run.play": "pause"} if self._in_motion else {}
        # What applies only now comes first, where a narrow footer still has room for it.
        rare = self._conditional()
        actions = sorted(super().offered(), key=lambda a: a.id != "run.play" and a.id not in rare)
        return [replace(a, footer=pause.get(a.id, a.footer)) for a in actions]

    @property
    def _in_motion(self) -> bool:
        head = self.head
        return head.playing or (
            head.live and head.log.summary.status == "running" and not head.holding
        )

    def _conditional(self) -> dict[str, bool]:
        head, summary = self.head, self.head.log.summary
        return {
            "run.follow": summary.live and not head.following,
            "run.stop": summary.live,
            "run.resume": not summary.live and summary.status != "finished",
            "run.take_seat": summary.live and head.log.has_seats,
        }

    def go(self, seq: int) -> None:
        self.changing(lambda: self.head.seek(seq))

    def action_step(self, count: int) -> None:
        head = self.head
        head.playing = False
        if count > 0 and head.live:
            head.follow()
            self.changing(lambda: send(head.log.path, "step"))
        else:
            self.changing(lambda: head.step(count))

    def action_jump(self, landmark: str, count: int) -> None:
        head = self.head

        def jump() -> None:
            if not head.jump(landmark, count):
                self.lab.say(f"No {'later' if count > 0 else 'earlier'} {landmark}.")

        if landmark == "turn" and count > 0 and head.live:
            self.action_step(1)
        else:
            self.changing(jump)

    def action_follow(self) -> None:
        self.changing(self.head.follow)

    def action_reset(self) -> None:
        self.head.playing = False
        self.go(1)

    def action_play(self) -> None:
        head = self.head
        if head.live:
            head.follow()
            held = head.holding or head.log.summary.status == "paused"
            head.holding = not held
            self.changing(lambda: send(head.log.path, "resume" if held else "pause"))
            return
        head.playing = not head.playing
        if head.playing and head.at_end:
            head.seek(1)
        self._set_pace()

    def action_speed(self, change: int) -> None:
        place = SPEEDS.index(self.head.speed) + change
        self.head.speed = SPEEDS[min(max(place, 0), len(SPEEDS) - 1)]
        self._set_pace()

    def _set_pace(self) -> None:
        if self._player is not None:
            self._player.stop()
        rate = self.head.speed * EVENTS_PER_SECOND
        frames = min(rate, FRAMES_PER_SECOND)
        if self.head.playing:
            self._player = self.set_interval(
                1 / frames, lambda: self._advance(round(rate / frames))
            )
        self.repaint()

    def _advance(self, events: int) -> None:
        head = self.head

        def advance() -> None:
            if not head.step(events) or head.at_end:
                head.playing = False
                if head.log.summary.live:
                    head.follow()

        if not head.playing:
            self._set_pace()
        elif self.is_active:
            self.changing(advance)

    def action_show(self, number: int) -> None:
        self.desk.show(number)

    def action_zoom(self) -> None:
        self.desk.zoom()

    def action_diff(self) -> None:
        self.desk.world.show(self.desk.world.diff)
        self.desk.show(WORLD)

    def action_inspect(self) -> None:
        frame, world = self.desk.current, self.desk.world
        if frame.number == WORLD and world.showing is world.query:
            self.errands.query()
        else:
            self.changing(lambda: self._open_target(frame))

    def _open_target(self, frame: Frame) -> None:
        head, world = self.head, self.desk.world
        if (target := frame.pane.target()) is None:
            if frame.number == WORLD and world.showing is world.tables:
                self.lab.say("No call has written this cell; it has been so since the start.")
        elif target.seq is None:
            world.tables.reveal(target.table or "", target.key)
            world.show(world.tables)
            self.desk.show(WORLD)
        else:
            head.playing = False
            head.seek(target.seq)
            head.following = False
            if frame.number == WORLD:
                world.tables.stay()
            self.desk.inspector.suit(head.now.event)
            self.desk.show(INSPECTOR)

    def action_back(self) -> None:
        """Undo one thing at a time; with nothing left to undo, leave the run."""
        head, desk = self.head, self.desk
        if desk.current.pane.deselect() or desk.leave_inspector():
            pass
        elif desk.zoomed:
            desk.zoom()
        elif head.filter != Filter():
            head.filter = Filter()
        elif head.viewer is not None:
            head.viewer = None
        elif head.contagion.followed is not None:
            head.contagion.followed = None
        else:
            super().action_back()
            return
        self.repaint()

    def action_find(self, direction: int) -> None:
        self.errands.find(direction)

    def action_ask(self, errand: str) -> None:
        self.changing(getattr(self.errands, errand))
