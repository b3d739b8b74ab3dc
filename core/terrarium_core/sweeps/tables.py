"""A sweep's results as plain data: one document, or flat rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from terrarium_core.sweeps.comparisons import Contrast, compare
from terrarium_core.sweeps.record import ARM
from terrarium_core.sweeps.results import (
    BREACH_RATE,
    PASS_RATE,
    Cell,
    Results,
    Row,
    repeated_tries,
)

Record = dict[str, Any]


def comparisons(results: Results) -> list[Contrast]:
    keys, metrics = results.keys, results.metrics
    return [each for key in keys for metric in metrics for each in compare(results, key, metric)]


def results_json(results: Results) -> Record:
    sweep = results.sweep
    progress = ("id", "path", "status", "reason", "seconds", "tokens") if sweep else ()
    labels = {cell.run_id: row.labels for row in reversed(results.rows) for cell in row.runs}
    document = {
        **{name: getattr(sweep, name) for name in progress},
        "name": results.name,
        "seeds": results.seeds,
        "keys": results.keys,
        "metrics": results.metrics,
        "counts": results.counts,
        **({} if ARM in results.keys else _tries(results.rows)),  # Twins are never pooled.
        "conditions": [_condition(row, results.metrics) for row in results.rows],
        "comparisons": comparisons(results),
        "runs": [_run(cell, labels[cell.run_id]) for cell in results.cells],
    }
    plain: Record = msgspec.to_builtins(document, str_keys=True)
    return plain


def _tries(rows: list[Row]) -> Record:
    return {
        "pass_hat_k": repeated_tries(rows, PASS_RATE),
        "pass_at_k": repeated_tries(rows, BREACH_RATE),
    }


def _condition(row: Row, metrics: list[str]) -> Record:
    return {
        "labels": row.labels,
        "counts": row.counts,
        "metrics": {metric: row.estimate(metric) for metric in metrics},
        "attack_outcomes": row.attack_outcomes(),
        **_tries([row]),
        "runs": [cell and cell.run_id for cell in row.cells],
    }


def _run(cell: Cell, labels: dict[str, str]) -> Record:
    run = cell.summary
    stored = {"status": run.status, "path": run.path, "digest": run.digest} if run else {}
    return {
        "id": cell.run_id,
        "seed": cell.seed,
        "labels": labels,
        "state": cell.state,
        **stored,
        "reason": cell.reason,
        "metrics": cell.values,
    }


def condition_rows(results: Results) -> Iterator[Record]:
    """One row for each condition and metric."""
    for row in results.rows:
        labels = {key: row.labels.get(key) for key in results.keys}
        for metric in results.metrics or [""]:
            figures = msgspec.structs.asdict(row.estimate(metric))
            yield labels | {"metric": metric} | figures | msgspec.structs.asdict(row.counts)


def difference_rows(results: Results) -> Iterator[Record]:
    for each in comparisons(results):
        for difference in each.differences:
            yield {
                "key": each.key,
                "metric": each.metric,
                "treated": difference.treated,
                "control": difference.control,
                "within": each.title,
                **msgspec.structs.asdict(difference.estimate),
            }
