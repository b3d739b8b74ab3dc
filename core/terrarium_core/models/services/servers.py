"""A model server that runs share, whichever processes they are in.

Each user holds a shared lock on one file. The last to leave stops the server, but only if a
record shows that a run started it. The system drops the locks of a worker that is killed.
"""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import msgspec
import psutil

from terrarium_core.config.secrets import redacted
from terrarium_core.errors import RunError
from terrarium_core.paths import data_folder

POLL_SECONDS = 0.05
STOP_SECONDS = 30.0
LOG_BYTES_READ = 16_384
LOG_CHARS_SHOWN = 1200


@dataclass(frozen=True)
class Launch:
    command: list[str] = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)
    persistent: bool


class _Started(msgspec.Struct):
    """A pid alone could by now be some other process."""

    pid: int
    created: float
    persistent: bool

    def is_alive(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            same = abs(process.create_time() - self.created) < 2
            return same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


class SharedServer:
    def __init__(self, name: str, port: int, is_healthy: Callable[[], Awaitable[bool]]) -> None:
        self._name = name
        self._is_healthy = is_healthy
        # Cluster nodes often share one home folder.
        self._folder = data_folder() / "servers" / f"{socket.gethostname()}-{port}"
        self._log = self._folder / "server.log"
        self._record = self._folder / "started.json"
        self._lease: IO[bytes] | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._secrets: list[str] = []

    async def join(
        self, launch: Callable[[], Launch] | None, seconds: float, interval: float
    ) -> bool:
        """Wait until the server is healthy. False if there is none, and no ``launch``."""
        if launch is None and self._started() is None:
            return await self._is_healthy()
        try:
            async with self._door():
                # On NFS, a shared lock needs a file that is open for reading.
                self._lease = (self._folder / "users.lock").open("a+b")
                fcntl.flock(self._lease, fcntl.LOCK_SH)
                if await self._is_healthy():
                    return True
                if launch is not None and self._started() is None:
                    self._start(launch())
        except OSError as error:
            raise RunError(f"cannot start {self._name}: {error}") from None
        await self._wait_until_healthy(seconds, interval)
        return True

    async def leave(self) -> None:
        if self._lease is None:
            return
        async with self._door():
            with self._lease as lease:
                self._lease, started = None, self._started()
                if started is not None and not started.persistent and _try_lock(lease):
                    await self._stop(started)

    @contextlib.asynccontextmanager
    async def _door(self) -> AsyncIterator[None]:
        """One user at a time comes or goes."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / "door.lock").open("ab") as door:
            while not _try_lock(door):
                await asyncio.sleep(POLL_SECONDS)
            yield

    def _started(self) -> _Started | None:
        try:
            started = msgspec.json.decode(self._record.read_bytes(), type=_Started)
        except (OSError, msgspec.MsgspecError):
            return None
        return started if started.is_alive() else None

    def _start(self, launch: Launch) -> None:
        self._secrets = launch.secrets
        with self._log.open("wb") as log:
            self._child = child = subprocess.Popen(
                launch.command,
                env=launch.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        started = _Started(child.pid, psutil.Process(child.pid).create_time(), launch.persistent)
        self._record.write_bytes(msgspec.json.encode(started))

    async def _wait_until_healthy(self, seconds: float, interval: float) -> None:
        deadline = time.monotonic() + seconds
        while not await self._is_healthy():
            if (started := self._started()) is None:
                status = "" if self._child is None else f" with status {self._child.wait()}"
                raise self._failure(f"exited{status} before it was ready")
            if time.monotonic() > deadline:
                if self._child is not None:
                    await self._stop(started)
                raise self._failure(f"was not ready within startup_timeout, {seconds:g} seconds")
            await asyncio.sleep(interval)

    async def _stop(self, started: _Started) -> None:
        """Signal the whole group: the server's own workers are what holds the GPUs."""
        deadline = time.monotonic() + STOP_SECONDS
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(started.pid, signal.SIGTERM)
            while started.is_alive() and time.monotonic() < deadline:
                await asyncio.sleep(POLL_SECONDS)
            os.killpg(started.pid, signal.SIGKILL)
        if self._child is not None:
            self._child.poll()
        self._record.unlink(missing_ok=True)

    def _failure(self, what: str) -> RunError:
        tail = log_tail(self._log, self._secrets)
        return RunError(f"{self._name} {what}. Its log is {self._log}, and ends:\n{tail}")


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def log_tail(path: Path, secrets: list[str]) -> str:
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - LOG_BYTES_READ))
        text = redacted(log.read().decode(errors="replace"), secrets)
    return text.strip()[-LOG_CHARS_SHOWN:]
