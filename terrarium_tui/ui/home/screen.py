"""Home: pick a config and start it, or pick a run and open it."""

from __future__ import annotations

import asyncio
import time
from pathlib import Path

from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.events import DescendantFocus
from textual.widgets import Input

from terrarium_core.errors import InputError, counted
from terrarium_core.log.claim import send
from terrarium_core.log.summary import Summary
from terrarium_tui.text.display import display
from terrarium_tui.text.lines import Fragment, Line, bold, justified, muted, wrapped
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.consent import resume_run
from terrarium_tui.ui.dialogs import Confirm, text_field
from terrarium_tui.ui.home.configs import ConfigEntry, ConfigList, local_copy
from terrarium_tui.ui.home.preview import (
    Preview,
    TopologyPreview,
    highlighted,
    is_only_a_sweep,
    preview_of,
)
from terrarium_tui.ui.home.runs import RunList
from terrarium_tui.ui.screen import KeyBar, LabScreen, waiting_action
from terrarium_tui.ui.scrolling import LineList, Pager

POLL_SECONDS = 0.5
RELIST_SECONDS = 30.0


class HomeScreen(LabScreen):
    ACTIONS = [
        Action("home.start", "enter", "Start the config, or open the run", "go", group="Home"),
        Action("home.filter", "slash", "Filter the list", "filter", group="Home"),
        Action("home.configs", "1", "Go to the configs", call="go('configs')", group="Home"),
        Action("home.preview", "2", "Go to the preview", call="go('preview')", group="Home"),
        Action("home.runs", "3", "Go to the runs", call="go('runs')", group="Home"),
        Action("home.zoom", "plus", "Zoom the pane", group="Home"),
        Action("home.copy", "y", "Copy the config's or the run's path", group="Home"),
        Action("home.edit", "e", "Edit the config in $EDITOR", "edit", group="Configs"),
        Action("home.sweep", "w", "Sweep the config's experiment", "sweep", group="Configs"),
        Action("home.flip", "t", "Show the topology, or the text", "topology", group="Configs"),
        Action("home.resume", "r", "Resume the run", "resume", group="Runs"),
        Action("home.stop", "x", "Stop the run", "stop", group="Runs"),
        Action(
            "home.compare", "c", "Mark the run, or compare with the marked", "compare", group="Runs"
        ),
        Action("home.delete", "d,delete", "Delete the run, after asking", "delete", group="Runs"),
    ]
    DEFAULT_CSS = """
    HomeScreen {
        #top { height: 3fr; }
        #runs { height: 2fr; }
        #configs { width: 32; }
        #preview { width: 1fr; padding: 0 1; }
        #topology { width: 1fr; }
        #filter { dock: bottom; display: none; offset-y: -1; }
        &.-wide #configs { width: 40; }
        &.-wide #preview { width: 3fr; }
        &.-wide #topology { width: 2fr; }
        &.-narrow #topology, &.-narrow.-flipped #preview { display: none; }
        &.-narrow.-flipped #topology { display: block; }
        &.-zoomed-runs #top, &.-zoomed-top #runs { display: none; }
    }
    """
    AUTO_FOCUS = "#configs"

    def __init__(self) -> None:
        super().__init__()
        self.configs = ConfigList(id="configs", classes="pane")
        self.runs = RunList(id="runs", classes="pane")
        self._preview = Preview()
        self._text = Pager(self._preview_lines, id="preview", classes="pane")
        self._topology = TopologyPreview(id="topology", classes="pane")
        self._bar = Label(self._bar_lines, classes="bar")
        self._keys = KeyBar()
        self._filter = text_field(placeholder="filter", id="filter", select_on_focus=False)
        self._filtered: ConfigList | RunList = self.configs
        self._problems: list[str] = []

    def compose(self) -> ComposeResult:
        self.configs.border_title, self._text.border_title = "1 Configs", "2 Preview"
        self._topology.border_title, self.runs.border_title = "Topology", "3 Runs"
        self.configs.reload()
        yield self._bar
        with Horizontal(id="top"):
            yield from (self.configs, self._text, self._topology)
        yield from (self.runs, self._filter, self._keys)

    def on_mount(self) -> None:
        self.call_after_refresh(self._watch_runs)
        self.call_after_refresh(self._show_config)

    # What is shown.

    def _bar_lines(self, width: int) -> list[Line]:
        runs, unreadable = self.runs.items, len(self._problems)
        live = sum(run.live for run in runs)
        right = [
            Fragment(f"● {live} live  " if live else "", "accent"),
            Fragment(f"! {unreadable} unreadable (see ls)  " if unreadable else "", "bad"),
            muted("" if self.runs.depths is None else f"{counted(len(runs), 'run')} "),
        ]
        left = [bold(" terrarium ", "accent"), muted(" a lab for LLM agents")]
        return [justified(left, right, width)]

    def _preview_lines(self, width: int) -> list[Line]:
        if (entry := self.configs.current) is None:
            return []
        problem, about, facts = (
            self._preview.problem,
            self._preview.description,
            self._preview.facts,
        )
        lines = wrapped(f"✗ {problem}", width, "bad", limit=1000) if problem else []
        lines += wrapped(about, width, "heading", limit=400) if about else []
        lines += wrapped(facts, width, "muted", limit=400) if facts else []
        rule = [[Fragment("─" * width, effect="border")]] if lines else []
        return [*lines, *rule, *(highlighted(line, width) for line in entry.head.splitlines())]

    @on(LineList.Moved, "#configs")
    @work(group="preview", exclusive=True)
    async def _show_config(self) -> None:
        entry = self.configs.current
        await asyncio.sleep(0.03)  # While a key is held down, skip the configs that fly past.
        self._preview = await asyncio.to_thread(preview_of, entry.path) if entry else Preview()
        self._text.reload()
        self._topology.show(self._preview.graph)
        self._keys.repaint()

    @work(group="runs", exclusive=True)
    async def _watch_runs(self) -> None:
        """Workers add and remove files as they come and go, so a still folder needs no listing."""
        library, seen, listed = self.lab.library, None, 0.0
        while True:
            stamp = library.stamp()
            live = any(run.live for run in self.runs.items)
            if self.is_current and (live or stamp != seen or time.time() - listed > RELIST_SECONDS):
                seen, listed = stamp, time.time()
                await self._list_runs()
            await asyncio.sleep(POLL_SECONDS)

    async def _list_runs(self) -> None:
        try:
            listing = await asyncio.to_thread(self.lab.library.listing)
        except InputError as error:
            self._problems = [str(error)]
        else:
            self._problems = listing.problems
            self.runs.update(listing.runs)
        self._bar.repaint()
        self._keys.repaint()

    @on(LineList.Moved, "#runs")
    @on(DescendantFocus)
    def _update_keys(self) -> None:
        self._keys.repaint()

    @property
    def _run(self) -> Summary | None:
        return self.runs.current if self.focused is self.runs else None

    @property
    def _config(self) -> ConfigEntry | None:
        return None if self.focused is self.runs else self.configs.current

    def applies(self, action: Action) -> bool:
        run, config = self._run, self._config
        return {
            "home.edit": config is not None,
            "home.sweep": config is not None and self._preview.is_sweep,
            "home.flip": config is not None and self.has_class("-narrow"),
            "home.resume": run is not None and run.status not in ("running", "finished"),
            "home.stop": run is not None and run.live,
            "home.compare": run is not None,
            "home.delete": run is not None and not run.live,
        }.get(action.id, True)

    def on_resize(self) -> None:
        self.call_after_refresh(self._keys.repaint)

    # Moving about.

    def action_go(self, pane: str) -> None:
        self.remove_class("-zoomed-runs", "-zoomed-top", "-flipped")
        self.query_one(f"#{pane}").focus()

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed-runs" if self.focused is self.runs else "-zoomed-top")

    def action_flip(self) -> None:
        self.toggle_class("-flipped")

    def action_filter(self) -> None:
        self._filtered = self.runs if self.focused is self.runs else self.configs
        self._filter.display, self._filter.value = True, self._filtered.wanted
        self.set_focus(self._filter)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(self._filtered, event.value)

    @on(Input.Submitted)
    @on(Input.Blurred)
    def _close_filter(self) -> None:
        if self._filter.display:
            self.set_focus(self._filtered)
            self._filter.display = False

    def _narrow(self, pane: ConfigList | RunList, wanted: str) -> None:
        if wanted != pane.wanted:
            pane.narrow(wanted)
            pane.border_subtitle = (
                Content(f"/{display(wanted, 24, one_line=True)}") if wanted else None
            )
            self._show_config()

    def action_back(self) -> None:
        self._close_filter()
        self._narrow(self.configs, "")
        self._narrow(self.runs, "")
        self.remove_class("-zoomed-runs", "-zoomed-top")
        self.runs.marked = None
        self.runs.repaint()

    def action_copy(self) -> None:
        if chosen := self._run or self._config:
            self.lab.copy(str(chosen.path))

    # Configs.

    def on_line_list_chosen(self) -> None:
        self.action_start()

    @waiting_action
    async def action_start(self) -> None:
        if run := self._run:
            self.lab.open_run(Path(run.path), follow=run.live)
        elif config := self._config:
            from terrarium_core.config.loading import load_config
            from terrarium_tui.ui.home.choices import choices_for
            from terrarium_tui.ui.home.launch import LaunchForm

            if await asyncio.to_thread(lambda: is_only_a_sweep(load_config(config.path))):
                self.action_sweep()
                return
            choices = await asyncio.to_thread(choices_for, config.path)
            form = LaunchForm(config.name, config.path, choices, self.lab.library)
            if started := await self.app.push_screen_wait(form):
                self.lab.open_run(started, follow=True)

    def action_edit(self) -> None:
        from terrarium_tui.ui.editor import edit_file

        if (config := self._config) is None:
            return
        path = local_copy(config.path, Path.cwd()) if config.bundled else config.path
        try:
            edit_file(self.app, path)
        finally:
            self.configs.reload(select=path)
            self._show_config()
        if config.bundled:
            self.lab.say(f"You are editing a copy: ./{path.name}")

    @waiting_action
    async def action_sweep(self) -> None:
        from terrarium_core.config.loading import load_config
        from terrarium_tui.ui.sweep.screen import open_sweep

        if config := self._config:
            open_sweep(self.app, load_config(config.path))

    # Runs.

    @waiting_action
    async def action_resume(self) -> None:
        if (run := self._run) and await resume_run(self.app, Path(run.path)):
            self.lab.open_run(Path(run.path), follow=True)

    def action_stop(self) -> None:
        if run := self._run:
            send(Path(run.path), "stop")
            self.lab.say(f"Stopping {run.id}. It can be resumed.")

    def action_compare(self) -> None:
        run, marked = self._run, self.runs.marked
        if run is None:
            return
        self.runs.marked = None if marked else run
        self.runs.repaint()
        if marked is None:
            self.lab.say("Marked. Move to another run and compare again.")
        elif marked.path != run.path:
            self.lab.compare(Path(marked.path), Path(run.path))

    @waiting_action
    async def action_delete(self) -> None:
        if (run := self._run) is None:
            return
        question = Confirm("Delete this run?", f"{run.path}\n\nThis cannot be undone.")
        if await self.app.push_screen_wait(question):
            await asyncio.to_thread(self.lab.library.delete, Path(run.path))
            await self._list_runs()
