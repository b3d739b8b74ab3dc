"""OpenAI, and every service that speaks one of its two APIs."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from terrarium_core.config.llm import Llm
from terrarium_core.config.services import FoundryService, OpenAiService
from terrarium_core.errors import RunError, SettingError
from terrarium_core.models.base import Progress
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.services import chat_completions, responses
from terrarium_core.models.services.access import Access, find_access
from terrarium_core.models.services.adapter import nested
from terrarium_core.models.services.conversation import CACHE_MARK, Conversation, Json
from terrarium_core.models.services.ollama import Window
from terrarium_core.models.services.rejections import Rejection
from terrarium_core.models.services.sdk import SdkAdapter
from terrarium_core.seeding import content_hash
from terrarium_core.world.base import World

_LIKE_OPENAI = ("openai", "foundry", "grok")
"""These default to the Responses API, and name the output limit as OpenAI now does."""

_UNHEEDED = {
    "ollama": ("top_k", "tool_choice", "parallel_tool_calls", "verbosity", "thinking"),
    "vllm": ("verbosity", "thinking"),
    "llama_cpp": ("verbosity", "thinking"),
}
_CACHES_AT_MARKS = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
_LIMIT_NAMES = ("max_completion_tokens", "max_tokens")


class OpenAi(SdkAdapter):
    Settings = OpenAiService
    service: OpenAiService
    models_path = "/models"

    def __init__(self, llm: Llm) -> None:
        super().__init__(llm)
        like_openai = llm.provider in _LIKE_OPENAI
        self.api = self.service.api_style or ("responses" if like_openai else "chat_completions")
        self._dialect = responses if self.api == "responses" else chat_completions
        self.wire_names = self._dialect.WIRE_NAMES
        self._limit_names = _LIMIT_NAMES if like_openai else _LIMIT_NAMES[::-1]
        self._renamed_limit = ""
        self.unheeded = _UNHEEDED.get(llm.provider, ())
        self._window = Window(self.label, self._loaded) if llm.provider == "ollama" else None

    def base_url(self) -> str:
        return self.access.url.partition("?")[0]

    def credential(self) -> str | Callable[[], Awaitable[str]]:
        return self.sdk_key

    def open(self) -> None:
        import openai

        client = openai.AsyncOpenAI(
            api_key=(key := self.credential()),
            base_url=self.base_url(),
            default_query=dict(parse_qsl(urlsplit(self.access.url).query)),
            max_retries=0,
            http_client=self.http,
        )
        key_header = {"Authorization": f"Bearer {key}"} if isinstance(key, str) else {}
        self.use(openai, client, key_header, "OpenAI-Organization", "OpenAI-Project")

    def options(self, talk: Conversation) -> Json:
        options = super().options(talk)
        if options.get("tool_choice") == "any":
            options["tool_choice"] = "required"
        if self.llm.provider in _LIKE_OPENAI:
            # Requests with one key reach one cache. Agents on one board share a prefix.
            options["prompt_cache_key"] = content_hash(
                [talk.system, talk.opening[: min(1, talk.shared)]]
            )[:32]
            if talk.shared and _CACHES_AT_MARKS.match(self.service.base_model or self.label):
                options[CACHE_MARK] = {"mode": "explicit"}
        # OpenAI sends encrypted reasoning unasked; those who copy its API have to be asked.
        if self.api == "responses" and self.llm.provider != "openai":
            options["include"] = ["reasoning.encrypted_content"]
        if self.api == "chat_completions" and self.service.stream:
            options["stream_options"] = {"include_usage": True}
        return options

    async def complete(self, request: Request, world: World | None, progress: Progress) -> Reply:
        send = partial(super().complete, request, world, progress)
        return await (send() if self._window is None else self._window.guard(request, send))

    async def _loaded(self) -> Any:
        return await self.get(f"{self.base_url().rstrip('/').removesuffix('/v1')}/api/ps")

    async def exchange(self, talk: Conversation, options: Json, progress: Progress) -> Reply:
        """Chat servers know the output limit by one of two names, so the other is tried too."""
        if "max_tokens" not in options:
            return await self._send(talk, options, progress)
        rest = {path: value for path, value in options.items() if path != "max_tokens"}
        usual, other = self._limit_names
        if not (why := self._renamed_limit):
            try:
                return await self._send(talk, rest | {usual: options["max_tokens"]}, progress)
            except Rejection as rejection:
                if rejection.fault or rejection.blames([usual, *rest]) != usual:
                    raise
                why = self.quote(rejection)
        reply = await self._send(talk, rest | {other: options["max_tokens"]}, progress)
        self._renamed_limit = why
        reply.notes.append(f"sent {other} in place of {usual}: {why}")
        return reply

    async def _send(self, talk: Conversation, options: Json, progress: Progress) -> Reply:
        dialect, service, options = self._dialect, self.service, dict(options)
        mark = options.pop(CACHE_MARK, None)
        body = (
            {"model": self.label, "stream": service.stream}
            | dialect.body(talk, mark, strip_reasoning=service.strip_reasoning_content)
            | nested(options)
            | talk.sampled(service.params.extra_body)
        )
        whole = await self.post(dialect.PATH, body, dialect.Stream(), progress)
        reply: Reply = dialect.reply(whole)
        return reply


class Foundry(OpenAi):
    """Azure's v1 API takes a key or an Entra token in the same header."""

    Settings = FoundryService
    service: FoundryService

    @cached_property
    def access(self) -> Access:
        return find_access("foundry", self.service, needs_key=self.service.auth_mode == "api_key")

    def check_ready(self, world: World | None = None) -> None:
        super().check_ready(world)
        if self.service.auth_mode == "entra" and not (
            find_spec("azure") and find_spec("azure.identity")
        ):
            advice = "entra needs an extra: pip install 'terrarium-tui[azure]'"
            raise SettingError(("foundry", "auth_mode"), advice)

    def base_url(self) -> str:
        url = super().base_url().rstrip("/")
        return url if url.endswith("/v1") else f"{url.removesuffix('/openai')}/openai/v1"

    def credential(self) -> str | Callable[[], Awaitable[str]]:
        return self._entra_token if self.service.auth_mode == "entra" else super().credential()

    @cached_property
    def _token_source(self) -> Callable[[], str]:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        scope = self.service.entra_scope
        source: Callable[[], str] = get_bearer_token_provider(DefaultAzureCredential(), scope)
        return source

    async def _entra_token(self) -> str:
        from azure.core.exceptions import AzureError

        try:
            return await asyncio.to_thread(self._token_source)
        except AzureError as error:
            raise RunError(f"Entra gave no token; try az login ({self.quote(error)})") from None
