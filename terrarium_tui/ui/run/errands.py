"""The run screen's actions that ask something first, or lead to another screen."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terrarium_core.errors import InputError, TerrariumError
from terrarium_core.log.claim import send
from terrarium_core.log.reader import Match
from terrarium_tui.text.display import score_text
from terrarium_tui.ui.run.chores import Chore
from terrarium_tui.ui.run.layout import WORLD
from terrarium_tui.ui.run.playhead import Filter, search

if TYPE_CHECKING:
    from terrarium_tui.ui.run.screen import RunScreen

Option = tuple[str, str, Any]
"""A label, an aside, and what choosing it gives."""


def event_number(text: str, last: int) -> int:
    digits = text.strip().lstrip("#").replace(",", "").replace("_", "")
    if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= last):
        raise InputError(f"Type a number from 1 to {last:,}.")
    return int(digits)


class Errands:
    def __init__(self, screen: RunScreen) -> None:
        self._screen, self._head = screen, screen.head
        self._text = ""
        self._searches = 0
        self._searching = False
        self._search: Chore[int | None] = self._head.chore()

    def _ask(self, title: str, then: Callable[[str], object], value: str = "", **more: Any) -> None:
        from terrarium_tui.ui.dialogs import Ask

        def answered(text: str | None) -> None:
            if text:
                self._screen.changing(lambda: then(text))

        self._screen.app.push_screen(Ask(title, value, **more), answered)

    def _choose(self, title: str, options: Sequence[Option], then: Callable[[Any], object]) -> None:
        from terrarium_tui.ui.dialogs import Choose

        def chosen(index: int | None) -> None:
            if index is not None:
                self._screen.changing(lambda: then(options[index][2]))

        self._screen.app.push_screen(Choose(title, [each[:2] for each in options]), chosen)

    def go_to(self) -> None:
        log = self._head.log

        def problem(text: str) -> str | None:
            try:
                event_number(text, log.last)
            except InputError as error:
                return str(error)
            return None

        def go(text: str) -> None:
            self._head.seek(event_number(text, log.last))

        self._ask("Go to event", go, placeholder=f"1 to {log.last:,}", check=problem)

    def search(self) -> None:
        def begin(text: str) -> None:
            self._text = text
            self.find(1)

        self._ask("Search", begin, self._text, placeholder="text in a post, a call, a row…")

    def find(self, direction: int) -> None:
        head, text = self._head, self._text
        if not text:
            self.search()
            return
        matches, seq = head.shown(), head.seq
        self._searches, self._searching = self._searches + 1, True
        self._search.ask(self._searches, lambda run: search(run, matches, text, seq, direction))

    def report(self) -> None:
        """Act on the background work that has come back."""
        say, contagion = self._screen.lab.say, self._head.contagion
        if self._searching and self._search.fresh:
            self._searching = False
            if self._search.result is None:
                say(self._search.error or f"No event holds “{self._text}”.", "warning")
            else:
                self._head.playing = False
                self._head.seek(self._search.result)
        if contagion.followed and contagion.chore.fresh and contagion.chore.error:
            contagion.followed = None
            say(contagion.chore.error, "warning")
            contagion.update()

    def filter(self) -> None:
        from terrarium_core.log.events import KINDS

        head, now = self._head, self._head.filter
        agents, run = head.log.setup.agents, head.log.run
        options: list[Option] = [("everything", f"now: {now}" * bool(str(now)), Filter())]
        options += [(agent, "agent", replace(now, agent=agent)) for agent in agents]
        for board in head.boards():
            members = ", ".join(board.members[:6])
            options.append((f"board {board.id}", members, replace(now, board=board.id)))
        kinds = (kind for kind in KINDS if run.seqs(Match(kinds=(kind,)), limit=1))
        options += [(kind, "kind", replace(now, kind=kind)) for kind in kinds]
        self._choose("Show only", options, lambda chosen: setattr(head, "filter", chosen))

    def see_as(self) -> None:
        head, actor = self._head, self._head.now.actor
        acting = actor and actor.agent
        agents = sorted(head.log.setup.agents, key=lambda agent: agent != acting)
        options: list[Option] = [(a, "acting now" * (a == acting), a) for a in agents]
        options.insert(0 if head.viewer else len(options), ("the experimenter", "sees all", None))
        self._choose("See as", options, lambda agent: setattr(head, "viewer", agent))

    def query(self) -> None:
        desk = self._screen.desk
        world = desk.world
        if self._head.viewer is not None:
            raise InputError(f"{self._head.viewer} cannot query the tables; press esc to see all.")

        def run(sql: str) -> None:
            world.query.sql = sql
            world.show(world.query)
            desk.show(WORLD)

        example = f"SELECT * FROM {world.tables.table}" if world.tables.tabs() else ""
        self._ask("SQL on the tables at the cursor", run, world.query.sql or example)

    def trace(self) -> None:
        contagion, seq = self._head.contagion, self._head.seq
        contagion.followed = None if contagion.followed == seq else seq

    def fork(self) -> None:
        from terrarium_tui.ui.fork import fork_here

        self._head.playing = False
        fork_here(self._screen.lab, self._head.log.path, self._head.seq)

    def take_seat(self) -> None:
        from terrarium_tui.ui.seat import take_seat

        take_seat(self._screen.lab, self._head.log.path)

    def compare(self) -> None:
        self._screen.run_worker(self._compare(), exclusive=True)

    async def _compare(self) -> None:
        lab, this = self._screen.lab, self._head.log.summary
        try:
            listing = await asyncio.to_thread(lab.library.listing)
        except TerrariumError as error:
            lab.say(error, "error")
            return
        kin = {run.id: "its fork" for run in listing.runs if run.parent == this.id}
        kin |= {this.parent: "its parent"} if this.parent else {}
        others = [run for run in listing.runs if run.id != this.id]
        others.sort(key=lambda run: (run.id not in kin, run.world != this.world))
        options = [
            (r.id, f"{kin.get(r.id, r.model)}  {score_text(r)}", Path(r.path)) for r in others
        ]
        if options:
            self._choose(
                "Compare with", options, lambda path: lab.compare(self._head.log.path, path)
            )
        else:
            lab.say("There is no other run to compare with. Fork this one, or start another.")

    def stop(self) -> None:
        from terrarium_tui.ui.dialogs import Confirm

        def answered(agreed: bool | None) -> None:
            if agreed:
                self._screen.changing(lambda: send(self._head.log.path, "stop"))

        if not self._head.log.summary.live:
            raise InputError("This run has no worker to stop.")
        question = "Nothing is lost, and it can be resumed."
        self._screen.app.push_screen(Confirm("Stop this run?", question), answered)

    def resume(self) -> None:
        self._screen.run_worker(self._resume())

    async def _resume(self) -> None:
        from terrarium_tui.ui.resuming import resume_run

        try:
            if await resume_run(self._screen.lab, self._head.log.path):
                self._screen.action_follow()
        except TerrariumError as error:
            self._screen.lab.say(error, "error")
