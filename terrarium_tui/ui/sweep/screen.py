"""A sweep, live or ended. Like the run screen, it only reads: the sweep has its own process."""

from __future__ import annotations

import asyncio
import contextlib
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from textual.app import App, ComposeResult
from textual.content import Content

from terrarium_core.config.loading import ConfigSource
from terrarium_core.errors import InputError, TerrariumError
from terrarium_core.log.claim import is_claimed
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.charts import Chart
from terrarium_core.sweeps.highlights import Place, surprising_runs, twins_of, worst_runs
from terrarium_core.sweeps.record import ask_to_stop, key_names, read_sweep, short_key
from terrarium_core.sweeps.results import Results, sweep_results
from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import display, number
from terrarium_tui.text.figures import (
    metric_name,
    players_text,
    progress_text,
    remarks_text,
    tally_text,
)
from terrarium_tui.text.lines import Fragment, Line, clip, heading, muted
from terrarium_tui.text.names import condition_text, run_title
from terrarium_tui.ui.actions import Action, key_for
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.screen import KeyBar, Lab, LabScreen, waiting_action
from terrarium_tui.ui.scrolling import Pager, Scrolling
from terrarium_tui.ui.sweep.chart import Charts
from terrarium_tui.ui.sweep.forest import forest_lines
from terrarium_tui.ui.sweep.grid import Grid, legend
from terrarium_tui.ui.sweep.keys import ACTIONS
from terrarium_tui.ui.sweep.opening import config_of, offer_sweep
from terrarium_tui.ui.sweep.view import View, Wanted, view_of

POLL_SECONDS = 0.4
BAR_WIDTH = 12
CHART_WIDTH = 52
TALL = 40
"""From this many lines, the differences have a place of their own under the charts."""
_STATUS_TONES: dict[str, Tone] = {"running": "accent", "finished": "good", "failed": "bad"}


class SweepScreen(LabScreen):
    """``source`` is the config that carries the sweep on. Without it, that is looked for."""

    ACTIONS = ACTIONS
    DEFAULT_CSS = """
    SweepScreen Grid { max-height: 53%; }
    SweepScreen Charts, SweepScreen Pager { height: 1fr; }
    SweepScreen #cell { height: 1; }
    SweepScreen.-zoomed Grid { min-height: 1fr; max-height: 1fr; }
    """

    def __init__(self, path: Path, source: ConfigSource | None = None) -> None:
        super().__init__()
        self.path = path
        self._source = source
        self._library = Library(path.parents[1])
        self._view = View(sweep_results(read_sweep(path), []))
        self._wanted = Wanted()
        self._wake, self._loaded = asyncio.Event(), asyncio.Event()
        self._jumped: tuple[str, str, int] = "", "", 0
        """The last jump: its kind, its run, and that run's rank."""
        self._why_here = ""
        self._titles: dict[Scrolling, str] = {}
        self.grid, self._charts = Grid(), Charts()
        self._differences = Pager(self._difference_lines, classes="pane")
        self._below: Charts | Pager = self._charts
        """What is under the grid, where there is no room for both."""

    def compose(self) -> ComposeResult:
        yield Label(self._headline, classes="bar")
        yield self.grid
        yield Label(self._cell_line, id="cell")
        yield from (self._charts, self._differences, KeyBar())

    def on_mount(self) -> None:
        self.grid.styles.height = max(2, len(self._view.results.rows)) + 3
        self.on_resize()
        self.run_worker(self._keep_current())

    def on_resize(self) -> None:
        self._want(charts=max(1, self.app.size.width // CHART_WIDTH))
        self._arrange()

    def _arrange(self) -> None:
        below = [self._charts, self._differences] if self.app.size.height >= TALL else [self._below]
        # On a short screen the differences take all the room, or only one would be in sight.
        whole = self.has_class("-zoomed") or below == [self._differences]
        shown = [self.focused] if whole else [self.grid, *below]
        self.query_one("#cell").display = self.grid in shown
        for pane in (self.grid, self._charts, self._differences):
            pane.display = pane in shown

    def _want(self, **choices: Any) -> None:
        self._wanted = replace(self._wanted, **choices)
        self._wake.set()

    def applies(self, action: Action) -> bool:
        results = self._view.results
        live = results.sweep is not None and results.sweep.live
        missing = any(cell.is_owed for cell in results.cells)
        return {
            "sweep.stop": live,
            "sweep.twin": bool(results.keys),
            "sweep.resume": missing and not live and not results.imported,
            "sweep.next_key": len(results.keys) > 1,
            "sweep.previous_key": len(results.keys) > 1,
        }.get(action.id, True)

    async def _keep_current(self) -> None:
        seen: object = None
        while True:
            self._wake.clear()
            started = time.monotonic()
            claimed = is_claimed(self.path)
            now = (claimed, self._library.stamp(), self._wanted)
            if self.is_current and (claimed or now != seen):
                seen = now
                try:
                    self._show(await asyncio.to_thread(self._read, self._wanted))
                except TerrariumError as error:
                    self.lab.say(error, "error")
                    return
            # A large sweep is read less often, so that watching it does not slow it.
            pause = max(POLL_SECONDS, min(5, 3 * (time.monotonic() - started)))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), pause)

    def _read(self, wanted: Wanted) -> View:
        return view_of(sweep_results(read_sweep(self.path), self._library.listing().runs), wanted)

    def _show(self, view: View) -> None:
        before, self._view = self._view, view
        self.grid.show(view)
        self._charts.show(view)
        metric, wanted = metric_name(view.metric), self._wanted
        order = f"{'worst' if wanted.worst_first else 'best'} {metric_name(wanted.sort_by)} first"
        titles = {
            self.grid: f"Runs: {metric}".rstrip(": ") + f", {order}" * bool(wanted.sort_by),
            self._differences: " by ".join(
                filter(
                    None, [f"Differences in {metric}", key_names(view.results.keys).get(view.key)]
                )
            ).removesuffix(" in "),
        }
        for pane, title in titles.items():
            # Setting a title sends the whole pane again.
            if self._titles.get(pane) != title:
                pane.border_title = Content(display(title, 120, one_line=True))
        if legend(view) != legend(before) or not self._titles:
            self.grid.border_subtitle = Content(legend(view))
        if view.metric != before.metric:
            self._jumped = "", "", 0
        self._titles = titles
        self._loaded.set()
        if view.comparisons != before.comparisons:
            same = (view.key, view.metric) == (before.key, before.metric)
            self._differences.reload(self._differences.top * same)
        self._repaint_lines()

    def _repaint_lines(self) -> None:
        for line in (*self.query(Label), self.query_one(KeyBar)):
            line.repaint()

    def _headline(self, width: int) -> list[Line]:
        results = self._view.results
        sweep, counts = results.sweep, results.counts
        assert sweep is not None
        line = heading(f" {clip(sweep.name, 24)} ")
        tone = _STATUS_TONES.get(sweep.status, "warn")
        line.append(Fragment(f" {sweep.status} ", "warn" if sweep.failed else tone))
        if sweep.live:
            filled = BAR_WIDTH * sweep.done // max(1, sweep.total)
            line += [Fragment(" " + "━" * filled, "accent"), muted("─" * (BAR_WIDTH - filled))]
            words = f"{sweep.done:,}/{sweep.total:,}  {progress_text(sweep)}"
        else:
            reason = (sweep.reason or "").removeprefix("stopped ")
            words = " · ".join(filter(None, [reason, tally_text(counts), players_text(results)]))
        return [[*line, Fragment(f" {words}")]]

    def _cell_line(self, width: int) -> list[Line]:
        cell, row, metric = self.grid.cell, self.grid.condition, self._view.metric
        if cell is None or row is None:
            return []
        value = cell.values.get(metric)
        said = cell.reason or (self._view.state_of(cell) if value is None else number(value))
        unstarted = " · ".join(filter(None, [condition_text(row.labels), f"seed {cell.seed}"]))
        name = run_title(cell.summary, row.labels, named=False) if cell.summary else unstarted
        aside = f"this condition: {remarks}" if (remarks := remarks_text(row)) else cell.run_id
        why = Fragment(f"   {self._why_here}", "warn") if self._jumped[1] == cell.run_id else None
        # The grid's row repeats the start of the name, so that gives way to the figure and reason.
        room = max(16, width - len(f"  : {said}") - len(why.text if why else ""))
        name = name if len(name) <= room else f"…{name[1 - room :]}"
        return [[Fragment(f"  {name}: {said}"), why or muted(f"   {aside}")]]

    def _difference_lines(self, width: int) -> list[Line]:
        if self._view.comparisons:
            return forest_lines(self._view.comparisons, width)
        return [[muted(" Differences appear as runs finish.")]]

    def on_line_list_moved(self) -> None:
        self._repaint_lines()

    def on_line_list_chosen(self) -> None:
        self.action_open()

    def action_across(self, seeds: int) -> None:
        self.grid.move_across(seeds)

    def action_turn(self, steps: int) -> None:
        if keys := self._view.results.keys:
            now = self._wanted.key or self._view.key or keys[0]
            self._want(key=keys[(keys.index(now) + steps) % len(keys)])

    def action_metric(self) -> None:
        metrics = dict.fromkeys([*self._view.columns, *self._view.results.metrics])
        options = [(metric_name(metric), "", metric) for metric in metrics]
        self.choose("Metric", options, lambda metric: self._want(metric=metric))

    def action_sort(self) -> None:
        options = [
            (f"{word} {metric_name(metric)} first", "", (metric, word == "worst"))
            for metric in dict.fromkeys([*self._view.columns, *self._view.results.metrics])
            for word in ("worst", "best")
        ]
        options.insert(2, ("the order of the config", "", ("", True)))
        self.choose("Sort by", options, lambda by: self._want(sort_by=by[0], worst_first=by[1]))

    @waiting_action
    async def action_worst(self) -> None:
        await self._loaded.wait()
        found = worst_runs(self._view.results, self._view.metric)
        self._jump("worst", [(place, "") for place in found], "No run has this metric yet.")

    @waiting_action
    async def action_surprising(self) -> None:
        await self._loaded.wait()
        found = surprising_runs(self._view.results, self._view.metric)
        reasons = [(place, f"; the rest average {number(rest)}") for place, rest in found]
        self._jump("oddest", reasons, "No run differs from the others of its condition.")

    def _jump(self, kind: str, ranked: list[tuple[Place, str]], otherwise: str) -> None:
        """Go to the first of some runs or, from the last one gone to, to the next."""
        if not ranked:
            self.lab.say(otherwise)
            return
        here = self.grid.cell
        again = here is not None and self._jumped[:2] == (kind, here.run_id)
        rank = (self._jumped[2] + 1) % len(ranked) if again else 0
        place, reason = ranked[rank]
        self._jumped = kind, place.cell.run_id if place.cell else "", rank
        self._why_here = f"{kind} {rank + 1:,} of {len(ranked):,}{reason}"
        self.grid.go_to(place)
        if not self.grid.display:
            self.action_back()
        self._repaint_lines()

    def action_twin(self) -> None:
        if (row := self.grid.condition) is None or self._run_file() is None:
            return
        twins = twins_of(self._view.results, Place(row, self.grid.column), self._view.key)
        if twins is None:
            raise InputError("No other condition has this run's seed and task.")
        runs = [each.cell.summary for each in twins if each.cell and each.cell.summary]
        if len(runs) < 2:
            raise InputError("Its twin has not started.")
        labels = [each.row.labels for each in twins]
        self.lab.compare(Path(runs[0].path), Path(runs[1].path), labels=labels)

    def on_screen_resume(self) -> None:
        self._wake.set()

    def action_differences(self) -> None:
        """Where both are on show, the focus alone moves."""
        listing = self._differences.has_focus or not self._charts.display
        self._below = self._charts if listing else self._differences
        self._below.display = True
        self.set_focus(self.grid if listing and not self.has_class("-zoomed") else self._below)
        self._arrange()

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self._arrange()

    def action_back(self) -> None:
        if self.has_class("-zoomed"):
            self.action_zoom()
        elif not self.grid.display:
            self.action_differences()
        else:
            super().action_back()

    def _run_file(self) -> Path | None:
        cell = self.grid.cell
        if cell is not None and cell.summary is None:
            self.lab.say(cell.reason or "This run has not started.", "warning")
        return Path(cell.summary.path) if cell and cell.summary else None

    def action_open(self) -> None:
        if (path := self._run_file()) and (row := self.grid.condition):
            self.lab.open_run(path, follow=is_claimed(path), labels=row.labels)

    def action_compare(self) -> None:
        if (path := self._run_file()) is None:
            return
        marked, self.grid.marked = self.grid.marked, None
        if marked is None:
            self.grid.marked = path.stem
            self.lab.say(f"Marked. Move to another run, and press {key_for('compare')}.")
        elif marked != path.stem:
            self.lab.compare(self._library.path_of(marked), path)
        self.grid.repaint()

    def action_copy(self) -> None:
        if cell := self.grid.cell:
            self.lab.copy(cell.run_id)

    def action_stop(self) -> None:
        ask_to_stop(self.path)
        self.lab.say("Stopping. What is done is kept.")

    @waiting_action
    async def action_resume(self) -> None:
        source = self._source or await asyncio.to_thread(config_of, read_sweep(self.path))
        open_sweep(self.app, source)

    async def action_report(self) -> None:
        from terrarium_tui.reports.page import report_page

        name, page = await asyncio.to_thread(report_page, self._view.results)
        self.lab.save(page, f"{name}.html")

    @waiting_action
    async def action_figure(self, kind: str) -> None:
        from terrarium_core.runs.launch import slug

        await self._loaded.wait()
        view = self._view
        if view.chart is None or view.results.sweep is None:
            raise InputError(view.no_chart)
        self.lab.say("Drawing the figure…")
        drawn = await asyncio.to_thread(_figure, view.results, view.chart, kind)
        words = [view.results.sweep.name, view.metric, short_key(view.key)]
        self.lab.save(drawn, "-".join(slug(word) for word in words if word) + f".{kind}")


def _figure(results: Results, chart: Chart, kind: str) -> bytes:
    from terrarium_tui.api.sharing import plot

    with tempfile.TemporaryDirectory() as folder:
        layout: dict[str, Any] = {
            "by": chart.by,
            "overlay": chart.overlay,
            "average": chart.averaged,
        }
        return plot(
            results, Path(folder, f"figure.{kind}"), metric=chart.metrics, **layout
        ).read_bytes()


def open_sweep(app: App[Any], source: ConfigSource) -> None:
    """Show a config's sweep. If runs are missing, say how many, and ask before starting them."""
    app.run_worker(_open(app, source), group="open-sweep", exclusive=True)


async def _open(app: App[Any], source: ConfigSource) -> None:
    lab = cast(Lab, app)
    try:
        path = await offer_sweep(app, source, lab.library)
        # A sweep screen that asked to carry on notices by itself.
        if path and not (isinstance(app.screen, SweepScreen) and app.screen.path == path):
            app.push_screen(SweepScreen(path, source))
    except TerrariumError as error:
        lab.say(error, "error")
