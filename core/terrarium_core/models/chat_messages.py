"""What one chat message says: its speaker, text, reasoning, calls and results."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from terrarium_core.models.inline import split_reasoning
from terrarium_core.models.json_values import Unreadable, as_text, described

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]

MAX_NAME_CHARS = 200
_ROLES: dict[str, Role] = {
    "system": "system", "developer": "system",
    "assistant": "assistant", "ai": "assistant", "model": "assistant",
    "tool": "tool", "function": "tool",
}  # fmt: skip
"""Any other role, such as ``user`` or ``planner``, is a speaker whose prompts are not known."""
_ITEM_ROLES = {
    "function_call": "assistant", "reasoning": "assistant", "function_call_output": "tool",
}  # fmt: skip
"""The items of OpenAI's Responses API that have a type in place of a role."""
_SPEAKER_KEYS = ("name", "speaker", "sender")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")


@dataclass(frozen=True)
class Call:
    id: str | None
    tool: str
    arguments: str


@dataclass(frozen=True)
class Result:
    id: str | None
    tool: str | None
    text: str
    failed: bool = False


@dataclass
class Message:
    source: Json
    role: Role
    speaker: str
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    unshown: list[str] = field(default_factory=list)
    """The types of the parts that are not text, and the names of fields that no event holds."""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, self.texts))


_READ_KEYS = {
    "role", "type", "id", "content", "refusal", "tool_calls", "function_call", "tool_call_id",
    "call_id", "error", "is_error", *_SPEAKER_KEYS, *_REASONING_KEYS,
}  # fmt: skip


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or str(value.get("type")) in _ITEM_ROLES)


def read_message(source: Any) -> Message:
    if not isinstance(source, dict):
        raise Unreadable(f"a message must be an object, and this is {described(source)}")
    is_item = source.get("role") is None
    named = _ITEM_ROLES.get(str(source.get("type"))) if is_item else source["role"]
    if not isinstance(named, str) or not (named := named.strip()):
        raise Unreadable(f"it has no role; its keys are {', '.join(source)[:200] or 'none'}")
    role = _ROLES.get(named.lower(), "user")
    names = (as_text(source[key]).strip() for key in _SPEAKER_KEYS if source.get(key))
    plain = named.lower() if named.lower() in (*_ROLES, "user") else named
    message = Message(source, role, plain if is_item else next(filter(None, names), plain))
    if len(message.speaker) > MAX_NAME_CHARS:
        raise Unreadable(f"its speaker's name is past the limit of {MAX_NAME_CHARS} characters")
    if is_item:
        _add_part(message, source)
        return message
    _add_content(message, source.get("content"))
    if role == "assistant":
        inline = [split_reasoning(text) for text in message.texts]
        message.texts = [said for said, thought in inline if said or not thought]
        message.thoughts += (thought for _, thought in inline if thought)
    message.texts += [as_text(source["refusal"])] if source.get("refusal") else []
    # Some servers send the same reasoning under two names.
    message.thoughts += dict.fromkeys(as_text(source[k]) for k in _REASONING_KEYS if source.get(k))
    calls = source.get("tool_calls") or []
    if not isinstance(calls, list):
        raise Unreadable(f"tool_calls must be a list, and it is {described(calls)}")
    message.calls += map(_call, [*calls, *filter(None, [source.get("function_call")])])
    if role == "tool" and (message.texts or not message.results):
        error = source.get("error")
        message.texts += [as_text(error)] if error and as_text(error) != message.text else []
        failed = bool(error or source.get("is_error"))
        tool = message.speaker if source.get("name") else None
        message.results.append(Result(_id(source), tool, message.text, failed))
        message.texts = []
    message.unshown += (key for key, value in source.items() if value and key not in _READ_KEYS)
    return message


def _add_content(message: Message, content: Any) -> None:
    def is_part(value: Any) -> bool:
        return isinstance(value, dict) and isinstance(value.get("type"), str)

    if isinstance(content, list) and (message.role != "tool" or any(map(is_part, content))):
        for part in content:
            if is_part(part):
                _add_part(message, part)
            else:
                message.texts.append(_text_of(part))
    elif content is not None:
        message.texts.append(as_text(content))


def _text_of(part: Any) -> str:
    return as_text(part["text"] if isinstance(part, dict) and "text" in part else part)


def _add_part(message: Message, part: Json) -> None:
    match kind := part["type"]:
        case "text" | "input_text" | "output_text" | "refusal":
            said = part.get("text", part.get("refusal", part))
            message.texts.append("" if said is None else as_text(said))
        case "reasoning" | "thinking":
            keys = ("summary",) if part.get("redacted") else (kind, "text", "content", "summary")
            found: Any = next(filter(None, map(part.get, keys)), [])
            message.thoughts += map(_text_of, found if isinstance(found, list) else [found])
        case "tool_use" | "function_call":
            message.calls.append(_call(part))
        case "tool_result" | "function_call_output":
            inner = Message(part, "tool", "", unshown=message.unshown)
            _add_content(inner, part.get("content", part.get("output")))
            message.results.append(Result(_id(part), None, inner.text, bool(part.get("is_error"))))
        case _:
            # A picture or a sound is not for a terminal. A tool's data may have a type of its own.
            media = any(word in kind for word in ("image", "audio", "video", "file", "document"))
            hidden = media or kind.startswith("redacted")
            message.texts.append(f"[{kind[:40]}]" if hidden else as_text(part))
            message.unshown += [kind] * hidden


def _id(source: Json, *more: str) -> str | None:
    keys = ("tool_call_id", "tool_use_id", "call_id", *more)
    return next((as_text(source[key]) for key in keys if source.get(key) is not None), None)


def _call(source: Any) -> Call:
    if not isinstance(source, dict):
        raise Unreadable(f"a tool call must be an object, and this is {described(source)}")
    inner = source.get("function") or source.get("custom") or source
    fields = inner if isinstance(inner, dict) else source | {"name": inner}
    if not isinstance(tool := fields.get("name"), str):
        raise Unreadable("a tool call has no name")
    given = (fields[key] for key in ("arguments", "input", "args") if fields.get(key) is not None)
    return Call(_id(source, "id"), tool, as_text(next(given, "")))
