"""Telling this user's runs from other people's, whose configs could run or reach anything."""

from __future__ import annotations

import contextlib
import hmac
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from terrarium_core.config.loading import plugin_files
from terrarium_core.errors import InputError
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.paths import data_folder
from terrarium_core.seeding import canonical_json

_REACHING_KEYS = (
    "url", "endpoint", "host", "port", "transport", "command", "args", "env", "env_var", "scope",
    "checkpoint", "plugin", "template", "trust_remote_code", "auto_start_server", "provider",
)  # fmt: skip


class Untrusted(InputError):
    """Someone else's run needs the user's consent. ``reaches`` is what to show them."""

    def __init__(self, path: Path, reaches: list[str]) -> None:
        listed = "".join(f"\n  {line}" for line in reaches)
        super().__init__(
            f"{path} was made elsewhere, and its config would use:{listed}\n"
            "Pass --trust if you accept that."
        )
        self.reaches = reaches


def _user_key() -> bytes:
    path = data_folder() / "signing-key"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # A link appears whole or not at all, so workers that start together agree on one key.
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(secrets.token_bytes(32))
            draft.flush()
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_bytes()


def signature(setup: Setup) -> str:
    """Empty where there is no data folder to keep a key in; such runs are always asked about."""
    try:
        return hmac.new(_user_key(), canonical_json(setup.configs), "sha256").hexdigest()
    except OSError:
        return ""


def is_own(run: RunReader) -> bool:
    stored = run.meta("signature", str)
    return bool(stored) and stored == signature(run.setup)


def require_trust(run: RunReader, *, models: bool = True) -> None:
    """Raise ``Untrusted`` for someone else's run that loads code or, with ``models``, calls out."""
    reaches = [f"Python file {path}" for data in run.setup.configs for path in plugin_files(data)]
    if models:
        reaches += [line for data in run.setup.configs for line in _reaching_settings(data, "")]
    if reaches and not is_own(run):
        raise Untrusted(run.path, list(dict.fromkeys(reaches)))


def _reaching_settings(data: Any, path: str) -> Iterator[str]:
    items = (
        data.items()
        if isinstance(data, dict)
        else enumerate(data)
        if isinstance(data, list)
        else ()
    )
    for key, value in items:
        if str(key).strip().lower().endswith(_REACHING_KEYS):
            if value not in ("baseline", "random", "silent", "scripted"):
                yield f"{path}{key}: {canonical_json(value).decode()}"
        else:
            yield from _reaching_settings(value, f"{path}{key}.")
