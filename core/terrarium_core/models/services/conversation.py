"""A request in the terms that every API shares, with names and ids that all of them accept."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from terrarium_core.models.messages import EarlierTurn, Exchange, Request
from terrarium_core.seeding import content_hash
from terrarium_core.world.tools import ToolSpec

Json = dict[str, Any]

CACHE_MARK = "prompt_cache_breakpoint"
MARKED_BLOCKS = 64
"""OpenAI looks for a cached prefix at the latest 80 marks."""

_LEGAL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class ToolNames:
    """MCP allows names such as ``gmail.send``, which model APIs refuse."""

    def __init__(self, names: list[str]) -> None:
        self._wire = {name: name for name in names if _LEGAL_NAME.fullmatch(name)}
        self._real = dict(self._wire)
        for name in names:
            self.wire(name)

    def wire(self, name: str) -> str:
        if name not in self._wire:
            plain = re.sub(r"[^A-Za-z0-9_-]|^(?![A-Za-z_])", "_", name)
            if plain in self._real or not _LEGAL_NAME.fullmatch(plain):
                plain = f"{plain[:55]}_{content_hash(name)[:8]}"
            self._wire[name], self._real[plain] = plain, name
        return self._wire[name]

    def real(self, wire: str) -> str:
        return self._real.get(wire, wire)


@dataclass(frozen=True)
class PastCall:
    """``arguments`` is always a JSON object, as servers parse the history and refuse all else."""

    id: str
    name: str
    arguments: str
    result: str
    failed: bool


@dataclass
class PastReply:
    text: str
    calls: list[PastCall]
    opaque: Any
    """What this same model asked to have sent back; None after a change of model."""
    in_this_turn: bool
    then: str = ""
    """The message that opened the next turn, if this reply was the last of its own."""


class Conversation:
    def __init__(self, request: Request, api: str, model: str) -> None:
        self.request = request
        self.model = model
        self.system = request.system
        turns: list[EarlierTurn | Request] = [*request.earlier, request]
        first, *later = turns
        self.opening = list(first.opening)
        self.shared = first.shared
        self.names = ToolNames([tool.name for tool in request.tools])
        self.tools = [
            ToolSpec(self.names.wire(tool.name), tool.description, tool.parameters)
            for tool in request.tools
        ]
        self.history: list[PastReply] = []
        for turn, following in zip_longest(turns, later):
            for exchange in turn.exchanges:
                # The APIs refuse an empty message.
                if exchange.reply.calls or exchange.reply.text.strip():
                    self.history.append(self._past(exchange, api, model, turn is request))
            if following is not None and self.history:
                self.history[-1].then += "".join(following.opening)
            elif following is not None:
                self.opening += following.opening
        self.prompt = "".join(self.opening)

    def sampled(self, fields: Json) -> Json:
        """The fields with each ``seed`` in them made this run's own."""

        def mixed(name: str, value: Any) -> Any:
            if isinstance(value, dict):
                return self.sampled(value)
            return (
                self.request.seed(value) if name.endswith("seed") and type(value) is int else value
            )

        return {name: mixed(name, value) for name, value in fields.items()}

    def marked_parts(self, kind: str, mark: Json | None) -> str | list[Json]:
        """The first user message for OpenAI's APIs, with a ``mark`` after each recent board entry.

        Newer models find a cached prefix only at a mark, and earlier prompts ended at these.
        """
        if mark is None:
            return self.prompt
        parts: list[Json] = [{"type": kind, "text": text} for text in self.opening]
        for part in parts[: self.shared][-MARKED_BLOCKS:]:
            part[CACHE_MARK] = mark
        return parts

    def _past(self, exchange: Exchange, api: str, model: str, in_this_turn: bool) -> PastReply:
        reply, step = exchange.reply, len(self.history)
        opaque = reply.opaque.get(api) if reply.model == model else None
        calls = [
            PastCall(
                call.id if opaque is not None else f"past_{step}_{place}",
                self.names.wire(call.tool),
                _as_object(call.arguments, parsed=isinstance(result.arguments, dict)),
                result.sent_text,
                not result.ok,
            )
            for place, (call, result) in enumerate(zip(reply.calls, exchange.results, strict=True))
        ]
        return PastReply(reply.text, calls, opaque, in_this_turn)


def _as_object(arguments: str, *, parsed: bool) -> str:
    if not parsed:
        return json.dumps({"invalid_json": arguments})
    return arguments if arguments.strip() else "{}"


def arguments_text(arguments: Any) -> str:
    """Some servers send arguments as an object, where the API has a string."""
    if isinstance(arguments, str | None):
        return arguments or ""
    return json.dumps(arguments, ensure_ascii=False)
