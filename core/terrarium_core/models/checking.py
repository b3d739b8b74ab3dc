"""The one form in which every provider's reply reaches the engine.

A reply leaves here with no fault only if it is known to be what the model chose to say.
"""

from __future__ import annotations

import math

import msgspec
from msgspec.structs import astuple, replace

from terrarium_core.errors import RunError
from terrarium_core.log.events import Usage
from terrarium_core.models import faults, sizes
from terrarium_core.models.base import CUT_OFF, MAX_REPLY_BYTES, Model, Progress
from terrarium_core.models.inline import split_reasoning, unparsed_call
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.rules import POSTING_TOOLS
from terrarium_core.world.base import World

MISSING_TOKENS_NOTICED = 1000
SMALLEST_WINDOW = 2000


def checked(
    answer: object, request: Request, model: Model, world: World | None, progress: Progress
) -> Reply:
    """A provider's answer with its reasoning set apart, its tokens counted and its fault named."""
    reply = _typed(answer, model.label)
    reply.model, reply.prompt_size = reply.model or model.label, sizes.prompt_size(request)
    written = sizes.reply_size(reply)
    if model.remote and reply.fault is None:  # Budgets see only the calls that have a usage.
        reply.usage = reply.usage or Usage()
    if reply.usage is not None and reply.usage.cost is None:
        usage = sizes.filled_in(reply.usage, reply.prompt_size, written or progress.received)
        if usage.estimated:
            reply.notes.append("the server gave no token counts, so these are estimates")
        reply.usage = replace(usage, cost=model.cost(usage))
    if written > MAX_REPLY_BYTES:
        return Reply(reply.model, fault=faults.TOO_LARGE, usage=reply.usage)
    reply.text, thought = split_reasoning(reply.text)
    reply.reasoning = "\n\n".join(filter(None, [reply.reasoning, thought]))
    cut = reply.fault is not None and reply.fault[0] == faults.OUTPUT_LIMIT[0]
    if cut and (reply.calls or (reply.text.strip() and not request.tools)):
        reply.fault = None
        reply.notes.append(CUT_OFF)
    if _was_truncated(request, reply):
        assert reply.usage is not None
        reply.fault = faults.truncated(f"the server read only {reply.usage.input:,} tokens")
    elif reply.fault is None and not cut:
        reply.fault = _silent_fault(request, reply, world)
    return reply


def wasted(request: Request, model: Model, progress: Progress) -> Usage:
    """An estimate of what an attempt cost that gave no reply."""
    usage = sizes.filled_in(Usage(), sizes.prompt_size(request), progress.received)
    return replace(usage, cost=model.cost(usage))


def _typed(answer: object, label: str) -> Reply:
    """A copy, since a plug-in may give the same object twice. Structs do not check their fields."""
    if not isinstance(answer, Reply):
        raise RunError(f"{label} must return a Reply, and not {type(answer).__name__}")
    try:
        reply = msgspec.convert(msgspec.to_builtins(answer), Reply)
    except (TypeError, msgspec.ValidationError) as error:
        raise RunError(f"{label} returned a Reply that cannot be used: {error}") from None
    if not all(0 <= (number or 0) < math.inf for number in astuple(reply.usage or Usage())):
        raise RunError(f"{label} returned an impossible count or cost: {reply.usage}")
    return reply


def _silent_fault(request: Request, reply: Reply, world: World | None) -> faults.Fault | None:
    if tool := unparsed_call(request, reply):
        return faults.unparsed(f"the server left a call of {tool} in the text")
    said_something = reply.calls or reply.text.strip() or reply.ends_turn
    return None if said_something or _has_finished(request, world) else faults.EMPTY


def _has_finished(request: Request, world: World | None) -> bool:
    """Whether the agent's last step was a deed, and no decision is waiting.

    Many models say nothing after one. An agent that has only read, or was refused, is not done.
    """
    if not request.exchanges or world is None:
        return False
    tools, results = world.tools(), request.exchanges[-1].results
    if any(tools[spec.name].action for spec in request.tools if spec.name in tools):
        return False
    deeds = POSTING_TOOLS | {name for name, tool in tools.items() if tool.writes}
    return bool(results) and results[-1].ok and results[-1].tool in deeds


def _was_truncated(request: Request, reply: Reply) -> bool:
    """Whether the server's count shows that it read less than it was sent."""
    if reply.usage is None or reply.usage.estimated or not (read := reply.usage.input):
        return False
    if grown := sizes.growth(request, reply.model):
        before = grown[0].input
        # A small count that never changes is a placeholder, as no window is that small.
        if read < before or read == before >= SMALLEST_WINDOW:
            return True
    if reply.prompt_size // 5 - read < MISSING_TOKENS_NOTICED:
        return False
    # Tokenizers differ, but none makes fewer tokens than there are words.
    results = (call.sent_text for each in request.all_exchanges for call in each.results)
    words = sum(len(text.split()) for text in (request.system, *request.all_openings, *results))
    fewest = min(reply.prompt_size // 5, words)
    return fewest - read >= max(MISSING_TOKENS_NOTICED, fewest // 10)
