"""The settings of one model service: a provider's block in the ``llm`` section."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import SettingError


def checked_url(text: str) -> str:
    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or len(text.split()) != 1 or not text.strip().isprintable():
        raise ValueError("should be an address such as http://127.0.0.1:8000/v1")
    return text.strip()


def _variable_name(text: str) -> str:
    if not text.strip().isidentifier():
        raise ValueError("should be the name of an environment variable, not its value")
    return text.strip()


Url = Annotated[str, AfterValidator(checked_url)]
Variable = Annotated[str, AfterValidator(_variable_name)]
Name = Annotated[str, AfterValidator(str.strip)]
Word = Annotated[str, AfterValidator(lambda text: text.strip().lower())]


class Params(Section):
    """Generation settings. Each adapter sends them under its API's own names."""

    aliases: ClassVar = {"max_output_tokens": "max_tokens", "max_completion_tokens": "max_tokens"}

    max_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = None
    seed: int | None = None
    stop: OneOrMany[str] | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    reasoning_effort: Word | None = None
    verbosity: Word | None = None
    tool_choice: Literal["auto", "required", "any", "none"] | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    reasoning: dict[str, Any] | None = None
    thinking: dict[str, Any] | None = None
    thinking_config: dict[str, Any] | None = None
    thinking_level: Word | None = None
    extra_body: dict[str, Any] = {}


class Price(Section):
    """Dollars per million tokens. Cached input costs as much as input unless it is given."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class Retries(Section):
    max_retries: int = Field(6, ge=0, le=1000)
    retry_initial_s: float = Field(0.5, ge=0, le=3600)
    retry_max_s: float = Field(20.0, ge=0, le=3600)
    retry_multiplier: float = Field(2.0, ge=1, le=100)
    retry_jitter: float = Field(0.1, ge=0, le=1)


class Service(Retries):
    aliases: ClassVar = {
        "generation": "params",
        "endpoint": "base_url",
        "project_endpoint": "base_url",
        "endpoint_env_var": "base_url_env_var",
        "project_endpoint_env_var": "base_url_env_var",
        "connection_timeout": "request_timeout",
    }

    model: Name = ""
    base_model: Name = ""
    params: Params = Field(default_factory=Params)
    base_url: Url | None = None
    base_url_env_var: Variable | None = None
    api_key: Name = Field("", repr=False)
    api_key_env_var: Variable | None = None
    request_timeout: float = Field(600.0, gt=0)
    stream: bool = True
    price: Price | None = None


class OpenAiService(Service):
    api_style: Literal["responses", "chat_completions"] | None = None
    strip_reasoning_content: bool = False


class FoundryService(OpenAiService):
    auth_mode: Literal["api_key", "entra"] = "api_key"
    entra_scope: str = "https://ai.azure.com/.default"


class VllmServer(OpenAiService):
    aliases: ClassVar = Service.aliases | {
        "checkpoint": "model",
        "model_name": "model",
        "served_name": "served_model_name",
    }

    served_model_name: Name = ""
    host: Name = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    tensor_parallel_size: int | None = Field(None, ge=1)
    gpu_memory_utilization: float | None = Field(None, gt=0, le=1)
    max_model_len: int | None = Field(None, ge=1)
    dtype: str | None = None
    download_dir: str | None = None
    trust_remote_code: bool = False
    additional_args: list[str] | str = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    launch_command: list[str] | str = Field([], repr=False)
    enable_auto_tool_choice: bool | None = None
    tool_call_parser: str | None = None
    tool_parser_plugin: str | None = None
    chat_template: str | None = None
    reasoning_parser: str | None = None
    enable_reasoning: bool = False


class VllmService(VllmServer):
    """The server's keys may stand in the block itself, or in the one entry of ``models``."""

    auto_start_server: bool = False
    persistent_server: bool = False
    startup_timeout: float = Field(180.0, gt=0)
    health_check_path: str = "/models"
    health_poll_interval: float = Field(2.0, gt=0)
    auto_configure_tool_choice: bool = True
    models: OneOrMany[VllmServer] = []

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if len(self.models) > 1:
            advice = "should have one entry; give other agents their own llm under agents"
            raise SettingError(("models",), advice)
        return self

    def flattened(self) -> Self:
        """The entry's keys, with the block's own over them, so that ``--set`` always wins."""
        if not self.models:
            return self
        entry = self.models[0]
        inherited = entry.model_fields_set - self.model_fields_set
        if "model" in self.model_fields_set:
            inherited -= {"served_model_name"}
        changes = {name: getattr(entry, name) for name in inherited}
        return self.model_copy(update=changes | {"env": entry.env | self.env, "models": []})
