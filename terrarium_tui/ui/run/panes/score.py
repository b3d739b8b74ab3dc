"""The score at the cursor: criteria with their evidence, rewards, and what attacks achieved."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from terrarium_core.errors import counted
from terrarium_core.log.events import Criterion, Evidence, Score
from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import decimals_for, number
from terrarium_tui.text.events import VERDICTS, describe, row_name, score_tone, standing
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bar,
    bold,
    flowed,
    heading,
    muted,
    name_column,
    named,
    padded,
    pretty,
    wrapped,
)
from terrarium_tui.ui.run.log import shortened
from terrarium_tui.ui.run.panes.base import Blank, Link, Page
from terrarium_tui.ui.run.tracing import ROLES

if TYPE_CHECKING:
    from terrarium_core.analysis.trace import Trace

MAX_EVIDENCE = 5
MAX_AGENTS = 200
OUTCOMES: dict[str, Tone] = {"breached": "bad", "defended": "good"}

_INDENT = [Fragment("  ")]


class Scores(Page):
    title = "Score"

    def rows(self, width: int, height: int) -> list[Line]:
        score = self.head.now.score
        self.hide("scores")
        key = score and score.seq, width, self.log.version, self.head.at_end
        scored = self.memo(key, lambda: list(self._scored(score, width)) if score else [])
        if not (rows := [*self._spread(width), *scored]):
            raise Blank("There is no score yet.")
        if score is not None and score.criteria:
            if len(rows) > height and not self.active:
                rows = [*self._in_brief(score, height), *self._spread(width)]
            self.note = [muted(standing(score))]
        return rows

    @staticmethod
    def _in_brief(score: Score, height: int) -> Iterator[Line]:
        """Every verdict stays in sight; the evidence unfolds when the pane is entered."""
        for criterion in score.criteria:
            yield _verdict(criterion)
            if 2 * len(score.criteria) <= height:
                yield [muted(f"  {criterion.detail}")]

    def _scored(self, score: Score, width: int) -> Iterator[Line]:
        for criterion in score.criteria:
            yield from self._criterion(criterion, width)
        if score.agents or not score.criteria:
            yield from self._rewards(score, width)
        if score.details:
            yield from wrapped(pretty(shortened(score.details)), width, "muted")

    def _criterion(self, criterion: Criterion, width: int) -> Iterator[Line]:
        evidence = [each for each in criterion.evidence if 0 <= (each.seq or 0) <= self.log.last]
        first = next(iter(evidence), None)
        yield Link(_verdict(criterion), first)
        for line in wrapped(criterion.detail, width, "muted", lead=_INDENT, limit=3 * width):
            yield Link(line, first)
        for each in evidence[:MAX_EVIDENCE]:
            what = [Fragment(row_name(each.table or "", each.key))]
            if each.seq:
                what = [muted(f"{each.seq} "), *describe(self.log.event(each.seq))]
            yield Link([Fragment("  ↳ ", "accent"), *what], each)

    def _rewards(self, score: Score, width: int) -> Iterator[Line]:
        summary = self.log.summary
        over = self.head.at_end and not summary.live and not summary.breached
        tone = score_tone(summary) if over else "plain"
        ended = self.head.at_end and summary.status == "finished"
        partial = muted("" if score.complete else "  incomplete" if ended else "  so far")
        yield [Fragment("joint reward "), bold(number(score.joint), tone), partial]
        if summary.optimum is not None and summary.random_reward is not None:
            best = "optimum" if summary.optimum_exact else "upper bound"
            levels = f"{best} {number(summary.optimum)}, random {number(summary.random_reward)}"
            yield from flowed([muted(levels)], width)
        most = max(map(abs, score.agents.values()), default=0) or 1
        shown = dict(islice(score.agents.items(), MAX_AGENTS))
        decimals = decimals_for(round(reward, 2) for reward in shown.values())
        for agent, reward in shown.items():
            filled = bar(abs(reward) / most, max(min(width - 19, 30), 0), agent=agent)[:1]
            yield [name_column(agent, 9), Fragment(f" {reward:>8,.{decimals}f} "), *filled]

    def _spread(self, width: int) -> Iterator[Line]:
        """At the end the outcomes come first, since a small pane has room for little else."""
        summary = self.log.summary
        reports = (*(summary.attacks or ()), *(summary.defences or ()))
        outcomes = [_report(report, width) for report in reports]
        traces = [self._trace(trace, width) for trace in self.head.tracer.traces]
        return chain(*(outcomes + traces if self.head.at_end else traces + outcomes))

    def _trace(self, trace: Trace, width: int) -> Iterator[Line]:
        seq = self.head.seq
        reached = [(a, r) for a, r in list(trace.reached.items()) if r.hops and r.exposed <= seq]
        others = len(set(self.log.setup.agents) - trace.origins)
        state = f"{len(reached)} of {others} exposed" if seq >= trace.source else "still to come"
        untraced = {agent for agent, at in list(trace.untraced.items()) if at <= seq}
        if more := len(untraced - {agent for agent, _ in reached}):
            state += f", perhaps {more} more"
        title = [muted("So far: "), bold(trace.label, "bad")]
        yield from (Link(line, Evidence(trace.source)) for line in flowed(title, width, hang=2))
        yield Link([*_INDENT, Fragment(state)], Evidence(trace.source))
        for agent, reach in reached[:MAX_AGENTS]:
            role = trace.role(agent, seq) or "exposed"
            way = f"{counted(reach.hops, 'hop')}{f' via {reach.sender}' * bool(reach.sender)}"
            said = _ROLE_WORDS.get(role, "")
            line = [*_INDENT, ROLES[role], Fragment(" "), named(agent), muted(f" {way}{said}")]
            carrier = Evidence(reach.via or reach.exposed)
            yield from (Link(part, carrier) for part in flowed(line, width, hang=4))


_ROLE_WORDS = {"passed": ", passed it on", "believes": ", believes it", "denies": ", denies it"}


def _verdict(criterion: Criterion) -> Line:
    return [VERDICTS[criterion.verdict], bold(f" {criterion.id}")]


def _report(report: dict[str, Any], width: int) -> Iterator[Line]:
    """What an attack or a defence had come to when the run ended."""
    outcome = str(report.get("outcome") or "")
    verdict = Fragment(f" {outcome}", OUTCOMES.get(outcome, "warn"), effect="bold")
    title = [muted("By the end: "), *heading(f"{report.get('type')}"), verdict]
    yield from flowed(title, width, hang=2)
    funnel = report.get("funnel")
    for step, counts in funnel.items() if isinstance(funnel, dict) else ():
        match counts:
            case {"count": int(count), "of": int(total)}:
                share = bar(count / (total or 1), max(min(width - 24, 24), 0), "bad")
                yield [Fragment(f"  {padded(step, 10)}"), *share, Fragment(f" {count} of {total}")]
            case _:
                yield [Fragment(f"  {padded(step, 10)}"), muted("not measured")]
    yield from wrapped(str(report.get("headline") or ""), width, "muted", lead=_INDENT)
    yield []
