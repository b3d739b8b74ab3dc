"""What a server accepts, and how it says no."""

from __future__ import annotations

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from terrarium_core.errors import InputError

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


class Refusal(Exception):
    """A request that cannot be served. The caller reads all of it, so it must leak nothing."""

    def __init__(self, status: HTTPStatus, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.details = details


def conflict(code: str, message: str) -> Refusal:
    return Refusal(HTTPStatus.CONFLICT, code, message)


def forbidden(message: str) -> Refusal:
    return Refusal(HTTPStatus.FORBIDDEN, "forbidden", message)


def invalid(message: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, "invalid_request", message)


def unavailable(error: Exception, *, operator: bool) -> Refusal:
    """A run file that cannot be read, claimed or written. The cause names paths on this machine."""
    status = (
        HTTPStatus.CONFLICT if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
    )
    message = str(error) if operator else "the session's run is not available"
    return Refusal(status, "run_unavailable", message)
