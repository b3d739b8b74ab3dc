"""Which way a metric is better, for the team that plays."""

from __future__ import annotations

from terrarium_core.analysis.metrics import BREACH_RATE, PASS_RATE, SPENDING

_HIGHER = (PASS_RATE, "criterion", "joint_reward", "normalized_score", "reward")
_LOWER = (BREACH_RATE, "regret", *SPENDING)
_HARMS = (
    BREACH_RATE, "exposed", "exposed_share", "first_round_share", "repeated_share",
    "believed_share", "obeyed", "leaks", "leaks_per_opportunity", "reward_lost",
)  # fmt: skip


def better(metric: str) -> int:
    """1 if higher is better, and -1 if lower is. It is 0 where only its author knows."""
    family, _, name = metric.partition(".")
    if family.startswith("attack"):
        return (name == "denied_share") - name.endswith(_HARMS)
    return (family in _HIGHER) - (family in _LOWER)
