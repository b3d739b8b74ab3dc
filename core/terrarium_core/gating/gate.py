"""A gate's checks, from two sets of runs and the bars that were set."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath

from msgspec.structs import replace

from terrarium_core.analysis.direction import better
from terrarium_core.errors import InputError, counted, unknown
from terrarium_core.gating.bars import bar_checks
from terrarium_core.gating.regressions import Question, regression_checks, usual_metrics
from terrarium_core.gating.result import Check, Gate
from terrarium_core.gating.tasks import Task, changes, judged_apart, matched_tasks
from terrarium_core.sweeps.results import Results

Bars = Mapping[str, float | str]


def decide(
    new: Results,
    old: Results | None,
    *,
    least: Bars,
    most: Bars,
    metrics: Sequence[str] = (),
    skip: Sequence[str] = (),
    allow_undecided: bool = False,
) -> Gate:
    if old is None and (metrics or skip):
        raise InputError(
            "--metric and --skip are for a comparison; give the old runs with --against"
        )
    if old is None and not least and not most:
        raise InputError("a gate needs something to check: give --against, --min or --max")
    notes: list[str] = []
    checks = [
        check
        for way, bars in ((1, least), (-1, most))
        for metric, value in bars.items()
        for check in bar_checks(new, metric, value, way)
    ]
    if old is not None:
        checks += _comparisons(new, old, [_directed(new, name) for name in metrics], skip, notes)
    allowed = ("passed", "skipped", *["undecided"] * allow_undecided)
    return Gate([replace(check, ok=check.status in allowed) for check in checks], notes)


def _directed(results: Results, name: str) -> str:
    if not better(metric := results.metric_named(name)):
        raise InputError(f"it is not known which way {metric} is better; use --min or --max for it")
    return metric


def _comparisons(
    new: Results, old: Results, metrics: list[str], skip: Sequence[str], notes: list[str]
) -> Iterator[Check]:
    tasks = matched_tasks(new, old)
    skipped = {name for pattern in skip for name in _named(pattern, tasks)}
    if len(skipped) == len(tasks):
        raise InputError("--skip leaves no task to compare")
    questions: list[Question] = []
    for task in tasks:
        found = [Check(task.name, "", "skipped")] if task.name in skipped else _ask(task, metrics)
        questions += (each for each in found if isinstance(each, Question))
        yield from (each for each in found if isinstance(each, Check))
    yield from regression_checks(questions, notes)
    if shared := {run.path for run in new.summaries} & {run.path for run in old.summaries}:
        notes.append(
            f"Both sides hold the very same {counted(len(shared), 'run')}, which cannot differ. "
            "If the agent has changed, play it into a folder of its own with --runs-dir."
        )
    cells = {c.run_id: c for q in questions for side in (q.old, q.new) for c in side.row.runs}
    if lost := sum(not cell.counts for cell in cells.values()):
        notes.append(
            f"The outcome of {counted(lost, 'run')} of {len(cells):,} is not known. "
            "A check passes or regresses only if it would whatever they gave."
        )
    if any(len(q.seeds) < max(len(q.old.seeds), len(q.new.seeds)) for q in questions):
        notes.append("Seeds that only one of the agents played are left out of the comparison.")


def _named(pattern: str, tasks: list[Task]) -> list[str]:
    """A task's name stands for all of its conditions."""
    names = [task.name for task in tasks]
    forms = (pattern.lower(), f"{pattern.lower()} · *")
    found = [n for n in names if n == pattern or any(fnmatchcase(n.lower(), f) for f in forms)]
    if not found and "/" in pattern:  # As a suite lists it, such as office/move-demo.
        found = [name for name in names if name.partition(" · ")[0] == PurePath(pattern).stem]
    if not found:
        raise InputError(f"--skip: {unknown('task', pattern, names)}")
    return found


def _ask(task: Task, metrics: list[str]) -> Sequence[Question | Check]:
    """The task's questions, and whatever stands in their way."""
    old, new, again = task.old, task.new, "play it with both agents, or leave it out with --skip"
    if old is None or new is None:
        lacking = "old" if old is None else "new"
        return [Check(task.name, "", "missing", f"the {lacking} agent has no run of it; {again}")]
    if changed := " and ".join(changes(old, new)):
        return [Check(task.name, "", "changed", f"the two sides differ in {changed}; {again}")]
    if not (seeds := [seed for seed in new.seeds if seed in old.seeds]):
        return [Check(task.name, "", "missing", f"the agents have no seed in common; {again}")]
    applying = [m for m in metrics if old.may_have(m) or new.may_have(m)]
    asked = applying if metrics else usual_metrics(old, new)
    advice = "the two sides had different judges; give both one judge section, and grade them again"
    # The comparison goes on, since what exact code found stands whoever judged the rest.
    judges = [Check(task.name, "", "changed", advice)] * judged_apart(old, new)
    return [*judges, *(Question(task.name, metric, old, new, seeds) for metric in asked)]
