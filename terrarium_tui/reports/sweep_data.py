"""What a sweep's report shows. Figures are worded here, so that they read as they do elsewhere."""

from __future__ import annotations

from typing import Any, get_args

import msgspec

from terrarium_core.analysis.estimates import Estimate
from terrarium_core.sweeps.cells import State
from terrarium_core.sweeps.comparisons import Comparisons, Contrast, Difference
from terrarium_core.sweeps.highlights import telling_metrics
from terrarium_core.sweeps.record import key_names
from terrarium_core.sweeps.results import Results, Row, identical_conditions
from terrarium_tui.reports.worded import findings_text
from terrarium_tui.text.figures import (
    STARS,
    difference_name,
    difference_text,
    estimate_text,
    grid_text,
    interaction_name,
    metric_name,
    overall,
    pairing_text,
    players_text,
    remarks_text,
    size_text,
    tally_text,
    tries,
)


def sweep_data(results: Results) -> dict[str, Any]:
    sweep, telling = results.sweep, telling_metrics(results)
    metrics = list(dict.fromkeys([*telling[:1], *results.metrics]))
    compared, seeds = Comparisons(results), set(results.seeds)
    contrasts, crossed = compared.all(), compared.interactions(metrics)
    starred = {each.metric for each in contrasts for gap in each.differences if gap.significant}
    facts = [
        *([sweep.id, sweep.reason or sweep.status] if sweep else []),
        ""
        if results.imported
        else grid_text(len(results.rows), len(seeds), sweep.repeats if sweep else 1),
        tally_text(results.counts),
        players_text(results),
        *(sweep.notes if sweep else ()),
        *(identical_conditions(*each) for each in results.void_keys.items()),
    ]
    return {
        "name": results.name,
        "subtitle": " · ".join(filter(None, facts)),
        "keys": results.keys,
        "metrics": metrics,
        "headlines": results.headlines,
        "names": [*key_names(results.keys).items(), *((m, metric_name(m)) for m in metrics)],
        "counts": {name: getattr(results.counts, name) for name in ("runs", *get_args(State))},
        "overall": overall(results),
        "tries": tries(results),
        "reasons": results.reasons(),
        "conditions": [_condition(row, metrics) for row in results.rows],
        "comparisons": [_comparison(each) for each in contrasts],
        "starred": [m for m in compared.main_metrics if m in starred],
        "findings": [(metric, findings_text(metric, contrasts, crossed)) for metric in metrics],
        "interactions": [
            (
                each.metric,
                " · ".join([interaction_name(each), *each.within.values()]),
                _difference(each.difference),
            )
            for each in crossed
        ],
        "stars": STARS,
        "runs": [
            {
                "id": c.run_id,
                "seed": c.seed,
                "state": c.state,
                "reason": c.reason,
                "metrics": c.values,
                "unknown": [name for name, each in c.readings.items() if each.unknown],
            }
            for c in results.cells
        ],
    }


def _estimate(estimate: Estimate) -> dict[str, Any]:
    worded = {"text": estimate_text(estimate), "size": size_text(estimate)}
    return msgspec.structs.asdict(estimate) | worded


def _difference(gap: Difference) -> dict[str, Any]:
    marks = {"significant": gap.significant, "pairing": pairing_text(gap)}
    return _estimate(gap.estimate) | {"text": difference_text(gap)} | marks


def _condition(row: Row, metrics: list[str]) -> dict[str, Any]:
    return {
        "labels": row.labels,
        "metrics": {metric: _estimate(row.estimate(metric)) for metric in metrics},
        "remarks": remarks_text(row),
        "runs": [cell and cell.run_id for cell in row.cells],
    }


def _comparison(comparison: Contrast) -> dict[str, Any]:
    return {
        "key": comparison.key,
        "metric": comparison.metric,
        "title": comparison.title,
        "means": [(label, _estimate(mean)) for label, mean in comparison.means.items()],
        "differences": [(difference_name(gap), _difference(gap)) for gap in comparison.differences],
    }
