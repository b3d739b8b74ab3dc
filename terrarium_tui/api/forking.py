"""Forking a run, and tracing what spread through it."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict, Unpack

from terrarium_core.config.loading import Overrides
from terrarium_core.errors import InputError
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import play_blocking
from terrarium_tui.api.runs import Folder, RunLike, run_path, show

if TYPE_CHECKING:
    from terrarium_core.analysis.authors import Share
    from terrarium_core.analysis.trace import Trace
    from terrarium_core.runs.forks import ForkPoint
    from terrarium_core.sweeps.fork_effect import Effect


class ForkOptions(TypedDict, total=False):
    """At most one of ``drop``, ``edit`` and ``inject``, which takes ``board`` and ``sender``."""

    drop: bool
    all_copies: bool
    resample: bool
    edit: str | None
    inject: str | None
    board: int | None
    sender: str | None
    overrides: Overrides
    provider: str | None
    model: str | None
    trust: bool


def fork_point(
    run: RunLike,
    at: int,
    runs_dir: Folder = None,
    *,
    drop: bool = False,
    all_copies: bool = False,
    resample: bool = False,
    edit: str | None = None,
    inject: str | None = None,
    board: int | None = None,
    sender: str | None = None,
    overrides: Overrides = (),
    provider: str | None = None,
    model: str | None = None,
    trust: bool = False,
) -> ForkPoint:
    from terrarium_core.runs.forks import Edit, ForkPoint, one_action

    action, text = one_action(drop, edit, inject)
    change = Edit(action, text, board, sender, overrides, provider, model, all_copies, resample)
    return ForkPoint(run_path(run, runs_dir), at, change, trust=trust)


def fork(
    run: RunLike,
    at: int,
    *,
    detach: bool = False,
    runs_dir: Folder = None,
    **options: Unpack[ForkOptions],
) -> Summary:
    """Play and store a new run that shares the history before event ``at``."""
    owned = fork_point(run, at, runs_dir, **options).create(Library(runs_dir))
    return show(owned.detach()) if detach else owned.play()


def fork_effect(
    run: RunLike, at: int, repeat: int, *, runs_dir: Folder = None, **options: Unpack[ForkOptions]
) -> Effect:
    """Play ``repeat`` edited forks beside as many unedited ones, and compare them."""
    from terrarium_core.sweeps.fork_effect import measure_effect

    point = fork_point(run, at, runs_dir, **options)
    return play_blocking(measure_effect(point, Library(runs_dir), repeat))


def spread(
    run: RunLike, *, at: int | None = None, text: str | None = None, runs_dir: Folder = None
) -> list[Trace]:
    """The trace of each attack; or of the text of event ``at``; or of any phrase."""
    from terrarium_core.analysis.spread import Spread, follow_event, follow_text

    if at is not None and text is not None:
        raise InputError("trace either an event or a text, not both")
    with RunReader(run_path(run, runs_dir)) as reader:
        if at is not None:
            return [follow_event(reader, at)]
        return Spread(reader).update() if text is None else [follow_text(reader, text)]


def context(run: RunLike, at: int, *, runs_dir: Folder = None) -> list[Share]:
    """Who wrote the context of the model call at event ``at``, and what was cut from it."""
    from terrarium_core.analysis.authors import context_by_author, model_call_at
    from terrarium_core.log.prompts import stored_prompt

    with RunReader(run_path(run, runs_dir)) as reader:
        return context_by_author(stored_prompt(reader, model_call_at(reader, at)))
