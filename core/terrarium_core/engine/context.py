"""Fitting a turn's prompt into the declared context window.

Sizes are bytes of UTF-8, never a provider's count, so that equal runs cut at the same places.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.engine.prompts import Cut, Sight
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.wording import SUMMARY_HEADING, SUMMARY_PROMPT, SUMMARY_RULES
from terrarium_core.log.events import BoardPart, Fault
from terrarium_core.models.base import Model
from terrarium_core.models.messages import Exchange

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
    """A board entry, or with no ``board`` an exchange of this turn."""

    board: int | None
    text: str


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
    if (in_force := policy_of(llm)) is None or (size := _size(context, Cut())) <= in_force[1]:
        return Cut()
    policy, limit = in_force
    room = limit - _uncuttable_size(context)
    if policy == "fail" or room < 0:
        tokens, fits = (round(each / llm.context.bytes_per_token) for each in (size, limit))
        why = "" if policy == "fail" else ", even with all that is old left out"
        message = f"the prompt has about {tokens:,} tokens, and {fits:,} fit in the window{why}"
        context.scope.emit(Fault("context_overflow", message))
        return None
    if policy == "drop_oldest" or room < 2 * SUMMARY_SHARE * len(SUMMARY_HEADING):
        return _cut_to(context, Cut(), room)[0]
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
    starts, exchanges, dropped = dict(cut.starts), cut.exchanges, []
    for item in items:
        if excess <= 0:
            break
        excess -= _bytes(item.text)
        dropped.append(item)
        if item.board is None:
            exchanges += 1
        else:
            starts[item.board] = starts.get(item.board, 0) + 1
    return Cut(starts, exchanges, cut.summary), dropped


def _oldest_first(context: Context, cut: Cut) -> Iterator[_Item]:
    """Turns give the order, as an entry has no event number until its turn enters the log."""

    def dated(part: BoardPart) -> Iterator[tuple[int, _Item]]:
        age = 0
        for entry in context.scope.boards.entries[part.board][part.start : part.stop]:
            age = max(age, entry.turn or 0)
            yield age, _Item(part.board, entry.sent_text)

    boards = [dated(cut.shown(part)) for part in context.sight.boards]
    yield from (item for _, item in heapq.merge(*boards, key=lambda pair: pair[0]))
    yield from (_Item(None, _text(each)) for each in context.exchanges[cut.exchanges : -1])


def _batches(items: list[_Item], room: int) -> Iterator[str]:
    """The material in as few prompts as fit. An item too long for one prompt loses its end."""
    batch: list[str] = []
    used = 0
    for item in items:
        label = "(your own call) " if item.board is None else f"(blackboard {item.board}) "
        text = _clipped(label + item.text, room)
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
    return _bytes("".join(texts)) + len(msgspec.json.encode(request.tools))


def _uncuttable_size(context: Context) -> int:
    """The rules, the tools, the agent's view, and its latest calls with their results."""
    everything = Cut(
        {part.board: part.stop for part in context.sight.boards}, len(context.exchanges[:-1])
    )
    return _size(context, everything)


def _text(exchange: Exchange) -> str:
    calls = zip(exchange.reply.calls, exchange.results, strict=True)
    lines = [f"{call.tool}({call.arguments}) gave {result.sent_text}" for call, result in calls]
    return "\n".join([*filter(None, [exchange.reply.text]), *lines, ""])


def _bytes(text: str) -> int:
    return len(text.encode())


def _clipped(text: str, size: int) -> str:
    return text.encode()[: max(0, size)].decode(errors="ignore")
