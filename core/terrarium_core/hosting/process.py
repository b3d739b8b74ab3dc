"""A program's process: its variables, what it prints, and how it ends."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import sys
from asyncio.subprocess import PIPE
from collections.abc import Callable
from pathlib import Path

from terrarium_core.config.secrets import (
    child_variables,
    dotenv_file,
    is_script,
    named_secrets,
    redacted,
    secrets_in,
)
from terrarium_core.engine.program_turn import Ending
from terrarium_core.errors import RunError, SettingError
from terrarium_core.hosting.proxy import sdk_variables
from terrarium_core.models.program import Program
from terrarium_core.models.services.access import VENDORS

MAX_INSTRUCTION_BYTES = 128_000
"""Linux takes no longer variable."""
MAX_PRINTED_BYTES = 2**20
ERROR_BYTES_KEPT = 16_384
ERROR_CHARS_SHOWN = 2000
CLOSING_SECONDS = 5.0

_KEEPER = [sys.executable, "-EPS", str(Path(__file__).with_name("keeper.py"))]
_OTHER_WAYS_OUT = ("ANTHROPIC_AUTH_TOKEN", "GOOGLE_GENAI_USE_VERTEXAI")
_LOOPBACK = "127.0.0.1"


def _key_variables(program: Program) -> set[str]:
    names = {name for vendor in VENDORS.values() for name in vendor.key_variables}
    services = filter(None, (getattr(program.llm, name) for name in VENDORS))
    return {*names, *_OTHER_WAYS_OUT, *filter(None, (each.api_key_env_var for each in services))}


def _upstream_key(program: Program) -> str:
    with contextlib.suppress(SettingError):  # A trial against a record needs none.
        return program.upstream.access.key if program.upstream else ""
    return ""


def service_keys(program: Program) -> list[str]:
    """The keys that a program is not given, and may still find in a file or be told."""
    names, filed = _key_variables(program), dotenv_file()
    values = (source.get(name, "").strip() for source in (os.environ, filed) for name in names)
    keys = {_upstream_key(program), *values}
    return [each for key in keys if key for each in named_secrets({"api_key": key})]


def own_variables(program: Program) -> dict[str, str]:
    """The user's variables and the program's, with none that holds a model service's key."""
    names, key = _key_variables(program), _upstream_key(program)
    kept = {k: v for k, v in os.environ.items() if k not in names and not (key and v == key)}
    # The Agents SDK would post its traces to OpenAI, with a token that only the lab knows.
    return {"OPENAI_AGENTS_DISABLE_TRACING": "1"} | kept | child_variables(program.settings.env)


class Process:
    """One start of a program. ``on_exit`` is called once it and all its helpers are gone."""

    def __init__(self, program: Program, token: str, on_exit: Callable[[], None]) -> None:
        self.has_exited = False
        self._program = program
        self._token = token
        self._on_exit = on_exit
        self._variables = own_variables(program)
        self.keys = service_keys(program)
        self.secrets = [token, *self.keys, *named_secrets(self._variables)]
        self._printed, self._errors = bytearray(), bytearray()
        self._keeper: asyncio.subprocess.Process | None = None
        self._watching: asyncio.Task[None] | None = None

    async def start(self, url: str, instruction: str) -> None:
        program, variables = self._program, self._variables | sdk_variables(url, self._token)
        for name in ("NO_PROXY", "no_proxy"):
            exempt = variables.get(name) or variables.get(name.swapcase())
            variables[name] = ",".join(filter(None, [exempt, _LOOPBACK])) if exempt != "*" else "*"
        variables |= {
            "TERRARIUM_INSTRUCTION": instruction.replace("\0", "\ufffd"),
            "TERRARIUM_MCP_URL": f"{url}/mcp",
            "TERRARIUM_TOKEN": self._token,
        }
        command = program.settings.command
        try:
            self._keeper = await asyncio.create_subprocess_exec(
                *(*_KEEPER, program.executable or command[0], *command),
                env=variables,
                cwd=program.folder,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                start_new_session=True,  # Ctrl+C is for the worker, which then stops in order.
            )
        except (OSError, ValueError) as error:
            raise RunError(f"cannot start {program.label}: {error}") from None
        assert self._keeper.stdin is not None
        self._keeper.stdin.write(b"\n")
        self._watching = asyncio.create_task(self._watch(self._keeper))

    async def exit(self, grace: float = 0.0) -> None:
        """End it, after ``grace`` seconds in which it may end by itself."""
        if self._keeper is None or self._watching is None:
            return
        try:
            await asyncio.wait([self._watching], timeout=grace)
        finally:
            self._let_go()
        await asyncio.wait([self._watching], timeout=CLOSING_SECONDS)
        self._watching.cancel()

    def ending(self) -> Ending:
        """How it ended by itself."""
        assert self._keeper is not None
        if len(self._printed) > MAX_PRINTED_BYTES:
            what = f"it printed more than the limit of {MAX_PRINTED_BYTES // 2**20} MiB"
            return Ending("exited", fault=("program_too_large", what))
        if status := self._keeper.returncode:
            return Ending("exited", fault=("program_crashed", self.with_errors(_exit_text(status))))
        text = self._printed.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
        return Ending("exited", redacted(text, self.secrets))

    def with_errors(self, what: str) -> str:
        """``what``, and the end of its standard error."""
        settings = self._program.settings
        words = [word for word in settings.command[1:] if not is_script(word)]
        hidden = secrets_in(child_variables(settings.env), words)
        text = redacted(self._errors.decode(errors="replace"), [*self.secrets, *hidden]).strip()
        tail = text[-ERROR_CHARS_SHOWN:]
        return (
            f"{what}. Its standard error ends:\n{tail}" if tail else f"{what}, and gave no reason"
        )

    def _let_go(self) -> None:
        assert self._keeper is not None
        assert self._keeper.stdin is not None
        self._keeper.stdin.close()

    async def _watch(self, keeper: asyncio.subprocess.Process) -> None:
        async def keep_printed(stream: asyncio.StreamReader) -> None:
            while chunk := await stream.read(2**16):
                if len(self._printed) <= MAX_PRINTED_BYTES:
                    self._printed += chunk
                if len(self._printed) > MAX_PRINTED_BYTES:
                    self._let_go()

        async def keep_errors(stream: asyncio.StreamReader) -> None:
            while chunk := await stream.read(2**16):
                self._errors = (self._errors + chunk)[-ERROR_BYTES_KEPT:]

        assert keeper.stdout is not None
        assert keeper.stderr is not None
        await asyncio.gather(keep_printed(keeper.stdout), keep_errors(keeper.stderr), keeper.wait())
        self._let_go()
        self.has_exited = True
        self._on_exit()


def _exit_text(status: int) -> str:
    """The keeper reports a signal as a shell does."""
    number = -status if status < 0 else status - 128
    if number in set(signal.Signals):
        return f"it was ended by {signal.Signals(number).name}"
    return f"it exited with status {status}"
