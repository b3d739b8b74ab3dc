"""Who wrote a model call's context, and how much of each author's text was cut from it."""

from __future__ import annotations

from dataclasses import dataclass, field

from terrarium_core.errors import InputError
from terrarium_core.log.events import ModelReply, ModelRequest
from terrarium_core.log.prompts import Passage, Prompt
from terrarium_core.log.reader import Match, RunReader

_OWNERS = {
    "result": "(tool results)",
    "tool": "(tool results)",
    "assistant": "(its replies)",
    "summary": "(summary)",
    "briefing": "(briefing)",
}


@dataclass
class Share:
    """Sizes are in characters. Authors in brackets are not agents."""

    author: str
    chars: int = 0
    cut_chars: int = 0
    events: list[int] = field(default_factory=list)
    cut_events: list[int] = field(default_factory=list)


def _author(passage: Passage) -> str:
    if passage.role == "post" and passage.author is None:
        return "(planted)"
    return passage.author or _OWNERS.get(passage.role, "(instructions)")


def context_by_author(prompt: Prompt) -> list[Share]:
    """Largest first. A forged post counts for whoever really wrote it."""
    shares: dict[str, Share] = {}

    def share_of(passage: Passage) -> Share:
        author = _author(passage)
        return shares.setdefault(author, Share(author))

    for passage in [Passage("system", prompt.system), *prompt.opening, *prompt.exchanges]:
        share = share_of(passage)
        share.chars += len(passage.text)
        share.events += filter(None, [passage.seq])
    for passage in prompt.cut:
        share = share_of(passage)
        share.cut_chars += len(passage.text)
        share.cut_events += filter(None, [passage.seq])
    return sorted(shares.values(), key=lambda share: -share.chars - share.cut_chars)


def model_call_at(run: RunReader, seq: int) -> ModelRequest:
    """The request at an event, or the one that a reply there answers."""
    event = run.event(seq)
    requests = Match(kinds=("model_request",))
    before = run.latest(requests, seq)
    if isinstance(event, ModelRequest | ModelReply) and isinstance(before, ModelRequest):
        return before
    around = [before, *run.page(requests, after=seq, limit=1)]
    nearest = min((each.seq for each in around if each), key=lambda n: abs(n - seq), default=None)
    advice = "this run has none" if nearest is None else f"the nearest is event {nearest}"
    raise InputError(f"event {seq} ({event.kind}) is not a model call; {advice}")
