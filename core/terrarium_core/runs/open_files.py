"""The limit on open files, which many runs in one process can reach."""

from __future__ import annotations

import contextlib
import resource

_STEPS = (10_240, 65_536)
"""macOS refuses more than the first."""


def allow_many_open_files() -> int:
    """Raise the limit, which shells often set to 256 or 1,024, and say how many may now be open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _STEPS[-1]
    for wanted in _STEPS:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft < allowed:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
                soft = allowed
    return soft
