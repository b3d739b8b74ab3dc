"""The Chat Completions API, as OpenAI and the servers that copy it speak it."""

from __future__ import annotations

import json
import re
from collections import defaultdict

from terrarium_core.log.events import Usage
from terrarium_core.models import faults
from terrarium_core.models.inline import split_reasoning
from terrarium_core.models.messages import Reply, ToolUse
from terrarium_core.models.services.adapter import count
from terrarium_core.models.services.conversation import (
    Conversation,
    Json,
    PastReply,
    arguments_text,
)

PATH = "/chat/completions"
WIRE_NAMES = {
    name: name
    for name in (
        "max_tokens", "temperature", "top_p", "top_k", "seed", "stop", "frequency_penalty",
        "presence_penalty", "reasoning_effort", "verbosity", "tool_choice", "parallel_tool_calls",
        "reasoning", "thinking",
    )
}  # fmt: skip

_STRICT_ORDER = re.compile(r"(mis|mix|minis|devs|magis|codes)tral", re.IGNORECASE)
"""Mistral's models refuse a message from the user that comes straight after a tool's result."""
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_THOUGHT_PARTS = ("thinking", "reasoning")
_SIGNED_FIELDS = ("extra_content", "reasoning_details")
_CALL_FIELDS = ("index", "id", "type", "function")
_FAULTS: dict[str, faults.Fault | None] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence")),
    **dict.fromkeys(("tool_calls", "function_call"), faults.CALL_MISSING),
    **dict.fromkeys(("length", "max_tokens"), faults.OUTPUT_LIMIT),
    "model_length": faults.OVERFLOW,
    "content_filter": faults.REFUSED,
}


def body(talk: Conversation, cache_mark: Json | None, *, strip_reasoning: bool) -> Json:
    messages: list[Json] = [
        {"role": "system", "content": talk.system},
        {"role": "user", "content": talk.marked_parts("text", cache_mark)},
    ]
    for past in talk.history:
        messages.append(_assistant_message(past, strip_reasoning))
        messages += [
            {"role": "tool", "tool_call_id": call.id, "content": call.result} for call in past.calls
        ]
        if past.then and past.calls and _STRICT_ORDER.search(talk.model):
            messages.append({"role": "assistant", "content": "."})
        messages += [{"role": "user", "content": past.then}] if past.then else []
    tools = [{"type": "function", "function": tool} for tool in talk.tools]
    return {"messages": messages} | ({"tools": tools} if tools else {})


def _assistant_message(past: PastReply, strip_reasoning: bool) -> Json:
    opaque = past.opaque or {"message": {}, "calls": [{}] * len(past.calls)}
    dropped = (*_REASONING_FIELDS, "content") if strip_reasoning else ()
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        | extras
        for c, extras in zip(past.calls, opaque["calls"], strict=True)
    ]
    kept = {name: value for name, value in opaque["message"].items() if name not in dropped}
    made = {"tool_calls": calls} if calls else {}
    return {"role": "assistant", "content": past.text or None} | made | kept


class Stream:
    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._signed: Json = {}
        self._calls: list[Json] = []
        self._by_index: dict[object, Json] = {}
        self._finish_reason = None
        self._usage = None
        self._model = None

    def add(self, event: Json) -> str | None:
        self._usage = event.get("usage") or self._usage
        self._model = event.get("model") or self._model
        if not event.get("choices"):
            return None
        choice = event["choices"][0]
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        shown = ""
        for name, value in (choice.get("delta") or {}).items():
            if not value:
                continue
            if name in ("content", "refusal", *_REASONING_FIELDS):
                self._texts[name].append(piece := _text(value))
                self._texts["reasoning"].append(thought := _thoughts(value))
                shown += thought + piece
            elif name == "tool_calls":
                shown += "".join(map(self._add_fragment, value))
            elif name in _SIGNED_FIELDS:
                earlier = self._signed.get(name, [])
                self._signed[name] = earlier + value if isinstance(value, list) else value
        return shown

    def _add_fragment(self, fragment: Json) -> str:
        function = fragment.get("function") or {}
        piece = arguments_text(function.get("arguments"))
        call = self._by_index.get(fragment.get("index"))
        if call is None or _begins_another(call, fragment.get("id"), function.get("name"), piece):
            call = {"id": fragment.get("id"), "function": {"name": "", "arguments": []}}
            self._by_index[fragment.get("index")] = call
            self._calls.append(call)
        call["id"] = call["id"] or fragment.get("id")
        call["function"]["name"] = call["function"]["name"] or function.get("name") or ""
        call["function"]["arguments"].append(piece)
        call |= _extras(fragment)
        return piece

    def whole(self) -> Json | None:
        if self._finish_reason is None:
            return None
        for call in self._calls:
            call["function"]["arguments"] = "".join(call["function"]["arguments"])
        texts = {name: "".join(pieces) for name, pieces in self._texts.items()}
        message = texts | self._signed | {"tool_calls": self._calls}
        choice = {"message": message, "finish_reason": self._finish_reason}
        return {"choices": [choice], "usage": self._usage, "model": self._model}


def _begins_another(call: Json, id: object, name: object, piece: str) -> bool:
    """Whether a fragment with this call's index is a new call. Some servers give all one index."""
    if not name or not call["function"]["name"]:
        return False
    if name != call["function"]["name"] or (id and call["id"] and id != call["id"]):
        return True
    try:
        json.loads("".join(call["function"]["arguments"]))
    except ValueError:
        return False
    return bool(piece.strip())


def reply(completion: Json) -> Reply:
    choice, usage = completion["choices"][0], completion.get("usage")
    message = choice["message"]
    calls = message.get("tool_calls") or []
    read, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    text = _text(message.get("content") or message.get("refusal"))
    kept = [name for name in (*_REASONING_FIELDS, *_SIGNED_FIELDS) if message.get(name)]
    inline = {"content": text} if split_reasoning(text)[1] else {}
    reasoning = _text(message.get("reasoning_content") or message.get("reasoning"))
    return Reply(
        text=text,
        reasoning=reasoning + _thoughts(message.get("content")),
        calls=[
            ToolUse(
                str(call.get("id") or ""),
                str(call["function"].get("name") or ""),
                arguments_text(call["function"].get("arguments")),
            )
            for call in calls
        ],
        opaque={
            "message": {name: message[name] for name in kept} | inline,
            "calls": [_extras(call) for call in calls],
        },
        fault=faults.ending(choice.get("finish_reason"), _FAULTS, called=bool(calls)),
        answered_as=str(completion.get("model") or ""),
        usage=Usage(
            input=read,
            # xAI and Google count reasoning in the total, but not in the completion.
            output=max(written, count(usage, "total_tokens") - read),
            cached=count(usage, "prompt_tokens_details", "cached_tokens"),
            cache_write=count(usage, "prompt_tokens_details", "cache_write_tokens"),
            reasoning=count(usage, "completion_tokens_details", "reasoning_tokens"),
        ),
    )


def _extras(call: Json) -> Json:
    """Such as the ``extra_content`` in which Gemini signs a call."""
    return {name: value for name, value in call.items() if value and name not in _CALL_FIELDS}


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(p.get("text") or "" for p in content if p.get("type") not in _THOUGHT_PARTS)
    return str(content or "")


def _thoughts(content: object) -> str:
    """The reasoning among the parts of a message's content, where Mistral puts it."""
    parts = content if isinstance(content, list) else []
    thoughts = (part for part in parts if part.get("type") in _THOUGHT_PARTS)
    return "".join(_text(part.get(part["type"]) or part.get("text")) for part in thoughts)
