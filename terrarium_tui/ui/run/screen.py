"""The run screen. Live and replay are the same screen, and one cursor drives every pane."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.timer import Timer

from terrarium_core.errors import InputError
from terrarium_core.log.claim import send
from terrarium_tui.text.display import score_text
from terrarium_tui.text.names import run_title
from terrarium_tui.ui.actions import Action, key_for
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.run.annotating import AnnotatingScreen
from terrarium_tui.ui.run.bars import Scrubber, header
from terrarium_tui.ui.run.frame import Frame
from terrarium_tui.ui.run.jobs import Job
from terrarium_tui.ui.run.keys import ACTIONS
from terrarium_tui.ui.run.layout import INSPECTOR, TIMELINE, WORLD
from terrarium_tui.ui.run.log import Labels
from terrarium_tui.ui.run.pane_area import PaneArea
from terrarium_tui.ui.run.panes.base import Pane
from terrarium_tui.ui.run.panes.timeline import Timeline
from terrarium_tui.ui.run.playhead import EVENTS_PER_SECOND, SPEEDS, Filter, Playhead
from terrarium_tui.ui.run.search import search
from terrarium_tui.ui.screen import KeyBar, waiting_action

FRAMES_PER_SECOND = 16


class RunScreen(AnnotatingScreen):
    ACTIONS = ACTIONS
    DEFAULT_CSS = "RunScreen > Scrubber { height: 1; }"

    def __init__(
        self,
        path: Path,
        follow: bool = False,
        *,
        at: int | None = None,
        labels: Labels | None = None,
    ) -> None:
        self.head = head = Playhead(path, follow=follow, labels=labels)
        super().__init__([head])
        if at is not None:
            head.seek(at)
        self.area = PaneArea(head)
        self._header = Label(partial(header, head), agents=head.log.setup.agents, classes="bar")
        self._scrubber, self._keys = Scrubber(head, self.go), KeyBar()
        self._offered: object = None
        self._timer: Timer | None = None
        self._sought, self._searching = "", False
        self._search: Job[int | None] = head.job()

    def compose(self) -> ComposeResult:
        yield from (self._header, self.area, self._scrubber, self._keys)

    @property
    def frame(self) -> Frame:
        return self.area.current

    @property
    def ticks(self) -> bool:
        return self.area.status.ticks

    def paint(self) -> None:
        self._collect()
        self.head.blamer.update(hidden=self.head.viewer is not None)
        for part in (self._header, self.area, self._scrubber):
            part.repaint()
        if self._offered != (
            offered := (self._conditional(), self._in_motion, self.head.at_breakpoint)
        ):
            self._offered = offered
            self._keys.repaint()

    def _collect(self) -> None:
        """Act on the searches and traces that have come back."""
        head, tracer = self.head, self.head.tracer
        if self._searching and self._search.fresh:
            self._searching = False
            if self._search.result is None:
                self.lab.say(self._search.error or f"No event holds “{self._sought}”.", "warning")
            else:
                head.playing = False
                head.seek(self._search.result)
        if tracer.followed and tracer.job.fresh and tracer.job.error:
            tracer.followed = None
            self.lab.say(tracer.job.error, "warning")
            self._repaint_soon()

    def applies(self, action: Action) -> bool:
        return self._conditional().get(action.id, True)

    def offered(self) -> list[Action]:
        pause = {"run.play": "pause"} if self._in_motion else {}
        pause |= {"run.play": "go on"} if self.head.at_breakpoint else {}
        # What applies only now comes first, where a narrow footer still has room for it.
        rare = self._conditional()
        actions = sorted(super().offered(), key=lambda a: a.id != "run.play" and a.id not in rare)
        return [replace(a, footer=pause.get(a.id, a.footer)) for a in actions]

    @property
    def _in_motion(self) -> bool:
        head = self.head
        running = head.live and head.log.summary.status == "running"
        return head.playing or (running and not head.holding)

    def _conditional(self) -> dict[str, bool]:
        head, summary = self.head, self.head.log.summary
        return {
            "run.follow": summary.live and not (head.following or head.at_breakpoint),
            "run.breakpoint": summary.live,
            "run.stop": summary.live,
            "run.resume": not summary.live and summary.status != "finished",
            "run.take_seat": summary.live and head.log.has_seats,
        }

    def go(self, seq: int) -> None:
        with self.acting():
            self.head.seek(seq)

    def action_step(self, count: int) -> None:
        head = self.head
        head.playing = False
        if count > 0 and head.live:
            head.follow()
            send(head.log.path, "step")
        else:
            head.step(count)

    def action_jump(self, landmark: str, count: int) -> None:
        if landmark == "turn" and count > 0 and self.head.live:
            self.action_step(1)
        elif not self.head.jump(landmark, count):
            self.lab.say(f"No {'later' if count > 0 else 'earlier'} {landmark}.")

    def action_follow(self) -> None:
        self.head.follow()

    def action_reset(self) -> None:
        self.head.playing = False
        self.head.seek(1)

    def action_play(self) -> None:
        head = self.head
        if head.live or head.at_breakpoint:
            head.follow()
            held = head.holding or head.log.summary.status == "paused"
            head.holding = not held
            send(head.log.path, "resume" if held else "pause")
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
        if self._timer is not None:
            self._timer.stop()
        rate = self.head.speed * EVENTS_PER_SECOND
        frames = min(rate, FRAMES_PER_SECOND)
        if self.head.playing:
            self._timer = self.set_interval(1 / frames, lambda: self._advance(round(rate / frames)))
        self.repaint()

    def _advance(self, events: int) -> None:
        head = self.head
        if not head.playing:
            self._set_pace()
        elif self.is_active:
            with self.acting():
                if not head.step(events) or head.at_end:
                    head.playing = False
                    if head.log.summary.live:
                        head.follow()

    def action_show(self, number: int) -> None:
        self.area.show(number)

    def action_zoom(self) -> None:
        self.area.zoom()

    def _show_world(self, pane: Pane) -> None:
        self.area.world.chosen = pane
        self.area.show(WORLD)

    def action_diff(self) -> None:
        self._show_world(self.area.world.diff)

    def action_inspect(self) -> None:
        head, world, pane = self.head, self.area.world, self.frame.pane.showing
        if pane is world.query:
            self.action_query()
        elif isinstance(pane, Timeline) and (fork := self._fork_without_suspect()):
            self.lab.compare(head.log.path, fork, head.seq)
        elif (target := pane.target()) is None:
            if pane is world.tables:
                self.lab.say("No call has written this cell; it has been so since the start.")
        elif target.seq is None:
            world.tables.reveal(target.table or "", target.key)
            self._show_world(world.tables)
        else:
            head.playing = False
            head.seek(target.seq)
            head.following = False
            if self.frame.pane is world:
                world.tables.stay()
            self.area.inspector.suit(head.now.event)
            self.area.show(INSPECTOR)

    def action_back(self) -> None:
        """Undo one thing at a time; with nothing left to undo, leave the run."""
        head, area = self.head, self.area
        if area.current.pane.deselect() or area.leave_inspector():
            pass
        elif area.zoomed:
            area.zoom()
        elif head.filter != Filter():
            head.filter = Filter()
        elif head.viewer is not None:
            head.viewer = None
        elif head.tracer.followed is not None:
            head.tracer.followed = None
        else:
            super().action_back()

    def _ask_text(self, title: str, then: Callable[[Any], object], **options: Any) -> None:
        from terrarium_tui.ui.dialogs import Ask  # Inputs are slow to import.

        self.ask(Ask(title, **options), lambda answer: answer and then(answer))

    def action_go_to(self) -> None:
        log = self.head.log

        def number(text: str) -> int:
            digits = text.strip().lstrip("#").replace(",", "").replace("_", "")
            if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= log.last):
                raise InputError(f"Type a number from 1 to {log.last:,}.")
            return int(digits)

        self._ask_text("Go to event", self.head.seek, parse=number, hint=f"1 to {log.last:,}")

    def action_search(self) -> None:
        hint, find = "text in a post, a call, a row…", partial(self.action_find, 1)
        self._ask_text("Search", find, parse=str, value=self._sought, hint=hint)

    def action_find(self, direction: int, text: str = "") -> None:
        if not (text := text or self._sought):
            self.action_search()
            return
        matches, seq = self.head.shown(), self.head.seq
        self._sought, self._searching = text, True
        self._search.ask(object(), lambda run: search(run, matches, text, seq, direction))

    def action_filter(self) -> None:
        head, now = self.head, self.head.filter
        options = [("everything", f"now: {now}" * bool(str(now)), Filter())]
        options += [(agent, "agent", replace(now, agent=agent)) for agent in head.log.setup.agents]
        for board in head.boards():
            members = ", ".join(board.members[:6])
            options.append((f"board {board.id}", members, replace(now, board=board.id)))
        options += [(kind, "kind", replace(now, kind=kind)) for kind in head.log.kinds()]
        self.choose("Show only", options, lambda chosen: setattr(head, "filter", chosen))

    def action_see_as(self) -> None:
        head, actor = self.head, self.head.now.actor
        acting = actor and actor.agent
        agents = sorted(head.log.setup.agents, key=lambda agent: agent != acting)
        options = [(agent, "acting now" * (agent == acting), agent) for agent in agents]
        options.insert(0 if head.viewer else len(options), ("the experimenter", "sees all", ""))
        self.choose("See as", options, lambda agent: setattr(head, "viewer", agent or None))

    def action_query(self) -> None:
        world, viewer = self.area.world, self.head.viewer

        def run(sql: str) -> None:
            world.query.sql = sql
            self._show_world(world.query)

        if viewer is not None:
            raise InputError(
                f"{viewer} cannot query the tables; press {key_for('back')} to see all."
            )
        example = f"SELECT * FROM {world.tables.table}" if world.tables.tabs() else ""
        sql = world.query.sql or example
        self._ask_text("SQL on the tables at the cursor", run, parse=str, value=sql)

    def action_trace(self) -> None:
        tracer, seq = self.head.tracer, self.head.seq
        tracer.followed = None if tracer.followed == seq else seq

    def action_fork(self) -> None:
        from terrarium_tui.ui.fork import fork_here

        self.head.playing = False
        fork_here(self, self.head.log.path, self.head.seq)

    @waiting_action
    async def action_blame(self) -> None:
        head, found = self.head, self.head.blamer.found
        head.playing = False
        if found is None or head.blamer.at_work:
            await head.blamer.offer(self, self._repaint_soon)
            return
        if seqs := [suspect.seq for suspect in found.suspects]:
            head.seek(seqs[(seqs.index(head.seq) + 1) % len(seqs) if head.seq in seqs else 0])
            self.lab.say(f"Press {key_for('inspect')} to compare with a fork that lacks this.")
        else:
            self.lab.say(found.conclusion, "warning")
        self.area.show(TIMELINE)

    def _fork_without_suspect(self) -> Path | None:
        suspect = self.head.blamer.suspect_at(self.head.seq)
        return suspect.fork_path(self.lab.library) if suspect else None

    def action_breakpoint(self) -> None:
        from terrarium_tui.ui.run.breakpoints import choose_breakpoint

        choose_breakpoint(self, self.head, self._sought)

    def action_take_seat(self) -> None:
        from terrarium_tui.ui.seat import take_seat

        take_seat(self, self.head.log.path)

    @waiting_action
    async def action_compare(self) -> None:
        this, listing = self.head.log.summary, await asyncio.to_thread(self.lab.library.listing)
        kin = {run.id: "its fork" for run in listing.runs if run.parent == this.id}
        kin |= {this.parent: "its parent"} if this.parent else {}
        others = [run for run in listing.runs if run.id != this.id]
        others.sort(key=lambda r: (r.id not in kin, r.world != this.world, r.seed != this.seed))
        options = [
            (" · ".join(filter(None, words)), score_text(r), Path(r.path))
            for r in others
            for words in [(kin.get(r.id), run_title(r), r.model, r.id)]
        ]
        if options:
            self.choose("Compare with", options, partial(self.lab.compare, self.head.log.path))
        else:
            self.lab.say("There is no other run to compare with. Fork this one, or start another.")

    def action_stop(self) -> None:
        from terrarium_tui.ui.dialogs import Confirm

        if not self.head.log.summary.live:
            raise InputError("This run has no worker to stop.")
        question = Confirm("Stop this run?", "Nothing is lost, and it can be resumed.")
        self.ask(question, lambda agreed: send(self.head.log.path, "stop"))

    @waiting_action
    async def action_resume(self) -> None:
        from terrarium_tui.ui.consent import resume_run

        if await resume_run(self.app, self.head.log.path):
            self.action_follow()
