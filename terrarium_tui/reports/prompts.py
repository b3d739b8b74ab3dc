"""A run's prompts for its report, each as it was sent, in room that grows only as the run does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from terrarium_core.log.events import ModelRequest
from terrarium_core.log.prompts import Passage, stored_prompt
from terrarium_core.log.reader import RunReader


class Prompts:
    """Each text is held once, and a prompt holds only what its agent's last one lacked."""

    def __init__(self, run: RunReader) -> None:
        self._run = run
        self.texts: dict[str, int] = {}
        self.passages: dict[tuple[str, str, int, int | None], int] = {}
        """The speaker, if it starts a message; its role; its text; and the event that gave it."""
        self.tools: list[list[dict[str, Any]]] = []
        self._tool_refs: dict[str, int] = {}
        self._last: dict[tuple[str | None, str], tuple[int | None, list[int]]] = {}

    def add(self, request: ModelRequest) -> dict[str, Any]:
        prompt = stored_prompt(self._run, request)
        system = [("system", [Passage("system", prompt.system)])] * bool(prompt.system)
        whole = [
            self._number("" if place else speaker, passage)
            for speaker, passages in [*system, *prompt.messages]
            for place, passage in enumerate(passages)
        ]
        base, earlier = self._last.get((request.agent, request.purpose), (None, []))
        self._last[request.agent, request.purpose] = request.seq, whole
        return {
            "base": base,
            "pieces": list(_pieces(whole, earlier)),
            "tools": self._tools(request.tools or "", prompt.tools),
            "cut": len(prompt.cut),
        }

    def _tools(self, ref: str, tools: list[dict[str, Any]]) -> int:
        if ref not in self._tool_refs:
            self._tool_refs[ref] = len(self.tools)
            self.tools.append(tools)
        return self._tool_refs[ref]

    def _text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def _number(self, speaker: str, passage: Passage) -> int:
        key = speaker, passage.role, self._text(passage.text), passage.seq
        return self.passages.setdefault(key, len(self.passages))


def _pieces(whole: list[int], earlier: list[int]) -> Iterator[int | tuple[int, int]]:
    """A number is a passage, and a pair is a stretch of the earlier prompt."""
    places = {number: place for place, number in reversed(list(enumerate(earlier)))}
    at = 0
    while at < len(whole):
        start = stop = places.get(whole[at], len(earlier))
        while at < len(whole) and stop < len(earlier) and earlier[stop] == whole[at]:
            at, stop = at + 1, stop + 1
        yield (start, stop) if stop > start else whole[at]
        at += stop == start
