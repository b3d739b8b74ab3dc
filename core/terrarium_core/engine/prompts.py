"""Drafting a prompt as references to texts and boards, which is how the log holds it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec

from terrarium_core.engine import wording
from terrarium_core.engine.boards import Boards
from terrarium_core.log.events import BoardPart, ModelRequest, Part, Sent, TextPart
from terrarium_core.log.format import text_ref
from terrarium_core.log.prompts import outline
from terrarium_core.models.messages import Request
from terrarium_core.world.tools import ToolSpec


@dataclass(frozen=True)
class Cut:
    """What a prompt leaves out, and the passage that summarises it."""

    starts: dict[int, int] = field(default_factory=dict)
    """The first entry that is shown, by board."""
    exchanges: int = 0
    summary: str = ""

    @classmethod
    def of(cls, request: ModelRequest, text: Callable[[str], str]) -> Cut:
        starts = {p.board: p.start for p in request.parts if isinstance(p, BoardPart) and p.start}
        summaries = (p for p in request.parts if isinstance(p, TextPart) and p.role == "summary")
        return cls(starts, request.exchanges_cut, "".join(text(part.ref) for part in summaries))

    def shown(self, part: BoardPart) -> BoardPart:
        start = self.starts.get(part.board)
        return BoardPart(part.board, part.stop, start) if start else part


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

    def request(self, boards: Boards, sample: int = 0) -> Request:
        """What a model is sent, but for the turn's earlier exchanges."""
        shared: list[str] = []
        private: list[str] = []
        for piece in outline(self.event, self.texts.__getitem__):
            if isinstance(piece, BoardPart):
                shared += boards.lines[piece.board][piece.start : piece.stop]
            else:
                (shared if piece.role == "board" else private).append(piece.text)
        tools = _tool_specs(self.texts[self.event.tools]) if self.event.tools else []
        system = self.texts[self.event.system]
        opening, purpose = [*shared, "".join(private)], self.event.purpose
        return Request(system, opening, len(shared), tools, purpose=purpose, sample=sample)


@lru_cache(maxsize=64)
def _tool_specs(text: str) -> list[ToolSpec]:
    return msgspec.json.decode(text, type=list[ToolSpec])


@dataclass(frozen=True)
class Sight:
    """All that an agent is shown at the start of a turn. ``sections`` is private, and by role."""

    rules: str
    tools: list[ToolSpec]
    boards: Sequence[BoardPart]
    sections: dict[str, str]

    def draft(self, boards: Boards, cut: Cut) -> Draft:
        """Tools and rules come first and private text last, which suits prefix caches."""
        texts: dict[str, str] = {}

        def stored(text: str) -> str:
            texts[ref := text_ref(text)] = text
            return ref

        shown = [cut.shown(part) for part in self.boards]
        headings = [stored(wording.board_heading(boards.all[p.board], p.start)) for p in shown]
        passages = {"summary": cut.summary} | self.sections
        event = ModelRequest(
            stored(self.rules),
            [*shown, *(TextPart(stored(text), role) for role, text in passages.items() if text)],
            stored(msgspec.json.encode(self.tools).decode()),
            exchanges_cut=cut.exchanges,
            sent=Sent(headings=headings),
        )
        return Draft(event, texts)
