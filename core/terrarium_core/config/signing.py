"""The user's own key, and hashes that only its holder can make or guess from."""

from __future__ import annotations

import contextlib
import hmac
import os
import tempfile
from pathlib import Path

from terrarium_core.paths import data_folder

_PASSING_KEY = os.urandom(32)
"""Stands in where there is no data folder. What it signs is nobody's once the process ends."""


def write_private(path: Path, content: bytes) -> None:
    """Make a file that only the user can read, unless it exists. It appears whole or not at all."""
    if not path.exists():
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(content)
            draft.flush()
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)


def keyed_hash(message: bytes) -> str:
    path = data_folder() / "signing-key"
    try:
        write_private(path, os.urandom(32))
        key = path.read_bytes()
    except OSError:
        key = _PASSING_KEY
    return hmac.new(key, message, "sha256").hexdigest()
