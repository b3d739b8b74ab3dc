"""vLLM: a server that is running, or one started from ``llm.vllm``."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import sysconfig
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from terrarium_core.config.secrets import child_variables, dotenv_file, secrets_in
from terrarium_core.config.services import VllmService
from terrarium_core.errors import RunError, SettingError
from terrarium_core.models.base import Progress, TooLarge, Transient
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.services.access import Access, find_access
from terrarium_core.models.services.openai import OpenAi
from terrarium_core.models.services.rejections import Rejection
from terrarium_core.models.services.servers import Launch, SharedServer
from terrarium_core.world.base import World

HEALTH_SECONDS = 5.0


class Family(NamedTuple):
    """What ``vllm serve`` needs for a family of models. With no tool parser, the user names one."""

    tool_call_parser: str = ""
    reasoning_parser: str = ""
    tokenizer_mode: str = ""
    template: str = ""
    """The file among vLLM's examples that has tools, where the checkpoint's own template fails."""


FAMILIES = {
    r"deepseek-r1.*(distill|qwen)": Family("", "deepseek_r1"),
    r"deepseek-r1": Family("deepseek_v3", "deepseek_r1", template="deepseekr1"),
    r"deepseek-v4": Family("deepseek_v4", "deepseek_v4", "deepseek_v4"),
    r"deepseek-v3\.2": Family("deepseek_v32", "deepseek_v3", "deepseek_v32"),
    r"deepseek-v3\.1": Family("deepseek_v31", "deepseek_v3", template="deepseekv31"),
    r"deepseek-v3(?!\.)": Family("deepseek_v3", template="deepseekv3"),
    r"qwen3-coder": Family("qwen3_coder"),
    r"qwen3\.[5-9]": Family("qwen3_coder", "qwen3"),
    # A reasoning parser would take all that a model writes which never thinks.
    r"qwen3.*instruct": Family("hermes"),
    r"qwen3": Family("hermes", "qwen3"),
    r"qwq": Family("hermes", "deepseek_r1"),
    r"qwen|hermes": Family("hermes"),
    r"magistral|ministral.*reasoning": Family("mistral", "mistral"),
    r"mistral|mixtral|ministral|devstral": Family("mistral"),
    r"llama-?4": Family("llama4_pythonic", template="llama4_pythonic"),
    r"llama-?3\.[1-3]": Family("llama3_json"),
    r"gpt-oss": Family("openai", "openai_gptoss"),
    r"gemma-4": Family("gemma4", "gemma4"),
    r"glm-4\.7": Family("glm47", "glm45"),
    r"glm-4\.[56]": Family("glm45", "glm45"),
    r"kimi-k2(-thinking|\.[5-9])": Family("kimi_k2", "kimi_k2"),
    r"kimi-k2": Family("kimi_k2"),
}
"""The first pattern that a checkpoint's name matches gives its family."""

_VALUE_FLAGS = (
    "served_model_name", "tensor_parallel_size", "gpu_memory_utilization", "max_model_len", "dtype",
    "download_dir", "tool_parser_plugin", "chat_template", "reasoning_parser",
)  # fmt: skip


class Vllm(OpenAi):
    Settings = VllmService
    service: VllmService
    _server: SharedServer | None = None
    _starting: asyncio.Task[None] | None = None
    _other_checkpoint = ""
    """What a running server has under the served name, if that is not the config's checkpoint."""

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

    async def complete(self, request: Request, world: World | None, progress: Progress) -> Reply:
        reply = await super().complete(request, world, progress)
        reply.answered_as = reply.answered_as or self._other_checkpoint
        return reply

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
        """Only a list of models shows that what answers on the port is a model server."""
        service = self.service
        try:
            async with asyncio.timeout(HEALTH_SECONDS):
                if service.health_check_path != "/models":  # /health is beside /v1.
                    url = urljoin(f"{self.base_url().rstrip('/')}/", service.health_check_path)
                    with contextlib.suppress(ValueError):  # It need not answer in JSON.
                        await self.get(url)
                roots = {m["id"]: m.get("root") for m in (await self.get("/models"))["data"]}
        except Rejection as rejection:
            if rejection.status in (401, 403):
                raise self.failure(rejection) from None
            return False
        except (Transient, TooLarge, TimeoutError, ValueError, LookupError, TypeError):
            return False
        if service.served_model_name and service.model not in ("", roots.get(self.label)):
            self._other_checkpoint = self.quote(roots.get(self.label) or "")
        return bool(roots)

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
    return command + _family_flags(service, extra) + extra


def _family_flags(service: VllmService, extra: list[str]) -> list[str]:
    """Without the flags for tools, vLLM refuses every request that offers some."""
    given = {word.partition("=")[0].lstrip("-").replace("-", "_") for word in extra}
    given |= {name for name in _VALUE_FLAGS if getattr(service, name)}
    automatic, family = service.auto_configure_tool_choice, Family()
    if automatic:
        known = (each for name, each in FAMILIES.items() if re.search(name, service.model, re.I))
        family = next(known, family)
    flags = []
    for name in ("reasoning_parser", "tokenizer_mode"):
        if name not in given and (value := getattr(family, name)):
            flags += [f"--{name.replace('_', '-')}", value]
    enable = (
        automatic if service.enable_auto_tool_choice is None else service.enable_auto_tool_choice
    )
    flags += ["--enable-auto-tool-choice"] * (enable and "enable_auto_tool_choice" not in given)
    if "tool_call_parser" in given or not (automatic or service.tool_call_parser):
        return flags
    if not (parser := service.tool_call_parser or family.tool_call_parser):
        raise SettingError(("tool_call_parser",), f"name vLLM's parser for {service.model}")
    if family.template and not service.tool_call_parser and "chat_template" not in given:
        file = f"examples/tool_chat_template_{family.template}.jinja"
        advice = f"for tools, {service.model} needs the path of {file} from vLLM's repository"
        raise SettingError(("chat_template",), advice)
    return [*flags, "--tool-call-parser", parser]


def _words(key: str, command: list[str] | str) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise SettingError((key,), str(error).lower()) from None
