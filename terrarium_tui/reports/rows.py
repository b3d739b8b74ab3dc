"""Runs as flat rows with fixed columns, and those rows as CSV or JSON Lines."""

from __future__ import annotations

import csv
import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Literal

from terrarium_core.analysis.metrics import PASS_RATE
from terrarium_core.log.events import Post, ToolCall, as_record
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.results import Results
from terrarium_core.sweeps.tables import Record, condition_rows, difference_rows, interaction_rows

Table = Literal[
    "runs", "events", "posts", "tool_calls", "messages", "criteria", "conditions", "differences",
    "interactions",
]  # fmt: skip
Format = Literal["csv", "jsonl", "markdown", "latex"]

_RUN_COLUMNS = (
    "id", "status", "reason", "name", "world", "model", "seed", "agents", "verdict", "joint_reward",
    "complete", "optimum", "optimum_exact",
    "regret", "normalized_score", "events", "model_calls", "tokens", "cost", "paid_calls",
    "paid_tokens", "paid_cost", "seconds", "faults", "limits", "parent", "digest",
    "estimated_tokens",
)  # fmt: skip
_EVENT_COLUMNS = ("seq", "kind", "agent", "turn", "time")
_FORMULA_STARTS = ("=", "+", "-", "@")
BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl",
    ".md": "markdown", ".markdown": "markdown", ".tex": "latex",
}  # fmt: skip


def default_format(table: Table | None, suffix: str = "") -> Format:
    """By a file's suffix. Messages are nested, so they are CSV only by that name."""
    return BY_SUFFIX.get(suffix.lower(), "jsonl" if table == "messages" else "csv")


def table_rows(table: Table, results: Results) -> Iterator[Record]:
    """Every row of a table has the same keys. Only one run file is open at a time."""
    of_results = {
        "runs": _run_rows,
        "messages": _message_rows,
        "criteria": _criterion_rows,
        "conditions": condition_rows,
        "differences": difference_rows,
        "interactions": interaction_rows,
    }
    if table in of_results:
        return of_results[table](results)
    return (row for run in results.summaries for row in _log_rows(table, run))


def _message_rows(results: Results) -> Iterator[Record]:
    from terrarium_core.importing.exporting import message_records

    return message_records(results)


def _label_columns(results: Results) -> dict[str, Record]:
    """By run id."""
    labels: dict[str, Record] = {}
    for row in reversed(results.rows):
        for cell in row.runs:
            labels[cell.run_id] = ((cell.summary and cell.summary.labels) or {}) | row.labels
    keys = dict.fromkeys(key for each in labels.values() for key in each)
    return {run: {f"label.{key}": own.get(key) for key in keys} for run, own in labels.items()}


def _run_rows(results: Results) -> Iterator[Record]:
    """Runs that failed before they had a file, or have yet to start, are rows too."""
    labels = _label_columns(results)
    metrics = [metric for metric in results.metrics if "." in metric]
    for cell in results.cells:
        yield {
            **_summary_fields(cell),
            "state": cell.state,
            "attack_outcome": cell.attack_outcome,
            **{_beside(metric, labels[cell.run_id]): cell.values.get(metric) for metric in metrics},
            **labels[cell.run_id],
        }


def _beside(metric: str, varied: Record) -> str:
    """A metric's column. The user may have given a label the name of a varied key."""
    return f"{metric}.given" if metric in varied else metric


def _criterion_rows(results: Results) -> Iterator[Record]:
    """In a run that does not count, no criterion has a verdict."""
    labels = _label_columns(results)
    for cell in results.cells:
        for each in (cell.summary and cell.summary.criteria) or []:
            known = f"criterion.{each.id}" in cell.values
            yield {
                "run": cell.run_id,
                "seed": cell.seed,
                "criterion": each.id,
                "family": each.family,
                "verdict": each.verdict if known else "UNDETERMINED",
                "detail": each.detail,
                **labels[cell.run_id],
            }


def _summary_fields(cell: Cell) -> Record:
    missing = {"id": cell.run_id, "status": cell.state, "reason": cell.reason, "seed": cell.seed}
    fields = cell.summary.as_json() if cell.summary else missing
    if fields.get("verdict"):  # Release 0.1.0 kept a PASS that met a fault, and voided a FAIL.
        fields["verdict"] = {1.0: "PASS", 0.0: "FAIL"}.get(
            cell.values.get(PASS_RATE, -1), "UNDETERMINED"
        )
    if (run := cell.summary) is not None:
        fields |= {"paid_calls": run.model_calls, "paid_tokens": run.tokens, "paid_cost": run.cost}
        fields |= run.use._asdict() | {"estimated_tokens": run.estimated}
    return {name: fields.get(name) for name in _RUN_COLUMNS}


def _log_rows(table: Table, summary: Summary) -> Iterator[Record]:
    kinds = {"posts": ("post",), "tool_calls": ("tool_call",)}.get(table, ())
    with RunReader(Path(summary.path)) as run:
        for event in run.events(Match(kinds=kinds)):
            fields = as_record(event)
            row = {"run": summary.id} | {name: fields.pop(name) for name in _EVENT_COLUMNS}
            if kinds and isinstance(event, Post):
                yield row | {"board": event.board, "sender": event.sender, "text": event.text}
            elif kinds and isinstance(event, ToolCall):
                names = ("tool", "arguments", "result", "error", "code", "latency")
                yield row | {"ok": event.ok} | {name: fields[name] for name in names}
            else:
                yield row | {"data": fields}


def write_jsonl(rows: Iterable[Record], file: IO[str]) -> int:
    written = 0
    for written, row in enumerate(rows, 1):  # noqa: B007
        file.write(json.dumps(row).replace("\x7f", "\\u007f") + "\n")
    return written


def write_csv(rows: Iterable[Record], file: IO[str], clean: Callable[[str], str] = str) -> int:
    """All text is quoted, so that a spreadsheet that splits at semicolons finds no cell in it."""
    writer, written = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC), 0

    def write(values: Sequence[Any]) -> None:
        writer.writerow([_csv_cell(value, clean) for value in values])

    for written, row in enumerate(rows, 1):
        if written == 1:
            write(list(row))
        write(list(row.values()))
    return written


def _csv_cell(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict | list | tuple):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # Spreadsheets skip leading blanks, and read the full-width forms of = + - @ as those signs.
    first = next((c for c in value if c.isprintable() and not c.isspace()), "")
    formula = unicodedata.normalize("NFKC", first) in _FORMULA_STARTS or value.startswith(
        ("\t", "\r")
    )
    return "'" * formula + clean(value)
