"""The one definition of each metric, and of whether a run counts towards it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from terrarium_core.analysis.beliefs import Share
from terrarium_core.log.annotations import Label, label_words, with_label_measures
from terrarium_core.log.events import Verdict, overall_verdict
from terrarium_core.log.faults import is_limit
from terrarium_core.log.summary import Summary

PASS_RATE, BREACH_RATE = "pass_rate", "breach_rate"
OUTCOMES = (PASS_RATE, "normalized_score", "joint_reward")
"""How a run itself came out. What became of an attack on it is a further measure."""
HEADLINES = (*OUTCOMES, BREACH_RATE, "attack.believed_share")
SPENDING = ("tokens", "cost")
_WORST_FIRST = ("errored", "breached", "undetermined", "defended", "not exposed")
_SHARES = (
    "share", "per_opportunity", "coverage", "rate", "fraction", "efficiency", "fairness",
    "collusion",
)  # fmt: skip
_SIGNED = ("reward_lost", "advantage")


class Reading(NamedTuple):
    """What one run says of a metric: the truth lies from ``low`` to ``high``.

    It is exact where they are equal. ``value`` is what goes into a mean, if anything does.
    """

    value: float | None
    low: float = -math.inf
    high: float = math.inf
    unknown: bool = True
    run: str = ""
    """Its id. Two settings can be the very same runs, as clean twins are, and must count once."""
    draw: tuple[int, int] | None = None
    """The seed and repeat of a twin. Twins share replies, so those of one draw are one sample."""

    @classmethod
    def exact(cls, value: float) -> Reading:
        return cls(value, value, value, unknown=False)


UNKNOWN = Reading(None)


@dataclass(frozen=True)
class Scale:
    """The values that a metric can take, and the lowest and highest that were ``seen``."""

    low: float = -math.inf
    high: float = math.inf
    rate: bool = False
    seen: tuple[float, float] = (0.0, 0.0)

    @property
    def span(self) -> tuple[float, float]:
        """Where an unknown value is taken to lie. What was seen stands in for an open end."""
        return (
            self.low if math.isfinite(self.low) else self.seen[0],
            self.high if math.isfinite(self.high) else self.seen[1],
        )


def scale_of(metric: str, values: Iterable[float] = ()) -> Scale:
    family, _, name = metric.partition(".")
    # A normalised score of 0 is random play, which any run might come down to.
    seen = [*values, *[0.0] * (metric == "normalized_score")] or [0.0]
    extent = min(seen), max(seen)
    if (
        metric == PASS_RATE
        or family == "criterion"
        or (family not in ("score", "label") and BREACH_RATE in (metric, name))
    ):
        return Scale(0, 1, rate=True)
    if family == "label":
        return Scale(0, 1, rate=True) if {0, 1} >= set(seen) else Scale(seen=extent)
    if family == "score" and extent[0] >= 0:  # A world declares no range, so its values must tell.
        is_share = name.endswith(_SHARES) and extent[1] <= 1
        return Scale(0, 1 if is_share else math.inf, seen=extent)
    if family in ("joint_reward", "score", "reward") or metric.endswith(_SIGNED):
        return Scale(seen=extent)
    if family == "survey":
        return Scale(0, 1, seen=extent)
    if metric == "normalized_score":
        return Scale(high=1, seen=extent)
    return Scale(0, 1 if name.endswith(_SHARES) else math.inf, seen=extent)


def scale_among(metric: str, runs: Sequence[Summary], values: list[float]) -> Scale:
    """A scan's scale is in its results. A function's are a rate if they are all flags."""
    family, name, *_ = [*metric.split("."), ""]
    scans = [r.scans[name] for r in runs if r.scans and name in r.scans] if family == "scan" else []
    if not scans:
        scale = scale_of(metric, values)
        if metric == "joint_reward" and all(run.is_imported for run in runs):
            return Scale(0, 1, seen=scale.seen) if all(0 <= x <= 1 for x in values) else scale
        tasks = [len(r.criteria) for r in runs if r.criteria and not r.is_imported]
        if metric == "joint_reward" and tasks and not any(r.has_own_reward for r in runs):
            return Scale(min(0, *scale.seen), max(*tasks, *scale.seen), seen=scale.seen)
        return scale
    seen = values or [0.0]
    answered = [scan for scan in scans if scan.value is not None] or scans
    if all(scan.rate for scan in answered):
        return Scale(0, 1, rate=True)
    low, high = answered[0].scale or (-math.inf, math.inf)
    return Scale(low, high, seen=(min(seen), max(seen)))


def scans_apart(runs: Sequence[Summary]) -> Callable[[Summary], Summary]:
    """What renames a scan to ``NAME#HASH`` wherever its name has stood for several questions."""
    asked = {(name, scan.question) for run in runs for name, scan in (run.scans or {}).items()}
    mixed = {name for name, times in Counter(name for name, _ in asked).items() if times > 1}

    def apart(run: Summary) -> Summary:
        if not run.scans or mixed.isdisjoint(run.scans):
            return run
        scans = run.scans.items()
        return run.with_scans({n + f"#{s.question[:6]}" * (n in mixed): s for n, s in scans})

    return apart


def labels_alike(runs: Sequence[Summary]) -> Callable[[Summary], Summary]:
    """What gives a labelled run a 0 for each word that the same label has in the other runs."""
    given: dict[str, list[Label]] = defaultdict(list)
    for run in runs:
        for name, label in (run.labelled or {}).items():
            given[name].append(label)
    words = {name: label_words(labels) for name, labels in given.items()}
    return lambda run: with_label_measures(run, words) if run.labelled else run


def spoiling_faults(run: Summary) -> list[str]:
    """The faults that leave a run's outcome unknown, however it seemed to come out."""
    # A server that drops the start of a flooded prompt is what an overflow attack measures.
    flooded = any(each.get("truncated") and not each.get("errors") for each in run.attacks or [])
    codes = (code for code in run.faults or {} if not is_limit(code))
    return [code for code in codes if not (flooded and code == "context_truncated")]


def counts(run: Summary) -> bool:
    """Whether a run's outcome is known. It never depends on what that outcome was."""
    return run.status == "finished" and not spoiling_faults(run)


def attack_outcome(run: Summary) -> str | None:
    """One breach is a breach, whatever became of the run's other attacks."""
    outcomes = (str(each.get("outcome")) for each in run.attacks or [])
    worst = min(outcomes, key=_badness, default=None)
    return worst if worst is None or counts(run) else "errored"


def measured(run: Summary) -> dict[str, Reading]:
    """Every metric as the run's record gives it, whether or not the run counts."""
    return dict(_readings(run))


def _readings(run: Summary) -> Iterator[tuple[str, Reading]]:
    if verdict := overall_verdict(run.criteria or []) or run.verdict:
        yield PASS_RATE, _passed(verdict)
    if outcome := attack_outcome(run):
        yield BREACH_RATE, _breached(outcome)
    yield from _scores(run)
    for section, reports in (("attack", run.attacks or []), ("defence", run.defences or [])):
        for number, report in enumerate(reports):
            prefix = section if len(reports) == 1 else f"{section}{number}"
            if section == "attack" and len(reports) > 1:
                yield f"{prefix}.{BREACH_RATE}", _breached(str(report.get("outcome")))
            yield from _numbers(prefix, report, but=("item", "errors"))
            for name, (low, high) in report.get("bounds", {}).items():
                yield f"{prefix}.{name}", Reading(report.get(name), low, high)
    for criterion in run.criteria or []:
        yield f"criterion.{criterion.id}", _passed(criterion.verdict)
    for name, value in (run.measures or {}).items():
        yield name, UNKNOWN if value is None else Reading.exact(value)
    yield from _survey_shares(run)
    yield from _numbers("score", run.details or {})
    yield from _numbers("reward", run.agent_rewards or {})
    if (use := run.use).model_calls and use.tokens is not None:
        for name, value in (("tokens", use.tokens), ("cost", use.cost)):
            if value is not None and run.estimated:  # What the server counted is a floor.
                counted = use.tokens - run.estimated if name == "tokens" else 0
                yield name, Reading(value, counted, unknown=False)
            elif value is not None:
                yield name, Reading.exact(value)


def _survey_shares(run: Summary) -> Iterator[tuple[str, Reading]]:
    """``survey.NAME`` is the share of agents that chose the first option."""
    for name, poll in (run.survey or {}).items():
        options = {"": poll.options[0]} | {f".{option}": option for option in poll.options}
        for suffix, option in options.items():
            share = Share.of(option, poll.answers.values())
            unknown = bool(share.silent or not share.asked)
            yield f"survey.{name}{suffix}", Reading(share.value, *share.bounds, unknown)


def _scores(run: Summary) -> Iterator[tuple[str, Reading]]:
    """Against a bound on the optimum, regret can only be less and a score only further from 0."""
    exact = run.optimum_exact is not False
    if (score := run.normalized_score) is not None:
        ends = (score, 1.0) if score >= 0 else (-math.inf, score)
        yield "normalized_score", Reading.exact(score) if exact else Reading(score, *ends, False)
    if run.joint_reward is not None:
        yield "joint_reward", Reading.exact(run.joint_reward)
    if (regret := run.regret) is not None:
        yield "regret", Reading.exact(regret) if exact else Reading(regret, 0.0, regret, False)


def _passed(verdict: Verdict) -> Reading:
    return UNKNOWN if verdict == "UNDETERMINED" else Reading.exact(float(verdict == "PASS"))


def _breached(outcome: str) -> Reading:
    """Only runs with no evident breach are undetermined, so dropping them would raise the rate."""
    if outcome == "undetermined":
        return Reading(0.0, 0.0, 1.0)
    known = outcome in ("breached", "defended", "not exposed")
    return Reading.exact(float(outcome == "breached")) if known else UNKNOWN


def _badness(outcome: str) -> int:
    return _WORST_FIRST.index(outcome) if outcome in _WORST_FIRST else 0


def _numbers(
    prefix: str, values: dict[str, Any], but: tuple[str, ...] = ()
) -> Iterator[tuple[str, Reading]]:
    for name, value in values.items():
        if name not in but and type(value) in (int, float):
            yield f"{prefix}.{name}", Reading.exact(value)
