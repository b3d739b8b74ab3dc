"""Google's Gemini API. It caches repeated prefixes without being asked."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from terrarium_core.errors import RunError
from terrarium_core.log.events import Usage
from terrarium_core.models import faults
from terrarium_core.models.base import Progress, Transient
from terrarium_core.models.messages import Reply, ToolUse
from terrarium_core.models.services.adapter import Adapter, count, nested
from terrarium_core.models.services.conversation import (
    Conversation,
    Json,
    PastReply,
    arguments_text,
)
from terrarium_core.models.services.rejections import Rejection
from terrarium_core.world.tools import ToolSpec

if TYPE_CHECKING:
    from google.genai import Client
    from google.genai.types import GenerateContentConfig

UNSIGNED = "skip_thought_signature_validator"
"""The signature that Google prescribes for a call that some other model made."""

_MODE = "tool_config.function_calling_config.mode"
_FAULTS: dict[str, faults.Fault | None] = {
    "STOP": None,
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), faults.OUTPUT_LIMIT),
    **dict.fromkeys(
        ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
        faults.REFUSED,
    ),
    "ESCALATION": faults.REFUSED,
    "MALFORMED_FUNCTION_CALL": ("unparsed_tool_call", "the service could not parse a tool call"),
}


class Gemini(Adapter):
    api = "generate_content"
    wire_names = {
        "max_tokens": "max_output_tokens",
        "temperature": "temperature",
        "top_p": "top_p",
        "top_k": "top_k",
        "seed": "seed",
        "stop": "stop_sequences",
        "frequency_penalty": "frequency_penalty",
        "presence_penalty": "presence_penalty",
        "thinking_config": "thinking_config",
        "reasoning_effort": "thinking_config.thinking_level",
        "thinking_level": "thinking_config.thinking_level",
        "tool_choice": _MODE,
    }
    _client: Client

    def open(self) -> None:
        from google import genai
        from google.genai.types import HttpOptions

        options = HttpOptions(
            base_url=self.access.url,
            timeout=round(self.service.request_timeout * 1000),
            httpx_async_client=self.http,
            client_args={"trust_env": False},  # The blocking client is never used.
        )
        self._client = genai.Client(enterprise=False, api_key=self.sdk_key, http_options=options)

    def options(self, talk: Conversation) -> Json:
        options = super().options(talk)
        if _MODE in options:
            options[_MODE] = str(options[_MODE]).upper().replace("REQUIRED", "ANY")
        return options

    async def exchange(self, talk: Conversation, options: Json, progress: Progress) -> Reply:
        from google.genai.types import Content

        request: Json = {
            "model": self.label,
            "contents": [Content.model_validate(content) for content in _contents(talk)],
            "config": _config(talk, options, self.service.params.extra_body),
        }
        models, chunks = self._client.aio.models, []
        with self._faults_translated(progress):
            if not self.service.stream:
                return read_reply([_plain(await models.generate_content(**request))])
            stream: Any = await models.generate_content_stream(**request)
            async with aclosing(stream):
                async for chunk in stream:
                    chunks.append(_plain(chunk))
                    progress.streamed("".join(map(_written, _parts(chunks[-1:]))))
        if finish_reason(chunks) is None:
            raise Transient("the stream ended before the reply did")
        return read_reply(chunks)

    async def list_models(self) -> list[str]:
        with self._faults_translated():
            listed = await self._client.aio.models.list(config={"page_size": 1000})
        return [(model.name or "").removeprefix("models/") for model in listed.page]

    @contextmanager
    def _faults_translated(self, progress: Progress | None = None) -> Iterator[None]:
        import httpx2
        from google.genai.errors import APIError

        from terrarium_core.models.services.http import connection_fault

        try:
            yield
        except APIError as error:
            headers = getattr(error.response, "headers", None)
            raise Rejection(error.code, error.details, headers) from None
        except httpx2.RequestError as error:
            raise connection_fault(self.access.shown_url, error, progress) from None


def _config(talk: Conversation, options: Json, extra_body: Json) -> GenerateContentConfig:
    from google.genai.types import GenerateContentConfig

    tools = [{"function_declarations": list(map(_declaration, talk.tools))}] if talk.tools else None
    # Left on, the last two would make further requests that no log or budget knows of.
    fixed = {
        "system_instruction": talk.system or None,
        "tools": tools,
        "http_options": {"extra_body": talk.sampled(extra_body)} if extra_body else None,
        "automatic_continuation": False,
        "automatic_function_calling": {"disable": True},
    }
    try:
        return GenerateContentConfig.model_validate(nested(options) | fixed)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise RunError(f"llm.gemini.params: {place}: {first['msg']}") from None


def _declaration(tool: ToolSpec) -> Json:
    """``parameters_json_schema`` takes free-form objects, which ``parameters`` does not."""
    schema = {name: value for name, value in tool.parameters.items() if name != "$schema"}
    parameters = {"parameters_json_schema": schema} if schema.get("properties") else {}
    return {"name": tool.name, "description": tool.description} | parameters


def _contents(talk: Conversation) -> Iterator[Json]:
    yield {"role": "user", "parts": [{"text": talk.prompt}]}
    for past in talk.history:
        parts = past.opaque["parts"] if past.opaque else _unsigned_parts(past)
        made = [part["function_call"] for part in parts if "function_call" in part]
        results = [
            {
                "id": sent.get("id"),
                "name": sent.get("name"),
                "response": {"error" if call.failed else "output": call.result},
            }
            for sent, call in zip(made, past.calls, strict=True)
        ]
        yield {"role": "model", "parts": parts}
        if results:
            yield {"role": "user", "parts": [{"function_response": each} for each in results]}
        if past.then:
            yield {"role": "user", "parts": [{"text": past.then}]}


def _unsigned_parts(past: PastReply) -> list[Json]:
    parts: list[Json] = [
        {"function_call": {"name": call.name, "args": json.loads(call.arguments)}}
        for call in past.calls
    ]
    if parts:
        parts[0]["thought_signature"] = UNSIGNED
    return [{"text": past.text}, *parts] if past.text else parts


def _plain(response: Any) -> Json:
    """Signatures are bytes, which this writes as the base64 that ``Content`` reads back."""
    fields: Json = response.model_dump(mode="json", exclude_none=True)
    return fields


def _candidates(chunks: list[Json]) -> list[Json]:
    return [chunk["candidates"][0] for chunk in chunks if chunk.get("candidates")]


def _parts(chunks: list[Json]) -> list[Json]:
    contents = (candidate.get("content", {}) for candidate in _candidates(chunks))
    return [part for each in contents for part in each.get("parts", []) if any(part.values())]


def _written(part: Json) -> str:
    return part.get("text") or arguments_text(part.get("function_call", {}).get("args"))


def finish_reason(chunks: list[Json]) -> str | None:
    for chunk in chunks:
        if blocked := chunk.get("prompt_feedback", {}).get("block_reason"):
            said = {"code": "content_filter", "message": f"the prompt was blocked: {blocked}"}
            raise Rejection(400, said)
    reasons = [each["finish_reason"] for each in _candidates(chunks) if "finish_reason" in each]
    return str(reasons[-1]) if reasons else None


def read_reply(chunks: list[Json]) -> Reply:
    parts = _parts(chunks)
    calls = [part["function_call"] for part in parts if "function_call" in part]
    usage = next((c["usage_metadata"] for c in reversed(chunks) if "usage_metadata" in c), None)
    thoughts = count(usage, "thoughts_token_count")
    return Reply(
        text="".join(part.get("text", "") for part in parts if not part.get("thought")),
        reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
        calls=[
            ToolUse(call.get("id", ""), call.get("name", ""), arguments_text(call.get("args", {})))
            for call in calls
        ],
        opaque={"parts": parts},
        fault=faults.ending(finish_reason(chunks), _FAULTS, called=bool(calls)),
        answered_as=chunks[-1].get("model_version", "").removeprefix("models/"),
        usage=Usage(
            input=count(usage, "prompt_token_count"),
            output=count(usage, "candidates_token_count") + thoughts,
            cached=count(usage, "cached_content_token_count"),
            reasoning=thoughts,
        ),
    )
