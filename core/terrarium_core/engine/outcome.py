"""From a run's last score to the figures of its summary."""

from __future__ import annotations

from terrarium_core.log.events import overall_verdict
from terrarium_core.log.faults import is_limit
from terrarium_core.log.summary import Summary
from terrarium_core.log.tally import Tally
from terrarium_core.world.base import Reference

TOLERANCE = 1e-6


def summarise(summary: Summary, tally: Tally, reference: Reference | None = None) -> None:
    end = tally.end
    summary.digest, summary.events, summary.turns = tally.digest, tally.seq, tally.turns
    summary.faults = dict(tally.faults) or None
    if reference is not None:
        summary.optimum, summary.optimum_exact = reference.optimum, reference.exact
        summary.random_reward = reference.random_mean
    if (score := tally.score) is None:
        return
    summary.joint_reward, summary.agent_rewards = score.joint, score.agents or None
    summary.complete = score.complete and end is not None and not end.filled
    summary.filled = end.filled or None if end else None
    summary.details, summary.criteria = score.details or None, score.criteria or None
    summary.verdict = overall_verdict(score.criteria)
    if summary.verdict and (end is None or not all(map(is_limit, tally.faults))):
        summary.verdict = "UNDETERMINED"
    if reference is not None and end is not None:
        # What is left undecided can flatter a score, so compare the randomly filled one.
        joint = score.joint if end.filled_joint is None else end.filled_joint
        regret = reference.optimum - joint
        summary.regret = 0.0 if abs(regret) < TOLERANCE else regret
        headroom = reference.optimum - reference.random_mean
        if headroom > TOLERANCE:
            summary.normalized_score = 1 - summary.regret / headroom
