"""A sweep's results as plain data: one document, or flat rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from terrarium_core.analysis.metrics import BREACH_RATE, PASS_RATE
from terrarium_core.sweeps.case_table import case_table
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.comparisons import Comparisons, Difference
from terrarium_core.sweeps.record import ARM
from terrarium_core.sweeps.results import Results, Row, pools
from terrarium_core.sweeps.suites import over_tasks, repeated_tries

Record = dict[str, Any]


def results_json(results: Results) -> Record:
    sweep, compared = results.sweep, Comparisons(results)
    progress = ("id", "path", "status", "reason", "seconds", "tokens", "notes") if sweep else ()
    labels = {cell.run_id: row.labels for row in reversed(results.rows) for cell in row.runs}
    document = {
        **{name: getattr(sweep, name) for name in progress},
        "name": results.name,
        "seeds": list(dict.fromkeys(results.seeds)),
        "repeats": sweep.repeats if sweep else None,
        "keys": results.keys,
        "metrics": results.metrics,
        "counts": results.counts,
        **({} if ARM in results.keys or len(pools(results.rows)) > 1 else _tries(results.rows)),
        "overall": [_overall(rows, results.metrics) for rows in results.suites.values()],
        "table": case_table(results),
        "conditions": [_condition(row, results.metrics) for row in results.rows],
        "comparisons": compared.all(),
        "interactions": compared.interactions(results.metrics),
        "ignored_keys": results.void_keys,
        "runs": [_run(cell, labels[cell.run_id]) for cell in results.cells],
    }
    plain: Record = msgspec.to_builtins(document, str_keys=True)
    return plain


def _tries(rows: list[Row]) -> Record:
    """A chance is null where unknown runs leave only its range."""
    found: Record = {}
    for name, metric in (("pass_hat_k", PASS_RATE), ("pass_at_k", BREACH_RATE)):
        ranges = repeated_tries(rows, metric)
        found[name] = {k: low if low == high else None for k, (low, high) in ranges.items()}
        found[f"{name}_range"] = ranges
    return found


def _overall(rows: list[Row], metrics: list[str]) -> Record:
    return {
        "labels": {key: label for key, label in rows[0].labels.items() if key != "task"},
        "metrics": {metric: over_tasks(rows, metric) for metric in metrics},
        **_tries(rows),
    }


def _condition(row: Row, metrics: list[str]) -> Record:
    return {
        "labels": row.labels,
        "counts": row.counts,
        "metrics": {metric: row.estimate(metric) for metric in metrics},
        "limits": dict(row.limits),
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
        "repeat": cell.repeat,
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
            yield (
                labels
                | {"metric": metric}
                | figures
                | msgspec.structs.asdict(row.counts)
                | {"limits": dict(row.limits), "played_by": dict(row.players)}
            )


def difference_rows(results: Results) -> Iterator[Record]:
    for each in Comparisons(results).all():
        for gap in each.differences:
            compared = {"treated": gap.treated, "control": gap.control, "within": each.title}
            yield {"key": each.key, "metric": each.metric} | compared | _figures(gap)


def interaction_rows(results: Results) -> Iterator[Record]:
    for each in Comparisons(results).interactions(results.metrics):
        gap = each.difference
        yield {
            "key": each.key,
            "metric": each.metric,
            "treated": each.treated,
            "control": each.control,
            "by": each.by,
            "at": gap.treated,
            "than_at": gap.control,
            "within": " · ".join(each.within.values()),
        } | _figures(gap)


def _figures(gap: Difference) -> Record:
    marks = {"paired_by": gap.paired_by, "family": gap.family, "significant": gap.significant}
    return msgspec.structs.asdict(gap.estimate) | marks
