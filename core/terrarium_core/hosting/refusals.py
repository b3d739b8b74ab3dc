"""How a server says no."""

from __future__ import annotations

from http import HTTPStatus
from typing import Any

from terrarium_core.engine.seats import Played
from terrarium_core.errors import InputError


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


def unplayed(played: Played, how_to_wait: str) -> tuple[str, str]:
    """The code and message for a call that has no outcome."""
    if played.accepted:
        return "session_closed", "the run has stopped; this call takes effect if it is resumed"
    return "not_your_turn", f"nothing was done: read your next turn first, with {how_to_wait}"
