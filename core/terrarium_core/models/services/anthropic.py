"""Anthropic's Messages API."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from terrarium_core.log.events import Usage
from terrarium_core.models import faults
from terrarium_core.models.base import LEFT_OUT, Progress
from terrarium_core.models.messages import Reply, ToolUse
from terrarium_core.models.services.adapter import count, nested
from terrarium_core.models.services.caching import CacheMarks, Place
from terrarium_core.models.services.conversation import (
    Conversation,
    Json,
    PastCall,
    PastReply,
    arguments_text,
)
from terrarium_core.models.services.sdk import SdkAdapter
from terrarium_core.models.sizes import BYTES_PER_TOKEN

DEFAULT_MAX_TOKENS = 8192

_CACHED = {"type": "ephemeral"}
_THOUGHTS = ("thinking", "redacted_thinking")
_FAULTS = {
    "end_turn": None,
    "stop_sequence": None,
    "tool_use": faults.CALL_MISSING,
    "max_tokens": faults.OUTPUT_LIMIT,
    "refusal": faults.REFUSED,
    "model_context_window_exceeded": faults.OVERFLOW,
}
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


class Anthropic(SdkAdapter):
    api = "messages"
    wire_names = {
        "max_tokens": "max_tokens",
        "temperature": "temperature",
        "top_p": "top_p",
        "top_k": "top_k",
        "stop": "stop_sequences",
        "thinking": "thinking",
        "reasoning_effort": "output_config.effort",
        "tool_choice": "tool_choice",
        "parallel_tool_calls": "tool_choice.disable_parallel_tool_use",
    }
    models_path = "/v1/models?limit=1000"

    def open(self) -> None:
        import anthropic

        self._cache = CacheMarks()
        client = anthropic.AsyncAnthropic(
            api_key=self.sdk_key,
            base_url=self.access.url.rstrip("/").removesuffix("/v1"),
            max_retries=0,
            http_client=self.http,
        )
        self.use(anthropic, client, {"X-Api-Key": self.sdk_key})

    def options(self, talk: Conversation) -> Json:
        options = super().options(talk) | {"cache_control": _CACHED}
        options.pop("max_tokens", None)  # It is required, so it cannot be left out.
        if isinstance(choice := options.get("tool_choice"), str):
            options["tool_choice"] = {"type": "any" if choice == "required" else choice}
        if (serial := self.wire_names["parallel_tool_calls"]) in options:
            options[serial] = not options[serial]
        return options

    async def exchange(self, talk: Conversation, options: Json, progress: Progress) -> Reply:
        params = self.service.params
        transcript = _Transcript(talk)
        body = nested(options) | transcript.body
        places = transcript.places() if body.pop("cache_control", None) else []
        budget = count(params.thinking, "budget_tokens")
        body["max_tokens"] = params.max_tokens or DEFAULT_MAX_TOKENS + budget
        if "tool_choice" in body:
            body["tool_choice"] = {"type": "auto"} | body["tool_choice"]
        notes = []
        if transcript.lost_thoughts:
            notes.append("earlier thinking was not sent back, as the prompt before it has changed")
            # With a fixed budget, a turn whose replies lack their thinking may not go on thinking.
            if budget and body.pop("thinking", None):
                notes.append(f"{LEFT_OUT}thinking: the context policy cut into this turn")
        body |= {"model": self.label, "stream": self.service.stream} | talk.sampled(
            params.extra_body
        )
        with self._cache.placed(places) as bet:
            for index in bet.marks:
                transcript.ends[index][0]["cache_control"] = _CACHED
            message = await self.post("/v1/messages", body, Stream(), progress)
            reply = read_reply(message)
            bet.usage = reply.usage
        reply.opaque, reply.notes = {"content": message["content"], "after": transcript.mark}, notes
        return reply


class _Transcript:
    """A thinking block is signed together with all that came before it.

    So each reply keeps a ``mark`` of the request that it answered, and its thinking goes back only
    while everything before it is unchanged.
    """

    def __init__(self, talk: Conversation) -> None:
        self.lost_thoughts = False
        self._hash = hashlib.sha256(msgspec.json.encode([talk.system, talk.tools, talk.prompt]))
        # With one block for each entry, a board that has grown still begins with a cached prefix.
        opening = [_text_block(text) for text in talk.opening]
        system = [_text_block(talk.system)]
        self.ends: list[tuple[Json, object]] = [(system[0], [talk.tools, talk.system])]
        """Each block that a cached prefix may end with, and what it adds to the one before."""
        self.ends += ((block, block["text"]) for block in opening)
        messages: list[Json] = [{"role": "user", "content": opening}]
        for past in talk.history:
            results = [_result_block(call) for call in past.calls]
            results += [_text_block(past.then)] if past.then else []
            pair = [
                {"role": "assistant", "content": list(self._blocks(past))},
                {"role": "user", "content": results},
            ]
            self._hash.update(msgspec.json.encode(pair))
            messages += pair
            self.ends.append((results[-1], pair))
        kinds = {talk.shared: "boards", 0: "rules"}
        kinds[len(self.ends) - 1] = "later step" if talk.history else "first step"
        phase = tuple(tool.name for tool in talk.tools)
        self._kinds = {index: (kind, phase) for index, kind in kinds.items()}
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in talk.tools
        ]
        self.body: Json = {"messages": messages} | ({"tools": tools} if tools else {})
        self.body |= {"system": system} if talk.system.strip() else {}

    @property
    def mark(self) -> str:
        return self._hash.hexdigest()[:16]

    def places(self) -> list[Place]:
        prefix, size, places = hashlib.sha256(), 0, []
        for index, (_, added) in enumerate(self.ends):
            prefix.update(data := msgspec.json.encode(added))
            size += len(data)
            places.append(Place(prefix.digest(), size / BYTES_PER_TOKEN, self._kinds.get(index)))
        return places

    def _blocks(self, past: PastReply) -> Iterator[Json]:
        calls = iter(past.calls)
        if past.opaque is None:
            blocks = [_text_block(past.text), *[{"type": "tool_use"}] * len(past.calls)]
        else:
            blocks = past.opaque["content"]
        for block in blocks:
            if block["type"] == "tool_use":
                call = next(calls)
                arguments = json.loads(call.arguments)
                yield {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
            elif block["type"] in _THOUGHTS and past.opaque["after"] != self.mark:
                self.lost_thoughts |= past.in_this_turn
            elif block["type"] != "text" or block["text"].strip():  # Blank text is refused.
                yield block


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _result_block(call: PastCall) -> Json:
    content = {"content": call.result} if call.result.strip() else {}
    return {"type": "tool_result", "tool_use_id": call.id, "is_error": call.failed} | content


class Stream:
    def __init__(self) -> None:
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)

    def add(self, event: Json) -> str | None:
        kind = event.get("type")
        if kind == "message_start":
            self._usage |= event["message"].get("usage") or {}
            self._message["model"] = event["message"].get("model")
        elif kind == "content_block_start":
            self._blocks[event["index"]] = event["content_block"]
        elif kind == "message_delta":
            self._message |= event["delta"]
            self._usage |= {name: n for name, n in (event.get("usage") or {}).items() if n}
        elif kind == "content_block_delta":
            for name in _DELTA_FIELDS:
                if piece := event["delta"].get(name):
                    self._pieces[event["index"], name].append(piece)
                    return None if name == "signature" else str(piece)
        return None

    def whole(self) -> Json | None:
        if not self._message.get("stop_reason"):
            return None
        for (index, name), pieces in self._pieces.items():
            block = self._blocks[index]
            if name == "partial_json":
                block["input"] = "".join(pieces)  # It stays text, since it may not be JSON.
            else:
                block[name] = (block.get(name) or "") + "".join(pieces)
        return self._message | {"content": list(self._blocks.values()), "usage": self._usage}


def read_reply(message: Json) -> Reply:
    def blocks(kind: str) -> list[Any]:
        return [block for block in message["content"] if block["type"] == kind]

    usage = message.get("usage")
    cached = count(usage, "cache_read_input_tokens")
    written = count(usage, "cache_creation_input_tokens")
    return Reply(
        text="".join(block["text"] for block in blocks("text")),
        reasoning="\n\n".join(filter(None, (b.get("thinking") for b in blocks("thinking")))),
        calls=[
            ToolUse(str(use.get("id") or ""), str(use["name"]), arguments_text(use.get("input")))
            for use in blocks("tool_use")
        ],
        fault=faults.ending(message.get("stop_reason"), _FAULTS, called=bool(blocks("tool_use"))),
        answered_as=str(message.get("model") or ""),
        usage=Usage(
            input=count(usage, "input_tokens") + cached + written,
            output=count(usage, "output_tokens"),
            cached=cached,
            cache_write=written,
            reasoning=count(usage, "output_tokens_details", "thinking_tokens"),
        ),
    )
