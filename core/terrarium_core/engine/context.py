"""Fitting a turn's prompt into the declared context window.

Sizes are bytes of UTF-8, never a provider's count, so that equal runs cut at the same places.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from terrarium_core import plugins
from terrarium_core.config.compaction import Compaction
from terrarium_core.config.llm import Llm
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.engine.prompts import Cut, Sight
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.summaries import Item, size, summary_with
from terrarium_core.engine.wording import SUMMARY_HEADING, board_label
from terrarium_core.log.events import Fault, Post
from terrarium_core.log.messages import in_order_of_time
from terrarium_core.models.base import Model
from terrarium_core.models.messages import EarlierTurn, Exchange
from terrarium_core.models.program import is_program

SUMMARY_SHARE = 4
"""A summary may take one part in this many of the room that boards and calls have."""

LEAST_SUMMARY_BYTES = 1000
"""What compaction allows a summary, however low its threshold."""

LEAST_MATERIAL_BYTES = 24_000
"""What compaction may send in one call, where no window is declared."""


@dataclass(frozen=True)
class Context:
    """All that a turn's next prompt would hold, and what has been summarised of it so far."""

    scope: Scope
    sight: Sight
    exchanges: list[Exchange]
    summarised: Cut
    hooks: Sequence[Interceptor]


def policy_of(llm: Llm) -> tuple[str, int] | None:
    """The policy in force and its limit in bytes. Only a model can summarise."""
    if (limit := llm.prompt_bytes) is None:
        return None
    if llm.context.policy in ("fail", "drop_oldest"):
        return llm.context.policy, limit
    return "summarise" if _is_a_model(llm) else "drop_oldest", limit


def compaction_of(llm: Llm) -> Compaction | None:
    """The compaction in force. Rules read no summary, and a program makes its own prompts."""
    return llm.compaction if llm.compaction and _is_a_model(llm) and not is_program(llm) else None


def _is_a_model(llm: Llm) -> bool:
    return plugins.find("provider", llm.provider, Model).remote


async def fit(context: Context, llm: Llm) -> Cut | None:
    """The cut for the turn's next prompt. None, after a logged fault, if it cannot be made."""
    least = context.sight.forgotten
    if how := compaction_of(llm):
        if (compacted := await _compacted(context, llm, how)) is None:
            return None
        least, context = compacted, replace(context, summarised=compacted)
    if (in_force := policy_of(llm)) is None or (whole := _size(context, least)) <= in_force[1]:
        return least
    policy, limit = in_force
    room = limit - _uncuttable_size(context)
    if policy == "fail" or room < 0:
        tokens, fits = (round(each / llm.context.bytes_per_token) for each in (whole, limit))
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
    return await _with_summary(context, llm, cut, items, room // SUMMARY_SHARE, limit)


async def _compacted(context: Context, llm: Llm, how: Compaction) -> Cut | None:
    """Once the messages that are shown pass the threshold, all but the latest are summarised."""
    cut = context.summarised
    items = [item for item in _oldest_first(context, cut) if not item.exchanges]
    old = items[: max(0, len(items) - how.keep_recent)]
    if not old or sum(size(item.text) for item in items) <= how.threshold_bytes:
        return cut
    limit = llm.prompt_bytes or max(LEAST_MATERIAL_BYTES, 4 * how.threshold_bytes)
    most = max(LEAST_SUMMARY_BYTES, how.threshold_bytes // SUMMARY_SHARE)
    most = min(most, limit // SUMMARY_SHARE)
    return await _with_summary(context, llm, _without(cut, old), old, most, limit)


async def _with_summary(
    context: Context, llm: Llm, cut: Cut, items: list[Item], most: int, limit: int
) -> Cut | None:
    if (notes := await summary_with(context.scope, llm, cut.summary, items, most, limit)) is None:
        return None
    for hook in context.hooks if notes else ():
        notes = hook.on_summary(context.scope, notes)
    return replace(cut, summary=notes and f"{SUMMARY_HEADING}{notes}\n")


def _cut_to(context: Context, cut: Cut, room: int) -> tuple[Cut, list[Item]]:
    """Cut further, oldest first, until what could still be cut takes at most ``room`` bytes."""
    items = list(_oldest_first(context, cut))
    excess, dropped = sum(size(item.text) for item in items) - room, []
    for item in items:
        if excess <= 0:
            break
        excess -= size(item.text)
        dropped.append(item)
    return _without(cut, dropped), dropped


def _without(cut: Cut, items: list[Item]) -> Cut:
    starts = cut.starts | {board: start for item in items for board, start in item.starts.items()}
    exchanges = cut.exchanges + sum(item.exchanges for item in items)
    return Cut(starts, exchanges, cut.summary, cut.turns + sum(item.turns for item in items))


def _oldest_first(context: Context, cut: Cut) -> Iterator[Item]:
    sight, boards = context.sight, context.scope.boards
    for turn in (sight.earlier or ())[cut.turns :]:
        read = {part.board: part.stop for part in turn.draft.event.boards}
        yield Item(_turn_text(turn.messages), "(an earlier turn of yours) ", read, turns=1)
    for entry in in_order_of_time([cut.shown(part) for part in sight.boards], boards):
        label = board_label(boards.all[entry.board]) * (len(sight.boards) > 1)
        starts, said = {entry.board: entry.index + 1}, entry.text * isinstance(entry, Post)
        yield Item(label + entry.sent_text, "", starts, kind=entry.kind, said=said)
    for each in context.exchanges[cut.exchanges : -1]:
        yield Item(_text(each), "(your own call) ", exchanges=1)


def _size(context: Context, cut: Cut) -> int:
    boards = context.scope.boards
    request = context.sight.draft(boards, cut).request(boards)
    texts = [request.system, *request.opening, *map(_text, context.exchanges[cut.exchanges :])]
    texts += (_turn_text(turn.messages) for turn in (context.sight.earlier or ())[cut.turns :])
    return size("".join(texts)) + len(msgspec.json.encode(request.tools))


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
