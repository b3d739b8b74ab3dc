"""The stub server's replies, as Chat Completions and Responses send them."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

DELTA_CHARS = 32
CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class Reply:
    """One model turn: ``content`` is text, or JSON arguments when ``tool`` is set."""

    kind: str
    tag: str
    model: str
    input_tokens: int
    content: str
    tool: str | None = None

    @property
    def output_tokens(self) -> int:
        return len(self.content) // CHARS_PER_TOKEN

    def deltas(self) -> list[str]:
        text = self.content
        return [text[i : i + DELTA_CHARS] for i in range(0, len(text), DELTA_CHARS)]


def conversation(request: Json) -> list[Json]:
    items = request["messages"] if "messages" in request else request["input"]
    return [{"role": "user", "content": items}] if isinstance(items, str) else list(items)


# Chat Completions


def chat_completion(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": None if reply.tool else reply.content}
    if reply.tool:
        function = {"name": reply.tool, "arguments": reply.content}
        message["tool_calls"] = [
            {"id": f"call_{reply.tag}", "type": "function", "function": function}
        ]
    finish = "tool_calls" if reply.tool else "stop"
    return {
        "id": f"chatcmpl-{reply.tag}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def chat_events(reply: Reply, include_usage: bool) -> Iterator[str]:
    whole = chat_completion(reply)
    head: Json = {**whole, "object": "chat.completion.chunk", "choices": [], "usage": None}

    def chunk(delta: Json, finish: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return f"data: {json.dumps({**head, 'choices': [choice]})}\n\n"

    if reply.tool:
        call = {"index": 0, "id": f"call_{reply.tag}", "type": "function"}
        function = {"name": reply.tool, "arguments": ""}
        yield chunk({"role": "assistant", "tool_calls": [{**call, "function": function}]})
        for piece in reply.deltas():
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
    else:
        yield chunk({"role": "assistant", "content": ""})
        for piece in reply.deltas():
            yield chunk({"content": piece})
    yield chunk({}, whole["choices"][0]["finish_reason"])
    if include_usage:
        yield f"data: {json.dumps({**head, 'usage': whole['usage']})}\n\n"
    yield "data: [DONE]\n\n"


# Responses


def response_object(reply: Reply) -> Json:
    item: Json
    if reply.tool:
        item = {
            "type": "function_call",
            "id": f"fc_{reply.tag}",
            "call_id": f"call_{reply.tag}",
            "name": reply.tool,
            "arguments": reply.content,
        }
    else:
        part = {"type": "output_text", "text": reply.content, "annotations": []}
        item = {"type": "message", "id": f"msg_{reply.tag}", "role": "assistant", "content": [part]}
    return {
        "id": f"resp_{reply.tag}",
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.model,
        "status": "completed",
        "output": [{**item, "status": "completed"}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def response_events(reply: Reply) -> Iterator[str]:
    whole = response_object(reply)
    item = whole["output"][0]
    pending: Json = {**whole, "status": "in_progress", "output": [], "usage": None}
    empty: Json = {"arguments": ""} if reply.tool else {"content": []}
    at = {"item_id": item["id"], "output_index": 0}
    events: list[tuple[str, Json]] = [
        ("created", {"response": pending}),
        ("in_progress", {"response": pending}),
        (
            "output_item.added",
            {"output_index": 0, "item": {**item, **empty, "status": "in_progress"}},
        ),
    ]
    if reply.tool:
        events += [("function_call_arguments.delta", {**at, "delta": d}) for d in reply.deltas()]
        done = {**at, "name": reply.tool, "arguments": reply.content}
        events.append(("function_call_arguments.done", done))
    else:
        part = item["content"][0]
        at["content_index"] = 0
        events += [
            ("content_part.added", {**at, "part": {**part, "text": ""}}),
            *(("output_text.delta", {**at, "delta": d, "logprobs": []}) for d in reply.deltas()),
            ("output_text.done", {**at, "text": reply.content, "logprobs": []}),
            ("content_part.done", {**at, "part": part}),
        ]
    events += [
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": whole}),
    ]
    for number, (name, fields) in enumerate(events):
        data = {"type": f"response.{name}", "sequence_number": number, **fields}
        yield f"event: {data['type']}\ndata: {json.dumps(data)}\n\n"
