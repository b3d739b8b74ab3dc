"""A run's summary as labelled facts, for ``show`` and for the lab's preview."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from terrarium_core.errors import counted
from terrarium_core.log.faults import is_limit
from terrarium_core.numerals import fixed
from terrarium_tui.text.display import (
    display,
    duration,
    number,
    place_text,
    spent_text,
    usage_text,
)

if TYPE_CHECKING:
    from terrarium_core.log.summary import Summary

VERDICT_MARKS = {"PASS": "✓", "FAIL": "✗", "UNDETERMINED": "?"}
AGENTS_SHOWN = 12
REASON_LINES_SHOWN = 100


def waiting_text(run: Summary) -> str:
    """The countdown comes first, since a narrow terminal cuts the end."""
    if not run.live or run.waiting_until is None:
        return ""
    left = duration(max(0.0, run.waiting_until - time.time()))
    return display(f"waiting {left} · {run.waiting}", 300, one_line=True)


def summary_facts(run: Summary) -> Iterator[tuple[str, str]]:
    if waiting := waiting_text(run):
        yield "now", waiting
    if run.reason:
        for place, line in enumerate(run.reason.splitlines()[:REASON_LINES_SHOWN]):
            yield "" if place else "reason", line
    yield "world", f"{run.world}, {place_text(run)}, {counted(run.agents, 'agent')}"
    yield "played by", run.model
    if run.parent:
        yield "forked", f"from {run.parent} at event {run.forked_at}"
    if run.tags:
        yield "tags", " ".join(run.tags)
    if run.verdict is not None:
        yield "verdict", run.verdict
        for each in run.criteria or []:
            detail = each.detail.replace("grade RUN", f"grade {run.id}")
            judged = " (judged by a model)" if each.family == "llm_judge" else ""
            yield "", f"{VERDICT_MARKS[each.verdict]} {each.id}{judged}: {detail}"
    if run.joint_reward is not None and (run.verdict is None or run.has_own_reward):
        yield from _reward_lines(run)
    for label, reports in (("attack", run.attacks), ("defence", run.defences)):
        for report in reports or []:
            yield label, str(report.get("headline", report))
    for name, poll in (run.survey or {}).items():
        tally = Counter(poll.answers.values())
        chosen = [f"{tally[option]:,} {option}" for option in poll.options if tally[option]]
        chosen += [f"{tally[None]:,} gave no answer"] * bool(tally[None])
        yield "survey", f"{name}: {', '.join(chosen) or 'no model played, so nobody was asked'}"
    for code, count in (run.faults or {}).items():
        if not (run.limits and is_limit(code)):
            yield "fault", f"{code}, {counted(count, 'time')}"
    if run.redrawn:
        yield "redrawn", f"{counted(run.redrawn, 'time')}, a reply was empty or abandoned"
    for limit, count in (run.limits or {}).items():
        yield "limit", f"{counted(count, 'turn')} met {limit}"
    spent = spent_text(run.tokens, run.cost, run.usage.estimated)
    calls = counted(run.model_calls, "model call") + f", {spent}" * bool(run.model_calls)
    took = "time unknown" if run.seconds is None or run.is_untimed else duration(run.seconds)
    unseen = run.tokens is None and not run.model_calls
    yield "work", f"{run.events:,} events, {spent if unseen else calls}, {took}"
    if reused := run.reused:
        saved = usage_text(reused.usage)
        yield "reused", f"{counted(reused.model_calls, 'call')}, which saved {saved}"
    if judging := run.judging:
        spent = usage_text(judging.usage)
        models = f" to {', '.join(judging.models)}" * bool(judging.models)
        yield "judging", f"{counted(judging.model_calls, 'call')}{models}, {spent}"
    if lost := run.paid.usage.lost_calls:
        yield "lost", f"{counted(lost, 'call')} in flight at a kill, counted above by estimate"
    if run.grade:
        yield "graded", f"again, by {run.grade.config or 'the config that it holds'}"
    yield from (("note", note) for note in run.notes)
    if run.code:
        played = (
            f"{c.version} from event {c.at}" if len(run.code) > 1 else c.version for c in run.code
        )
        yield "code", ", then ".join(played)
    yield "digest", run.digest
    yield "file", run.path


def _reward_lines(run: Summary) -> Iterator[tuple[str, str]]:
    filled = f", {run.filled} filled at random" if run.filled else ""
    yield (
        "reward",
        number(run.joint_reward or 0) + ("" if run.complete else f" (incomplete{filled})"),
    )
    if run.optimum is not None:
        most, least = ("", "") if run.optimum_exact else ("at most ", "at least ")
        figures = [f"{most}{number(run.optimum)}", f"random play {number(run.random_reward or 0)}"]
        if run.regret is not None:
            figures.append(f"regret {most}{number(run.regret)}")
        if run.normalized_score is not None:
            # A looser bound shrinks the score towards 0, from either side.
            side = most if run.normalized_score < 0 else least
            figures.append(f"normalised score {side}{fixed(run.normalized_score)}")
        yield "optimum", "; ".join(figures)
    if rewards := list((run.agent_rewards or {}).items()):
        shown = [f"{agent} {number(reward)}" for agent, reward in rewards[:AGENTS_SHOWN]]
        yield "agents", ", ".join(shown) + ", …" * (len(rewards) > AGENTS_SHOWN)
