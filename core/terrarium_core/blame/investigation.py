"""One use of ``blame``: the search, the confirmation, and what is kept of them."""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict
from pathlib import Path

import msgspec
from msgspec import Struct

from terrarium_core.analysis.estimates import mean
from terrarium_core.blame.case import Case
from terrarium_core.blame.confirmation import Plan, column, confirm, plan_for, scale_for
from terrarium_core.blame.result import (
    FINDING,
    FOLDER,
    Blame,
    Point,
    Status,
    Suspect,
    stored_blame,
)
from terrarium_core.blame.search import Search
from terrarium_core.blame.trials import OnProgress, Trials
from terrarium_core.errors import Halt, InputError
from terrarium_core.log.claim import Claim, is_claimed
from terrarium_core.log.findings import Finding, add_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.paths import write_whole
from terrarium_core.runs.launch import slug
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import stopping_on_signals
from terrarium_core.seeding import content_hash

LISTEN_SECONDS = 0.1


class _Record(Struct):
    """What a later sitting needs, beside the forks themselves."""

    plan: Plan | None = None
    result: Blame | None = None
    """Set once the plan has been carried out."""


def record_path(case: Case, library: Library) -> Path:
    """The file beside a search's forks. The search claims it, and hears ``stop`` by that claim."""
    run = case.run
    scan = (run.scans or {}).get([*case.metric.split("."), ""][1])
    key = content_hash([run.id, run.digest, case.metric, case.bad, scan and scan.question])
    return library.folder / FOLDER / f"{slug(run.id, 48)}-{key[:8]}" / "record.json"


async def investigate(case: Case, library: Library, on_progress: OnProgress) -> Blame:
    """Carry on from whatever has been played. A result that is in hand costs nothing."""
    run = case.run
    if case.is_fine:
        conclusion = f"Nothing went wrong: no fork could do much better in {case.metric}."
        return Blame(run.id, run.events, case.metric, case.bad, case.value, "fine", conclusion)
    path = record_path(case, library)
    forks = Library(path.parent)
    forks.make_folder()
    if is_claimed(path):
        raise InputError(f"another blame of {run.id} is at work; wait for it to end")
    claim = Claim.take(path)
    try:
        record = _read(path)
        while record.result is None or _is_worth_another_attempt(record, case):
            trials = Trials(case, forks, on_progress)
            async with contextlib.aclosing(trials.scheduler):
                listening = asyncio.create_task(_stop_when_told(claim, trials))
                try:
                    with stopping_on_signals(trials.scheduler.stop):
                        record = await _carry_on(trials, record, path)
                except Halt as halt:
                    return _result(trials, "incomplete", f"Not finished: {halt}.", [], [])
                finally:
                    listening.cancel()
        return record.result
    finally:
        claim.release()


def keep(path: Path, blame: Blame) -> None:
    """Add a result to the run's findings, unless it is the latest there."""
    with RunReader(path) as run:
        if blame.status in ("fine", "incomplete") or stored_blame(run) == blame:
            return
    seq = blame.suspects[0].seq if blame.suspects else None
    add_findings(path, [Finding(FINDING, blame.metric, blame.as_json(), seq)])


async def _stop_when_told(claim: Claim, trials: Trials) -> None:
    while "stop" not in claim.commands():
        await asyncio.sleep(LISTEN_SECONDS)
    trials.scheduler.stop("stopped on request")


def _is_worth_another_attempt(record: _Record, case: Case) -> bool:
    assert record.plan is not None
    assert record.result is not None
    return not record.result.suspects and (case.max_calls or 0) > (record.plan.max_calls or 0)


async def _carry_on(trials: Trials, record: _Record, path: Path) -> _Record:
    earlier = record.plan
    plan = earlier if earlier and earlier.candidates and record.result is None else None
    # Under an unfinished plan's own limit, the search only reads the forks that it has played.
    search = Search(trials, (plan or trials.case).max_calls)
    candidates = await search.candidates()
    if plan is None:
        attempt = earlier.attempt + bool(earlier.candidates) if earlier else 0
        _write(path, _Record(plan := plan_for(trials, search, candidates, attempt)))
    suspects, others = await confirm(trials, plan)
    if not suspects:
        trials.require_none_failed()
    result = _result(trials, *_conclusion(trials.case, search, suspects), suspects, others)
    _write(path, record := _Record(plan, result))
    return record


def _conclusion(case: Case, search: Search, suspects: list[Suspect]) -> tuple[Status, str]:
    if suspects:
        first = suspects[0]
        moved = "lowered" if case.bad == "low" else "raised"
        return "found", f"{first.agent}'s {first.kind} at event {first.seq} {moved} {case.metric}."
    if search.stands_out:
        return "unsupported", (
            "Fresh forks tend to do better than this run, but no one reply or result was shown "
            "to be why."
        )
    forks, start = len(search.from_start), "the start" if case.start == 1 else "its last edit"
    if case.is_rate:
        as_bad = sum(gain <= 0 for gain in search.from_start)
        opening = f"Doomed from {start}: {as_bad} of {forks} fresh forks ended as badly."
    else:
        opening = (
            f"No worse than usual from {start}: {forks} fresh forks did not clearly do better."
        )
    if not case.droppable:
        return "doomed", opening
    tried = f"{search.dropped:,} of {len(case.droppable):,} tried"
    return "doomed", f"{opening} Dropping a post or a result was not shown to help ({tried})."


def _result(
    trials: Trials, status: Status, conclusion: str, suspects: list[Suspect], others: list[Suspect]
) -> Blame:
    case, usage, readings = trials.case, trials.allowance.usage, defaultdict(list)
    for trial, reading in trials.readings.items():
        if not trial.drop:
            readings[trial.at].append(reading)
    curve = [
        Point(at, mean(column(each), scale_for(trials, each)))
        for at, each in sorted(readings.items())
    ]
    about = (case.run.id, case.run.events, case.metric, case.bad, case.value)
    spent = (len(trials.stored), trials.allowance.calls, usage.tokens, usage.cost)
    return Blame(*about, status, conclusion, suspects, others, curve, *spent, usage.estimated)


def _read(path: Path) -> _Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Record) if path.exists() else _Record()
    except (OSError, msgspec.MsgspecError) as error:
        raise InputError(f"{path} cannot be read ({error}); delete its folder") from error


def _write(path: Path, record: _Record) -> None:
    write_whole(path, msgspec.json.encode(record), claimed=True)
