"""The Responses API, used statelessly: nothing is stored, and each request holds everything."""

from __future__ import annotations

from collections.abc import Iterator

from terrarium_core.log.events import Usage
from terrarium_core.models import faults
from terrarium_core.models.messages import Reply, ToolUse
from terrarium_core.models.services.adapter import count
from terrarium_core.models.services.conversation import (
    Conversation,
    Json,
    PastCall,
    PastReply,
    arguments_text,
)

PATH = "/responses"
WIRE_NAMES = {
    "max_tokens": "max_output_tokens",
    "temperature": "temperature",
    "top_p": "top_p",
    "reasoning": "reasoning",
    "reasoning_effort": "reasoning.effort",
    "verbosity": "text.verbosity",
    "tool_choice": "tool_choice",
    "parallel_tool_calls": "parallel_tool_calls",
}

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FAULTS = {
    "completed": None,
    "max_output_tokens": faults.OUTPUT_LIMIT,
    "content_filter": faults.REFUSED,
}


def body(talk: Conversation, cache_mark: Json | None, *, strip_reasoning: bool) -> Json:
    items: list[Json] = [{"role": "user", "content": talk.marked_parts("input_text", cache_mark)}]
    for past in talk.history:
        items += _output_items(past, strip_reasoning)
        items += [
            {"type": "function_call_output", "call_id": call.id, "output": call.result}
            for call in past.calls
        ]
        items += [{"role": "user", "content": past.then}] if past.then else []
    # Strict mode takes only a subset of schemas, with no optional argument. Dispatch validates.
    tools = [
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": False,
        }
        for tool in talk.tools
    ]
    request = {"instructions": talk.system, "input": items, "store": False}
    return request | ({"tools": tools} if tools else {})


def _output_items(past: PastReply, strip_reasoning: bool) -> Iterator[Json]:
    if past.opaque is None:
        yield from [{"role": "assistant", "content": past.text}] if past.text else []
        yield from map(_call_item, past.calls)
        return
    calls, lost_reasoning = iter(past.calls), False
    for item in past.opaque["output"]:
        if item["type"] == "reasoning":
            # With nothing stored, a reasoning item that is only an id cannot be looked up.
            if strip_reasoning or not (item.get("encrypted_content") or item.get("content")):
                lost_reasoning = True
                continue
        elif item["type"] == "function_call":
            item = item | _call_item(next(calls))
        # An item's id ties it to the reasoning before it, which the service would then demand.
        yield {k: v for k, v in item.items() if v is not None and (k != "id" or not lost_reasoning)}


def _call_item(call: PastCall) -> Json:
    fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
    return {"type": "function_call"} | fields


class Stream:
    def __init__(self) -> None:
        self._items: list[Json] = []
        self._response: Json | None = None

    def add(self, event: Json) -> str | None:
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in _LAST_EVENTS:
            self._response = {"status": kind.removeprefix("response.")} | event["response"]
        return delta if isinstance(delta := event.get("delta"), str) else None

    def whole(self) -> Json | None:
        if self._response is None:
            return None
        listed = self._response.get("output") or []
        return self._response | {"output": max(self._items, listed, key=len)}


def reply(response: Json) -> Reply:
    items, usage = response["output"], response.get("usage")
    reason = (response.get("incomplete_details") or {}).get("reason") or response.get("status")

    def texts(kind: str, *lists: str) -> list[str]:
        chosen = (item for item in items if item["type"] == kind)
        parts = (part for item in chosen for name in lists for part in item.get(name) or [])
        return [part.get("text") or part.get("refusal") or "" for part in parts]

    return Reply(
        text="\n".join(texts("message", "content")),
        reasoning="\n\n".join(texts("reasoning", "summary", "content")),
        calls=[
            ToolUse(
                str(item.get("call_id") or ""),
                str(item["name"]),
                arguments_text(item.get("arguments")),
            )
            for item in items
            if item["type"] == "function_call"
        ],
        opaque={"output": items},
        fault=_FAULTS.get(str(reason), faults.abandoned(reason)),
        answered_as=str(response.get("model") or ""),
        usage=Usage(
            input=count(usage, "input_tokens"),
            output=count(usage, "output_tokens"),
            cached=count(usage, "input_tokens_details", "cached_tokens"),
            cache_write=count(usage, "input_tokens_details", "cache_write_tokens"),
            reasoning=count(usage, "output_tokens_details", "reasoning_tokens"),
        ),
    )
