"""Which runs belong to which session, and who may act in it.

This is kept apart from the run files, so a shared or planted run file opens no door.
"""

from __future__ import annotations

import hashlib
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from terrarium_core.errors import RunError
from terrarium_core.paths import replacing

_SESSION_ID = re.compile(r"[a-z0-9-]{1,64}")


class Entry(Struct):
    id: str
    name: str
    """What the client calls its agent. Nothing checks this claim."""

    runs: list[str]
    """The ids of the session's runs. The last is the current one."""

    agents_by_token: dict[str, str] = {}
    """Keyed by the tokens' hashes."""

    reset_count: int = 0
    task: str | None = None
    seed: int | None = None
    """With the task, what the session chose in place of the server's own."""

    labels: dict[str, str | int | float | bool] = {}

    def issue_token(self, agent: str) -> str:
        token = f"{self.id}.{secrets.token_urlsafe(32)}"
        self.agents_by_token[token_hash(token)] = agent
        return token


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def session_of_token(token: str) -> str:
    return token.partition(".")[0]


class Register:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, session_id: str) -> Entry | None:
        if not _SESSION_ID.fullmatch(session_id):
            return None
        try:
            return msgspec.json.decode(self._path(session_id).read_bytes(), type=Entry)
        except (OSError, msgspec.MsgspecError):
            return None

    def entries(self) -> Iterator[Entry]:
        return filter(None, (self.read(path.stem) for path in self._folder.glob("*.json")))

    def write(self, entry: Entry) -> None:
        path = self._path(entry.id)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path, claimed=True) as draft:
                draft.write_bytes(msgspec.json.encode(entry))
        except OSError as error:
            raise RunError(f"cannot write {path}: {error.strerror}") from error

    def _path(self, session_id: str) -> Path:
        return self._folder / f"{session_id}.json"
