"""The part of Home that acts on many runs: searching, labelling, tagging and deleting them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from terrarium_core.errors import InputError, counted
from terrarium_core.log.annotations import ARCHIVED
from terrarium_core.log.findings import Finding, add_findings
from terrarium_core.runs.library import Library
from terrarium_tui.text.annotations import deletion_size, deletion_text, refusals
from terrarium_tui.text.listing import Listed
from terrarium_tui.ui.dialogs import Ask, Confirm
from terrarium_tui.ui.home.runs import RunList
from terrarium_tui.ui.home.tree import Group
from terrarium_tui.ui.labelling import ask_for_label, ask_for_note
from terrarium_tui.ui.screen import LabScreen, waiting_action

Progress = Callable[[int, int], None]
Outcome = tuple[str, Mapping[str, str]]
"""What was done, and why each of the other files was left alone."""


class TidyingScreen(LabScreen):
    runs: RunList
    working = ""
    """How far a change to many files has come."""

    @property
    def on_runs(self) -> bool:
        """Whether the keys act on the runs, and not on the configs."""
        raise NotImplementedError

    def _targets(self) -> list[Path]:
        return self.runs.targets() if self.on_runs else []

    def _change(self, work: Callable[[Progress], Outcome]) -> None:
        """Other keys keep working meanwhile, and quitting waits for it."""

        def progress(done: int, total: int) -> None:
            self.working = f"{done:,} of {total:,} done"

        async def change() -> None:
            try:
                with self.acting():
                    sentence, refused = await asyncio.to_thread(work, progress)
                    said = "\n".join([sentence, *refusals(refused)])
                    self.lab.say(said, "warning" if refused else "information")
            finally:
                self.working = ""

        self.runs.selected = set()
        self.runs.repaint()
        self.run_worker(change(), group="change")

    # Finding.

    def _scope(self) -> list[Listed]:
        if not (runs := self.runs.in_scope()):
            raise InputError("There is no run to look through.")
        return runs

    def action_search(self) -> None:
        from terrarium_tui.ui.hits.search import SearchScreen

        runs = self._scope()
        title, hint = f"Search {counted(len(runs), 'run')}", "words in a post, a call or a note"
        dialog = Ask(title, lambda typed: typed.strip() or None, hint=hint)
        self.ask(dialog, lambda text: self.app.push_screen(SearchScreen(runs, text or "")))

    def action_marks(self) -> None:
        from terrarium_tui.ui.hits.search import SearchScreen

        self.app.push_screen(SearchScreen(self._scope()))

    def action_review(self) -> None:
        from terrarium_tui.ui.hits.review import Asked, ReviewScreen, scans_among

        def review(asked: Asked) -> None:
            self.app.push_screen(ReviewScreen(runs, asked))

        scans = scans_among(runs := self._scope())
        if not scans:
            raise InputError("None of these runs has a scan. Make one: terrarium-tui scan --help")
        options = [(asked[0], counted(size, "run"), asked) for asked, size in scans.items()]
        if len(options) == 1:
            review(options[0][2])
        else:
            self.choose("Review which scan?", options, review)

    # Changing.

    def action_label(self) -> None:
        if runs := self.runs.runs_among(self._targets()):
            ask_for_label(self, _named(runs), None, partial(self._add, runs))

    def action_note(self) -> None:
        if runs := self.runs.runs_among(self._targets()):
            ask_for_note(self, _named(runs), None, partial(self._add, runs))

    def _add(self, runs: list[Listed], finding: Finding) -> None:
        def add(progress: Progress) -> Outcome:
            refused = {}
            for done, each in enumerate(runs, 1):
                try:
                    add_findings(Path(each.run.path), [finding])
                except InputError as error:
                    refused[each.run.path] = str(error).replace(f"run {each.run.id}", "it")
                progress(done, len(runs))
            return (
                f"Kept the {finding.kind} in {counted(len(runs) - len(refused), 'run')}.",
                refused,
            )

        self._change(add)

    def action_tag(self) -> None:
        def tag(words: list[str], progress: Progress) -> Outcome:
            from terrarium_tui import api

            add = [word.removeprefix("#") for word in words if not word.startswith("-")]
            remove = [word[1:].removeprefix("#") for word in words if word.startswith("-")]
            folder = self.lab.library.folder
            done = api.tag(paths, add, remove=remove, runs_dir=folder, on_progress=progress)
            return f"Changed the tags of {counted(len(done.changed), 'run')}.", done.refused

        if runs := self.runs.runs_among(paths := self._targets()):
            hint = "pilot keep; -pilot takes one away"
            dialog = Ask(f"Tag {_named(runs)}", lambda t: t.replace(",", " ").split(), hint=hint)
            self.ask(dialog, lambda words: self._change(partial(tag, words)))

    def action_archive(self) -> None:
        def archive(progress: Progress) -> Outcome:
            from terrarium_tui import api

            folder = self.lab.library.folder
            done = api.archive(paths, undo=undo, runs_dir=folder, on_progress=progress)
            size = counted(len(done.changed), "run")
            said = f"Archived {size}. To see them, filter by the word archived."
            return f"Brought back {size}." if undo else said, done.refused

        if paths := self._targets():
            groups = (item for item in self.runs.items or () if isinstance(item, Group))
            sweeps = [ARCHIVED in each.tags for each in groups if Path(each.key) in paths]
            undo = all([*sweeps, *(each.is_archived for each in self.runs.runs_among(paths))])
            self._change(archive)

    @waiting_action
    async def action_delete(self) -> None:
        if not (paths := self._targets()):
            return
        from terrarium_core.deleting import delete, plan_deletion

        def carry_out(progress: Progress) -> Outcome:
            done = delete(plan, progress)
            return f"Deleted {deletion_size(done)}.", done.refused

        plan = await asyncio.to_thread(plan_deletion, paths, Library(self.lab.library.folder))
        if not (plan.runs or plan.sweeps):
            raise InputError("\n".join(refusals(plan.refused)))
        titles = {each.run.path: each.title for each in self.runs.runs_among(paths)}
        question = Confirm(f"Delete {deletion_size(plan)}?", deletion_text(plan, titles))
        if await self.app.push_screen_wait(question):
            self._change(carry_out)


def _named(runs: list[Listed]) -> str:
    return runs[0].title if len(runs) == 1 else counted(len(runs), "run")
