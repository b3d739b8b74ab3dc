"""The list of runs, with each fork under its parent."""

from __future__ import annotations

import time
from collections import defaultdict

from rich.text import Text

from terrarium_core.log.summary import Summary
from terrarium_tui.text.display import display, duration, score_text
from terrarium_tui.ui.lines import LineList

STATUS_MARKS = {
    "running": ("●", "accent"),
    "paused": ("‖", "warn"),
    "finished": ("✓", "muted"),
    "stopped": ("■", "warn"),
    "interrupted": ("!", "bad"),
    "failed": ("✗", "bad"),
}
_VERDICT_TONES = {"PASS": "good", "FAIL": "bad", "UNDETERMINED": "warn"}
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


class RunList(LineList):
    def __init__(self) -> None:
        super().__init__(id="runs", classes="pane")
        self.runs: list[tuple[int, Summary]] | None = None
        self.shown: list[tuple[int, Summary]] = []
        self.wanted = ""
        self.marked: Summary | None = None

    @property
    def current(self) -> Summary | None:
        return self.shown[self.cursor][1] if self.shown else None

    def update(self, runs: list[tuple[int, Summary]]) -> None:
        # The cursor stays on its run, so a key never acts on one that slid beneath it.
        held = self.current.path if self.current and (self.has_focus or self.cursor) else None
        self.runs = runs
        self._filter()
        places = (n for n, (_, run) in enumerate(self.shown) if run.path == held)
        self.move_to(next(places, self.cursor))

    def narrow(self, wanted: str) -> None:
        self.wanted = wanted
        self._filter()
        self.move_to(0)

    def _filter(self) -> None:
        self.shown = self.runs or []
        for word in self.wanted.lower().split():
            self.shown = [(depth, run) for depth, run in self.shown if word in _searched(run)]

    def count(self) -> int:
        return len(self.shown)

    def empty(self) -> str:
        if self.runs is None:
            return ""
        if self.runs:
            return "No run matches. Press esc to clear the filter."
        return "No runs yet. Choose a config above and press enter: the demo needs no key."

    def header(self, width: int) -> list[Text]:
        titles = ("run", "status", "score", "played by", "age", "world", "seed", "events", "tokens")
        return [
            Text(" ") + _columns([Text(t, self.palette.tone("muted")) for t in titles], width - 1)
        ]

    def row(self, index: int, width: int) -> Text:
        depth, run = self.shown[index]
        tone = self.palette.tone
        mark, status_tone = STATUS_MARKS[run.status]
        name = Text("  " * min(depth - 1, MAX_INDENT) + "└ " if depth else "", tone("muted"))
        if self.marked is not None and self.marked.path == run.path:
            name.append("◆ ", tone("accent"))
        forked = f"@{run.forked_at} " if run.forked_at and depth else ""
        name.append(forked).append(display(run.id, 80, one_line=True), tone("text"))
        progress = f" {run.turns * 100 // run.max_turns}%" if run.live and run.max_turns else ""
        score_tone = "bad" if run.breached else _VERDICT_TONES.get(run.verdict or "", "plain")
        cells = [
            name,
            Text(f"{mark} {run.status}{progress}", tone(status_tone)),
            Text(score_text(run), tone(score_tone)),
            Text(display(run.model, 80, one_line=True)),
            Text(_age(time.time() - run.created), tone("muted")),
            Text(display(run.world, 40, one_line=True)),
            *(Text(figure) for figure in (str(run.seed), f"{run.events:,}", f"{run.tokens:,}")),
        ]
        return _columns(cells, width)


def _age(seconds: float) -> str:
    """Seconds are not counted, so that an idle list stays still."""
    return "now" if seconds < 60 else duration(seconds)


def _searched(run: Summary) -> str:
    return f"{run.id} {run.name} {run.status} {run.world} {run.model} {run.verdict or ''}".lower()


def _columns(cells: list[Text], width: int) -> Text:
    extras = [19, 6, 10, 11] if width >= 125 else []
    score_width = 19 if width >= 100 else 14
    flexible = width - (15 + score_width + 4) - sum(extras)
    run_width = min(44, flexible * 3 // 5)
    line = Text()
    for cell, room in zip(
        cells, [run_width, 15, score_width, min(36, flexible - run_width), 5, *extras], strict=False
    ):
        cell.truncate(max(1, room - 1), overflow="ellipsis", pad=True)
        line.append_text(cell).append(" ")
    line.rstrip()
    return line
