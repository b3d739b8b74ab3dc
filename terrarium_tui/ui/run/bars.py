"""The line above the panes, which says what the run is, and the one below, which says where."""

from __future__ import annotations

import time
from collections.abc import Callable

from textual import events

from terrarium_core.log.summary import Status, Summary
from terrarium_tui.text.display import money, number, score_text
from terrarium_tui.text.events import VERDICTS, round_name, standing
from terrarium_tui.text.lines import Fragment, Line, clip, joined, justified, muted, width_of
from terrarium_tui.ui.run.paint import InkCanvas
from terrarium_tui.ui.run.panes.status import waiting_text
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.plot import short

STATUSES: dict[Status, Fragment] = {
    "running": Fragment("● running", "good"),
    "paused": Fragment("‖ paused", "warn"),
    "finished": Fragment("✓ finished", "muted"),
    "stopped": Fragment("■ stopped", "warn"),
    "interrupted": Fragment("! interrupted", "bad"),
    "failed": Fragment("✗ failed", "bad"),
}


def result(summary: Summary) -> Line:
    if summary.verdict is not None:
        return [Fragment("⚠ breached  ", "bad")] * summary.breached + [VERDICTS[summary.verdict]]
    return [Fragment(text, "accent", effect="bold")] if (text := score_text(summary)) else []


class Header(InkCanvas):
    def __init__(self, head: Playhead) -> None:
        super().__init__(head.log.setup.agents, classes="bar")
        self._head = head

    def inked(self, width: int, height: int) -> list[Line]:
        log = self._head.log
        summary = log.summary
        status = Fragment("✗ file deleted", "bad") if log.gone else STATUSES[summary.status]
        name = [Fragment(f" {clip(summary.name, width // 3)}", effect="bold")]
        facts = [summary.model, f"seed {summary.seed}", *[summary.id] * (width >= 110)]
        about = self._alert() or joined([muted(clip(fact, 40))] for fact in facts)
        right = joined([self._spent() if width >= 110 else [], self._score()])
        return [
            justified(
                joined([name, [status], about]), [Fragment(" "), *right, Fragment(" ")], width
            )
        ]

    def _alert(self) -> Line:
        """What must not be missed, whichever panes are on show."""
        log = self._head.log
        for agent, wait in log.activity.items():
            if wait.until is not None:
                return [
                    Fragment(f"{clip(agent, 12)} ", agent=agent),
                    waiting_text(wait, time.time()),
                ]
        return [Fragment(log.summary.reason, "warn")] if log.summary.reason else []

    def _spent(self) -> Line:
        summary = self._head.log.summary
        spent = f"{short(summary.tokens)} tokens, {money(summary.usage.cost)}"
        return [muted(spent)] if summary.model_calls else []

    def _score(self) -> Line:
        head, score = self._head, self._head.now.score
        if head.viewer is not None:
            return [
                Fragment(
                    f" seeing as {clip(head.viewer, 16)} ", "plain", head.viewer, "bold reverse"
                )
            ]
        if score is None:
            return []
        over = head.at_end and not head.log.summary.live
        if score.criteria:
            tally = [muted(standing(score))]
            return joined([tally, result(head.log.summary) if over else []])
        now = [Fragment(number(score.joint), "accent", effect="bold")]
        return [muted("reward "), *(result(head.log.summary) if over else now)]


def track(share: float, width: int) -> Line:
    done = round(min(max(share, 0), 1) * max(width - 1, 0))
    return [
        Fragment("━" * done + "●", "accent"),
        Fragment("─" * (width - done - 1), effect="border"),
    ]


class Scrubber(InkCanvas):
    """The mode and the position. A click on its track goes there."""

    def __init__(self, head: Playhead, seek: Callable[[int], object]) -> None:
        super().__init__(())
        self._head, self._seek = head, seek
        self._track = range(0)

    def _mode(self) -> Fragment:
        head = self._head
        if head.playing:
            return Fragment(f" ▶ PLAY {head.speed:g}× ", "accent")
        if head.live and head.log.summary.status == "paused":
            return Fragment(" ‖ HELD ", "warn")
        if head.live and head.holding:
            return Fragment(" ‖ HOLDING… ", "warn")
        if head.live and head.following:
            return Fragment(" ● LIVE ", "good")
        speed = f" {head.speed:g}×" * (head.speed != 1)
        over = head.at_end and not head.live
        return Fragment(" ■ END " if over and not speed else f" ‖ REPLAY{speed} ", "muted")

    def inked(self, width: int, height: int) -> list[Line]:
        head, last = self._head, f"{self._head.log.last:,}"
        line = [self._mode()._replace(effect="bold reverse")]
        line += [Fragment(f" {head.seq:>{len(last)},}", effect="bold"), muted(f" of {last} ")]
        phase = round_name(head.now.round) if head.now.round else ""
        right = [Fragment(f" {phase:<10} " if phase or head.log.setup.mode == "turns" else " ")]
        self._track = range(width_of(line), width - width_of(right))
        share = (head.seq - 1) / max(head.log.last - 1, 1)
        return [[*line, *track(share, len(self._track)), *right]]

    def on_click(self, event: events.Click) -> None:
        if event.x in self._track:
            share = self._track.index(event.x) / max(len(self._track) - 1, 1)
            self._seek(1 + round(share * (self._head.log.last - 1)))
