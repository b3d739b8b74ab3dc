"""What each code of an ``error`` event means for the figures. This is the only place that says."""

from __future__ import annotations

LIMITS = {
    "output_limit": "max_tokens",
    "context_overflow": "context window",
    "reply_limit": "user.max_replies",
    "program_cut_off": "max_tokens",
    "program_max_calls": "max_calls",
    "program_max_seconds": "max_seconds",
}
"""The codes of limits that the experimenter chose, with their names. Such a run counts."""

GARBLED = {"unparsed_tool_call", "reply_too_large", "runaway_reply"}
"""The model did answer, in a form that could not be used."""

LASTING = {
    "context_truncated",
    "external_timeout",
    "monitor_undecided",
    "outside_left",
    "outside_timeout",
    "program_crashed",
    "program_hung",
    "program_rejected",
    "program_too_large",
    "refused_by_service",
    "reply_too_large",
    "request_too_large",
    "runaway_reply",
    "unparsed_tool_call",
    "user_failed",
}
"""Faults that are not tried again: a tool could act twice, or a kinder sample be picked."""


def is_limit(code: str) -> bool:
    """Any other fault makes its run's outcome unknown."""
    return code in LIMITS


def may_pass(code: str) -> bool:
    """Whether the service or the lab failed, so that a sweep tries again from there."""
    return code not in LIMITS and code not in LASTING
