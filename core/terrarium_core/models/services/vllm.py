"""vLLM: a server that is running, or one started from ``llm.vllm``."""

from __future__ import annotations

import asyncio
import os
import re
import shlex
import shutil
import sysconfig
from functools import cached_property
from urllib.parse import urljoin, urlsplit

from terrarium_core.config.secrets import child_variables, dotenv_file, secrets_in
from terrarium_core.config.services import VllmService
from terrarium_core.errors import RunError, SettingError
from terrarium_core.models.base import Progress
from terrarium_core.models.services.access import Access, find_access
from terrarium_core.models.services.openai import OpenAi
from terrarium_core.models.services.servers import Launch, SharedServer
from terrarium_core.world.base import World

HEALTH_SECONDS = 5.0

TOOL_PARSERS = {
    r"qwen3(-coder|\.[5-9])": "qwen3_coder",
    r"qwen|qwq|hermes": "hermes",
    r"mistral|mixtral|ministral|devstral|magistral": "mistral",
    r"llama-?4": "llama4_pythonic",
    r"llama-?3": "llama3_json",
    r"gpt-oss": "openai",
    r"deepseek-v3\.1": "deepseek_v31",
    r"deepseek-(v3|r1)": "deepseek_v3",
    r"glm-4\.[56]": "glm45",
    r"kimi-k2": "kimi_k2",
}
"""The first pattern that a checkpoint's name matches gives its parser."""

_VALUE_FLAGS = (
    "served_model_name", "tensor_parallel_size", "gpu_memory_utilization", "max_model_len", "dtype",
    "download_dir", "tool_parser_plugin", "chat_template", "reasoning_parser",
)  # fmt: skip


class Vllm(OpenAi):
    Settings = VllmService
    service: VllmService
    _server: SharedServer | None = None
    _starting: asyncio.Task[None] | None = None

    @property
    def label(self) -> str:
        return self.service.served_model_name or super().label

    @cached_property
    def access(self) -> Access:
        service = self.service
        if not service.base_url and not service.base_url_env_var:
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(service.host, service.host)
            host = f"[{host}]" if ":" in host else host
            service = service.model_copy(update={"base_url": f"http://{host}:{service.port}/v1"})
        return find_access("vllm", service)

    def check_ready(self, world: World | None = None) -> None:
        if not self.service.served_model_name:
            super().check_ready(world)

    async def connect(self, progress: Progress) -> None:
        """Every call waits for one attempt to reach the server, and shares its outcome."""
        await super().connect(progress)
        self._starting = self._starting or asyncio.create_task(self._reach_server())
        if not self._starting.done() and self.service.auto_start_server:
            progress.waiting_on("vLLM to start", self.service.startup_timeout)
        await asyncio.shield(self._starting)

    async def close(self) -> None:
        if self._starting is not None:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)
        if self._server is not None:
            await self._server.leave()
        await super().close()

    async def _reach_server(self) -> None:
        service = self.service
        self._server = SharedServer("vLLM", self._port, self._is_healthy)
        launch = self._launch if service.auto_start_server else None
        seconds, interval = service.startup_timeout, service.health_poll_interval
        if not await self._server.join(launch, seconds, interval):
            raise RunError(
                f"no vLLM server answers at {self.access.shown_url}; start one, "
                "or set llm.vllm.auto_start_server to true"
            )

    @property
    def _port(self) -> int:
        return urlsplit(self.access.url).port or self.service.port

    async def _is_healthy(self) -> bool:
        import httpx2

        path = self.service.health_check_path
        # The list of models is under /v1, and /health beside it.
        url = urljoin(f"{self.base_url().rstrip('/')}/", "models" if path == "/models" else path)
        headers = {"Authorization": f"Bearer {self.sdk_key}"}
        try:
            response = await self.http.get(url, headers=headers, timeout=HEALTH_SECONDS)
        except httpx2.RequestError:
            return False
        return not response.is_server_error

    def _launch(self) -> Launch:
        service, key = self.service, self.access.key
        # The key goes by the environment, as a command line is visible to every user of the box.
        given = child_variables(service.env) | ({"VLLM_API_KEY": key} if key else {})
        environment = dotenv_file() | dict(os.environ) | given
        try:
            command = serve_command(service, self._port)
        except SettingError as error:
            raise RunError(f"llm.vllm.{error.path[0]}: {error}") from None
        search = os.pathsep.join([environment.get("PATH", ""), sysconfig.get_path("scripts")])
        if (program := shutil.which(command[0], path=search)) is None:
            advice = "install vLLM, or set llm.vllm.launch_command"
            raise RunError(f"cannot start vLLM: there is no program {command[0]!r}; {advice}")
        secrets = secrets_in(environment, command)
        return Launch([program, *command[1:]], environment, secrets, service.persistent_server)


def serve_command(service: VllmService, port: int) -> list[str]:
    extra = _words("additional_args", service.additional_args)
    if own := _words("launch_command", service.launch_command):
        return own + extra
    command = ["vllm", "serve", service.model, "--host", service.host, "--port", str(port)]
    for name in _VALUE_FLAGS:
        if value := getattr(service, name):
            command += [f"--{name.replace('_', '-')}", str(value)]
    command += ["--trust-remote-code"] * service.trust_remote_code
    return command + _tool_flags(service, extra) + extra


def _tool_flags(service: VllmService, extra: list[str]) -> list[str]:
    """Without both of these flags, vLLM refuses every request that offers tools."""
    given = {word.partition("=")[0].replace("_", "-") for word in extra}
    automatic = service.auto_configure_tool_choice
    enable = service.enable_auto_tool_choice or (
        automatic and service.enable_auto_tool_choice is None
    )
    flags = ["--enable-auto-tool-choice"] * (enable and "--enable-auto-tool-choice" not in given)
    if "--tool-call-parser" in given or not (automatic or service.tool_call_parser):
        return flags
    known = (
        name for family, name in TOOL_PARSERS.items() if re.search(family, service.model, re.I)
    )
    if not (parser := service.tool_call_parser or next(known, None)):
        raise SettingError(("tool_call_parser",), f"name vLLM's parser for {service.model}")
    return [*flags, "--tool-call-parser", parser]


def _words(key: str, command: list[str] | str) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise SettingError((key,), str(error).lower()) from None
