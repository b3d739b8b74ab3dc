"""The values that a run's file leaves out, kept in the user's data folder for resumes and forks.

They are given back only to the very setup that they were taken from, which the user's key has
signed. A file that names them under any other address, program or plan gets nothing.
"""

from __future__ import annotations

import contextlib
import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from terrarium_core.config.llm import block_name, provider_name
from terrarium_core.config.secrets import MARK, variable, without_secrets
from terrarium_core.config.signing import keyed_hash, write_private
from terrarium_core.errors import InputError, KeyPath
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.paths import data_folder
from terrarium_core.runs.trust import is_signed, signature
from terrarium_core.seeding import canonical_json

_Values = list[tuple[KeyPath, Any]]
"""Each value by its path, which starts with the place of its config among the run's."""

_NOT_PLAYED = ("experiment", "llm_models")


def with_configs(setup: Setup, configs: list[dict[str, Any]]) -> Setup:
    forks = [
        replace(fork, config=data) for fork, data in zip(setup.forks, configs[1:], strict=True)
    ]
    return replace(setup, config=configs[0], forks=forks)


def stored_setup(setup: Setup) -> dict[str, object]:
    """The entries of a run file's ``meta`` that hold its setup. The rest is put away first."""
    public = with_configs(setup, [without_secrets(data) for data in setup.configs])
    name = ""
    if values := list(_left_out(setup.configs, public.configs, ())):
        # Named by its content, so that all the runs of a sweep share one file.
        name = keyed_hash(b"private " + (content := canonical_json(values)))[:32]
        with contextlib.suppress(OSError):  # A resume then says what is missing.
            write_private(_file(name), content)
    signed = signature(msgspec.json.encode(public), name)
    return {"setup": public, "private": name, "signature": signed}


def whole_setup(run: RunReader) -> Setup:
    """A run's setup with the values that were put away, or else that variables now supply."""
    configs = copy.deepcopy(run.setup.configs)
    if (name := run.meta("private", str)) and is_signed(run):
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            for path, value in msgspec.json.decode(_file(name).read_bytes(), type=_Values):
                _put(configs, path, value)
    for config in configs:
        for path, _ in list(_marked(config, ())):
            if value := variable(_variable_for(path))[0]:
                _put(config, path, value)
    return with_configs(run.setup, configs)


def require_whole(setup: Setup, seq: int) -> None:
    """Refuse to play from event ``seq`` on with a mark in place of a value that is needed."""
    ended = sum(fork.at <= seq for fork in setup.forks)
    missing = {
        f"\n  {_variable_for(path)} for {'.'.join(map(str, path))}, stored as {text}": None
        for config in setup.configs[ended:]
        for path, text in _marked(config, ())
        if _is_used(config, path)
    }
    if missing:
        raise InputError(
            "this run's file leaves out values that may be secret, and they are not on this "
            "machine. Give each whole value in its variable, in the environment or in .env:"
            + "".join(missing)
        )


def _file(name: str) -> Path:
    return data_folder() / "private" / f"{name}.json"


def _variable_for(path: KeyPath) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", "_".join(map(str, ("terrarium", *path))).upper())


def _children(data: Any) -> dict[Any, Any]:
    return (
        dict(enumerate(data)) if isinstance(data, list) else data if isinstance(data, dict) else {}
    )


def _left_out(whole: Any, public: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if whole == public:
        return
    if not isinstance(public, list | dict):
        yield path, whole
        return
    kept = _children(public)
    for key, value in _children(whole).items():
        yield from _left_out(value, kept.get(key), (*path, key))


def _put(data: Any, path: KeyPath, value: Any) -> None:
    for key in path[:-1]:
        data = data[key]
    data[path[-1]] = value


def _marked(data: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(data, str):
        if MARK.search(data):
            yield path, data
    elif b"withheld-" in canonical_json(data):  # A task's fixture can be large, and has none.
        for key, value in _children(data).items():
            yield from _marked(value, (*path, key))


def _is_used(config: dict[str, Any], path: KeyPath) -> bool:
    """Blocks of providers that nobody plays, and servers that are not enabled, need no values."""
    names = [name for part in path if (name := provider_name(part)) != "compaction"]
    holder: Any = config
    for key in path[:-1]:
        holder = holder[key]
        if any(provider_name(k) == "enabled" and v is False for k, v in _children(holder).items()):
            return False
    if names[0] in _NOT_PLAYED:
        return False
    block = names[names.index("llm") + 1] if "llm" in names[:-1] else None
    return block in (None, "external_mcp_servers") or block in set(_providers(config))


def _providers(data: Any) -> Iterator[str]:
    for key, value in _children(data).items():
        if isinstance(value, str) and provider_name(key) in ("provider", "upstream"):
            yield block_name(value)
        yield from _providers(value)
