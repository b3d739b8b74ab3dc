"""Telling apart the ways in which a service fails, openly or not."""

from __future__ import annotations

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from terrarium_core.models.messages import Reply
from terrarium_core.models.services.conversation import Conversation

Fault = tuple[str, str]

MESSAGE_CHARS = 400
MISSING_TOKENS_NOTICED = 1000

REFUSED: Fault = ("refused_by_service", "the service's safety filter withheld the reply")
OVERFLOW: Fault = ("context_overflow", "the prompt and the reply filled the context window")
OUTPUT_LIMIT: Fault = (
    "output_limit",
    "the reply reached its token limit before it made a call; raise params.max_tokens",
)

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
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|cyber_policy", re.IGNORECASE)
_CALL_MARKUP = re.compile(
    r"<tool_call|<function[=_ ]|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>|<[|｜]tool[_▁]call"
    r"|to=functions\.|```tool_(code|call)"
    r"""|\A\s*(```(json)?\s*)?\[?\s*\{[^{}]{0,200}\{?[^{}]{0,200}"(arguments|parameters)"\s*:"""
)
_EXPENDABLE = {"top_k": 3, "top_p": 2, "temperature": 1}
_STATUS_OF_STREAMED_ERROR = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


def abandoned(reason: str) -> Fault:
    return "abandoned_by_service", f"the service ended the reply with {reason}"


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
        self.status = status or self._streamed_status()
        self.retry_after = _retry_after(headers or {}, self.fields)
        self._everything = json.dumps(self.fields, default=str)

    def _streamed_status(self) -> int:
        code, kind = self.fields.get("code"), self.fields.get("type")
        if isinstance(code, int):
            return code
        known = _STATUS_OF_STREAMED_ERROR
        return known.get(str(code)) or known.get(str(kind)) or 500

    @property
    def fault_code(self) -> str | None:
        """Set when the trouble is with this one prompt, so that only its turn ends."""
        if self.status == 413 or (self.status != 429 and _OVERFLOW.search(self._everything)):
            return OVERFLOW[0]
        return REFUSED[0] if self.status == 400 and _FILTERED.search(self._everything) else None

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


def hidden_fault(talk: Conversation, reply: Reply) -> Fault | None:
    """What went wrong in a reply that the service calls a success."""
    if reply.usage is not None and (read := reply.usage.input) and _was_cut(talk.texts, read):
        return (
            "context_truncated",
            f"the server read only {read:,} tokens of a longer prompt; "
            "raise its context size, or set llm.context",
        )
    unparsed = not reply.calls and _CALL_MARKUP.search(reply.text)
    names = (name for tool in talk.tools for name in (tool.name, talk.names.real(tool.name)))
    if unparsed and any(name in reply.text for name in names):
        return (
            "unparsed_tool_call",
            "the model wrote a tool call that the server left in the text; start vLLM with the "
            "--tool-call-parser of this model's family, or llama.cpp with --jinja",
        )
    return None


def _was_cut(texts: list[str], tokens_read: int) -> bool:
    """Tokenizers differ, but none makes fewer tokens than there are words."""
    generous = sum(map(len, texts)) // 5
    if generous - tokens_read < MISSING_TOKENS_NOTICED:
        return False
    fewest = min(generous, sum(len(text.split()) for text in texts))
    return fewest - tokens_read >= max(MISSING_TOKENS_NOTICED, fewest // 10)
