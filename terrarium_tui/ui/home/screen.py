"""Home: pick a config and start it, or pick a run and open it."""

from __future__ import annotations

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.events import DescendantFocus
from textual.widgets import Input

from terrarium_core.errors import InputError, TerrariumError, counted
from terrarium_core.log.claim import send
from terrarium_core.log.summary import Summary
from terrarium_tui.text.display import display
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.dialogs import Confirm, text_field
from terrarium_tui.ui.home.configs import ConfigEntry, ConfigList
from terrarium_tui.ui.home.preview import (
    Preview,
    TopologyPreview,
    highlighted,
    is_only_a_sweep,
    preview_of,
)
from terrarium_tui.ui.home.runs import RunList, by_lineage
from terrarium_tui.ui.lines import Label, LineList, Pager
from terrarium_tui.ui.screen import KeyBar, LabScreen

POLL_SECONDS = 0.5
RELIST_SECONDS = 30.0


def _errand(job: Callable[[HomeScreen], Awaitable[None]]) -> Callable[[HomeScreen], None]:
    """An action that may wait on a dialog, and whose failure is a message, not a crash."""

    async def guarded(screen: HomeScreen) -> None:
        try:
            await job(screen)
        except (TerrariumError, OSError) as error:
            screen.lab.say(error, "error")

    @functools.wraps(job)
    def start(screen: HomeScreen) -> None:
        screen.run_worker(guarded(screen), group="errand", exclusive=True)

    return start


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
        &.-wide #configs, &.-vast #configs { width: 40; }
        &.-wide #preview, &.-vast #preview { width: 3fr; }
        &.-wide #topology, &.-vast #topology { width: 2fr; }
        &.-narrow #topology, &.-narrow.-flipped #preview { display: none; }
        &.-narrow.-flipped #topology { display: block; }
        &.-zoomed-runs #top, &.-zoomed-top #runs { display: none; }
    }
    """
    AUTO_FOCUS = "#configs"

    def __init__(self) -> None:
        super().__init__()
        self.configs = ConfigList()
        self.runs = RunList()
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

    def _bar_lines(self, width: int) -> list[Text]:
        tone, runs = self.lab.palette.tone, self.runs.runs or []
        live = sum(run.live for _, run in runs)
        left = Text.assemble((" terrarium ", tone("accent") + tone("heading")))
        left.append(" a lab for LLM agents", tone("muted"))
        right = Text(f"● {live} live  " if live else "", tone("accent"))
        if self._problems:
            right.append(f"! {len(self._problems)} unreadable (see ls)  ", tone("bad"))
        if self.runs.runs is not None:
            right.append(f"{counted(len(runs), 'run')} ", tone("muted"))
        left.truncate(max(0, width - right.cell_len), pad=True)
        return [left + right]

    def _preview_lines(self, width: int) -> list[Text]:
        if (entry := self.configs.current) is None:
            return []
        preview, tone = self._preview, self.lab.palette.tone
        paragraphs = [
            Text(display(f"✗ {preview.problem}" if preview.problem else "", 1000), tone("bad")),
            Text(display(preview.description, 400), tone("heading")),
            Text(display(preview.facts, 400), tone("muted")),
        ]
        lines = [line for text in paragraphs if text for line in text.wrap(self.app.console, width)]
        rule = [Text("─" * width, tone("border"))] if lines else []
        return [*lines, *rule, *highlighted(entry.head, self.lab.palette)]

    @on(LineList.Moved, "#configs")
    @work(group="preview", exclusive=True)
    async def _show_config(self) -> None:
        entry = self.configs.current
        await asyncio.sleep(0.03)  # While a key is held down, skip the configs that fly past.
        self._preview = await asyncio.to_thread(preview_of, entry.path) if entry else Preview()
        self._topology.preview = self._preview
        self._text.reload()
        self._topology.repaint()
        self._keys.repaint()

    @work(group="runs", exclusive=True)
    async def _watch_runs(self) -> None:
        """Workers add and remove files as they come and go, so a still folder needs no listing."""
        library, seen, listed = self.lab.library, None, 0.0
        while True:
            stamp = library.stamp()
            live = any(run.live for _, run in self.runs.runs or [])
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
            self.runs.update(by_lineage(listing.runs))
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
                Text(f"/{display(wanted, 24, one_line=True)}") if wanted else None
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

    @_errand
    async def action_start(self) -> None:
        if run := self._run:
            self.lab.open_run(Path(run.path), follow=run.live)
        elif config := self._config:
            from terrarium_core.config.loading import load_config
            from terrarium_tui.ui.home.launch import LaunchForm

            if await asyncio.to_thread(lambda: is_only_a_sweep(load_config(config.path))):
                self.action_sweep()
                return
            form = await LaunchForm.build(config.name, config.path, self.lab.library)
            if started := await self.app.push_screen_wait(form):
                self.lab.open_run(started, follow=True)

    @_errand
    async def action_edit(self) -> None:
        from terrarium_tui.ui.editor import edit_file
        from terrarium_tui.ui.home.configs import local_copy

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

    @_errand
    async def action_sweep(self) -> None:
        from terrarium_core.config.loading import load_config
        from terrarium_tui.ui.sweep.screen import open_sweep

        if config := self._config:
            open_sweep(self.lab, load_config(config.path))

    # Runs.

    @_errand
    async def action_resume(self) -> None:
        from terrarium_tui.ui.resuming import resume_run

        if (run := self._run) and await resume_run(self.lab, Path(run.path)):
            self.lab.open_run(Path(run.path), follow=True)

    @_errand
    async def action_stop(self) -> None:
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

    @_errand
    async def action_delete(self) -> None:
        if (run := self._run) is None:
            return
        question = Confirm("Delete this run?", f"{run.path}\n\nThis cannot be undone.")
        if await self.app.push_screen_wait(question):
            await asyncio.to_thread(self.lab.library.delete, Path(run.path))
            await self._list_runs()
