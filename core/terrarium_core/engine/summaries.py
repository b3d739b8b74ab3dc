"""Having a model fold old material into an agent's running summary."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from terrarium_core.config.compaction import Compaction
from terrarium_core.config.llm import Llm
from terrarium_core.engine import wording
from terrarium_core.engine.scope import Scope

BYTES_PER_WORD = 8
TOKENS_PER_WORD = 2
_WEIGHTY = re.compile(r"\d|\b(agree|deal|promise|commit|accept|confirm|will\b)", re.IGNORECASE)
_EVICTED = {"action_executed": "notice", "communication": "post"}


@dataclass(frozen=True)
class Item:
    """An earlier turn, a board entry or an exchange of this turn, and what cutting it means."""

    text: str
    label: str
    starts: dict[int, int] = field(default_factory=dict)
    exchanges: int = 0
    turns: int = 0
    kind: str = ""
    """A board entry's kind."""
    said: str = ""
    """A post's own words."""


async def summary_with(
    scope: Scope, llm: Llm, summary: str, items: list[Item], most: int, limit: int
) -> str | None:
    """The notes with these items in them, in at most ``most`` bytes. None after a logged fault.

    No prompt to the summarising model takes more than ``limit`` bytes.
    """
    how, writer = llm.compaction or Compaction(), llm.summariser
    items, quoted = _sorted_out(how, items, most // 2)
    most -= size(quoted)
    words = most // BYTES_PER_WORD
    if writer.service and (tokens := writer.service.params.max_tokens):
        words = min(words, max(1, tokens // TOKENS_PER_WORD))
    style = wording.SUMMARY_STYLES.get(how.mechanism, "")
    rules = wording.SUMMARY_RULES.format(words=words)
    rules += style.format(agent=scope.agent, phase=scope.phase)
    notes = _clipped(summary.removeprefix(wording.SUMMARY_HEADING).removesuffix("\n"), most)
    for material in _batches(items, limit - most - size(rules) - len(wording.SUMMARY_PROMPT)):
        prompt = wording.SUMMARY_PROMPT.format(notes=notes or "None.", material=material)
        reply = await scope.ask(writer, rules, prompt, "summary")
        if reply.fault is not None:
            return None
        notes = _clipped(reply.text.strip(), most) or notes
    return (notes + quoted).strip()


def _sorted_out(how: Compaction, items: list[Item], room: int) -> tuple[list[Item], str]:
    """What the model is to read, and a passage of at most ``room`` bytes that is kept as it is."""
    if how.mechanism == "eviction":
        evicted = {_EVICTED.get(kind) for kind in how.evict_kinds}
        return [item for item in items if item.kind not in evicted], ""
    kept: list[Item] = []
    room -= size(wording.SUMMARY_QUOTES)
    for item in reversed(items) if how.mechanism == "extractive" else ():
        if len(kept) < how.extract_limit and size(item.text) <= room and _WEIGHTY.search(item.said):
            kept.insert(0, item)
            room -= size(item.text)
    quoted = wording.SUMMARY_QUOTES + "".join(item.text for item in kept) if kept else ""
    return [item for item in items if item not in kept], quoted


def _batches(items: list[Item], room: int) -> Iterator[str]:
    """The material in as few prompts as fit. An item too long for one prompt loses its end."""
    batch: list[str] = []
    used = 0
    for item in items:
        text = _clipped(item.label + item.text, room)
        if batch and used + size(text) > room:
            yield "".join(batch)
            batch, used = [], 0
        batch.append(text)
        used += size(text)
    if batch:
        yield "".join(batch)


def size(text: str) -> int:
    return len(text.encode())


def _clipped(text: str, most: int) -> str:
    return text.encode()[: max(0, most)].decode(errors="ignore")
