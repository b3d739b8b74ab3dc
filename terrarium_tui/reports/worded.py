"""A sweep's tables and captions in words, as ``sweep`` prints them and a paper sets them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from terrarium_core.analysis.direction import better
from terrarium_core.errors import counted
from terrarium_core.sweeps.comparisons import Comparisons, Contrast, Difference, Interaction
from terrarium_core.sweeps.record import key_names, short_key
from terrarium_core.sweeps.results import Results, identical_conditions
from terrarium_core.sweeps.suites import over_tasks
from terrarium_tui.reports.rows import Table, table_rows
from terrarium_tui.text.figures import (
    STARS,
    case_figures,
    difference_name,
    difference_text,
    digits_for,
    estimate_text,
    interaction_name,
    metric_name,
    pairing_text,
    players_text,
    remarks_text,
    size_text,
    tally_text,
    tries_of,
)

if TYPE_CHECKING:
    from terrarium_core.analysis.estimates import Estimate
    from terrarium_core.sweeps.charts import Chart

MEANS = "Means, with 95% intervals"
CASE_MEANS = "Means over cases, with 95% intervals clustered by task"
OF_ESTIMATES = ("conditions", "differences", "interactions")
SCANS_SHOWN = 2
PLAYERS_NAMED = 4
FINDINGS_SHOWN = 8


class Worded(NamedTuple):
    header: Sequence[str]
    rows: list[Sequence[str]]


def usual_metrics(results: Results) -> list[str]:
    return list(dict.fromkeys([*results.headlines, *results.scans[:SCANS_SHOWN]]))


def means_table(results: Results, metrics: Sequence[str], *, totals: bool = False) -> Worded:
    """With ``totals``, a suite ends with its means over all tasks."""
    lines = [(r.labels, list(map(r.estimate, metrics)), remarks_text(r)) for r in results.rows]
    for rows in results.suites.values() if totals and "task" in results.keys else ():
        labels = rows[0].labels | {"task": f"all {counted(len(rows), 'task')}"}
        chances = ", ".join(map(" ".join, tries_of(rows, last_only=True)))
        lines.append((labels, [over_tasks(rows, metric) for metric in metrics], chances))
    digits = list(map(digits_for, zip(*(means for _, means, _ in lines), strict=True)))

    def cells(labels: dict[str, str], means: list[Estimate], remarks: str) -> Sequence[str]:
        columns = zip(means, digits, strict=True)
        figures = (f"{estimate_text(e, digits=n)} {size_text(e)}" for e, n in columns)
        return [*(labels.get(key, "") for key in results.keys), *figures, remarks]

    header = [*key_names(results.keys).values(), *map(metric_name, metrics), "remarks"]
    return _filled(Worded(header, [cells(*line) for line in lines]))


def cases_table(results: Results) -> Worded:
    lines = case_figures(results)
    header = [*key_names(list(lines[0][0])).values(), *lines[0][1]]
    return Worded(header, [[*labels.values(), *row.values()] for labels, row in lines])


def differences_table(keys: dict[str, str], compared: Comparisons, metric: str) -> Worded:
    found = [
        (name, gap, contrast.title)
        for key, name in keys.items()
        for contrast in compared.main(key, metric)
        for gap in contrast.differences
    ]
    digits = digits_for(gap.estimate for _, gap, _ in found)
    rows: list[Sequence[str]] = [
        (name, difference_name(gap), *_figures(gap, digits), title) for name, gap, title in found
    ]
    return Worded(("key", "compared", "difference", "runs", "pairing", "setting"), rows)


def interactions_table(compared: Comparisons, metric: str) -> Worded:
    found = compared.interactions([metric])
    digits = digits_for(each.difference.estimate for each in found)
    rows: list[Sequence[str]] = [
        (interaction_name(e), *_figures(e.difference, digits), " · ".join(e.within.values()))
        for e in found
    ]
    return Worded(("compared", "difference", "runs", "pairing", "setting"), rows)


def _figures(gap: Difference, digits: int) -> tuple[str, str, str]:
    return difference_text(gap, digits), size_text(gap.estimate), pairing_text(gap)


def worded_table(table: Table, results: Results, metrics: list[str]) -> tuple[Worded, list[str]]:
    """A table for a page, with the notes that belong under it."""
    if table not in OF_ESTIMATES:
        records = list(table_rows(table, results))
        header = list(records[0]) if records else []
        return Worded(header, [list(map(_cell, each.values())) for each in records]), []
    notes = [tally_text(results.counts), players_text(results)]
    notes += [identical_conditions(*each) for each in results.void_keys.items()]
    if table == "conditions" and results.sweep and results.sweep.figures and not metrics:
        return cases_table(results), [CASE_MEANS, *notes]
    if table == "conditions":
        return means_table(results, metrics or usual_metrics(results), totals=True), [MEANS, *notes]
    compared, keys = Comparisons(results), key_names(results.keys)
    parts = {
        metric_name(metric): differences_table(keys, compared, metric)
        if table == "differences"
        else interactions_table(compared, metric)
        for metric in metrics or compared.main_metrics
    }
    header = ["metric", *next((part.header for part in parts.values()), ())]
    rows: list[Sequence[str]] = [(name, *row) for name, part in parts.items() for row in part.rows]
    return _filled(Worded(header, rows)), ["Differences, with 95% intervals", STARS, *notes]


def _filled(table: Worded) -> Worded:
    """Without the columns that are empty from top to bottom."""
    lines = table.rows or [table.header]
    kept = [n for n in range(len(table.header)) if any(line[n] for line in lines)]
    return Worded([table.header[n] for n in kept], [[row[n] for n in kept] for row in table.rows])


def _cell(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def findings_text(
    metric: str, contrasts: Sequence[Contrast], interactions: Sequence[Interaction]
) -> list[tuple[str, str]]:
    """Which way a metric is better, and then each starred difference, with a tone for each."""
    name, way = metric_name(metric), better(metric)
    gaps = [(each, gap) for each in contrasts if each.metric == metric for gap in each.differences]
    found = [_difference_words(each, gap) for each, gap in gaps if gap.significant]
    found += [
        ("", _interaction_words(each))
        for each in interactions
        if each.metric == metric and each.difference.significant
    ]
    if (more := len(found) - FINDINGS_SHOWN) > 0:
        found[FINDINGS_SHOWN:] = [("muted", f"{more:,} more are starred in the charts.")]
    if chance := sum(not gap.significant for _, gap in gaps):
        words = "No difference is significant"
        if chance < len(gaps):
            words = f"The other {chance:,} of {len(gaps):,} differences could be chance"
        if any(gap.estimate.excludes_zero and not gap.significant for _, gap in gaps):
            words += ", once the number of comparisons is allowed for"
        found.append(("muted", f"{words}. That does not show that there is no effect."))
    direction = f"For {name}, {'higher' if way > 0 else 'lower'} is better."
    return [
        ("muted", direction if way else f"Which way {name} is better is for you to say."),
        *found,
    ]


def _difference_words(contrast: Contrast, gap: Difference) -> tuple[str, str]:
    rose = (gap.estimate.low or 0) > 0
    good = better(contrast.metric) * (1 if rose else -1)
    tone, verdict = {1: ("good", ", which is better"), -1: ("bad", ", which is worse")}.get(
        good, ("", "")
    )
    where = f" ({contrast.title})" * bool(contrast.title)
    return tone, (
        f"The {metric_name(contrast.metric)} is significantly {'higher' if rose else 'lower'} "
        f"with {short_key(contrast.key)} {gap.treated} than with {gap.control}{verdict}: "
        f"{estimate_text(gap.estimate, signed=True)}{where}."
    )


def _interaction_words(each: Interaction) -> str:
    gap, where = each.difference, " · ".join(each.within.values())
    return (
        f"The effect of {short_key(each.key)} depends significantly on {short_key(each.by)}: "
        f"{interaction_name(each)} is {estimate_text(gap.estimate, signed=True)}"
        f"{f' ({where})' * bool(where)}."
    )


def caption_of(chart: Chart) -> str:
    """What a reader must know of a figure's points."""
    estimates = [point.estimate for point in chart.points]
    sizes = sorted({each.n for each in estimates})
    n = f"n={sizes[0]:,}" + f" to {sizes[-1]:,}" * (len(sizes) > 1)
    over = f", averaged over {', '.join(map(short_key, chart.averaged))}" * bool(chart.averaged)
    most = max(each.unknown for each in estimates)
    players = chart.players[:PLAYERS_NAMED] + ["others"] * (len(chart.players) > PLAYERS_NAMED)
    sentences = [
        f"{MEANS}{over}; {n} for each point.",
        f"Up to {counted(most, 'run')} in a point had no known result, which its interval covers."
        * bool(most),
        "A point with no bar has too few runs, or too little variation, for an interval."
        * any(each.low is None for each in estimates),
        "A point marked ≥, ≤ or ~ is a bound." * any(each.bound for each in estimates),
        f"Not yet begun: {counted(chart.waiting, 'run')}." * bool(chart.waiting),
        f"Played by {', '.join(players)}.",
    ]
    return " ".join(filter(None, sentences))
