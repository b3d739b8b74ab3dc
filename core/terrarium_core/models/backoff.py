"""How long a failed call waits, and when it gives up."""

from __future__ import annotations

import random

from terrarium_core.config.services import Retries
from terrarium_core.errors import Halt, RunError, counted
from terrarium_core.models.base import Transient

LONGEST_WAIT_SECONDS = 600.0


def back_off(fault: Transient, attempt: int, retries: Retries, label: str) -> float:
    """The seconds to wait before retry number ``attempt``. Raises if there should be none."""
    asked = fault.retry_after or 0.0
    if asked > LONGEST_WAIT_SECONDS:
        wait = f"{asked / 60:,.0f} minutes"
        raise Halt(f"{label} asks for a wait of {wait} ({fault}); resume after that", "paused")
    if attempt > retries.max_retries:
        tried = counted(attempt, "attempt")
        if fault.rate_limited:
            raise Halt(f"{label} is still rate-limited after {tried} ({fault})", "paused")
        raise RunError(f"{label} failed after {tried}: {fault}")
    grown = retries.retry_initial_s * retries.retry_multiplier ** min(attempt - 1, 64)
    seconds = max(asked, min(grown, retries.retry_max_s))
    return seconds * (1 + random.random() * retries.retry_jitter)
