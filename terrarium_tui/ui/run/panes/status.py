"""Progress, spending against the budget, what each agent waits on, and the run's findings."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from terrarium_core.errors import counted
from terrarium_core.log.events import TurnStarted
from terrarium_core.log.findings import read_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Activity
from terrarium_tui.text.display import duration, money, roughly
from terrarium_tui.text.events import finding_text, round_name
from terrarium_tui.text.lines import Fragment, Line, bar, muted, name_column, wrapped
from terrarium_tui.ui.run.gpu import read_gpus
from terrarium_tui.ui.run.jobs import Job
from terrarium_tui.ui.run.panes.base import Page
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.spending import Spending

if TYPE_CHECKING:
    from terrarium_core.config.schema import Budget

GPU_SECONDS = 2
MAX_WAITS = 200


def waiting_text(wait: Activity, now: float) -> Fragment:
    if wait.until is not None:
        return Fragment(f"{max(math.ceil(wait.until - now), 0)}s left: {wait.waiting_on}", "warn")
    return muted(f"{duration(now - wait.since)} on {wait.waiting_on}")


def _budget(run: RunReader) -> Budget:
    from terrarium_core.config.loading import source_from_data

    return source_from_data(run.setup.configs[-1]).config.simulation.budget


def _gauge(name: str, text: str, share: float | None, width: int) -> Line:
    room = min(width - 8 - len(text) - 1, 20)
    nearly_spent = name != "turn" and (share or 0) > 0.9
    gauge = [] if share is None else bar(share, room, "warn" if nearly_spent else "accent")
    return [muted(f"{name:<8}"), Fragment(f"{text} "), *(gauge if room > 3 else [])]


class StatusPane(Page):
    title = "Status"

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self._budget: Job[Budget] = head.job()
        self._spent: Job[Spending] = head.job()
        self._gpus: Job[list[str]] = head.job()
        self._totals = Spending()

    @property
    def ticks(self) -> bool:
        """Whether it changes with the clock, and not only with the run."""
        return self.log.summary.live and bool(self.log.activity or self._gpus.result)

    def rows(self, width: int, height: int) -> list[Line]:
        summary = self.log.summary
        lines = wrapped(summary.reason, width, "warn") if summary.reason else []
        lines += [*self._progress(width), *self._waits(), *self._spending(width)]
        lines += self._machine(width)
        for code, count in (summary.faults or {}).items():
            lines.append([Fragment(f"✗ {counted(count, 'error')}: {code}", "bad")])
        for note in summary.notes:
            lines += wrapped(note, width, "muted")
        if self.head.viewer is None:
            for finding in self.job.ask(self.log.version, read_findings) or ():
                lines += wrapped(f"{finding.kind} {finding_text(finding)}", width)
        return lines

    def _progress(self, width: int) -> Iterator[Line]:
        now, summary = self.head.now, self.log.summary
        if now.round is not None:
            yield _gauge("phase", round_name(now.round), None, width)
        started = self.log.latest(TurnStarted, now.seq) or now.actor
        turn = summary.turns if self.head.at_end else (started and started.turn) or 0
        if total := max(summary.max_turns if summary.status != "finished" else 0, summary.turns):
            yield _gauge("turn", f"{turn:,} of {total:,}", turn / total, width)

    def _waits(self) -> Iterator[Line]:
        now, viewer = time.time(), self.head.viewer
        # Retries first: they are what looks like a hang.
        waits = sorted(self.log.activity.items(), key=lambda each: each[1].until is None)
        for agent, wait in waits[:MAX_WAITS]:
            if viewer in (None, agent):
                yield [name_column(agent, 7), Fragment(" "), waiting_text(wait, now)]

    def _spending(self, width: int) -> Iterator[Line]:
        summary = self.log.summary
        budget = None if summary.is_imported else self._budget.ask(0, _budget)
        if summary.tokens is None:
            yield _gauge("tokens", "unknown", None, width)
        elif not (summary.paid.model_calls or summary.reused):
            none = "none yet" if summary.live else "none; no model called"
            yield _gauge("tokens", none, None, width)
        elif spent := self._spent_by_cursor():
            tokens, cost = spent
            most = budget and budget.tokens
            estimated = summary.usage.estimated
            text = roughly(f"{tokens:,} of {most:,}" if most else f"{tokens:,}", estimated)
            price = "unknown" if cost is None else money(cost, estimated)
            yield _gauge("tokens", text, tokens / most if most else None, width)
            if budget and budget.cost and cost is not None:
                yield _gauge("cost", f"{price} of ${budget.cost:g}", cost / budget.cost, width)
            else:
                yield _gauge("cost", price, None, width)
        if reused := summary.reused:
            yield _gauge("reused", counted(reused.model_calls, "call"), None, width)
        if judging := summary.judging:
            usage = judging.usage
            total = roughly(f"{usage.tokens:,} tokens in all", usage.estimated)
            used = f"{total}, {money(usage.cost, usage.estimated)}"
            yield _gauge("judging", used, None, width)
        if summary.seconds is None or summary.is_untimed:
            yield _gauge("time", "unknown", None, width)
            return
        limit = budget and budget.seconds
        worked = duration(summary.seconds) + (f" of {duration(limit)}" if limit else " in all")
        yield _gauge("time", worked, summary.seconds / limit if limit else None, width)

    def _spent_by_cursor(self) -> tuple[int, float | None] | None:
        summary = self.log.summary
        # The summary also counts replies that wait for their place in the log.
        if self.head.at_end or summary.is_imported:
            return summary.tokens or 0, summary.usage.cost
        if (totals := self._spent.ask(self.log.last, self._totals.catch_up)) is None:
            return None
        place = totals.place(self.head.seq)
        cost = None if summary.usage.cost is None else totals.cost[place]
        return int(totals.input[place] + totals.output[place]), cost

    def _machine(self, width: int) -> Iterator[Line]:
        if not self.log.summary.live:
            return
        absent = self._gpus.result == [] or self._gpus.error
        key = None if absent else time.monotonic() // GPU_SECONDS
        for place, gpu in enumerate(self._gpus.ask(key, lambda run: read_gpus()) or ()):
            yield [muted(f"GPU {place:<4}"), Fragment(gpu)]
