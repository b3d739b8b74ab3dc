"""A sweep, live or ended. Like the run screen, it only reads: the sweep has its own process."""

from __future__ import annotations

import asyncio
import contextlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from textual.app import App, ComposeResult
from textual.content import Content

from terrarium_core.config.loading import ConfigSource
from terrarium_core.errors import TerrariumError
from terrarium_core.log.claim import is_claimed
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.comparisons import Comparisons, Contrast
from terrarium_core.sweeps.record import ask_to_stop, key_names, read_sweep, sweep_path
from terrarium_core.sweeps.results import Results, sweep_results
from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import display, number, place_text
from terrarium_tui.text.figures import (
    metric_name,
    players_text,
    progress_text,
    remarks_text,
    tally_text,
    work_text,
)
from terrarium_tui.text.lines import Fragment, Line, clip, heading, muted
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.dialogs import Confirm
from terrarium_tui.ui.screen import KeyBar, Lab, LabScreen
from terrarium_tui.ui.scrolling import Pager
from terrarium_tui.ui.sweep.changed import KeepOrReplay
from terrarium_tui.ui.sweep.forest import forest_lines
from terrarium_tui.ui.sweep.grid import Grid, legend

if TYPE_CHECKING:
    from terrarium_core.sweeps.conductor import Work
    from terrarium_core.sweeps.reuse import IfChanged

POLL_SECONDS = 0.4
BAR_WIDTH = 12
COMPARISONS_SHOWN = 60
_STATUS_TONES: dict[str, Tone] = {"running": "accent", "finished": "good", "failed": "bad"}


@dataclass(frozen=True)
class _View:
    results: Results
    key: str
    metric: str
    comparisons: list[Contrast]


class SweepScreen(LabScreen):
    """With ``source``, a stopped sweep can be carried on from here."""

    ACTIONS = [
        Action("sweep.open", "enter", "Replay this run", "open"),
        Action("sweep.previous_seed", "left,h", "Previous seed", call="across(-1)"),
        Action("sweep.next_seed", "right,l", "Next seed", call="across(1)"),
        Action(
            "sweep.next_key", "right_square_bracket", "Chart by the next key", "next key", "turn(1)"
        ),
        Action(
            "sweep.previous_key",
            "left_square_bracket",
            "Chart by the previous key",
            call="turn(-1)",
        ),
        Action("sweep.metric", "m", "Choose the metric", "metric"),
        Action("sweep.compare", "c", "Mark this run, or compare it with the marked one", "compare"),
        Action("sweep.stop", "s", "Stop the sweep; it can be carried on", "stop"),
        Action("sweep.resume", "r", "Run what is missing", "resume"),
        Action("sweep.report", "S", "Save an HTML report", "report"),
        Action("sweep.copy", "y", "Copy this run's id"),
        Action("sweep.zoom", "plus", "Give this pane the whole screen, or give it back"),
    ]
    DEFAULT_CSS = """
    SweepScreen Grid { max-height: 50%; }
    SweepScreen Pager { height: 1fr; }
    SweepScreen #cell { height: 1; }
    SweepScreen.-zoom-grid Grid { min-height: 1fr; max-height: 1fr; }
    SweepScreen.-zoom-grid Pager, SweepScreen.-zoom-chart Grid { display: none; }
    """

    def __init__(self, path: Path, source: ConfigSource | None = None) -> None:
        super().__init__()
        self.path = path
        self._source = source
        self._library = Library(path.parents[1])
        self._view = _View(sweep_results(read_sweep(path), []), "", "", [])
        self._key = self._metric = ""
        self._wake = asyncio.Event()
        self.grid = Grid()
        self._chart = Pager(self._chart_lines, classes="pane")

    def compose(self) -> ComposeResult:
        yield Label(self._headline, classes="bar")
        yield self.grid
        yield Label(self._cell_line, id="cell")
        yield self._chart
        yield KeyBar()

    def on_mount(self) -> None:
        self.grid.styles.height = max(2, len(self._view.results.rows)) + 3
        self.run_worker(self._keep_current())

    def applies(self, action: Action) -> bool:
        results = self._view.results
        live = results.sweep is not None and results.sweep.live
        missing = any(cell.is_owed for cell in results.cells)
        return {
            "sweep.stop": live,
            "sweep.resume": missing and not live and self._source is not None,
            "sweep.next_key": len(results.keys) > 1,
            "sweep.previous_key": len(results.keys) > 1,
        }.get(action.id, True)

    async def _keep_current(self) -> None:
        seen: object = None
        while True:
            self._wake.clear()
            started = time.monotonic()
            claimed = is_claimed(self.path)
            now = (claimed, self._library.stamp(), self._key, self._metric)
            if self.is_current and (claimed or now != seen):
                seen = now
                try:
                    self._show(await asyncio.to_thread(self._read))
                except TerrariumError as error:
                    self.lab.say(error, "error")
                    return
            # A large sweep is read less often, so that watching it does not slow it.
            pause = max(POLL_SECONDS, min(5, 3 * (time.monotonic() - started)))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), pause)

    def _read(self) -> _View:
        results = sweep_results(read_sweep(self.path), self._library.listing().runs)
        key = self._key or next(iter(results.keys), "")
        metric = self._metric or next(iter(results.metrics), "")
        compared = Comparisons(results)
        found = compared.of(key, metric) if key else compared.overview(metric)
        return _View(results, key, metric, found[:COMPARISONS_SHOWN])

    def _show(self, view: _View) -> None:
        before, self._view = self._view, view
        self.grid.show(view.results, view.metric)
        if (view.key, view.metric) != (before.key, before.metric) or not self.grid.border_title:
            metric = display(metric_name(view.metric), 60, one_line=True)
            key = display(key_names(view.results.keys).get(view.key, ""), 60, one_line=True)
            self.grid.border_title = Content(f"Runs: {metric}" if metric else "Runs")
            self.grid.border_subtitle = Content(legend(view.metric))
            self._chart.border_title = Content(" by ".join(filter(None, [metric or "Chart", key])))
            self._chart.top = 0
        if view.comparisons != before.comparisons:
            self._chart.reload(self._chart.top)
        self._repaint_lines()

    def _repaint_lines(self) -> None:
        for line in (*self.query(Label), self.query_one(KeyBar)):
            line.repaint()

    def _headline(self, width: int) -> list[Line]:
        results = self._view.results
        sweep, counts = results.sweep, results.counts
        assert sweep is not None
        line = heading(f" {clip(sweep.name, 24)} ")
        line.append(Fragment(f" {sweep.status} ", _STATUS_TONES.get(sweep.status, "warn")))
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
        said = cell.reason or (cell.state if value is None else number(value))
        aside = f"this condition: {remarks}" if (remarks := remarks_text(row)) else cell.run_id
        place = place_text(cell.summary) if cell.summary else f"seed {cell.seed}"
        return [[Fragment(f"  {place}: {said}"), muted(f"   {aside}")]]

    def _chart_lines(self, width: int) -> list[Line]:
        if self._view.comparisons:
            return forest_lines(self._view.comparisons, width)
        return [[muted(" Charts appear as runs finish.")]]

    def on_line_list_moved(self) -> None:
        self._repaint_lines()

    def on_line_list_chosen(self) -> None:
        self.action_open()

    def action_across(self, seeds: int) -> None:
        self.grid.move_across(seeds)

    def action_turn(self, steps: int) -> None:
        if keys := self._view.results.keys:
            self._key = keys[(keys.index(self._key or keys[0]) + steps) % len(keys)]
            self._wake.set()

    def action_metric(self) -> None:
        def chosen(metric: str) -> None:
            self._metric = metric
            self._wake.set()

        self.choose("Metric", [(metric_name(m), "", m) for m in self._view.results.metrics], chosen)

    def on_screen_resume(self) -> None:
        self._wake.set()

    def action_zoom(self) -> None:
        if self.has_class("-zoom-grid") or self.has_class("-zoom-chart"):
            self.remove_class("-zoom-grid", "-zoom-chart")
        else:
            self.add_class("-zoom-grid" if self.grid.has_focus else "-zoom-chart")

    def _run_file(self) -> Path | None:
        cell = self.grid.cell
        if cell is not None and cell.summary is None:
            self.lab.say(cell.reason or "This run has not started.", "warning")
        return Path(cell.summary.path) if cell and cell.summary else None

    def action_open(self) -> None:
        if path := self._run_file():
            self.lab.open_run(path, follow=is_claimed(path))

    def action_compare(self) -> None:
        if (path := self._run_file()) is None:
            return
        marked, self.grid.marked = self.grid.marked, None
        if marked is None:
            self.grid.marked = path.stem
            self.lab.say("Marked. Move to another run, and press the same key.")
        elif marked != path.stem:
            self.lab.compare(self._library.path_of(marked), path)
        self.grid.repaint()

    def action_copy(self) -> None:
        if cell := self.grid.cell:
            self.lab.copy(cell.run_id)

    def action_stop(self) -> None:
        ask_to_stop(self.path)
        self.lab.say("Stopping. What is done is kept.")

    def action_resume(self) -> None:
        if self._source is not None:
            open_sweep(self.app, self._source)

    async def action_report(self) -> None:
        from terrarium_tui.reports.page import report_page

        name, page = await asyncio.to_thread(report_page, self._view.results)
        self.lab.save(page, f"{name}.html")


def open_sweep(app: App[Any], source: ConfigSource) -> None:
    """Show a config's sweep. If runs are missing, say how many, and ask before starting them."""
    app.run_worker(_open(app, source), group="open-sweep", exclusive=True)


async def _open(app: App[Any], source: ConfigSource) -> None:
    lab = cast(Lab, app)

    try:
        if (work := await _work_left(app, source, Library(lab.library.folder))) is None:
            return
        path = sweep_path(lab.library, work.plan.sweep.id)
        if not is_claimed(path):
            await _offer(app, lab.library, work, path)
        # A sweep screen that asked to carry on notices by itself.
        if path.exists() and not (isinstance(app.screen, SweepScreen) and app.screen.path == path):
            app.push_screen(SweepScreen(path, source))
    except TerrariumError as error:
        lab.say(error, "error")


async def _work_left(app: App[Any], source: ConfigSource, library: Library) -> Work | None:
    """If something has changed since models played, the user chooses. Null is no choice."""

    def review(if_changed: IfChanged) -> Work | str:
        from terrarium_core.sweeps.launch import work_left
        from terrarium_core.sweeps.plan import plan_sweep
        from terrarium_core.sweeps.reuse import Changed

        try:
            return work_left(plan_sweep(source), library, if_changed=if_changed)
        except Changed as changed:
            return changed.causes

    found = await asyncio.to_thread(review, "ask")
    if isinstance(found, str):
        if (choice := await app.push_screen_wait(KeepOrReplay(found))) is None:
            return None
        found = await asyncio.to_thread(review, choice)
    assert not isinstance(found, str)
    return found


async def _offer(app: App[Any], library: Library, work: Work, path: Path) -> None:
    from terrarium_core.sweeps.launch import claim_sweep

    if not work.pending:
        await asyncio.to_thread(claim_sweep(work, library).play)
        return
    paid = any(recipe.remote for recipe in work.plan.recipes.values())
    players = "Models play them, which may cost money." if paid else "No model is called."
    question = f"{work_text(work)}.\n\n{players} The sweep goes on if you quit."
    verb = "Carry on" if path.exists() else "Start"
    if await app.push_screen_wait(Confirm(f"{verb} {work.plan.sweep.name}?", question)):
        await asyncio.to_thread(claim_sweep(work, library).detach)
