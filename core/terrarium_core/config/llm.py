"""The ``llm`` section: which provider answers, and with what settings."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator

from terrarium_core import plugins
from terrarium_core.config.compaction import Compaction
from terrarium_core.config.names import slug
from terrarium_core.config.section import OneOrMany, Section, problems
from terrarium_core.config.services import (
    FoundryService,
    Name,
    OpenAiService,
    Service,
    Url,
    Variable,
    VllmService,
)
from terrarium_core.errors import KeyPath, SettingError, unknown

PROVIDER_ALIASES = {
    "firework": "fireworks",
    "xai": "grok",
    "x_ai": "grok",
    "official_grok": "grok",
    "foundary": "foundry",
    "azure": "foundry",
    "azure_foundry": "foundry",
    "microsoft_foundry": "foundry",
    "google": "gemini",
    "llama.cpp": "llama_cpp",
    "llamacpp": "llama_cpp",
}
DEFAULT_REPLY_TOKENS = 1024
REFERENCE = re.compile(r"\$\{(\w+)\}")
_VARIABLE = re.compile(r"\$\{|^\$[A-Z_][A-Z0-9_]*$")
_READ_BY_OTHERS = {"command", "launch_command", "args", "chat_template", "stop"}
"""In these, ``${`` may be meant for a shell or a model."""
_MODEL_KEYS = {
    "base_model",
    "model",
    "checkpoint",
    "model_name",
    "served_model_name",
    "served_name",
}


class Context(Section):
    """What to do with a prompt that would not fit in ``window`` tokens."""

    policy: Literal["fail", "drop_oldest", "summarise", "summarize"] = "fail"
    window: int | None = Field(None, ge=256)
    bytes_per_token: float = Field(3.0, ge=1, le=10)

    @model_validator(mode="after")
    def _has_a_window(self) -> Self:
        if self.policy != "fail" and self.window is None:
            raise SettingError(("policy",), f"{self.policy} needs the model's window, in tokens")
        return self


class McpServer(Section):
    """A server at a ``url``, or a program that speaks over its standard streams."""

    aliases: ClassVar = {"transport": "url"}

    name: Name = ""
    url: Url | None = None
    command: str = ""
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    auth: Name = Field("", repr=False)
    auth_env_var: Variable | None = None
    enabled: bool = True
    tool_prefix: str = ""
    include_tools: OneOrMany[str] | None = None
    exclude_tools: OneOrMany[str] = []
    timeout_seconds: float = Field(30.0, gt=0)

    @property
    def label(self) -> str:
        return self.name or self.command or urlsplit(self.url or "").netloc.rpartition("@")[2]

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise SettingError((), "give either a url or a command")
        return self


class Llm(Section):
    """``provider`` selects the block of that name; the other blocks wait unused.

    A plugin provider's block is kept as it is written, for the plugin's class to check.
    """

    model_config = ConfigDict(extra="allow")
    aliases: ClassVar = PROVIDER_ALIASES

    provider: str = "baseline"
    context: Context = Field(default_factory=Context)
    compaction: Compaction | None = None
    external_mcp_servers: list[McpServer] = []
    openai: OpenAiService | None = None
    anthropic: Service | None = None
    gemini: Service | None = None
    foundry: FoundryService | None = None
    together: OpenAiService | None = None
    fireworks: OpenAiService | None = None
    grok: OpenAiService | None = None
    vllm: VllmService | None = None
    llama_cpp: OpenAiService | None = None
    ollama: OpenAiService | None = None
    openai_compatible: OpenAiService | None = None

    @classmethod
    def own_name(cls, key: object) -> str:
        return provider_name(key)

    @model_validator(mode="before")
    @classmethod
    def _no_unfilled_variables(cls, data: Any) -> Any:
        if isinstance(data, dict):
            keys = {provider_name(key): key for key in data}
            chosen = block_name(str(data.get(keys.get("provider"), "")))
            for key in filter(None, map(keys.get, (chosen, "external_mcp_servers"))):
                _refuse_references(data[key], (key,))
        return data

    @field_validator("provider")
    @classmethod
    def _one_spelling(cls, provider: str) -> str:
        # Folding must never make a file of a name, for nobody was asked about that file.
        name = provider_name(provider)
        return provider if plugins.is_file(provider) or plugins.is_file(name) else name

    @model_validator(mode="after")
    def _blocks_have_providers(self) -> Self:
        for key, block in (self.model_extra or {}).items():
            if provider_name(key) not in {self.block_name, *map(provider_name, _installed())}:
                raise SettingError((key,), self._misplaced(key))
            if not isinstance(block, dict | None):
                raise SettingError((key,), "should be a mapping of keys to values")
        return self

    def _misplaced(self, key: str) -> str:
        if (name := slug(key)) in OpenAiService.model_fields:
            return f"belongs in the provider's own block, as {self.block_name}: {{{name}: …}}"
        return unknown("key", key, [*type(self).model_fields, *_installed()])

    @property
    def block_name(self) -> str:
        return block_name(self.provider)

    @property
    def block(self) -> dict[str, Any]:
        """The raw block of a plugin provider."""
        blocks = (self.model_extra or {}).items()
        return next((b for key, b in blocks if provider_name(key) == self.block_name), None) or {}

    @property
    def service(self) -> Service | None:
        """The typed block of a built-in provider, if the config has one."""
        block = getattr(self, self.provider, None)
        if isinstance(block, VllmService):
            return block.flattened()
        return block if isinstance(block, Service) else None

    @property
    def mcp_servers(self) -> list[McpServer]:
        return [server for server in self.external_mcp_servers if server.enabled]

    @property
    def prompt_bytes(self) -> int | None:
        """How large a prompt may be, leaving room in the declared window for the reply."""
        if (window := self.context.window) is None:
            return None
        asked = self.service.params.max_tokens if self.service else None
        reply = asked or min(DEFAULT_REPLY_TOKENS, window // 4)
        return int((window - reply) * self.context.bytes_per_token)

    @property
    def summariser(self) -> Llm:
        """The model that writes this one's summaries."""
        return self._compacting_model or self

    @cached_property
    def _compacting_model(self) -> Llm | None:
        """A block under ``compaction`` stands alone, so no key or price passes to another model."""
        if (how := self.compaction) is None:
            return None
        given = {"provider": how.provider or self.provider, **(how.model_extra or {})}
        name, own = block_name(given["provider"]), self.model_dump(mode="json", exclude_unset=True)
        for key in given:
            if provider_name(key) in ("context", "compaction", "external_mcp_servers"):
                raise SettingError(("compaction", key), "belongs beside compaction, not in it")
            if provider_name(key) not in {"provider", name, *map(provider_name, _installed())}:
                raise SettingError(("compaction", key), unknown("key", key, type(how).model_fields))
        if all(provider_name(key) != name or block is None for key, block in given.items()):
            given = {key: block for key, block in given.items() if block is not None}
            given |= {key: block for key, block in own.items() if provider_name(key) == name}
        try:
            return Llm.model_validate(given)
        except ValidationError as error:
            path, message = next(problems(error, given))
            raise SettingError(("compaction", *path), message) from None

    @model_validator(mode="after")
    def _summariser_is_sound(self) -> Self:
        _ = self.summariser
        return self

    @model_validator(mode="after")
    def _window_holds_a_reply(self) -> Self:
        if self.prompt_bytes is not None and self.prompt_bytes <= 0:
            raise SettingError(("context", "window"), "should be larger than params.max_tokens")
        return self


def _refuse_references(data: Any, at: KeyPath) -> None:
    """Only a whole value in ``env`` is filled in. Anywhere else, the service would get the sign."""
    name, in_env = slug(at[-1]), slug(at[-2:][0]) == "env"
    if isinstance(data, dict | list) and name not in _READ_BY_OTHERS:
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            _refuse_references(value, (*at, key))
    elif isinstance(data, str) and name not in _READ_BY_OTHERS and _VARIABLE.search(data):
        if in_env and REFERENCE.fullmatch(data):
            return
        advice = "write the value, or give it with --set"
        if in_env:
            advice = "write ${NAME} as the whole value"
        elif name in ("api_key", "base_url", "auth"):
            advice = f"write {name}_env_var: NAME"
        raise SettingError(at, f"a variable is not filled in here; {advice}")


def _installed() -> list[str]:
    return plugins.installed("provider")


def provider_name(spelling: object) -> str:
    return PROVIDER_ALIASES.get(name := slug(spelling), name)


def block_name(provider: str) -> str:
    """The key of a provider's block. For one in a Python file, that is the file's name."""
    return provider_name(file.stem if (file := plugins.file_of(provider)) else provider)


def with_model(llm: dict[str, Any], model: str) -> dict[str, Any]:
    """A raw ``llm`` section whose chosen provider uses another model."""
    name = block_name(str(llm.get("provider") or "baseline"))
    key = next((key for key in llm if provider_name(key) == name), name)
    if not isinstance(block := llm.get(key) or {}, dict):
        return llm
    kept = {k: v for k, v in block.items() if slug(k) not in _MODEL_KEYS}
    return llm | {key: kept | {"model": model}}
