"""The preview of a run or a group: how it came out, and its config. Call it off the UI thread."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from terrarium_core.config.writing import yaml_text
from terrarium_core.errors import TerrariumError
from terrarium_core.log.reader import RunReader
from terrarium_core.sweeps.highlights import telling_metrics
from terrarium_core.sweeps.record import key_names
from terrarium_core.sweeps.results import Results, sweep_results
from terrarium_tui.text.annotations import annotation_text
from terrarium_tui.text.display import scans_text, score_text
from terrarium_tui.text.figures import (
    digits_for,
    estimate_text,
    metric_name,
    overall,
    players_text,
    size_text,
    tally_text,
)
from terrarium_tui.text.listing import Listed
from terrarium_tui.text.names import condition_text, run_title
from terrarium_tui.text.summary import summary_facts
from terrarium_tui.ui.configs import ConfigEntry
from terrarium_tui.ui.home.preview import Preview
from terrarium_tui.ui.home.tree import Group, Item, runs_in
from terrarium_tui.ui.run.graph import Graph
from terrarium_tui.ui.run.log import compact_setup, shortened

ROWS_SHOWN, METRICS_SHOWN = 40, 3
_LEFT_OUT = ("code", "digest", "file", "agents")
_AFTER_THE_OUTCOME = ("world", "played by", "forked", "work", "reused", "judging")


def preview_of_item(item: Item, everything: Sequence[Item]) -> Preview:
    """A sweep is read from ``everything``, since its own row may lack some of its runs."""
    try:
        if isinstance(item, Listed):
            return _of_run(item)
        if item.sweep is None:
            return _of_family(item)
        results = sweep_results(item.sweep, (each.run for each in runs_in(everything)))
        facts = " · ".join(filter(None, [tally_text(results.counts), players_text(results)]))
        table = list(_figures(results))[1:] or list(_varied(results))
        return Preview(item.title, facts, table=table, text=_config_of(item))
    except TerrariumError as error:
        return Preview(problem=str(error))


def preview_of_recording(entry: ConfigEntry) -> Preview:
    try:
        with RunReader(entry.path) as run:
            return replace(_of_run(Listed(run.summary())), description=entry.head)
    except TerrariumError as error:
        return Preview(problem=str(error))


def _of_run(each: Listed) -> Preview:
    with RunReader(Path(each.run.path)) as run:
        setup, marks = compact_setup(run), run.annotations()
    facts = [fact for fact in summary_facts(each.run) if fact[0] not in _LEFT_OUT]
    facts.sort(key=lambda fact: fact[0] in _AFTER_THE_OUTCOME)
    places = [None, *marks.events[:ROWS_SHOWN]]
    said = ((f"event {seq}" if seq else "yours", annotation_text(marks, seq)) for seq in places)
    facts += [fact for fact in [("scans", scans_text(each.run)), *said] if fact[1]]
    config = setup.configs[-1]
    return Preview(
        each.title,
        graph=Graph(setup.agents, setup.edges),
        table=[*facts, ("id", each.run.id)],
        text=yaml_text(shortened(config)) if config else "",
    )


def _of_family(family: Group) -> Preview:
    members = (each.run for each in family.members[:ROWS_SHOWN])
    table = [(run_title(run, named=False), score_text(run) or run.status) for run in members]
    return Preview(family.title, "This run and its forks", table=table)


def _varied(results: Results) -> Iterator[tuple[str, str]]:
    for key, name in key_names(results.keys).items():
        values = list(dict.fromkeys(row.labels[key] for row in results.rows if key in row.labels))
        yield name, ", ".join(values[:8]) + f" and {len(values) - 8:,} more" * (len(values) > 8)


def _figures(results: Results) -> Iterator[tuple[str, str]]:
    """Conditions are never averaged together here, as twins and models must not be."""
    if results.imported:
        yield from (("", ""), *overall(results))
        return
    for metric in telling_metrics(results)[:METRICS_SHOWN] if results.metrics else ():
        yield "", ""
        yield metric_name(metric), ""
        estimates = [row.estimate(metric) for row in results.rows[:ROWS_SHOWN]]
        digits = digits_for(estimates)
        for row, estimate in zip(results.rows, estimates, strict=False):
            figure = f"{estimate_text(estimate, digits=digits)} {size_text(estimate)}"
            if estimate.n or estimate.unknown:
                yield condition_text(row.labels) or row.title, figure
        if (more := len(results.rows) - ROWS_SHOWN) > 0:
            yield "…", f"{more:,} more conditions"


def _config_of(group: Group) -> str:
    """A sweep keeps no config of its own, so the last condition's stands for it."""
    for each in group.members[-1:]:
        if text := _of_run(each).text:
            return f"# {run_title(each.run, each.labels, named=False)}\n{text}"
    return ""
