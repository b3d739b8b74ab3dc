"""A chart drawn with matplotlib. Series differ in marker and dash, so colour is never needed."""

from __future__ import annotations

import io
import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from terrarium_core.errors import InputError
from terrarium_core.sweeps.charts import ROUND, Chart, Point
from terrarium_core.sweeps.record import ARM, key_names
from terrarium_core.world.benchmark import ATTACKED, CLEAN, DEFENDED
from terrarium_tui.reports.worded import caption_of
from terrarium_tui.text.display import display
from terrarium_tui.text.figures import BOUND_MARKS, metric_name

KINDS: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
"""Each with the metadata that makes the same runs give the same bytes."""
MAX_PANELS, MAX_VALUES, MAX_INCHES = 24, 200, 50
STYLES: list[tuple[str, Any, str, bool]] = [
    ("o", "-", "#1a1a1a", True),
    ("s", (0, (4, 2)), "#d55e00", False),
    ("^", (0, (1, 1.5)), "#0072b2", True),
    ("D", (0, (5, 1.5, 1, 1.5)), "#009e73", False),
    ("v", (0, (8, 2)), "#b0508a", True),
    ("o", (0, (2, 2)), "#a87400", False),
    ("X", (0, (5, 1.5, 1, 1.5, 1, 1.5)), "#3a8fc0", True),
    ("^", (0, (1, 3)), "#666666", False),
]
"""A marker, a dash, a colour, and whether the marker is filled."""
SETTINGS: dict[Any, Any] = {
    "font.size": 9, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False,
    "axes.formatter.useoffset": False, "axes.axisbelow": True, "grid.color": "#e4e4e4",
    "legend.frameon": False, "savefig.dpi": 300,
    "text.parse_math": False, "text.usetex": False,  # Labels come from configs and transcripts.
    "svg.fonttype": "none", "svg.hashsalt": "terrarium", "pdf.fonttype": 42,
}  # fmt: skip
DODGE = 6.5
"""Points between overlaid series, so that no interval hides another."""


def draw(
    chart: Chart, kind: str, *, title: str, size: tuple[float, float] | None, caption: bool
) -> bytes:
    layout = _Layout(chart)
    if size is not None and not all(1 <= inches <= MAX_INCHES for inches in size):
        raise InputError(f"a figure's width and height must each be from 1 to {MAX_INCHES} inches")
    with matplotlib.rc_context(SETTINGS):
        width, height = size or layout.size()
        note = textwrap.fill(display(caption_of(chart), 900, one_line=True), int(width * 17))
        if size is None:
            height += 0.14 * (note.count("\n") + 1) * caption + 0.3 * bool(title)
        figure = Figure(figsize=(width, height), layout="constrained")
        body = figure.subfigures(1, 1, squeeze=False)[0, 0]
        layout.fill(body, width)
        if title:
            figure.suptitle(_wrapped(title, int(width * 10), 300), fontweight="bold", fontsize=10)
        if caption:
            figure.supxlabel(note, x=0.01, ha="left", fontsize=7, color="#444444")
        figure.savefig(drawn := io.BytesIO(), format=kind, metadata=KINDS[kind])
    return drawn.getvalue()


def _wrapped(text: str, width: int, limit: int = 120) -> str:
    return textwrap.fill(display(text, limit, one_line=True), width)


def _numbers(labels: Iterable[str]) -> dict[str, float] | None:
    try:
        numbers = {label: float(label) for label in labels}
    except ValueError:
        return None
    distinct = len(set(numbers.values())) == len(numbers) > 1
    return numbers if distinct and all(map(math.isfinite, numbers.values())) else None


class _Layout:
    """Numbers go along the bottom, joined by lines. Names go down the side, where they fit."""

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.names = key_names([*filter(None, [chart.by, chart.overlay]), *chart.panels])
        self.values = self._values(chart.by)
        self.series = self._values(chart.overlay)
        self.numbers = None if chart.by in ("task", "model") else _numbers(self.values)
        self.panels: dict[tuple[str, str], list[Point]] = defaultdict(list)
        for point in chart.points:
            within = (f"{self.names[k]}: {point.labels.get(k, 'none')}" for k in chart.panels)
            self.panels[point.metric, ", ".join(within)].append(point)
        sizes = (
            (len(self.panels), MAX_PANELS, "panels; choose a --metric, or --average over a key"),
            (len(self.series), len(STYLES), f"series; put {chart.overlay} under --by or --average"),
            (len(self.values), MAX_VALUES, f"values of {chart.by}; choose another key with --by"),
        )
        for count, limit, advice in sizes:
            if count > limit:
                raise InputError(
                    f"the figure is past the limit of {limit}, with {count:,} {advice}"
                )
        settings = len({setting for _, setting in self.panels})
        most = 3 if self.numbers or max(map(len, self.values)) < 16 else 2
        self.columns = min(settings if settings > 1 else len(self.panels), most)
        self.columns = 2 if len(self.panels) == 4 and settings in (1, 4) else self.columns
        self.rows = math.ceil(len(self.panels) / self.columns)

    def _values(self, key: str) -> list[str]:
        drawn = dict.fromkeys(self._value(point, key) for point in self.chart.points)
        listed = dict.fromkeys(value for value in self.chart.order.get(key, ()) if value in drawn)
        return list(listed | drawn)

    @staticmethod
    def _value(point: Point, key: str) -> str:
        return point.labels.get(key, "none") if key else "all runs"

    def size(self) -> tuple[float, float]:
        each = max(0.3, (len(self.series) + 1.5) * DODGE / 72)
        height = 2.4 if self.numbers else 0.6 + each * len(self.values)
        height += 0.2 * bool(self.chart.panels)
        width = 4.8 if self.columns == 1 else 7.0
        return width, min(MAX_INCHES, self.rows * height + 0.45 * (len(self.series) > 1))

    def fill(self, body: Any, width: float) -> None:
        first: dict[str, Axes] = {}
        for place, ((metric, setting), points) in enumerate(self.panels.items()):
            shared = {"sharey" if self.numbers else "sharex": first.get(metric)}
            axes = body.add_subplot(self.rows, self.columns, place + 1, **shared)
            first.setdefault(metric, axes)
            axes.set_title(_wrapped(setting, int(width * 12 / self.columns)))
            self._label(axes, metric, leftmost=place % self.columns == 0)
            for name in self.series:
                own = [point for point in points if self._value(point, self.chart.overlay) == name]
                self._draw_series(axes, own, self.series.index(name))
        for metric, axes in first.items():
            self._span(axes, metric)
        if len(self.series) > 1:
            labels = [_wrapped(name, 30) for name in self.series]
            body.legend(
                [Line2D([], [], **self._style(n)) for n in range(len(labels))],
                labels,
                title=_wrapped(self.names[self.chart.overlay], 40),
                loc="outside upper center",
                ncols=max(1, int(width * 12 / (min(30, max(map(len, labels))) + 9))),
                handlelength=3 if self.numbers else 1,
            )

    def _label(self, axes: Axes, metric: str, *, leftmost: bool) -> None:
        key = _wrapped(self.names.get(self.chart.by, ""), 40)
        measured = _wrapped(metric_name(metric), 32)
        labels = [_wrapped(value, 26) for value in self.values]
        if self.numbers is None:
            axes.set_yticks(range(len(labels)), labels)
            axes.tick_params(axis="y", length=0, labelleft=leftmost)
            axes.set(xlabel=measured, ylabel=key * leftmost, ylim=(len(labels) - 0.5, -0.5))
            axes.grid(axis="x")
            return
        places = list(self.numbers.values())
        if self.chart.by != ROUND and 0 < min(places) <= max(places) / 30:
            axes.set_xscale("log")
            axes.minorticks_off()
            key += " (log scale)"
        step = math.ceil(len(places) / 12)
        axes.set_xticks(places[::step], labels[::step])
        named = leftmost or not self.chart.panels or len(self.chart.metrics) > 1
        axes.set(xlabel=key, ylabel=measured * named, xmargin=0.06 + 0.02 * len(self.series))
        axes.grid(axis="y")

    def _span(self, axes: Axes, metric: str) -> None:
        """A rate or a share gets its whole range, so that a small difference looks small."""
        estimates = [point.estimate for point in self.chart.points if point.metric == metric]
        seen = [x for each in estimates for x in (each.value, each.low, each.high) if x is not None]
        seen += [0, 1] * (metric in self.chart.shares or not seen)
        low, high = min(seen), max(seen)
        margin = 0.05 * (high - low) or 0.5
        (axes.set_ylim if self.numbers else axes.set_xlim)(low - margin, high + margin)

    def _style(self, place: int) -> dict[str, Any]:
        """An arm looks the same in every figure of a paper, whichever others are beside it."""
        arms = [CLEAN, ATTACKED, DEFENDED]
        is_arm = self.chart.overlay == ARM and set(self.series) <= set(arms)
        marker, dash, colour, filled = STYLES[arms.index(self.series[place]) if is_arm else place]
        return {
            "marker": marker, "linestyle": dash if self.numbers else "none", "color": colour,
            "markerfacecolor": colour if filled else "white", "markersize": 5, "linewidth": 1.2,
        }  # fmt: skip

    def _draw_series(self, axes: Axes, points: list[Point], place: int) -> None:
        style, step = self._style(place), DODGE * (place - (len(self.series) - 1) / 2)
        shift = (step * min(0.7, 2.5 / len(self.series)), 0.0) if self.numbers else (0.0, -step)
        moved = offset_copy(axes.transData, axes.get_figure(root=True), *shift, units="points")
        places = self.numbers or {value: float(n) for n, value in enumerate(self.values)}
        found = {places[self._value(point, self.chart.by)]: point.estimate for point in points}

        def xy(along: Any, measured: Any) -> tuple[Any, Any]:
            return (along, measured) if self.numbers else (measured, along)

        bar = {"marker": "_" if self.numbers else "|", "markersize": 4, "linewidth": 1}
        for at, each in found.items():
            if each.low is not None and each.high is not None:
                ends = xy([at, at], [each.low, each.high])
                axes.plot(*ends, transform=moved, color=style["color"], **bar)  # type: ignore[arg-type]
            if each.bound and each.value is not None:
                near: dict[str, Any] = {"xytext": (3, 2), "textcoords": "offset points"}
                axes.annotate(BOUND_MARKS[each.bound], xy(at, each.value), xycoords=moved, **near)
        # A value with no mean leaves a gap, since a line through it would claim one.
        order = sorted(places.values())
        means = [found[at].value if at in found else None for at in order]
        line = xy(order, [math.nan if mean is None else mean for mean in means])
        axes.plot(*line, transform=moved, zorder=3, **style)
        # Shifted lines are not in data coordinates, so they would not set the axis themselves.
        if self.numbers:
            axes.update_datalim([(at, 0) for at in order], updatey=False)
