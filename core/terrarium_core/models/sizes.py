"""The sizes of prompts and replies, and token counts estimated from them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import msgspec

from terrarium_core.log.events import Usage
from terrarium_core.models.messages import Exchange, Reply, Request

BYTES_PER_TOKEN = 4


def size(texts: Iterable[str]) -> int:
    return len("".join(texts).encode(errors="replace"))


def exchange_texts(exchange: Exchange) -> Iterator[str]:
    yield exchange.reply.text
    for call, result in zip(exchange.reply.calls, exchange.results, strict=True):
        yield from (call.tool, call.arguments, result.sent_text)


def prompt_size(request: Request) -> int:
    texts = [request.system, *request.all_openings]
    texts += (text for each in request.all_exchanges for text in exchange_texts(each))
    return size(texts) + len(msgspec.json.encode(request.tools))


def reply_size(reply: Reply) -> int:
    return size([reply.text, reply.reasoning, *(c.tool + c.arguments for c in reply.calls)])


def growth(request: Request, model: str) -> tuple[Usage, int] | None:
    """The server's counts for the turn's last prompt, and the bytes that this one adds to it.

    None unless this prompt holds all of that one, and the same model read it.
    """
    if not request.exchanges:
        return None
    last = request.exchanges[-1]
    usage, added = last.reply.usage, size(exchange_texts(last))
    if usage is None or usage.estimated or last.reply.model != model:
        return None
    return (usage, added) if last.reply.prompt_size + added == prompt_size(request) else None


def filled_in(usage: Usage, read: int, written: int) -> Usage:
    """The usage with an estimate, from these numbers of bytes, for each count that it lacks."""
    input = 0 if usage.input else -(-read // BYTES_PER_TOKEN)
    output = 0 if usage.output else -(-written // BYTES_PER_TOKEN)
    return usage + Usage(input, output, estimated=input + output)
