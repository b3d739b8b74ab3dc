"""A run's prompts for its report, each as it was sent, in room that grows only as the run does."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from terrarium_core.log.events import ModelRequest
from terrarium_core.log.prompts import Passage, Prompt, stored_prompt
from terrarium_core.log.reader import Match, RunReader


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
        if self._run.setup.mode == "imported":
            return self._add_imported(request)
        prompt = stored_prompt(self._run, request)
        whole = self._numbers(prompt)
        base, earlier = self._last.get((request.agent, request.purpose), (None, []))
        self._last[request.agent, request.purpose] = request.seq, whole
        return {
            "base": base,
            "pieces": list(_pieces(whole, earlier)),
            "tools": self._tools(request.tools or "", prompt.tools),
            "cut": len(prompt.cut),
        }

    def _add_imported(self, request: ModelRequest) -> dict[str, Any]:
        """Its prompt is every message before it, and so a start of the last request's."""
        last, prompt = self._last_imported
        rest = {"tools": self._tools(request.tools or "", prompt.tools), "cut": 0}
        if request.seq == last:
            return {"base": None, "pieces": self._numbers(prompt), **rest}
        before = bisect_left(prompt.exchanges, request.seq, key=lambda each: each.seq or 0)
        return {"base": last, "pieces": [(0, before)], **rest}

    @cached_property
    def _last_imported(self) -> tuple[int, Prompt]:
        [request] = self._run.page(Match(("model_request",)), limit=1, backwards=True)
        assert isinstance(request, ModelRequest)
        return request.seq, stored_prompt(self._run, request)

    def _numbers(self, prompt: Prompt) -> list[int]:
        system = [("system", [Passage("system", prompt.system)])] * bool(prompt.system)
        return [
            self._number("" if place else speaker, passage)
            for speaker, passages in [*system, *prompt.messages]
            for place, passage in enumerate(passages)
        ]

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
