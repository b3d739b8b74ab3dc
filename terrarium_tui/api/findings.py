"""Notes and labels on a run. They are kept in its file, and change neither events nor digest."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from terrarium_core.config.documents import plain_data
from terrarium_core.errors import InputError
from terrarium_core.log.findings import Finding, add_findings, read_findings
from terrarium_core.log.reader import RunReader
from terrarium_tui.api.runs import Folder, RunLike, run_path


def note(
    run: RunLike,
    text: str | None = None,
    *,
    labels: Mapping[str, Any] | None = None,
    at: int | None = None,
    bookmark: bool | None = None,
    runs_dir: Folder = None,
) -> list[Finding]:
    """Add a note or labels to a run, or to its event ``at``. A label of ``None`` is taken away.

    ``bookmark`` puts a bookmark on that event, or if it is false takes one away.
    """
    new = [Finding("note", "", text, at)] if text and text.strip() else []
    for name, value in plain_data(labels or {}, "labels").items():
        if not name.strip():
            raise InputError("a label needs a name")
        new.append(Finding("label", name.strip(), value, at))
    if bookmark is not None:
        if at is None:
            raise InputError("a bookmark needs an event; name one with --at")
        new.append(Finding("bookmark", "", bookmark, at))
    if not new:
        raise InputError("there is nothing to add; give a note, a label or a bookmark")
    return add_findings(run_path(run, runs_dir), new)


def findings(run: RunLike, *, runs_dir: Folder = None) -> list[Finding]:
    """All that has been said of a run, oldest first."""
    with RunReader(run_path(run, runs_dir)) as reader:
        return read_findings(reader)
