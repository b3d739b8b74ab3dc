"""The list of runs, with each fork under its parent."""

from __future__ import annotations

import time
from collections import defaultdict

from terrarium_core.log.summary import Summary
from terrarium_tui.text.display import duration, score_text
from terrarium_tui.text.events import STATUSES, VERDICTS
from terrarium_tui.text.lines import Fragment, Line, fitted, joined, muted
from terrarium_tui.ui.scrolling import FilteredList

MAX_INDENT = 4


def by_lineage(runs: list[Summary]) -> list[tuple[int, Summary]]:
    """Each run with its depth. A family stands where its newest member would."""
    place = {run.id: number for number, run in enumerate(runs)}
    children: dict[int | None, list[int]] = defaultdict(list)
    newest = list(range(len(runs)))
    for number, run in enumerate(runs):
        # A parent is older, so it comes later in the list; this also rules out a cycle.
        parent = place.get(run.parent or "", -1)
        children[parent if parent > number else None].append(number)
        if parent > number:
            newest[parent] = min(newest[parent], newest[number])
    ordered = []
    stack = [(0, number) for number in sorted(children[None], key=newest.__getitem__, reverse=True)]
    while stack:
        depth, number = stack.pop()
        ordered.append((depth, runs[number]))
        stack += [(depth + 1, child) for child in children.get(number, [])]
    return ordered


class RunList(FilteredList[Summary]):
    marked: Summary | None = None
    depths: dict[str, int] | None = None
    """How many forks deep each run is, by its path. ``None`` until the runs have been listed."""

    def update(self, runs: list[Summary]) -> None:
        # The cursor stays on its run, so a key never acts on one that slid beneath it.
        held = self.current.path if self.current and (self.has_focus or self.cursor) else None
        lineage = by_lineage(runs)
        self.depths = {run.path: depth for depth, run in lineage}
        self.show([run for _, run in lineage], self.cursor, lambda run: run.path == held)

    def searched(self, run: Summary) -> str:
        return f"{run.id} {run.name} {run.status} {run.world} {run.model} {run.verdict or ''}"

    def empty(self) -> str:
        if self.depths is None:
            return ""
        if self.items:
            return "No run matches. Press esc to clear the filter."
        return "No runs yet. Choose a config above and press enter: the demo needs no key."

    def header(self, width: int) -> list[Line]:
        titles = ("run", "status", "score", "played by", "age", "world", "seed", "events", "tokens")
        return [[Fragment(" "), *_columns([[muted(title)] for title in titles], width - 1)]]

    def row(self, index: int, width: int) -> Line:
        run = self.shown[index]
        depth = self.depths[run.path] if self.depths else 0
        name = [
            muted("  " * min(depth - 1, MAX_INDENT) + "└ " if depth else ""),
            Fragment("◆ " if self.marked and self.marked.path == run.path else "", "accent"),
            muted(f"@{run.forked_at} " if run.forked_at and depth else ""),
            Fragment(run.id),
        ]
        status = STATUSES[run.status]
        progress = f" {run.turns * 100 // run.max_turns}%" if run.live and run.max_turns else ""
        score_tone = VERDICTS[run.verdict].tone if run.verdict else "plain"
        cells = [
            Fragment(status.text + progress, "accent" if run.status == "running" else status.tone),
            Fragment(score_text(run), "bad" if run.breached else score_tone),
            Fragment(run.model),
            muted(_age(time.time() - run.created)),
            *map(Fragment, (run.world, str(run.seed), f"{run.events:,}")),
            Fragment("–" if run.tokens is None else f"{run.tokens:,}"),
        ]
        return _columns([name, *([cell] for cell in cells)], width)


def _age(seconds: float) -> str:
    """Seconds are not counted, so that an idle list stays still."""
    return "now" if seconds < 60 else duration(seconds)


def _columns(cells: list[Line], width: int) -> Line:
    extras = [19, 6, 10, 11] if width >= 125 else []
    score_width = 19 if width >= 100 else 14
    flexible = width - (15 + score_width + 4) - sum(extras)
    run_width = min(44, flexible * 3 // 5)
    rooms = [run_width, 15, score_width, min(36, flexible - run_width), 5, *extras]
    columns = (fitted(cell, max(1, room - 1)) for cell, room in zip(cells, rooms, strict=False))
    return joined(columns, " ")
