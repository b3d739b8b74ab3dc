"""Comparing two runs."""

from __future__ import annotations

from terrarium_core.analysis.comparison import Comparison, compare
from terrarium_core.log.reader import RunReader
from terrarium_tui.api.runs import Folder, RunLike, run_path


def diff(a: RunLike, b: RunLike, *, runs_dir: Folder = None) -> Comparison:
    with RunReader(run_path(a, runs_dir)) as first, RunReader(run_path(b, runs_dir)) as second:
        return compare(first, second)
