"""What a server accepts, and how it says no."""

from __future__ import annotations

from dataclasses import dataclass

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8700
MAX_WAIT_SECONDS = 50.0
"""The longest wait for a turn. MCP clients commonly give up on a request after 60 seconds."""


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 2**20
    batch: int = 1_000
    calls: int = 100_000
    """Calls and answers in one run of a session with no turns, as turns have their own limit."""

    sessions: int = 256
    """Open sessions. Graded and resting ones do not count."""

    idle_seconds: float = 1_800
    """After this long with no request, a session rests until its next one."""

    paused_seconds: float = 20
    """How long a call waits for a paused session before it is refused."""


DEFAULT_LIMITS = Limits()
