"""All that the sweep screen shows, worked out off the interface's thread."""

from __future__ import annotations

from dataclasses import dataclass, field

from terrarium_core.analysis.estimates import Estimate
from terrarium_core.errors import InputError
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.charts import Chart, chart_of
from terrarium_core.sweeps.comparisons import Comparisons, Contrast
from terrarium_core.sweeps.highlights import badness, telling_metrics
from terrarium_core.sweeps.record import ARM, TASK_KEYS
from terrarium_core.sweeps.results import Results

COMPARISONS_SHOWN = 60
MAX_COLUMNS = 7
MAX_ESTIMATES = 3_000
"""A sweep of very many conditions gets fewer columns, so that it still opens quickly."""


@dataclass(frozen=True)
class Wanted:
    """What the user has chosen. What is empty is chosen for them."""

    metric: str = ""
    key: str = ""
    sort_by: str = ""
    worst_first: bool = True
    charts: int = 1


@dataclass(frozen=True)
class View:
    results: Results
    metric: str = ""
    key: str = ""
    columns: dict[str, list[Estimate]] = field(default_factory=dict)
    """Each metric's estimates, in the order of the config. The chosen metric is first."""
    order: list[int] = field(default_factory=list)
    comparisons: list[Contrast] = field(default_factory=list)
    chart: Chart | None = None
    no_chart: str = "Charts appear as runs finish."

    def state_of(self, cell: Cell) -> str:
        """A run may end well and still be unknown by this metric, as one with no label is."""
        reading = cell.readings.get(self.metric)
        unknown = cell.state == "finished" and reading is not None and reading.unknown
        return "unknown" if unknown or cell.state == "undetermined" else cell.state


def view_of(results: Results, wanted: Wanted) -> View:
    rows, keys = results.rows, results.keys
    key = wanted.key or min(keys, key=lambda key: (key in TASK_KEYS, key == ARM), default="")
    if not results.metrics:
        return View(results, key=key, order=list(range(len(rows))))
    telling = telling_metrics(results)
    metric = wanted.metric or telling[0]
    named = dict.fromkeys(filter(None, [metric, wanted.sort_by, *telling]))
    metrics = list(named)[: max(2, min(MAX_COLUMNS, MAX_ESTIMATES // len(rows)))]
    columns = {name: [row.estimate(name) for row in rows] for name in metrics}
    compared = Comparisons(results)
    found = (compared.of(key, metric) if key else compared.overview(metric))[:COMPARISONS_SHOWN]
    shown = results, metric, key, columns, _order(len(rows), columns, wanted), found
    charted = list(dict.fromkeys([metric, *telling]))[: wanted.charts]
    try:
        return View(*shown, _chart(results, charted, key))
    except InputError as error:
        return View(*shown, no_chart=str(error))


def _order(rows: int, columns: dict[str, list[Estimate]], wanted: Wanted) -> list[int]:
    """Conditions with no mean come last, whichever way the rest go."""

    def rank(row: int) -> tuple[bool, float]:
        value = columns[wanted.sort_by][row].value
        return value is None, badness(wanted.sort_by, value or 0) * (-1) ** wanted.worst_first

    return sorted(range(rows), key=rank) if wanted.sort_by else list(range(rows))


def _chart(results: Results, metrics: list[str], key: str) -> Chart:
    """A panel for each metric. Keys beyond the axis and the overlay are averaged over."""
    chart = chart_of(results, metrics, key)
    if chart.panels:
        return chart_of(results, metrics, key, chart.overlay, [*chart.averaged, *chart.panels])
    return chart
