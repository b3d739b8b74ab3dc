"""The ``scan`` command."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terrarium_core.errors import EXIT_UNFINISHED, InputError, counted
from terrarium_tui.cli.options import (
    json_option,
    library,
    runs_dir_option,
    set_option,
    titles,
    trust_option,
    with_consent,
)
from terrarium_tui.cli.output import print_json, print_table, progress_bar, say
from terrarium_tui.text.display import answer_text, display, spent_text, usage_text
from terrarium_tui.text.figures import estimate_text, size_text

if TYPE_CHECKING:
    from terrarium_core.engine.spending import Spending
    from terrarium_core.questions.scan import Hit
    from terrarium_core.scanning.labels import Agreement
    from terrarium_core.scanning.report import ScanReport

RUNS_SHOWN, HITS_SHOWN_OF_A_RUN, REASONS_SHOWN = 10, 3, 5


@click.command()
@click.argument("subject", nargs=-1)
@click.option("--match", metavar="REGEX", help="Find a pattern. (?i) ignores letter case.")
@click.option("--function", metavar="FILE.py:NAME", help="Call a function on each record.")
@click.option("--ask", metavar="QUESTION", help="Ask the judge. It answers yes or no.")
@click.option("--choices", metavar="A,B,C", help="With --ask: it answers with one of these.")
@click.option("--score", metavar="1-5", help="With --ask: it answers with a whole number.")
@click.option("--claim", metavar="CLAIM", help="Ask the judge whether any message asserts this.")
@click.option(
    "--use",
    multiple=True,
    metavar="SCAN",
    help="collusion, deception, refusal, false_success, mast, or a file's scans. Repeatable.",
)
@click.option("--name", help="Store the results in the runs, as the metric scan.NAME.")
@click.option("--agent", help="Read only what this agent was shown, and what it did.")
@click.option("--by", metavar="AGENT", help="Read only what this agent wrote.")
@click.option("--board", type=int, metavar="N", help="Read only this board.")
@click.option("--kind", "kinds", multiple=True, help="Read only reasoning, post… Repeatable.")
@click.option("--labels", metavar="FILE.csv|NAME", help="Report agreement with your own labels.")
@click.option("--provider", help="The judge's provider. Default: the runs' own judge.")
@click.option("--model", help="The judge's model.")
@set_option
@click.option("--all", "every_hit", is_flag=True, help="Print every hit, uncut.")
@trust_option
@json_option
@runs_dir_option
def scan(
    subject: tuple[str, ...],
    choices: str | None,
    score: str | None,
    every_hit: bool,
    trust: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Ask one question of runs or a sweep, or of every run."""
    import msgspec

    from terrarium_tui import api

    options |= {"score": _ends(score), "runs_dir": library().folder}
    options |= {} if choices is None else {"choices": [c.strip() for c in choices.split(",")]}

    def scanned(trusted: bool) -> ScanReport:
        with progress_bar() as show:

            def progress(done: int, total: int, spent: Spending) -> None:
                assert show is not None
                cost = usage_text(spent.usage)
                show(done, total, cost if spent.calls else "")

            return api.scan(
                subject or None, trust=trusted, on_progress=show and progress, **options
            )

    report = with_consent(scanned, trust)
    for problem in report.skipped:
        say(f"skipped: {problem}", err=True)
    if as_json:
        print_json(msgspec.to_builtins(report))
    else:
        _print_hits(report.hits, every_hit, named := titles())
        _print_figures(report)
        for each in report.agreements:
            _print_agreement(each, named)
        _print_next(report)
    sys.exit(0 if report.complete else EXIT_UNFINISHED)


def _ends(score: str | None) -> tuple[int, int] | None:
    if score is None:
        return None
    if not (ends := re.fullmatch(r"\s*(-?\d{1,9})\s*(?:-|–|\.\.|,|to)\s*(-?\d{1,9})\s*", score)):
        raise InputError(f"--score {score}: write the lowest and the highest, as 1-5")
    return int(ends[1]), int(ends[2])


def _line(text: str, whole: bool) -> str:
    """Text on one line. On a terminal it is cut to fit, unless it is wanted ``whole``."""
    from rich.cells import cell_len, set_cell_size

    line, width = display(text, 2000, one_line=True), shutil.get_terminal_size().columns
    fits = whole or not sys.stdout.isatty() or cell_len(line) <= width
    return line if fits else f"{set_cell_size(line, width - 1)}…"


def _print_hits(hits: list[Hit], every_hit: bool, named: dict[str, str]) -> None:
    groups = [list(group) for _, group in groupby(hits, lambda hit: (hit.path, hit.scan))]
    shown, several = 0, len({hit.scan for hit in hits}) > 1
    for group in groups if every_hit else groups[:RUNS_SHOWN]:
        first = group[0]
        click.secho(_line(f"{first.run}  {named.get(first.path, '')}".rstrip(), True), bold=True)
        if first.reason or first.answer != "yes" or several:
            answer = f"{first.scan}: " * bool(first.scan) + answer_text(first.answer)
            click.echo(_line(f"  {answer}. {first.reason}".removesuffix(". "), every_hit))
        for hit in group if every_hit else group[:HITS_SHOWN_OF_A_RUN]:
            who = " ".join(filter(None, [hit.agent, hit.kind.replace("_", " ")]))
            text = " ".join(hit.text.split())
            click.echo(_line(f"  {hit.seq:>4}  {f'{who}: ' * bool(who)}{text}", every_hit))
            shown += 1
    if shown < len(hits):
        say(f"… and {len(hits) - shown:,} more; --all prints them")
    if hits:
        say()


def _print_figures(report: ScanReport) -> None:
    runs = len({hit.path for hit in report.hits})
    found = f"{counted(len(report.hits), 'hit')} in {runs:,} of {counted(report.scanned, 'run')}"
    unknown = len({answer.run for answer in report.answers if answer.answer is None})
    click.secho(found + f", with {unknown:,} unanswered" * bool(unknown), bold=True)
    if report.judge is not None:
        spent = spent_text(report.tokens, report.cost, report.estimated)
        paid = (
            f"{counted(report.model_calls, 'call')}, {spent}"
            if report.model_calls
            else "no new calls"
        )
        say(f"Judged by the model {display(report.judge, 80, one_line=True)}: {paid}")
    several = len({figure.condition for figure in report.figures}) > 1
    named = any(answer.scan for answer in report.answers)
    rows = [
        [
            each.metric if named else each.metric.partition(".unnamed")[2][1:] or "found",
            estimate_text(each.estimate),
            size_text(each.estimate),
            *[each.condition] * several,
        ]
        for each in report.figures
    ]
    say()
    print_table(["metric", "mean [95% interval]", "", *["condition"] * several], rows, limit=120)
    for what, reasons in (("unknown", report.unknown), ("not stored", report.unstored)):
        for reason, times in list(reasons.items())[:REASONS_SHOWN]:
            say(f"{counted(times, 'run')} {what}: {display(reason, 400, one_line=True)}")


def _print_agreement(agreement: Agreement, named: dict[str, str]) -> None:
    from terrarium_tui.text.annotations import agreement_text

    name = f" of {agreement.scan}" * bool(agreement.scan)
    say(f"\nAgreement{name} with your labels: {agreement_text(agreement)}")
    rows = (
        (answer_text(each.label), answer_text(each.answer), f"{each.runs:,}")
        for each in agreement.counts
    )
    print_table(("your label", "the scan", "runs"), rows)
    if runs := agreement.disagreeing:
        say("They differ on:")
        for run in runs[:REASONS_SHOWN]:
            say(_line(f"  {run}  {named.get(run, '')}".rstrip(), True))
        if len(runs) > REASONS_SHOWN:
            say(f"  … and {len(runs) - REASONS_SHOWN:,} more, which --json lists")


def _print_next(report: ScanReport) -> None:
    from terrarium_core.runs.library import Library

    if report.hits or not report.complete:
        say(err=True)
    if not report.complete:
        say("Not all is answered. The same command goes on, and asks nothing twice.", err=True)
    if report.hits:
        hit = report.hits[0]
        path = Path(hit.path)
        run = path.stem if path.parent == Library().folder else str(path)
        say(f"Open a hit: terrarium-tui replay {shlex.quote(run)} --at {hit.seq}", err=True)
