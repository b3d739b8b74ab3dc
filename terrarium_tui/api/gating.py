"""Gating a release on how a new agent compares with the old one."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path

from terrarium_core.gating.result import Gate
from terrarium_core.paths import typed_path
from terrarium_tui.api.runs import Folder
from terrarium_tui.api.sharing import Names, Subject, listed, results_of, writing
from terrarium_tui.reports.gate import gate_junit, gate_markdown, gate_text


class GateResult(Gate, frozen=True):
    """A gate that prints as the command does, and is true only if it passed."""

    def __str__(self) -> str:
        return gate_text(self)

    __repr__ = __str__

    def __bool__(self) -> bool:
        return self.ok


def gate(
    subject: Subject,
    against: Subject | None = None,
    *,
    min: Mapping[str, float | str] | None = None,
    max: Mapping[str, float | str] | None = None,
    metric: Names = (),
    skip: Names = (),
    allow_undecided: bool = False,
    junit: str | Path | None = None,
    markdown: str | Path | None = None,
    runs_dir: Folder = None,
) -> GateResult:
    """Check the new agent's runs against the old one's, and against bars for their means."""
    from terrarium_core.gating.gate import decide

    found = decide(
        results_of(subject, runs_dir),
        None if against is None else results_of(against, runs_dir),
        least=min or {},
        most=max or {},
        metrics=listed(metric),
        skip=listed(skip),
        allow_undecided=allow_undecided,
    )
    for output, text_of in ((junit, gate_junit), (markdown, gate_markdown)):
        if output is not None:
            with contextlib.suppress(OSError):  # Writing then names the cause.
                typed_path(output).parent.mkdir(parents=True, exist_ok=True)
            with writing(typed_path(output), "utf-8") as file:
                file.write(text_of(found))
    return GateResult(found.checks, found.notes)
