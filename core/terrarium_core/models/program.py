"""The provider of an agent that the user's own program plays."""

from __future__ import annotations

import os
import shlex
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from terrarium_core import plugins
from terrarium_core.config.llm import Llm, provider_name
from terrarium_core.config.secrets import child_variables, is_script, without_secrets
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.config.services import Name, Retries, Service
from terrarium_core.errors import RunError, SettingError, unknown
from terrarium_core.log.events import Usage
from terrarium_core.models.base import Model, Progress, make_model
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.services.access import VENDORS
from terrarium_core.models.services.adapter import Adapter
from terrarium_core.models.services.prices import special_tier
from terrarium_core.models.services.wire import Relayed, WireRequest
from terrarium_core.seeding import content_hash
from terrarium_core.world.base import World

PROGRAM = "program"
_ALSO_SPEAK_MESSAGES = ("openai_compatible", "llama_cpp", "ollama", "vllm", "fireworks")


class ProgramSettings(Section):
    command: list[str] = []
    folder: str = ""
    """Where it runs. Loading a config makes this the config's folder."""

    env: dict[str, str] = {}
    upstream: str | None = None
    """The provider that its model calls go to. By default, the one that has a block."""

    model: Name = ""
    """A model to put in the place of the one that its requests name."""

    files: OneOrMany[str] = []
    """Patterns of files that are part of it, beside the scripts in its command."""

    timeout: float = Field(600, gt=0)
    """Seconds that it may go without a request before it has hung."""

    max_seconds: float | None = Field(None, gt=0)
    """Seconds of its own that a turn may take. Waits for models and teammates do not count."""

    max_calls: int = Field(200, ge=1, le=100_000)
    """Model calls and tool calls in one turn."""

    @field_validator("command", mode="before")
    @classmethod
    def _as_words(cls, command: Any) -> Any:
        return shlex.split(command) if isinstance(command, str) else command

    @field_validator("upstream")
    @classmethod
    def _is_a_service(cls, upstream: str) -> str:
        if provider_name(upstream) not in VENDORS:
            raise ValueError(unknown("service", upstream, VENDORS))
        return provider_name(upstream)


class Program(Model):
    """It holds the settings, and answers the program's model calls from its upstream."""

    def __init__(self, llm: Llm) -> None:
        super().__init__(llm)
        self.settings = settings = self.own_settings(ProgramSettings)
        self.folder = Path(settings.folder)
        blocks = [name for name in VENDORS if getattr(llm, name) is not None]
        if settings.upstream is None and len(blocks) > 1:
            raise SettingError((PROGRAM,), f"needs an upstream: one of {', '.join(blocks)}")
        self.upstream_name = settings.upstream or next(iter(blocks), None)
        self._calling: dict[tuple[str, str], Llm] = {}

    @cached_property
    def upstream(self) -> Adapter | None:
        """The service, with the model that is asked for."""
        if (name := self.upstream_name) is None:
            return None
        llm = self.llm.model_copy(update={"provider": name})
        adapter = make_model(llm)
        assert isinstance(adapter, Adapter)
        if (model := self.settings.model) in ("", adapter.label):
            return adapter
        # A server that the lab starts has one checkpoint, whatever it is called.
        key = "served_model_name" if name == "vllm" else "model"
        changes: dict[str, Any] = {key: model, "base_model": ""}
        if name != "vllm" and adapter.service.model:  # The block's price is that model's.
            changes["price"] = None
        service: Service = adapter.service.model_copy(update=changes)
        return type(adapter)(llm.model_copy(update={name: service}))

    @property
    def label(self) -> str:
        words = [*self.settings.command, PROGRAM]
        name = Path(next((word for word in words if is_script(word)), words[0])).name
        model = f" with {self.settings.model}" * bool(self.settings.model)
        return f"{name if name.isprintable() and '=' not in name else PROGRAM}{model} (program)"

    @property
    def as_judge(self) -> Llm | None:
        """The model in the upstream's block, which then judges whatever model the program has."""
        if (upstream := self.upstream) is None:
            return None
        name = upstream.llm.provider
        blocks = (getattr(llm, name) for llm in (self.llm, upstream.llm))
        sections = (Llm.model_validate({"provider": name, name: block}) for block in blocks)
        return next((llm for llm in sections if llm.service and llm.service.model), None)

    @property
    def retries(self) -> Retries:
        return self.upstream.retries if self.upstream else Retries()

    @property
    def address(self) -> str | None:
        return self.upstream.address if self.upstream else None

    @property
    def files(self) -> list[Path]:
        """The files whose content makes it the program that it is."""
        words = self.settings.command
        named = [self.folder / word for word in words if is_script(word)]
        named += (self.folder / word for word in words[:1] if word.startswith("."))
        listed = (path for pattern in self.settings.files for path in self._matching(pattern))
        return [*filter(os.path.isfile, named), *listed]

    def _matching(self, pattern: str) -> list[Path]:
        relative = os.path.relpath(self.folder / pattern, self.folder)
        try:
            return sorted(filter(os.path.isfile, self.folder.glob(relative)))
        except (ValueError, IndexError):  # Such as ``src/**.py``, or the folder itself.
            return []

    @cached_property
    def version(self) -> str:
        """A hash of its command, variables and files, from which no secret can be guessed."""
        made_of = self.settings.model_dump(include={"command", "env"})
        public = without_secrets({"llm": {PROGRAM: made_of}})
        return content_hash([public, plugins.files_hash(self.files)])[:16]

    def calling(self, request: WireRequest) -> Llm:
        """The section that answers the program's requests for this model, in this tier."""
        model, tier = key = self.settings.model or request.model, special_tier(request.data)
        if key not in self._calling:
            services = {name: getattr(self.llm, name) for name in VENDORS}
            if tier and (name := self.upstream_name) and self.upstream:
                service = services[name] or self.upstream.Settings()
                params = service.params.model_copy(update={"extra_body": {"service_tier": tier}})
                services[name] = service.model_copy(update={"params": params, "price": None})
            block = {"upstream": self.upstream_name, "model": model}
            given: dict[str, Any] = {"provider": PROGRAM, PROGRAM: block} | services
            self._calling[key] = Llm.model_construct(None, **given)
        return self._calling[key]

    def speaks(self, api: str) -> bool:
        """Whether its upstream has this API. The proxy does not translate."""
        own = {"anthropic": ["messages"], "gemini": ["generate_content"]}
        both = ["messages"] * (self.upstream_name in _ALSO_SPEAK_MESSAGES)
        return api in own.get(str(self.upstream_name), ["chat_completions", "responses", *both])

    def check_ready(self, world: World | None = None) -> None:
        if not (command := self.settings.command):
            advice = "needs the command that starts your agent, as in command: [python, agent.py]"
            raise SettingError((PROGRAM,), advice)
        if any(
            "\0" in word for word in (*command, *self.settings.env, *self.settings.env.values())
        ):
            raise SettingError((PROGRAM,), "a command or a variable cannot hold a null character")
        if not os.path.isdir(self.folder):  # noqa: PTH112
            raise SettingError((PROGRAM, "folder"), f"there is no folder {self.folder}")
        if self.executable is None:
            problem = f"there is no program {command[0]!r} to start"
            if os.path.isfile(self.folder / command[0]):  # noqa: PTH113
                problem += f"; to run that file, name what runs it, as in: python {command[0]}"
            raise SettingError((PROGRAM, "command"), problem)
        for pattern in self.settings.files:
            if not self._matching(pattern):  # Edits to the files that were meant would go unseen.
                problem = f"{pattern!r} matches no file; a pattern looks like src/**/*.py"
                raise SettingError((PROGRAM, "files"), problem)
        if self.upstream is not None:
            _ = self.upstream.access

    @property
    def executable(self) -> str | None:
        name, path = self.settings.command[0], child_variables(self.settings.env).get("PATH")
        found = shutil.which(str(self.folder / name) if os.sep in name else name, path=path)
        return found and str(Path(found).absolute())

    def check_priced(self) -> None:
        if self.upstream is None:
            advice = "the cost budget needs an upstream, through which the lab sees what is spent"
            raise SettingError((PROGRAM,), advice)

    def cost(self, usage: Usage) -> float | None:
        return self.upstream.cost(usage) if self.upstream else None

    async def connect(self, progress: Progress) -> None:
        if self.upstream_name == "vllm" and self.upstream:  # The others need no SDK to relay.
            await self.upstream.connect(progress)

    async def complete(self, request: Request, world: World, progress: Progress) -> Reply:
        """A question of the lab's own, such as a survey, is put to the model in the block."""
        if not isinstance(request, Relayed) and request.is_play:
            raise RunError("only a stored run can start a program")
        if isinstance(request, Relayed):
            from terrarium_core.models.services.relay import relay

            if self.upstream is None or not self.speaks(request.wire.api):
                raise RunError(
                    f"the program used the {request.wire.api} API, and has no upstream with it; "
                    "set llm.program.upstream to the service that it is written for"
                )
            return await relay(self.upstream, request, progress)
        if self.upstream is None or self.as_judge is None:
            return Reply(fault=("not_asked", "the program's upstream block names no model"))
        await self.upstream.connect(progress)
        return await self.upstream.complete(request, world, progress)

    async def close(self) -> None:
        if self.upstream is not None:
            await self.upstream.close()


def is_program(llm: Llm) -> bool:
    return issubclass(plugins.find("provider", llm.provider, Model), Program)
