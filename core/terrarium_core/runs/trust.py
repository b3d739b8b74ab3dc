"""Telling this user's runs from other people's, whose configs could run or reach anything."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.config.loading import plugin_files
from terrarium_core.config.signing import keyed_hash
from terrarium_core.errors import InputError
from terrarium_core.log.reader import RunReader
from terrarium_core.seeding import canonical_json

_REACHING_KEYS = (
    "url", "endpoint", "host", "port", "transport", "command", "args", "env", "env_var", "scope",
    "checkpoint", "plugin", "template", "trust_remote_code", "auto_start_server", "provider",
    "headers",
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


def signature(setup: bytes, private: str) -> str:
    """It covers a setup as it is stored, and the name of the private values that go with it."""
    return keyed_hash(b"setup " + canonical_json([setup.decode(), private]))


def is_signed(run: RunReader) -> bool:
    """Whether the run's whole setup is just as this user stored it."""
    setup = bytes(run.meta("setup", msgspec.Raw) or b"")
    return run.meta("signature", str) == signature(setup, run.meta("private", str) or "")


def is_own(run: RunReader) -> bool:
    """Format 1 signed only the configs, which is enough where there are no private values."""
    configs = canonical_json(run.setup.configs)
    return is_signed(run) or run.meta("signature", str) == keyed_hash(configs)


def require_trust(run: RunReader, *, models: bool = True) -> None:
    """Raise ``Untrusted`` for someone else's run that loads code or, with ``models``, calls out."""
    setup = run.setup
    # The defaults that a run recorded for these sections are played too.
    played = [*setup.configs, {k: setup.resolved.get(k) for k in ("simulation", "environment")}]
    reaches = [f"Python file {path}" for data in played for path in plugin_files(data)]
    if models:
        reaches += [line for data in played for line in _reaching_settings(data, "")]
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
        if re.sub(r"[-\s]+", "_", str(key).strip().lower()).endswith(_REACHING_KEYS):
            if value not in ("baseline", "random", "silent", "scripted"):
                yield f"{path}{key}: {canonical_json(value).decode()}"
        else:
            yield from _reaching_settings(value, f"{path}{key}.")
