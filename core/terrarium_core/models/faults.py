"""The faults that end a turn, as a code and a message. ``log.faults`` says what each counts as."""

from __future__ import annotations

import re
from collections.abc import Mapping

Fault = tuple[str, str]

REFUSED: Fault = ("refused_by_service", "the service's safety filter withheld the reply")
OVERFLOW: Fault = ("context_overflow", "the prompt and the reply filled the context window")
OUTPUT_LIMIT: Fault = (
    "output_limit",
    "the reply reached its token limit before it made a call; raise params.max_tokens",
)
BODY_TOO_LARGE: Fault = ("request_too_large", "the server takes no request of this size")
EMPTY: Fault = ("empty_reply", "the reply had no text and no call")
TOO_LARGE: Fault = ("reply_too_large", "the reply is over the size limit; set params.max_tokens")


def abandoned(reason: object) -> Fault:
    shown = str(reason or "no finish reason")[:80]
    # The model brought these on itself, so to draw again would keep only its better replies.
    own_doing = re.search(r"repe[at]|loop|deadline", shown, re.IGNORECASE)
    code = "runaway_reply" if own_doing else "abandoned_by_service"
    return code, f"the service ended the reply with {shown}"


def unparsed(what: str) -> Fault:
    advice = "vLLM needs the --tool-call-parser of this model's family, and llama.cpp --jinja"
    return "unparsed_tool_call", f"{what}; {advice}"


def truncated(what: str) -> Fault:
    advice = "raise the server's context size, or set llm.context"
    return "context_truncated", f"the prompt was too long: {what}; {advice}"


def ending(reason: object, known: Mapping[str, Fault | None], *, called: bool) -> Fault | None:
    """What a finish reason means. Only one that is ``known`` can be a normal end."""
    fault = known.get(str(reason), abandoned(reason))
    return None if called and fault == CALL_MISSING else fault


CALL_MISSING = unparsed("the server announced a tool call, and sent none")
ASKED_AGAIN = {EMPTY[0], abandoned(None)[0]}
"""The codes of replies that are thrown away, a few times, before one ends the turn."""
REDRAWN = "it took the place of a reply that was thrown away"
