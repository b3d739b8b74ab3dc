"""An error from a service, and what it means."""

from __future__ import annotations

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from terrarium_core.models import faults

MESSAGE_CHARS = 400

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|exceeds? (the )?(available )?context"
    r"|maximum (context|model|prompt) length|prompt is too long|input token count"
    r"|request_too_large|string_above_max_length|longer than the model's context"
    r"|`max_new_tokens` must be <=",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient_quota|billing_(hard_limit|error|not_active)|credit balance|per[ _]?day"
    r"|daily (quota|limit)|spend(ing)?[ _]limit|API usage limits|all available credits",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content_filter(?!_error)|(content|cyber|bio)_policy|policy_violation|invalid_prompt"
    r"|content (filtering|management) policy|flagged_input|requires moderation|input was flagged"
    r"|content violates usage",
    re.IGNORECASE,
)
_UNPARSED = re.compile(
    r"(pars(e|ing)|invalid) tool[ _]call|tool[ _]call pars|tool_use_failed|failed to parse input"
    r"|does not match the expected \S+ format|XML syntax error|expected element type <",
    re.IGNORECASE,
)
_EXPENDABLE = {"top_k": 3, "top_p": 2, "temperature": 1}
_STATUS_OF_STREAMED_ERROR = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "too_many_requests": 429,
    "no_capacity": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


class Rejection(Exception):
    """An error from the service. One inside a stream has no ``status`` of its own."""

    def __init__(
        self, status: int | None, body: Any, headers: Mapping[str, str] | None = None
    ) -> None:
        body = body[0] if isinstance(body, list) and body else body
        error = body.get("error") or body if isinstance(body, dict) else body
        self.fields: dict[str, Any] = error if isinstance(error, dict) else {"message": error}
        super().__init__(
            str(self.fields.get("message") or self.fields.get("detail") or error or "")
        )
        self.status = status if isinstance(status, int) and status else self._streamed_status()
        inner = self.fields.get("headers")  # Azure repeats them in an error that it streams.
        given = {**(headers or {}), **(inner if isinstance(inner, dict) else {})}
        self.retry_after = _retry_after({k.lower(): str(v) for k, v in given.items()}, self.fields)
        self._everything = json.dumps(self.fields, default=str)

    def _streamed_status(self) -> int:
        code, kind = self.fields.get("code"), self.fields.get("type")
        if re.fullmatch(r"[45]\d\d", str(code)):
            return int(str(code))
        known = _STATUS_OF_STREAMED_ERROR
        return known.get(str(code)) or known.get(str(kind)) or 500

    @property
    def fault(self) -> faults.Fault | None:
        """Set when the trouble is with this one prompt, so that only its turn ends.

        The first two kinds quote what was written, which may hold the words of any other kind.
        """
        if self.status in (401, 402, 429):
            return None
        if self.status in (400, 500) and _UNPARSED.search(self._everything):
            return faults.unparsed("the server could not parse the model's call")
        if _FILTERED.search(self._everything):
            return faults.REFUSED
        if _OVERFLOW.search(self._everything):
            return faults.OVERFLOW
        # A gateway's limit on bodies is not the window that the experimenter chose.
        return faults.BODY_TOO_LARGE if self.status == 413 else None

    @property
    def is_quota(self) -> bool:
        return self.status == 402 or _QUOTA.search(self._everything) is not None

    @property
    def may_pass(self) -> bool:
        return self.status in (408, 409, 429) or (self.status >= 500 and self.status != 501)

    def blames(self, sent: Iterable[str]) -> str | None:
        """Which of these dotted parameters the service objects to, if any."""
        if self.status not in (400, 422):
            return None
        # Of two that cannot go together, the sampling knob is the smaller loss.
        suspects = sorted(
            sent, key=lambda path: (_EXPENDABLE.get(path, 0), len(path)), reverse=True
        )
        for text in map(str, (self.fields.get("param") or "", self)):
            for depth in (-1, 0):
                for path in suspects:
                    word = path.split(".")[depth].replace("_", "[_ ]?")
                    if re.search(rf"(?<![a-z]){word}(?!\w)", text, re.IGNORECASE):
                        return path
        return None


def _retry_after(headers: Mapping[str, str], fields: dict[str, Any]) -> float | None:
    with contextlib.suppress(KeyError, ValueError):
        return _sane(float(headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(KeyError, ValueError):
        return _sane(float(headers["retry-after"]))
    with contextlib.suppress(KeyError, ValueError):
        due = email.utils.parsedate_to_datetime(headers["retry-after"])
        return _sane(due.timestamp() - time.time())
    # Google gives the delay in the body.
    delay = re.search(r"'retryDelay': '(\d+(\.\d+)?)s'", str(fields.get("details")))
    return float(delay[1]) if delay else None


def _sane(seconds: float) -> float:
    return seconds if seconds > 0 else 0.0
