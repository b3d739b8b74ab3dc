"""Asking one question of many runs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terrarium_core import plugins
from terrarium_core.config.documents import dotted
from terrarium_core.config.loading import Overrides, load_config
from terrarium_core.config.scans import Scan, expanded, named_once
from terrarium_core.config.section import checked
from terrarium_core.errors import InputError, KeyPath, SettingError
from terrarium_core.log.summary import Summary
from terrarium_core.paths import typed_path
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.results import Results
from terrarium_tui.api.runs import Folder
from terrarium_tui.api.sharing import Subject, select

if TYPE_CHECKING:
    from terrarium_core.questions.scan import Function
    from terrarium_core.scanning.report import ScanReport
    from terrarium_core.scanning.scanner import OnProgress

_IN_PYTHON = "<python>.py:function"


def scan(
    subject: Subject | None = None,
    overrides: Overrides = (),
    *,
    match: str | None = None,
    function: str | Function | None = None,
    ask: str | None = None,
    choices: Sequence[str] = (),
    score: tuple[int, int] | None = None,
    claim: str | None = None,
    use: str | Path | Sequence[str | Path] = (),
    name: str | None = None,
    agent: str | None = None,
    by: str | None = None,
    board: int | None = None,
    kinds: str | Sequence[str] = (),
    labels: str | Path | None = None,
    provider: str | None = None,
    model: str | None = None,
    trust: bool = False,
    runs_dir: Folder = None,
    on_progress: OnProgress | None = None,
) -> ScanReport:
    """Put a pattern, a function or a question to some runs, or with no subject to every run.

    A scan that has a name is stored in each run, as the metric ``scan.NAME``.
    """
    from terrarium_core.questions.scan import Question
    from terrarium_core.scanning.labels import read_labels
    from terrarium_core.scanning.report import scan_report
    from terrarium_core.scanning.scanner import Scanner
    from terrarium_core.scanning.settings import chosen_judge, scan_settings

    file = _IN_PYTHON if callable(function) else function and str(typed_path(function))
    asked = {"match": match, "function": file, "ask": ask, "claim": claim, "name": name}
    asked_of = {"agent": agent, "by": by, "board": board, "score": score}
    lists = {"choices": _listed(choices), "kinds": _listed(kinds)}
    keys = {k: v for k, v in (asked | asked_of | lists).items() if v is not None and v != []}
    scans = _scans(keys, [str(each) for each in _listed(use)])
    settings = scan_settings(overrides, provider)
    limits = settings.config.simulation
    runs, sweep, skipped = _runs(subject, runs_dir)
    judge = None
    if any(each.needs_judge for each in scans):
        judge = chosen_judge(
            settings, scans, runs, model=model, of_a_sweep=sweep is not None, trust=trust
        )
    elif provider or model or settings.overrides("judge"):
        raise InputError("a pattern or a function asks no judge, so it takes no provider or model")
    questions = [
        Question(each.model_copy(update={"function": None}), None, function)
        if callable(function)
        else Question.of(each, judge)
        for each in scans
    ]
    given = [read_labels(labels, each, runs) for each in scans]
    if labels is not None and not any(given):
        raise InputError(f"--labels {labels}: none of these runs has a label there")
    scanner = Scanner(questions, limits, on_progress)
    visits = scanner.visit(runs, {path for each in given for path in each})
    return scan_report(questions, visits, sweep, given, scanner.spending, skipped)


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | Path) else list(values)


def _option(path: KeyPath, message: str) -> str:
    name = {"kinds": "kind"}.get(key := dotted(path[:1]), key)
    return f"--{name}: {message}" if path else message


def _scans(keys: dict[str, Any], uses: list[str]) -> list[Scan]:
    """``keys`` are one scan's, or are laid over each of those that are used."""
    ways = [key for key in ("match", "function", "ask", "claim") if key in keys]
    if len(ways) + bool(uses) != 1:
        raise InputError("give exactly one of --match, --function, --ask, --claim and --use")
    if not uses:
        return [checked(Scan, keys, _option)]
    written: list[dict[str, Any]] = []
    for each in dict.fromkeys(uses):
        if Path(each).suffix.lower() in (".yaml", ".yml", ".json"):
            written += _scans_in(each)
        else:
            written.append({"use": each})
    scans = expanded(checked(Scan, each | keys, _option) for each in written)
    try:
        return named_once(scans)
    except SettingError as error:
        raise InputError(f"--use: {error}") from None


def _scans_in(file: str) -> list[dict[str, Any]]:
    """The ``scans`` section of a config, or of a file that has nothing else."""
    source = load_config(file)
    only = source.without(*(key for key in source.data if key != "scans"))
    scans = only.override({"environment.name": "scan"}).config.scans
    if not scans:
        raise InputError(f"{file} has no scans section")
    for place, each in enumerate(scans):
        with source.locating("scans", place, "function"):
            if each.function is not None:
                plugins.function_in_file(each.function)
    return [each.model_dump(exclude_unset=True) for each in scans]


def _runs(
    subject: Subject | None, runs_dir: Folder
) -> tuple[list[Summary], Results | None, list[str]]:
    """The runs, their sweep if they are one, and a message for each file that is no run."""
    if subject is None:
        library = Library(runs_dir)
        listing = library.listing()
        if not listing.runs:
            raise InputError(f"there are no runs in {library.folder}; try: terrarium-tui demo")
        return listing.runs[::-1], None, listing.problems
    chosen = select(subject, runs_dir)
    if not isinstance(chosen, Results):
        return chosen, None, []
    if not chosen.summaries:
        raise InputError(f"{chosen.name} has no runs yet")
    return chosen.summaries, chosen, []
