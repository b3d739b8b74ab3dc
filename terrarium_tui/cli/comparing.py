"""The command that compares two runs."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import TYPE_CHECKING

import click

from terrarium_tui.cli.options import json_option, library, runs_dir_option
from terrarium_tui.cli.output import VERDICT_MARKS, print_json, print_table, say
from terrarium_tui.text.display import display, money, score_text

if TYPE_CHECKING:
    from terrarium_core.analysis.comparison import Comparison, Effort, Pair, RowDifference
    from terrarium_core.log.events import Criterion, Event

ROWS_SHOWN = 20
PIPED_WIDTH = 160
LEAD_IN = 20


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--actions", is_flag=True, help="Also list both runs' calls and posts, aligned.")
@click.option("--all", "everything", is_flag=True, help="List every row that differs.")
@json_option
@runs_dir_option
def diff(a: str, b: str, actions: bool, everything: bool, as_json: bool) -> None:
    """Compare two runs: first divergence, rows, criteria, tokens and latency."""
    from terrarium_core.analysis.comparison import ACTIONS, aligned, compare

    with library().open(a) as first, library().open(b) as second:
        found = compare(first, second)
        pairs = list(aligned(first, second, ACTIONS)) if actions else []
    if as_json:
        listed = {"actions": [pair.as_json() | {"same": pair.same} for pair in pairs]}
        print_json(found.as_json() | (listed if actions else {}))
        return
    print_table(("", f"A  {found.a.id}", f"B  {found.b.id}"), _overview(found))
    if found.different_hashes:
        say(f"\nThe runs are not like for like. Different: {', '.join(found.different_hashes)}.")
    _print_divergence(found)
    _print_criteria(found)
    _print_rows(found.rows, None if everything else ROWS_SHOWN)
    if actions:
        _heading("Actions")
        for pair in pairs:
            _print_pair(pair)


def _fit(line: str) -> None:
    width = shutil.get_terminal_size((PIPED_WIDTH, 0)).columns
    say(display(line, width, one_line=True))


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _overview(found: Comparison) -> Iterator[tuple[str, ...]]:
    runs = (found.a, found.b)
    yield "played by", *(run.model for run in runs)
    yield "status", *(run.status for run in runs)
    yield "score", *(score_text(run) for run in runs)
    a, b = map(_figures, found.effort)
    yield from ((name, a[name], b[name]) for name in a)


def _figures(effort: Effort) -> dict[str, str]:
    refused = f", {effort.refused_calls:,} refused" if effort.refused_calls else ""
    return {
        "events": f"{effort.events:,}",
        "tool calls": f"{effort.tool_calls:,}{refused}",
        "model calls": f"{effort.model_calls:,}",
        "tokens": f"{effort.tokens:,}" + (f", {money(effort.cost)}" if effort.tokens else ""),
        "model latency": f"{effort.model_seconds:,.2f} s",
        "tool latency": f"{effort.tool_seconds * 1000:,.1f} ms",
    }


def _print_divergence(found: Comparison) -> None:
    if found.divergence is None:
        say("\nThe runs are identical.")
        return
    _heading(f"First divergence: event {found.divergence.seq}")
    _print_pair(found.divergence, absent="has ended")
    if found.first_action is None:
        say("\nTheir calls, posts and answers are the same.")
    elif found.first_action != found.divergence:
        _heading("First different action")
        _print_pair(found.first_action, absent="does nothing more")


def _print_pair(pair: Pair, absent: str = "") -> None:
    if pair.same:
        _fit(f"  =  {_event_text(pair.a)}")
        return
    for side, event in (("A", pair.a), ("B", pair.b)):
        if event is not None or absent:
            _fit(f"  {side}  {_event_text(event) or absent}")
    # Summaries that start alike may be cut short of what differs.
    first, second = (_event_text(e, numbered=False)[: 3 * LEAD_IN] for e in (pair.a, pair.b))
    if first == second:
        for name, (a, b) in pair.differences.items():
            _print_values(name, a, b)


def _event_text(event: Event | None, *, numbered: bool = True) -> str:
    from terrarium_tui.text.events import describe

    if event is None:
        return ""
    words = "".join(fragment.text for fragment in describe(event))
    place = f"{event.seq:>4}  " * numbered
    return place + f"{event.agent or ''} {words}".strip()


def _print_values(name: str, a: object, b: object) -> None:
    """Long values are shown from just before the place where they part."""
    texts = ["∅" if value is None else str(value) for value in (a, b)]
    alike = next((n for n, (x, y) in enumerate(zip_longest(*texts)) if x != y), 0)
    start = alike - LEAD_IN if alike > 2 * LEAD_IN else 0
    label = display(name, 14, one_line=True)
    for side, text in zip("AB", texts, strict=True):
        shown = "…" * bool(start) + text[start:]
        _fit(f"      {label * (side == 'A'):<14}  {side}  {shown}")


def _print_criteria(found: Comparison) -> None:
    def verdict(result: Criterion | None) -> str:
        return "absent" if result is None else f"{VERDICT_MARKS[result.verdict]} {result.verdict}"

    if found.criteria:
        _heading("Criteria")
    for pair in found.criteria:
        sides = {side: each for side, each in (("A", pair.a), ("B", pair.b)) if each is not None}
        judged = " (judged by a model)" * any(e.family == "llm_judge" for e in sides.values())
        _fit(f"  A {verdict(pair.a):<7}  B {verdict(pair.b):<7}  {pair.id}{judged}")
        for side, each in sides.items():
            if each.verdict != "PASS":
                _fit(f"      {side}  {each.detail}")


def _print_rows(rows: list[RowDifference] | None, limit: int | None) -> None:
    if not rows:
        same = "Both runs leave the tables the same."
        say(f"\n{'The worlds differ, so their tables are not compared.' if rows is None else same}")
        return
    _heading(f"Rows that differ: {len(rows):,}")
    for row in islice(rows, limit):
        name = display(f"{row.table}[{', '.join(map(str, row.key))}]", 80, one_line=True)
        if row.a is not None and row.b is not None:
            say(f"  ~ {name}")
            for column in row.columns:
                _print_values(column, row.a.get(column), row.b.get(column))
        else:
            cells = " ".join(
                f"{k}={v}" for k, v in (row.a or row.b or {}).items() if v not in ("", None)
            )
            say(f"  + {name} only in {'A' if row.b is None else 'B'}")
            _fit(f"      {cells}")
    if limit is not None and len(rows) > limit:
        say(f"  … and {len(rows) - limit:,} more; --all lists them.")
