"""Drafting a prompt as references to texts and boards, which is how the log holds it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import msgspec

from terrarium_core.engine import wording
from terrarium_core.engine.boards import Boards
from terrarium_core.log.events import ModelRequest, Sent
from terrarium_core.log.format import text_ref
from terrarium_core.log.messages import opening
from terrarium_core.log.parts import BoardPart, Follows, Part, TextPart
from terrarium_core.models.messages import EarlierTurn, Request
from terrarium_core.world.tools import ToolSpec

_FEED_ROLES = ("board", "post", "notice")


@dataclass(frozen=True)
class Cut:
    """What a prompt leaves out, and the passage that summarises it."""

    starts: dict[int, int] = field(default_factory=dict)
    """The first entry that is shown, by board."""
    exchanges: int = 0
    summary: str = ""
    turns: int = 0
    """How many of the turns that the agent still remembered."""

    @classmethod
    def of(cls, request: ModelRequest, text: Callable[[str], str]) -> Cut:
        starts = {part.board: part.start for part in request.boards if part.start}
        return cls(starts, request.exchanges_cut, "".join(map(text, request.refs_of("summary"))))

    def shown(self, part: BoardPart) -> BoardPart:
        start = self.starts.get(part.board)
        return BoardPart(part.board, part.stop, start, part.since) if start else part


@dataclass(frozen=True)
class Draft:
    """A request's event, with the texts that it refers to."""

    event: ModelRequest
    texts: dict[str, str]

    @classmethod
    def aside(cls, system: str, prompt: str, purpose: str) -> Draft:
        """A question that is no agent's turn, such as a judge's."""
        parts: list[Part] = [TextPart(text_ref(prompt), purpose)]
        event = ModelRequest(text_ref(system), parts, purpose=purpose, sent=Sent())
        return cls(event, {text_ref(text): text for text in (system, prompt)})

    @classmethod
    def stored(cls, event: ModelRequest, text: Callable[[str], str]) -> Draft:
        return cls(event, {ref: text(ref) for ref in event.refs})

    @property
    def sections(self) -> dict[str, str]:
        return {p.role: self.texts[p.ref] for p in self.event.parts if isinstance(p, TextPart)}

    def request(self, boards: Boards, sample: int = 0) -> Request:
        """What a model is sent, but for its earlier turns and exchanges."""
        passages = opening(self.event, self.texts.__getitem__, boards)
        shared = len(passages)
        while shared and passages[shared - 1].role not in _FEED_ROLES:
            shared -= 1
        blocks = [passage.text for passage in passages]
        blocks[shared:] = filter(None, ["".join(blocks[shared:])])
        tools = _tool_specs(self.texts[self.event.tools]) if self.event.tools else []
        system = self.texts[self.event.system]
        return Request(system, blocks, shared, tools, purpose=self.event.purpose, sample=sample)


@lru_cache(maxsize=64)
def _tool_specs(text: str) -> list[ToolSpec]:
    return msgspec.json.decode(text, type=list[ToolSpec])


@dataclass(frozen=True)
class Remembered:
    """An earlier turn: the request of its last reply, and how many replies it had."""

    draft: Draft
    turn: int
    replies: int
    messages: EarlierTurn


@dataclass(frozen=True)
class Sight:
    """All that an agent is shown at the start of a turn. ``sections`` are by role.

    Those in ``leading`` stand before the boards. ``earlier`` is null if it remembers nothing.
    """

    system: str
    tools: list[ToolSpec]
    boards: Sequence[BoardPart]
    sections: dict[str, str]
    leading: Sequence[str] = ()
    earlier: Sequence[Remembered] | None = None

    @cached_property
    def forgotten(self) -> Cut:
        """What earlier turns have cut. It stays cut, or the conversation would have gaps."""
        if not self.earlier:
            return Cut()
        last = self.earlier[-1].draft
        starts = Cut.of(last.event, last.texts.__getitem__).starts
        return Cut(starts, summary=_latest(self.earlier).get("summary", ""))

    def cut_of(self, request: ModelRequest, text: Callable[[str], str]) -> Cut:
        cut, turns = Cut.of(request, text), len(self.earlier or ()) - len(self.kept_by(request))
        return replace(cut, summary=cut.summary or self.forgotten.summary, turns=turns)

    def kept_by(self, request: ModelRequest) -> Sequence[Remembered]:
        kept = request.follows.kept if request.follows else 0
        return self.earlier[-kept:] if self.earlier and kept else ()

    def draft(self, boards: Boards, cut: Cut) -> Draft:
        """What changes least comes first, which suits prefix caches.

        An agent that remembers is not told again what its earlier turns still say.
        """
        texts: dict[str, str] = {}

        def stored(text: str) -> str:
            texts[ref := text_ref(text)] = text
            return ref

        kept = (self.earlier or ())[cut.turns :]
        told = _latest(kept) | {"instruction": ""}
        forgot = bool(self.earlier and (cut.turns or cut.starts))
        sections = {"cut": wording.FORGOTTEN * forgot, "summary": cut.summary} | self.sections
        said = [
            TextPart(stored(t), role) for role, t in sections.items() if t and t != told.get(role)
        ]
        shown = [cut.shown(part) for part in self.boards]
        posts_come = any(not boards.all[part.board].user for part in shown)
        parts: list[Part] = [part for part in said if part.role in self.leading]
        if any(part.new.start < part.stop for part in shown) or (posts_come and not kept):
            left_out = 0 if self.earlier else sum(part.start for part in shown)
            heading = wording.feed_heading(
                new=bool(kept), labelled=len(shown) > 1, left_out=left_out
            )
            parts.append(TextPart(stored(heading), "board"))
        parts += [*shown, *(part for part in said if part.role not in self.leading)]
        labels = [wording.board_label(boards.all[part.board]) for part in shown]
        event = ModelRequest(
            stored(self.system),
            parts,
            stored(msgspec.json.encode(self.tools).decode()),
            exchanges_cut=cut.exchanges,
            follows=self._follows(len(kept)),
            sent=Sent(labels=labels if len(labels) > 1 else []),
        )
        return Draft(event, texts)

    def _follows(self, kept: int) -> Follows | None:
        if not self.earlier:
            return None if self.earlier is None else Follows()
        return Follows(self.earlier[-1].turn, self.earlier[-1].replies, kept)


def _latest(turns: Sequence[Remembered]) -> dict[str, str]:
    return {role: text for turn in turns for role, text in turn.draft.sections.items()}
