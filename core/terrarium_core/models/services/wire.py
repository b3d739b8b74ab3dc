"""A program's request to a model, in any of the four APIs, and what it says."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from terrarium_core.config.secrets import redacted
from terrarium_core.log.events import ModelReply, Sent, ToolCall
from terrarium_core.models.chat_messages import Message, read_message
from terrarium_core.models.json_values import Unreadable, as_text, storable
from terrarium_core.models.messages import Exchange, Reply, Request, ToolUse
from terrarium_core.models.services.conversation import Json, ToolNames
from terrarium_core.models.volatile import Given
from terrarium_core.seeding import content_hash
from terrarium_core.world.tools import ToolSpec

RESPONSE = "response"
"""The key in ``Reply.opaque`` under which the service's response is recorded."""
SETTINGS = "settings"
"""The key for a hash of the request's model and parameters."""
REPEATED = "repeated"
"""The key for the ids and times that the program made up, and that the reply repeats."""
REJECTED = "the service rejected the request: "
"""Begins the note of a reply that is an error which the program brought on itself."""

_PATHS = {
    "chat_completions": r"(/v1)?/chat/completions",
    "responses": r"(/v1)?/responses",
    "messages": r"/v1/messages",
    "generate_content": (
        r"/v1(alpha|beta)?/models/(?P<model>\w[\w.-]{0,199}):(generate|streamGenerate)Content"
    ),
}
_CONTENT_KEYS = {
    "messages", "input", "instructions", "system", "contents", "systemInstruction", "tools",
    "metadata", "user", "safety_identifier", "prompt_cache_key", "seed",
}  # fmt: skip


class Response(Struct, frozen=True):
    """What a service sent back, which the program gets as it is."""

    status: int
    content_type: str
    body: str


class Said(NamedTuple):
    role: str
    text: str


def api_at(path: str) -> str | None:
    return next((api for api, pattern in _PATHS.items() if re.fullmatch(pattern, path)), None)


@dataclass(eq=False)
class WireRequest:
    """Making one reads the body, and raises ``Unreadable`` if it is no request of that API."""

    api: str
    path: str
    body: bytes
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    hidden: Sequence[str] = ()
    """Secrets to keep out of the log."""

    def __post_init__(self) -> None:
        try:
            self.data: Json = storable(json.loads(self.body))
            in_path = re.fullmatch(_PATHS[self.api], self.path)
            assert in_path is not None
            self.model = str(in_path.groupdict().get("model") or self.data.get("model") or "")[:200]
            self.messages = list(map(_message, self._sources()))
            self.tools = [_spec(tool) for tool in self._declared()]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Unreadable(f"this is no request of the {self.api} API: {error}") from None

    @cached_property
    def said(self) -> list[Said]:
        """The prompt as the log holds it. The system text comes first, even if it is empty."""
        said = [Said("system", "")]
        for message in self.messages:
            said += (Said("tool", result.text) for result in message.results)
            calls = (f"{call.tool}({call.arguments})" for call in message.calls)
            if not (text := "\n".join(filter(None, [message.text, *calls]))):
                continue
            # Responses has an item for each call of one reply.
            if message.role == said[-1].role and message.role in ("system", "assistant"):
                said[-1] = Said(message.role, "\n".join(filter(None, [said[-1].text, text])))
            else:
                said.append(Said(message.role, text))
        return [Said(role, redacted(text, self.hidden)) for role, text in said]

    @property
    def settings(self) -> str:
        """A hash of its model and parameters."""
        rest = {key: value for key, value in self.data.items() if key not in _CONTENT_KEYS}
        return content_hash(rest | {"model": self.model})[:16]

    def _sources(self) -> list[Any]:
        data = self.data
        if self.api == "generate_content":
            system = data.get("systemInstruction") or data.get("system_instruction") or {}
            return list(map(_from_gemini, [system | {"role": "system"}, *data["contents"]]))
        listed = data.get("input", []) if self.api == "responses" else data["messages"]
        system = data.get("instructions") or data.get("system")
        rest = [{"role": "user", "content": listed}] if isinstance(listed, str) else listed
        return [{"role": "system", "content": system}, *rest]

    def _declared(self) -> list[Json]:
        keys = ("functionDeclarations", "function_declarations")
        return [
            each
            for tool in self.data.get("tools") or []
            for each in next(filter(None, map(tool.get, keys)), [tool.get("function", tool)])
        ]


def _message(source: Json) -> Message:
    """An item that is no message, such as a search that the service made, is shown as JSON."""
    try:
        return read_message(source)
    except Unreadable:
        return Message(source, "user", "user", [as_text(source)])


def _from_gemini(content: Json) -> Json:
    def part(given: Json) -> Json:
        if call := given.get("functionCall") or given.get("function_call"):
            return {"type": "tool_use", **call}
        if result := given.get("functionResponse") or given.get("function_response"):
            return {"type": "tool_result", "content": as_text(result.get("response"))}
        if "text" in given:
            return {"type": "thinking" if given.get("thought") else "text", "text": given["text"]}
        return {"type": "file"} if given.keys() & {"inlineData", "fileData"} else given

    parts = list(map(part, content.get("parts") or []))
    return {"role": content.get("role") or "user", "content": parts}


def _spec(tool: Json) -> ToolSpec:
    keys = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
    name = tool.get("name") or tool.get("type") or next(iter(tool), "")
    schema: Json = next(filter(None, map(tool.get, keys)), {})
    return ToolSpec(str(name), str(tool.get("description") or ""), dict(schema))


@dataclass(frozen=True, kw_only=True)
class Relayed(Request):
    """A request that goes out as its program wrote it. The other fields let it be checked."""

    wire: WireRequest
    names: ToolNames
    given: Given

    @classmethod
    def of(cls, wire: WireRequest, names: ToolNames, given: Given, sample: int) -> Relayed:
        calls = [call for message in wire.messages for call in message.calls]
        results = [result for message in wire.messages for result in message.results]
        pairs = list(zip(calls, results, strict=False))
        made = [ToolUse("", names.real(call.tool), call.arguments) for call, _ in pairs]
        told = [
            ToolCall(names.real(call.tool), {}, error="" if each.failed else None, sent=Sent(text))
            for call, each in pairs
            for text in [each.text]
        ]
        return cls(
            wire.said[0].text,
            [message.text for message in wire.messages if message.role != "system"],
            tools=[ToolSpec(names.real(t.name), t.description, t.parameters) for t in wire.tools],
            exchanges=[Exchange(Reply(calls=made), told)] if pairs else [],
            sample=sample,
            wire=wire,
            names=names,
            given=given,
        )

    @cached_property
    def content(self) -> list[object]:
        """It is the same when the program is started again, so no reply is paid for twice."""
        wire = self.wire
        said = [(role, self.given.settled(text)) for role, text in wire.said]
        return [wire.api, wire.settings, said, wire.tools]

    @cached_property
    def made_up(self) -> set[str]:
        return {value for _, text in self.wire.said for value in self.given.made_up(text)}

    def can_reuse(self, reply: Reply) -> bool:
        """A reply that repeats the ids of another start would mean nothing to this one."""
        return self.made_up.issuperset(reply.opaque.get(REPEATED, ()))


def response_of(reply: Reply) -> Response:
    """What the program gets for a reply. One that could not be kept becomes an error."""
    if RESPONSE in reply.opaque:
        return msgspec.convert(reply.opaque[RESPONSE], Response)
    return error_response(502, *reply.fault or ("no_response", "the reply was not recorded"))


def rejection_in(reply: Reply | ModelReply) -> str:
    return next((note for note in reply.notes if note.startswith(REJECTED)), "")


def error_response(status: int, code: str, message: str) -> Response:
    """An error in a shape that every vendor's SDK shows."""
    error = {"type": code, "code": status, "status": code, "message": message}
    return Response(status, "application/json", json.dumps({"type": "error", "error": error}))
