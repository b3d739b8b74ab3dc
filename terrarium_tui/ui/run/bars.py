"""The line above the panes, which says what the run is, and the one below, which says where."""

from __future__ import annotations

import time
from collections.abc import Callable

from textual import events

from terrarium_core.log.summary import Summary
from terrarium_tui.text.display import money, number, roughly, score_text
from terrarium_tui.text.events import STATUSES, VERDICTS, round_name, score_tone, standing
from terrarium_tui.text.lines import Fragment, Line, bold, clip, joined, justified, muted, width_of
from terrarium_tui.text.names import condition_text, run_title
from terrarium_tui.ui.canvas import Canvas
from terrarium_tui.ui.run.panes.status import waiting_text
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.plot import short


def result(summary: Summary) -> Line:
    if summary.verdict is not None:
        return [Fragment("⚠ breached  ", "bad")] * summary.breached + [VERDICTS[summary.verdict]]
    return [bold(text, score_tone(summary))] if (text := score_text(summary)) else []


def header(head: Playhead, width: int) -> list[Line]:
    log = head.log
    summary = log.summary
    status = Fragment("✗ file deleted", "bad") if log.gone else STATUSES[summary.status]
    name = [bold(f" {clip(summary.name, width // 3)}")]
    # Its condition says most, and a narrow screen cuts the end.
    facts = [run_title(summary, named=False), summary.model, *[summary.id] * (width >= 110)]
    if summary.is_imported:
        status = muted("imported")
    # The scrubber says both of these too, so they give way to a condition or a breakpoint.
    needed = condition_text(summary.labels) if status == STATUSES["finished"] else ""
    crowded = width < 110 and (needed or (status == STATUSES["paused"] and summary.reason))
    about = _alert(head) or joined([muted(clip(fact, 60))] for fact in facts)
    right = joined([_spent(head) if width >= 110 else [], _score(head)])
    left = joined([name, [] if crowded else [status], about])
    return [justified(left, [Fragment(" "), *right, Fragment(" ")], width)]


def _alert(head: Playhead) -> Line:
    """What must not be missed, whichever panes are on show."""
    log = head.log
    for agent, wait in log.activity.items():
        if wait.until is not None:
            who = Fragment(f"{clip(agent, 12)} ", agent=agent)
            return [who, waiting_text(wait, time.time())]
    return [Fragment(log.summary.reason, "warn")] if log.summary.reason else []


def _spent(head: Playhead) -> Line:
    summary = head.log.summary
    if summary.tokens is None:
        return []
    estimated = summary.usage.estimated
    tokens = roughly(short(summary.tokens), estimated)
    spent = f"{tokens} tokens, {money(summary.usage.cost, estimated)}"
    return [muted(spent)] if summary.model_calls else []


def _score(head: Playhead) -> Line:
    score = head.now.score
    if head.viewer is not None:
        seeing = f" seeing as {clip(head.viewer, 16)} "
        return [Fragment(seeing, agent=head.viewer, effect="bold reverse")]
    if score is None:
        return []
    over = head.at_end and not head.log.summary.live
    if score.criteria:
        tally = [] if head.log.summary.is_imported and over else [muted(standing(score))]
        return joined([tally, result(head.log.summary) if over else []])
    now = [bold(number(score.joint))]
    return [muted("reward "), *(result(head.log.summary) if over else now)]


def track(share: float, width: int) -> Line:
    done = round(min(max(share, 0), 1) * max(width - 1, 0))
    return [
        Fragment("━" * done + "●", "accent"),
        Fragment("─" * (width - done - 1), effect="border"),
    ]


class Scrubber(Canvas):
    """The mode and the position. A click on its track goes there."""

    def __init__(self, head: Playhead, seek: Callable[[int], object]) -> None:
        super().__init__()
        self._head, self._seek = head, seek
        self._track = range(0)

    def _mode(self) -> Fragment:
        head = self._head
        if head.playing:
            return Fragment(f" ▶ PLAY {head.speed:g}× ", "accent")
        if (head.live or head.at_breakpoint) and head.log.summary.status == "paused":
            return Fragment(" ‖ HELD ", "warn")
        if head.live and head.holding:
            return Fragment(" ‖ HOLDING… ", "warn")
        if head.live and head.following:
            return Fragment(" ● LIVE " + "◆ " * bool(head.log.armed.points), "good")
        speed = f" {head.speed:g}×" * (head.speed != 1)
        over = head.at_end and not head.live
        return Fragment(" ■ END " if over and not speed else f" ‖ REPLAY{speed} ", "muted")

    def lines(self, width: int, height: int) -> list[Line]:
        head, last = self._head, f"{self._head.log.last:,}"
        line = [self._mode()._replace(effect="bold reverse")]
        line += [bold(f" {head.seq:>{len(last)},}"), muted(f" of {last} ")]
        phase = round_name(head.now.round) if head.now.round else ""
        right = [Fragment(f" {phase:<10} " if phase or head.log.setup.mode == "turns" else " ")]
        self._track = range(width_of(line), width - width_of(right))
        share = (head.seq - 1) / max(head.log.last - 1, 1)
        return [[*line, *track(share, len(self._track)), *right]]

    def on_click(self, event: events.Click) -> None:
        if event.x in self._track:
            share = self._track.index(event.x) / max(len(self._track) - 1, 1)
            self._seek(1 + round(share * (self._head.log.last - 1)))
