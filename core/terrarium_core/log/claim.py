"""Who owns a run, and how to reach them with no network port.

A worker holds a lock on a file beside the run. The system drops the lock when the worker dies,
however it dies. Anyone may append commands to the same file, and the worker reads them.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from pathlib import Path
from typing import Literal

from terrarium_core.errors import InputError

Command = Literal["pause", "resume", "step", "stop"]

_ATTEMPTS = 25
_held: set[Claim] = set()


def _mailbox(run: Path) -> Path:
    return run.resolve().with_suffix(".worker")


def is_claimed(run: Path) -> bool:
    try:
        with _mailbox(run).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False


def send(run: Path, command: Command | str) -> None:
    """Give a command to the run's worker."""
    try:
        if not is_claimed(run):
            raise FileNotFoundError
        descriptor = os.open(_mailbox(run), os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        verb = command.partition("=")[0]
        raise InputError(f"run {run.stem} has no worker to {verb}") from None
    except OSError as error:
        raise InputError(f"cannot reach the worker of run {run.stem}: {error.strerror}") from error
    with os.fdopen(descriptor, "w") as file:
        file.write(f"{command}\n")


def stop_is_asked() -> bool:
    """Whether anything that this process owns was told to stop. Any thread may ask."""
    for claim in list(_held):
        with contextlib.suppress(OSError):
            if b"stop\n" in os.pread(claim.descriptor, os.fstat(claim.descriptor).st_size, 0):
                return True
    return False


class Claim:
    """Sole ownership of a run. A child process inherits it through ``descriptor``."""

    def __init__(self, run: Path, descriptor: int) -> None:
        self.run = run
        self.descriptor = descriptor
        self._mailbox = _mailbox(run)
        self._read = 0
        _held.add(self)

    @classmethod
    def take(cls, run: Path) -> Claim:
        mailbox = _mailbox(run)
        # A viewer holds a shared lock for an instant while it looks, hence several attempts.
        for _ in range(_ATTEMPTS):
            try:
                descriptor = os.open(mailbox, os.O_RDWR | os.O_CREAT, 0o644)
            except OSError as error:
                raise InputError(f"cannot write in {run.parent}: {error.strerror}") from error
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last owner may have removed this file between our open and our lock.
                if os.path.samestat(os.fstat(descriptor), mailbox.stat()):
                    os.ftruncate(descriptor, 0)
                    return cls(run, descriptor)
            except (BlockingIOError, FileNotFoundError):
                time.sleep(0.01)
            except OSError as error:
                os.close(descriptor)
                raise InputError(
                    f"cannot lock a file in {run.parent}: {error.strerror}; "
                    "choose a folder that supports file locks with --runs-dir"
                ) from error
            os.close(descriptor)
        raise InputError(f"run {run.stem} already has a worker; attach to it, or stop it first")

    def commands(self) -> list[str]:
        """The commands sent since the last call."""
        if not self._mailbox.exists():
            self._renew()
        received = os.pread(self.descriptor, 4096, self._read)
        whole = received[: received.rfind(b"\n") + 1]
        self._read += len(whole)
        return whole.decode(errors="replace").split()

    def _renew(self) -> None:
        """With its file deleted, a claim would keep nobody out, and nobody could reach it."""
        with contextlib.suppress(OSError, InputError):
            self._mailbox.parent.mkdir(parents=True, exist_ok=True)
            fresh = Claim.take(self.run)
            os.dup2(fresh.descriptor, self.descriptor, inheritable=False)
            self._read = 0
            fresh.hand_over()

    def hand_over(self) -> None:
        """Let go of this descriptor, once a child or a copy of it holds the lock."""
        _held.discard(self)
        os.close(self.descriptor)

    def release(self) -> None:
        self._mailbox.unlink(missing_ok=True)
        self.hand_over()
