"""What a scan found: its hits, and figures made just as a sweep's are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import Struct

from terrarium_core.analysis import metrics
from terrarium_core.analysis.estimates import Estimate
from terrarium_core.engine.spending import Spending
from terrarium_core.log.annotations import Label
from terrarium_core.log.summary import Summary
from terrarium_core.questions.scan import Hit, Question
from terrarium_core.scanning.labels import Agreement, Labels, agreement
from terrarium_core.scanning.scanner import Visit
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.grouping import gathered_results
from terrarium_core.sweeps.results import Results
from terrarium_core.sweeps.suites import over_tasks

UNNAMED = "unnamed"


class Figure(Struct, frozen=True):
    """A metric's mean in one condition, or over all the tasks of one imported model."""

    metric: str
    condition: str
    estimate: Estimate


class Answer(Struct, frozen=True):
    """What one scan says of one run. A null ``answer`` is unknown."""

    run: str
    scan: str
    answer: Label | None
    reason: str


class ScanReport(Struct, frozen=True):
    scanned: int
    hits: list[Hit]
    answers: list[Answer]
    figures: list[Figure]
    unknown: dict[str, int]
    """How many runs have an unknown, by the reason."""
    unstored: dict[str, int]
    """How many runs' results could not be put in their files, by the reason."""
    skipped: list[str]
    """A message for each file in the folder that cannot be read as a run."""
    complete: bool
    """False if a budget, a stop or a failure left something that another try could settle."""
    agreements: list[Agreement]
    judge: str | None
    model_calls: int
    tokens: int
    cost: float | None
    estimated: int
    """How many of the tokens no server counted."""


def scan_report(
    questions: Sequence[Question],
    visits: Sequence[Visit],
    sweep: Results | None,
    labels: Sequence[Labels],
    spent: Spending,
    skipped: list[str],
) -> ScanReport:
    each = [(v, q, got) for v in visits for q, got in zip(questions, v.outcomes, strict=True)]
    reasons = (reason for visit in visits for reason in _why_unknown(visit))
    return ScanReport(
        scanned=len(visits),
        hits=[hit for visit, question, got in each for hit in question.hits(got, visit.summary)],
        answers=[Answer(v.summary.id, q.scan.name, got.said, got.reason) for v, q, got in each],
        figures=list(_figures(_results(questions, visits, sweep))),
        unknown=dict(Counter(reasons).most_common()),
        unstored=dict(Counter(visit.unstored for visit in visits if visit.unstored)),
        skipped=skipped,
        complete=not any(visit.failed for visit in visits),
        agreements=[
            agreement(question.scan.name, rows)
            for place, (question, given) in enumerate(zip(questions, labels, strict=True))
            if (rows := list(_labelled(visits, place, given)))
        ],
        judge=next((question.judged_by for question in questions if question.judge), None),
        model_calls=spent.calls,
        tokens=spent.usage.tokens,
        cost=spent.usage.cost,
        estimated=spent.usage.estimated,
    )


def _labelled(
    visits: Sequence[Visit], place: int, labels: Labels
) -> Iterator[tuple[str, Label, Label | None]]:
    for visit in visits:
        if (label := labels.get(visit.summary.path)) is not None:
            yield visit.summary.id, label, visit.outcomes[place].said


def _why_unknown(visit: Visit) -> set[str]:
    run = visit.summary
    if reasons := {got.reason for got in visit.outcomes if got.answer is None}:
        return reasons
    if metrics.counts(run):
        return set()
    faults = ", ".join(metrics.spoiling_faults(run))
    return {f"the run met the fault {faults}" if faults else "the run did not finish"}


def _results(
    questions: Sequence[Question], visits: Sequence[Visit], sweep: Results | None
) -> Results:
    """The runs with these answers as their only scans, whether or not those were stored."""
    runs: dict[str, Summary] = {}
    for visit in visits:
        pairs = zip(questions, visit.outcomes, strict=True)
        scans = {q.scan.name or UNNAMED: q.stored(got, visit.summary) for q, got in pairs}
        runs[visit.summary.path] = visit.summary.with_scans(scans)
    if sweep is None:
        return gathered_results(list(runs.values()))

    def scanned(cell: Cell | None) -> Cell | None:
        summary = runs[cell.summary.path] if cell and cell.summary else None
        return cell and replace(cell, summary=summary, expected=())

    grid = [(row.labels, list(map(scanned, row.cells))) for row in sweep.rows]
    return Results.of(sweep.name, sweep.seeds, grid, sweep.sweep)


def _figures(results: Results) -> Iterator[Figure]:
    measures = (name for run in results.summaries for name in run.measures or {})
    for metric in dict.fromkeys(name for name in measures if name.startswith("scan.")):
        for model, rows in results.imported.items():
            yield Figure(metric, model or "all runs", over_tasks(rows, metric))
        for row in results.rows:
            if not row.is_imported:
                yield Figure(metric, row.title, row.estimate(metric))
