"""Home: pick a config and set it up, or pick a run or a sweep and open it."""

from __future__ import annotations

import asyncio
import time
from functools import partial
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
from terrarium_core.sweeps.record import SUFFIX as SWEEP_SUFFIX
from terrarium_core.sweeps.record import Sweep, ask_to_stop
from terrarium_tui.text.display import display
from terrarium_tui.text.lines import Fragment, Line, bold, justified, muted
from terrarium_tui.text.listing import Listed, field_names
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.background import Latest, in_background
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.configs import ConfigEntry, ConfigList, configs_stamp, local_copy
from terrarium_tui.ui.consent import resume_run
from terrarium_tui.ui.dialogs import Confirm, text_field
from terrarium_tui.ui.home.keys import ACTIONS, SELECTED
from terrarium_tui.ui.home.preview import Preview, TopologyPreview, preview_of
from terrarium_tui.ui.home.runs import RunList
from terrarium_tui.ui.home.tidying import TidyingScreen
from terrarium_tui.ui.home.tree import Group, Item, rows_of
from terrarium_tui.ui.home.watching import Contents, Watcher
from terrarium_tui.ui.screen import KeyBar, waiting_action
from terrarium_tui.ui.scrolling import LineList, Pager

POLL_SECONDS = 0.5
PREVIEW_AFTER_SECONDS = 0.08
_FILTER_HINT = "any words, or tests such as score<50% seed=3 tag:pilot age<2h"


class HomeScreen(TidyingScreen):
    ACTIONS = ACTIONS
    DEFAULT_CSS = """
    HomeScreen {
        #top { height: 1fr; }
        #runs { height: 1fr; }
        #configs { width: 32; }
        #preview { width: 1fr; padding: 0 1; }
        #topology { width: 1fr; }
        #filter { dock: bottom; display: none; offset-y: -1; }
        &.-wide #configs { width: 40; }
        &.-wide #preview { width: 3fr; }
        &.-wide #topology { width: 2fr; }
        &.-narrow #topology, &.-narrow.-flipped #preview, &.-of-a-group #topology { display: none; }
        &.-narrow.-flipped #topology { display: block; }
        &.-narrow.-on-runs #configs { width: 16; }
        &.-zoomed-runs #top, &.-zoomed-top #runs { display: none; }
    }
    """
    AUTO_FOCUS = "#configs"

    def __init__(self) -> None:
        super().__init__()
        self.configs = ConfigList(id="configs", classes="pane")
        self.runs = RunList(id="runs", classes="pane")
        self._list: ConfigList | RunList = self.configs
        """The list that had the focus last. The preview and the keys go by it."""
        self._preview, self._previewed = Preview(), object()
        self._previewer = Latest(self, PREVIEW_AFTER_SECONDS)
        self._text = Pager(lambda width: self._preview.lines(width), id="preview", classes="pane")
        self._topology = TopologyPreview(id="topology", classes="pane")
        self._bar = Label(self._bar_lines, classes="bar")
        self._keys = KeyBar()
        self._filter = text_field(id="filter", select_on_focus=False)
        self._contents: Contents | None = None

    def compose(self) -> ComposeResult:
        self.configs.border_title, self._text.border_title = "1 Configs", "2 Preview"
        self._topology.border_title, self.runs.border_title = "Topology", "3 Runs"
        self.configs.reload()
        yield self._bar
        with Horizontal(id="top"):
            yield from (self.configs, self._text, self._topology)
        yield from (self.runs, self._filter, self._keys)

    def on_mount(self) -> None:
        self.call_after_refresh(self._watch)
        self.call_after_refresh(self._follow)

    # What is shown.

    def _bar_lines(self, width: int) -> list[Line]:
        found, selected = self._contents, len(self.runs.selected)
        live, unreadable = (found.live, found.unreadable) if found else (0, 0)
        right = [
            Fragment(f"{self.working}  " if self.working else "", "warn"),
            Fragment(f"◆ {selected:,} selected  " if selected else "", "accent"),
            Fragment(f"● {live} live  " if live else "", "accent"),
            Fragment(f"! {unreadable} unreadable (see ls)  " if unreadable else "", "bad"),
            muted(f"{counted(found.runs, 'run')} " if found else ""),
        ]
        left = [bold(" terrarium ", "accent"), muted(" a lab for LLM agents")]
        return [justified(left, right, width)]

    @work(group="watch", exclusive=True)
    async def _watch(self) -> None:
        watcher = Watcher(self.lab.library)
        while True:
            started = time.monotonic()
            if self.is_current:
                if (found := await asyncio.to_thread(watcher.look)) is not None:
                    await self._take(found)
                if await asyncio.to_thread(configs_stamp, Path.cwd()) != self.configs.stamp:
                    self.configs.reload()
                self._follow()
            # A large folder is read less often, so that watching it does not slow its workers.
            await asyncio.sleep(max(POLL_SECONDS, min(3, 2 * (time.monotonic() - started))))

    async def _take(self, found: Contents) -> None:
        runs, view = self.runs, self.runs.view
        rows = await asyncio.to_thread(rows_of, found.items, view)
        self._contents, runs.score_cells = found, found.score_cells
        runs.selected &= found.paths
        runs.show(found.items, rows if runs.view is view else None)
        self._follow()
        await in_background(found.prepare_for_filters)

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        self._follow()

    @on(LineList.Moved)
    def _follow(self) -> None:
        """Bring the bars and the preview into line with the cursor."""
        self.set_class(self.on_runs, "-on-runs")
        self._bar.repaint()
        self._keys.repaint()
        subject = self._item if self.on_runs else self.configs.current
        if subject != self._previewed:
            same = _key(subject) == _key(self._previewed)
            self._previewed = subject
            self._previewer.ask(partial(self._read, subject), partial(self._show_preview, same))

    def _read(self, subject: Item | ConfigEntry | None) -> Preview:
        if subject is None or (isinstance(subject, ConfigEntry) and not subject.is_recording):
            return preview_of(subject) if subject else Preview()
        from terrarium_tui.ui.home.outcomes import preview_of_item, preview_of_recording

        if isinstance(subject, ConfigEntry):
            return preview_of_recording(subject)
        return preview_of_item(subject, self.runs.items or ())

    def _show_preview(self, same: bool, preview: Preview) -> None:
        self._preview = preview
        self._text.reload(self._text.top * same)
        self._topology.show(preview.graph)
        self.set_class(isinstance(self._previewed, Group), "-of-a-group")
        self._keys.repaint()

    @property
    def on_runs(self) -> bool:
        if isinstance(self.focused, ConfigList | RunList):
            self._list = self.focused
        return self._list is self.runs

    @property
    def _item(self) -> Item | None:
        return self.runs.current.item if self.on_runs and self.runs.current else None

    @property
    def _subject(self) -> Summary | Sweep | None:
        """The run or the sweep at the cursor."""
        item = self._item
        return item.run if isinstance(item, Listed) else item.sweep if item else None

    @property
    def _config(self) -> ConfigEntry | None:
        return None if self.on_runs else self.configs.current

    def applies(self, action: Action) -> bool:
        subject, config, row = self._subject, self._config, self.runs.current
        is_group = isinstance(self._item, Group)
        usually = {"Finding": row is not None, "Runs": self._item is not None}
        usually[SELECTED] = usually["Runs"]
        return {
            "home.edit": config is not None and not config.is_recording,
            "home.sweep": config is not None and self._preview.is_sweep,
            "home.flip": config is not None and self.has_class("-narrow"),
            "home.expand": is_group and row is not None and not row.is_open,
            "home.resume": subject is not None and _can_go_on(subject),
            "home.stop": subject is not None and subject.live,
            "home.compare": isinstance(subject, Summary),
            "home.delete": self._item is not None and not (subject and subject.live),
            "home.archived": True,
        }.get(action.id, usually.get(action.group, True))

    def on_resize(self) -> None:
        self.call_after_refresh(self._keys.repaint)

    # Moving about.

    def action_go(self, pane: str) -> None:
        self.remove_class("-zoomed-runs", "-zoomed-top", "-flipped")
        self.set_focus(self.query_one(f"#{pane}"))

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed-runs" if self.focused is self.runs else "-zoomed-top")

    def action_flip(self) -> None:
        if not self.on_runs:
            self.toggle_class("-flipped")

    def action_filter(self) -> None:
        self._filter.placeholder = _FILTER_HINT if self.on_runs else "filter"
        self._filter.display, self._filter.value = True, self._list.wanted
        self.set_focus(self._filter)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(self._list, event.value)

    @on(Input.Submitted)
    @on(Input.Blurred)
    def _close_filter(self) -> None:
        if self._filter.display:
            self.set_focus(self._list)
            self._filter.display = False

    def _narrow(self, pane: ConfigList | RunList, wanted: str) -> None:
        if wanted != pane.wanted:
            pane.narrow(wanted)
            pane.border_subtitle = (
                Content(f"/{display(wanted, 48, one_line=True)}") if wanted else None
            )
            self._follow()

    def action_back(self) -> None:
        self._close_filter()
        self._narrow(self.configs, "")
        self._narrow(self.runs, "")
        self.remove_class("-zoomed-runs", "-zoomed-top")
        self.runs.selected = set()
        self.runs.repaint()
        self._follow()

    def action_copy(self) -> None:
        if chosen := self._subject or self._config:
            self.lab.copy(str(chosen.path))

    # Configs.

    def on_line_list_chosen(self) -> None:
        self.action_start()

    def action_start(self) -> None:
        if subject := self._subject:
            labels = dict(item.labels or {}) if isinstance(item := self._item, Listed) else None
            self.lab.open_run(Path(subject.path), follow=subject.live, labels=labels)
        elif self.on_runs and (row := self.runs.current):
            self.action_expand(not row.is_open)
        elif (config := self._config) and config.is_recording:
            with self.acting():
                self.lab.open_run(self.lab.library.recording(config.path))
        elif config:
            with self.acting():
                self._set_up(config)

    def _set_up(self, config: ConfigEntry) -> None:
        from terrarium_core.config.loading import load_config, plugin_files
        from terrarium_tui.ui.launch.screen import LaunchScreen

        def open_form(_: object = None) -> None:
            self.app.push_screen(LaunchScreen(config.name, source))

        if files := plugin_files((source := load_config(config.path)).data):
            question = "Checking and starting this config runs:\n\n" + "\n".join(files)
            self.ask(Confirm("Run its Python files?", question), open_form)
        else:
            open_form()

    def action_edit(self) -> None:
        from terrarium_tui.ui.editor import edit_file

        if (config := self._config) is None or config.is_recording:
            return
        path = local_copy(config.path, Path.cwd()) if config.bundled else config.path
        try:
            edit_file(self.app, path)
        finally:
            self.configs.reload(select=path)
            self._follow()
        if config.bundled:
            self.lab.say(f"You are editing a copy: ./{path.name}")

    def action_sweep(self) -> None:
        from terrarium_core.config.loading import load_config
        from terrarium_tui.ui.sweep.screen import open_sweep

        if (config := self._config) and not config.is_recording:
            open_sweep(self.app, load_config(config.path))

    # Runs.

    def action_expand(self, is_open: bool) -> None:
        if self.on_runs:
            self.runs.set_open(is_open)
            self._follow()

    def action_sort(self) -> None:
        def sort(by: str) -> None:
            self.runs.look(sort=by)
            self.runs.move_to(0)
            self.action_go("runs")
            self._follow()

        now, options = self.runs.view.sort, [("newest first", "as at the start", "")]
        for name in field_names(self.runs.in_scope()):
            aside, by = ("highest first", f"-{name}") if now == name else ("", name)
            options.append((name, aside, by))
        self.choose("Sort by (again to reverse)", options, sort)

    def action_archived(self) -> None:
        self.action_go("runs")
        self._narrow(self.runs, "tag=archived")

    def action_select(self) -> None:
        if self.on_runs and (row := self.runs.current):
            self.runs.select([row])
            self.runs.action_move(1)
            self._follow()

    def action_select_all(self) -> None:
        if self.on_runs:
            self.runs.select([row for row in self.runs.rows if row.within is None])
            self._follow()

    @waiting_action
    async def action_resume(self) -> None:
        if isinstance(subject := self._subject, Sweep):
            from terrarium_tui.ui.sweep.opening import config_of
            from terrarium_tui.ui.sweep.screen import open_sweep

            open_sweep(self.app, await asyncio.to_thread(config_of, subject))
        elif subject and await resume_run(self.app, Path(subject.path)):
            self.lab.open_run(Path(subject.path), follow=True)

    def action_stop(self) -> None:
        if (subject := self._subject) and (item := self._item):
            path = Path(subject.path)
            ask_to_stop(path) if isinstance(subject, Sweep) else send(path, "stop")
            self.lab.say(f"Stopping {item.title}. It can be resumed.")

    def action_compare(self) -> None:
        if not isinstance(run := self._subject, Summary):
            return
        chosen = sorted(path for path in self.runs.selected if not path.endswith(SWEEP_SUFFIX))
        pair = chosen if len(chosen) == 2 else list(dict.fromkeys([*chosen, run.path]))
        self.runs.selected = set() if chosen else {run.path}
        self.runs.repaint()
        self._follow()
        if len(pair) == 2:
            self.lab.compare(Path(pair[0]), Path(pair[1]))
        elif len(pair) > 2:
            raise InputError("Only two runs can be compared at a time.")
        elif not chosen:
            self.lab.say("Selected. Move to another run and compare again.")


def _can_go_on(subject: Summary | Sweep) -> bool:
    if subject.status == "finished":
        return isinstance(subject, Sweep) and subject.failed > 0
    return subject.status != "running"


def _key(subject: object) -> object:
    """What stays the same as a run or a sweep goes on, or a config is edited."""
    if isinstance(subject, Group):
        return subject.key
    return subject.run.path if isinstance(subject, Listed) else getattr(subject, "path", None)
