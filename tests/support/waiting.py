"""Waiting on another process."""

import time


def eventually(condition, seconds=90):
    """The first true result of ``condition``."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
