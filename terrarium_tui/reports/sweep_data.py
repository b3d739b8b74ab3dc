"""What a sweep's report shows. Figures are worded here, so that they read as they do elsewhere."""

from __future__ import annotations

from typing import Any

import msgspec

from terrarium_core.analysis.statistics import Estimate
from terrarium_core.errors import counted
from terrarium_core.sweeps.comparisons import Contrast, key_names
from terrarium_core.sweeps.results import Results, Row
from terrarium_core.sweeps.tables import comparisons
from terrarium_tui.text.figures import (
    difference_lines,
    estimate_text,
    metric_name,
    players_text,
    remarks_text,
    tries,
)


def sweep_data(results: Results) -> dict[str, Any]:
    sweep, metrics = results.sweep, results.metrics
    facts = [
        *([sweep.id, sweep.reason or sweep.status] if sweep else []),
        f"{counted(len(results.rows), 'condition')} × {counted(len(results.seeds), 'seed')}",
        players_text(results),
    ]
    return {
        "name": results.name,
        "subtitle": " · ".join(filter(None, facts)),
        "keys": results.keys,
        "metrics": metrics,
        "headlines": results.headlines,
        "names": [*key_names(results.keys).items(), *((m, metric_name(m)) for m in metrics)],
        "counts": msgspec.structs.asdict(results.counts),
        "tries": tries(results.rows),
        "reasons": results.reasons(),
        "conditions": [_condition(row, metrics) for row in results.rows],
        "comparisons": [_comparison(each) for each in comparisons(results)],
        "runs": [
            {
                "id": c.run_id,
                "seed": c.seed,
                "state": c.state,
                "reason": c.reason,
                "metrics": c.values,
            }
            for c in results.cells
        ],
    }


def _estimate(estimate: Estimate, *, signed: bool = False) -> dict[str, Any]:
    return msgspec.structs.asdict(estimate) | {"text": estimate_text(estimate, signed=signed)}


def _condition(row: Row, metrics: list[str]) -> dict[str, Any]:
    return {
        "labels": row.labels,
        "metrics": {metric: _estimate(row.estimate(metric)) for metric in metrics},
        "remarks": remarks_text(row),
        "runs": [cell and cell.run_id for cell in row.cells],
    }


def _comparison(comparison: Contrast) -> dict[str, Any]:
    differences = difference_lines(comparison)
    return {
        "key": comparison.key,
        "metric": comparison.metric,
        "title": comparison.title,
        "means": [(label, _estimate(mean)) for label, mean in comparison.means.items()],
        "differences": [(label, _estimate(each, signed=True)) for label, each in differences],
    }
