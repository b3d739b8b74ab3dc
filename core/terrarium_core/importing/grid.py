"""Transcripts as a sweep's grid: a condition for each model and task, with trials as repeats."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from terrarium_core.errors import InputError, counted
from terrarium_core.importing.run_files import UNKNOWN_MODEL, Entry, paired_calls
from terrarium_core.importing.transcripts import Name, Transcript
from terrarium_core.models.json_values import storable
from terrarium_core.runs.launch import slug
from terrarium_core.seeding import content_hash
from terrarium_core.sweeps.experiment import MAX_LABEL_CHARS
from terrarium_core.sweeps.record import MAX_RUNS, Condition, Sweep

NAMES_SHOWN = 8
_SUFFIXES = (".gz", ".json", ".jsonl", ".ndjson", ".eval")
Labels = tuple[tuple[str, str], ...]


def file_name(path: Path) -> str:
    name: str = storable(path.name)
    for suffix in _SUFFIXES:
        name = name[: -len(suffix)] if name.lower().endswith(suffix) else name
    return name or "import"


def plan_import(
    transcripts: Sequence[Transcript], name: str, notes: list[str]
) -> tuple[Sweep, list[Entry]]:
    files = _files_to_keep_apart(transcripts)
    models = len({each.model for each in transcripts}) > 1
    tasks = any(each.task is not None for each in transcripts)
    scores = [each.score for each in transcripts if each.score is not None]
    on_unit_scale = all(0 <= score <= 1 for score in scores)
    groups: dict[Labels, list[Entry]] = defaultdict(list)
    times: Counter[tuple[str, str]] = Counter()
    for each in sorted(transcripts, key=lambda t: (t.model or "", _rank(t.task), _rank(t.trial))):
        file = files.get(each.origin, "")
        times[each.content, file] += 1
        entry = _entry(each, file or name, times[each.content, file], on_unit_scale)
        labels = {"file": file} if files else {}
        labels |= {"model": _label(each.model or UNKNOWN_MODEL)} if models else {}
        if tasks:  # Beside those that have a task, one that has none is a task of its own.
            own = f"none {entry.sample[:8]}"
            labels["task"] = own if each.task is None else _label(str(each.task))
        groups[tuple(labels.items())].append(entry)
    conditions = [
        Condition(dict(labels), content_hash(labels)[:16], runs=tuple(e.id for e in entries))
        for labels, entries in groups.items()
    ]
    repeats = max(map(len, groups.values()))
    if repeats * len(groups) > MAX_RUNS:
        raise InputError(
            f"{counted(len(groups), 'task')} with up to {counted(repeats, 'trial')} make a grid "
            f"past the limit of {MAX_RUNS:,} runs; import them in parts"
        )
    if files:
        notes.append("The files repeat each other's tasks or trials, so each is kept apart.")
    if not on_unit_scale:
        notes.append("Some scores are outside 0 to 1, so all are rewards and none is a verdict.")
    notes += [*_grid_notes(list(groups.values()), tasks), *_content_notes(transcripts)]
    entries = {entry.id: entry for group in groups.values() for entry in group}
    sweep = Sweep(
        id=f"{slug(name)}-sweep-{content_hash(conditions)[:8]}",
        name=name,
        seeds=[1],
        conditions=conditions,
        repeats=repeats,
        status="finished",
        live=False,
        started=time.time(),
        seconds=None,
        total=len(entries),
        done=len(entries),
        tokens=None,
        notes=list(dict.fromkeys(storable(notes))),
    )
    return sweep, list(entries.values())


def _entry(transcript: Transcript, name: str, occurrence: int, on_unit_scale: bool) -> Entry:
    """The id comes from what the transcript says, so importing it again finds the same run."""
    task, trial = transcript.task, transcript.trial
    has_verdict = on_unit_scale and transcript.score in (0, 1)
    identity = content_hash([transcript.content, occurrence, has_verdict])
    # Equal transcripts with no trial may be honest repeats. With the same trial, they are copies.
    sample = identity if trial is None else transcript.content
    if transcript.part_of is not None:
        sample = content_hash([transcript.part_of, transcript.model, task, trial])
    words = ["import", *[slug(str(task))] * (task is not None)]
    words += [f"t{slug(str(trial))[:8]}"] * (trial is not None)
    return Entry(transcript, "-".join([*words, identity[:12]]), name, sample[:20], has_verdict)


def _rank(name: Name | None) -> tuple[bool, int, str]:
    return (False, name, "") if isinstance(name, int) else (True, 0, name or "")


def _label(text: str) -> str:
    """A task may be named by its whole text. Two that begin alike must stay two."""
    if len(text) <= MAX_LABEL_CHARS:
        return text
    return f"{text[: MAX_LABEL_CHARS - 11]}… #{content_hash(text)[:8]}"


def _files_to_keep_apart(transcripts: Sequence[Transcript]) -> dict[Path, str]:
    """Names for the files, if they seem to be different experiments and so must not be pooled."""
    sizes = Counter(each.origin for each in transcripts)
    trials: dict[tuple[object, ...], dict[Path, Transcript]] = defaultdict(dict)
    for each in transcripts:
        # With neither a model nor a trial, two lists of the same tasks may be two models.
        unsure = each.model is None and sizes[each.origin] > 1
        if each.task is None or (each.trial is None and not unsure):
            continue
        first = trials[each.model, each.task, each.trial].setdefault(each.origin, each)
        one_run = each.part_of is not None and each.part_of == first.part_of
        if each.trial is not None and first.content != each.content and not one_run:
            raise InputError(
                f"{each.place}: task {_label(str(each.task))}, trial {each.trial} is also at "
                f"{first.place}, with other content; give each its own trial, task or model"
            )
    shared = (by_file.values() for by_file in trials.values() if len(by_file) > 1)
    if not any(len({t.part_of or t.content for t in found}) > 1 for found in shared):
        return {}
    names = Counter(map(file_name, sizes))
    return {
        path: file_name(path) + f" #{number}" * (names[file_name(path)] > 1)
        for number, path in enumerate(sizes, 1)
    }


def _grid_notes(groups: list[list[Entry]], tasks: bool) -> Iterator[str]:
    trials = [len({entry.sample for entry in group}) for group in groups]
    transcripts = [entry.transcript for group in groups for entry in group]
    if not tasks:
        yield "No transcript names a task, so each is a sample of its own and there is no pass^k."
    elif min(trials) < max(trials):
        yield (
            f"Tasks have from {min(trials):,} to {max(trials):,} trials. Each task weighs the "
            f"same, and pass^k stops at k = {min(trials):,}."
        )
    if tasks and (lacking := sum(each.task is None for each in transcripts)):
        yield f"Transcripts with no task, each taken as a task of its own: {lacking:,}."
    untried = Counter(each.content for each in transcripts if each.trial is None)
    if equal := untried.total() - len(untried):
        yield f"Transcripts with no trial that equal another, and count as further ones: {equal:,}."
    if unscored := sum(each.score is None for each in transcripts):
        yield f"Transcripts with no score, whose outcome is unknown: {unscored:,}."
    verdicts = sum(entry.has_verdict for group in groups for entry in group)
    if verdicts and (between := len(transcripts) - unscored - verdicts):
        yield f"Scores between 0 and 1, which are unknown in the pass rate: {between:,}."


def _content_notes(transcripts: Sequence[Transcript]) -> Iterator[str]:
    """All that is kept but is no event is named, so that nobody takes the events for the whole."""
    messages = [message for each in transcripts for message in each.messages]
    kept = {
        "metadata": (key for each in transcripts for key in each.metadata),
        "messages": (key for message in messages for key in message.unshown),
    }
    for table, keys in kept.items():
        if names := list(dict.fromkeys(key[:40] for key in keys)):
            listed = ", ".join([*names[:NAMES_SHOWN], *["…"] * (len(names) > NAMES_SHOWN)])
            yield f"Kept in each run's {table} table, and not as events: {listed}."
    pairs = sum(len(paired_calls(each.messages)) for each in transcripts)
    if unanswered := sum(len(message.calls) for message in messages) - pairs:
        yield f"Tool calls with no result: {unanswered:,}."
    if unasked := sum(len(message.results) for message in messages) - pairs:
        yield f"Tool results with no call: {unasked:,}."
