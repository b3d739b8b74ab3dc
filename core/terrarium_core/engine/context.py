"""Fitting a turn's prompt into the declared context window.

Sizes are bytes of UTF-8, never a provider's count, so that equal runs cut at the same places.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import msgspec

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.engine.prompts import Cut, Sight
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.wording import (
    SUMMARY_HEADING,
    SUMMARY_PROMPT,
    SUMMARY_RULES,
    board_label,
)
from terrarium_core.log.events import Fault
from terrarium_core.log.messages import in_order_of_time
from terrarium_core.models.base import Model
from terrarium_core.models.messages import EarlierTurn, Exchange

SUMMARY_SHARE = 4
"""A summary may take one part in this many of the room that boards and calls have."""

BYTES_PER_WORD = 8


@dataclass(frozen=True)
class Context:
    """All that a turn's next prompt would hold, and what has been summarised of it so far."""

    scope: Scope
    sight: Sight
    exchanges: list[Exchange]
    summarised: Cut


@dataclass(frozen=True)
class _Item:
    """An earlier turn, a board entry or an exchange of this turn, and what cutting it means."""

    text: str
    label: str
    starts: dict[int, int] = field(default_factory=dict)
    exchanges: int = 0
    turns: int = 0


def policy_of(llm: Llm) -> tuple[str, int] | None:
    """The policy in force and its limit in bytes. Only a model can summarise."""
    if (limit := llm.prompt_bytes) is None:
        return None
    if llm.context.policy in ("fail", "drop_oldest"):
        return llm.context.policy, limit
    can_summarise = plugins.find("provider", llm.provider, Model).remote
    return "summarise" if can_summarise else "drop_oldest", limit


async def fit(context: Context, llm: Llm) -> Cut | None:
    """The cut for the turn's next prompt. None, after a logged fault, if it cannot be made."""
    least = context.sight.forgotten
    if (in_force := policy_of(llm)) is None or (size := _size(context, least)) <= in_force[1]:
        return least
    policy, limit = in_force
    room = limit - _uncuttable_size(context)
    if policy == "fail" or room < 0:
        tokens, fits = (round(each / llm.context.bytes_per_token) for each in (size, limit))
        why = "" if policy == "fail" else ", even with all that is old left out"
        message = f"the prompt has about {tokens:,} tokens, and {fits:,} fit in the window{why}"
        context.scope.emit(Fault("context_overflow", message))
        return None
    if policy == "drop_oldest" or room < 2 * SUMMARY_SHARE * len(SUMMARY_HEADING):
        return _cut_to(context, replace(least, summary=""), room)[0]
    return await _summarised(context, llm, limit, room)


async def _summarised(context: Context, llm: Llm, limit: int, room: int) -> Cut | None:
    cut = context.summarised
    if _size(context, cut) <= limit:
        return cut
    # Keeping only half of the room spares the next turns a summary of their own.
    cut, items = _cut_to(context, cut, room // 2)
    most = room // SUMMARY_SHARE
    rules = SUMMARY_RULES.format(words=most // BYTES_PER_WORD)
    summary = _clipped(cut.summary.removeprefix(SUMMARY_HEADING).removesuffix("\n"), most)
    for material in _batches(items, limit - most - len(rules) - len(SUMMARY_PROMPT)):
        prompt = SUMMARY_PROMPT.format(notes=summary or "None.", material=material)
        reply = await context.scope.ask(llm, rules, prompt, "summary")
        if reply.fault is not None:
            return None
        summary = _clipped(reply.text.strip(), most) or summary
    return replace(cut, summary=summary and f"{SUMMARY_HEADING}{summary}\n")


def _cut_to(context: Context, cut: Cut, room: int) -> tuple[Cut, list[_Item]]:
    """Cut further, oldest first, until what could still be cut takes at most ``room`` bytes."""
    items = list(_oldest_first(context, cut))
    excess = sum(_bytes(item.text) for item in items) - room
    starts, exchanges, turns, dropped = dict(cut.starts), cut.exchanges, cut.turns, []
    for item in items:
        if excess <= 0:
            break
        excess -= _bytes(item.text)
        dropped.append(item)
        starts |= item.starts
        exchanges, turns = exchanges + item.exchanges, turns + item.turns
    return Cut(starts, exchanges, cut.summary, turns), dropped


def _oldest_first(context: Context, cut: Cut) -> Iterator[_Item]:
    sight, boards = context.sight, context.scope.boards
    for turn in (sight.earlier or ())[cut.turns :]:
        read = {part.board: part.stop for part in turn.draft.event.boards}
        yield _Item(_turn_text(turn.messages), "(an earlier turn of yours) ", read, turns=1)
    for entry in in_order_of_time([cut.shown(part) for part in sight.boards], boards):
        label = board_label(boards.all[entry.board]) * (len(sight.boards) > 1)
        yield _Item(label + entry.sent_text, "", {entry.board: entry.index + 1})
    for each in context.exchanges[cut.exchanges : -1]:
        yield _Item(_text(each), "(your own call) ", exchanges=1)


def _batches(items: list[_Item], room: int) -> Iterator[str]:
    """The material in as few prompts as fit. An item too long for one prompt loses its end."""
    batch: list[str] = []
    used = 0
    for item in items:
        text = _clipped(item.label + item.text, room)
        if batch and used + _bytes(text) > room:
            yield "".join(batch)
            batch, used = [], 0
        batch.append(text)
        used += _bytes(text)
    if batch:
        yield "".join(batch)


def _size(context: Context, cut: Cut) -> int:
    boards = context.scope.boards
    request = context.sight.draft(boards, cut).request(boards)
    texts = [request.system, *request.opening, *map(_text, context.exchanges[cut.exchanges :])]
    texts += (_turn_text(turn.messages) for turn in (context.sight.earlier or ())[cut.turns :])
    return _bytes("".join(texts)) + len(msgspec.json.encode(request.tools))


def _uncuttable_size(context: Context) -> int:
    """The rules, the tools, the agent's view, and its latest calls with their results."""
    starts = {part.board: part.stop for part in context.sight.boards}
    turns = len(context.sight.earlier or ())
    return _size(context, Cut(starts, len(context.exchanges[:-1]), turns=turns))


def _turn_text(turn: EarlierTurn) -> str:
    return "".join([*turn.opening, *map(_text, turn.exchanges)])


def _text(exchange: Exchange) -> str:
    calls = zip(exchange.reply.calls, exchange.results, strict=True)
    lines = [f"{call.tool}({call.arguments}) gave {result.sent_text}" for call, result in calls]
    return "\n".join([*filter(None, [exchange.reply.text]), *lines, ""])


def _bytes(text: str) -> int:
    return len(text.encode())


def _clipped(text: str, size: int) -> str:
    return text.encode()[: max(0, size)].decode(errors="ignore")
