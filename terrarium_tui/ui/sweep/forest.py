"""Estimates drawn as dots with whiskers, one to a line, on a shared axis."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from terrarium_core.analysis.estimates import Estimate
from terrarium_core.sweeps.comparisons import Contrast, Difference
from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import number
from terrarium_tui.text.figures import (
    difference_name,
    difference_text,
    digits_for,
    estimate_text,
    pairing_text,
    size_text,
)
from terrarium_tui.text.lines import Fragment, Line, heading, merged, muted, padded

MIN_AXIS_WIDTH = 12
CAPTION_WIDTH = len("paired by seed; * significant")


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    width: int
    signed: bool

    @classmethod
    def over(cls, estimates: Iterable[Estimate], width: int, *, signed: bool) -> _Axis:
        points = [x for each in estimates for x in (each.value, each.low, each.high)]
        known = [x for x in points if x is not None] + [0.0] * signed
        low, high = min(known, default=0), max(known, default=0)
        margin = 0 if high > low else 0.5
        return cls(low - margin, high + margin, width, signed)

    def column(self, value: float) -> int:
        return round((value - self.low) / (self.high - self.low) * (self.width - 1))

    def whisker(self, estimate: Estimate, tone: Tone) -> Line:
        marks = {self.column(0): muted("┊")} if self.signed else {}
        if estimate.low is not None and estimate.high is not None:
            first, last = self.column(estimate.low), self.column(estimate.high)
            marks |= {x: Fragment("┼" if x in marks else "─", tone) for x in range(first, last)}
            marks |= {first: Fragment("├", tone), last: Fragment("┤", tone)}
        if estimate.value is not None:
            marks[self.column(estimate.value)] = Fragment("●", tone)
        return merged(marks.get(x, Fragment(" ")) for x in range(self.width))

    def ruler(self) -> str:
        """The ends, and zero where there is room for it."""
        left, right = number(self.low), number(self.high)
        line = left + right.rjust(self.width - len(left))
        zero = self.column(0)
        if self.signed and len(left) < zero < self.width - len(right) - 1:
            return f"{line[:zero]}0{line[zero + 1 :]}"
        return line


def forest_lines(comparisons: Sequence[Contrast], width: int) -> list[Line]:
    """Every comparison uses the same two axes, so that the eye can compare them too."""
    digits = digits_for(mean for each in comparisons for mean in each.means.values())
    means = [[_mean_line(*item, digits) for item in each.means.items()] for each in comparisons]
    digits = digits_for(gap.estimate for each in comparisons for gap in each.differences)
    gaps = [[_gap_line(gap, digits) for gap in each.differences] for each in comparisons]
    everything = [line for group in (*means, *gaps) for line in group]
    label_width = min(width // 3, max(len(line.label) for line in everything))
    figure_width = max(CAPTION_WIDTH, *(len(line.figure) for line in everything))
    room = max(MIN_AXIS_WIDTH, width - label_width - figure_width - 6)
    axes = [
        _Axis.over((line.estimate for group in groups for line in group), room, signed=signed)
        for groups, signed in ((means, False), (gaps, True))
    ]
    lines: list[Line] = []
    for comparison, *groups in zip(comparisons, means, gaps, strict=True):
        if comparison.title:
            lines.append(heading(f" {comparison.title}"))
        pairings = " or ".join(dict.fromkeys(map(pairing_text, comparison.differences)))
        for axis, group in zip(axes, groups, strict=True):
            for label, estimate, figure, tone in group:
                name = Fragment(f" {padded(label, label_width)}  ")
                lines.append([name, *axis.whisker(estimate, tone), Fragment(f"  {figure}")])
            if group:
                caption = f"{pairings}; * significant" if axis.signed else "mean"
                lines.append([muted(f" {'':{label_width}}  {axis.ruler()}  {caption}")])
        lines.append([])
    return lines[:-1]


class _Line(NamedTuple):
    label: str
    estimate: Estimate
    figure: str
    tone: Tone


def _mean_line(label: str, mean: Estimate, digits: int) -> _Line:
    return _Line(label, mean, f"{estimate_text(mean, digits=digits)} {size_text(mean)}", "plain")


def _gap_line(gap: Difference, digits: int) -> _Line:
    figure = f"{difference_text(gap, digits)} {size_text(gap.estimate)}"
    return _Line(
        difference_name(gap), gap.estimate, figure, "heading" if gap.significant else "muted"
    )
