"""Where credentials come from, and keeping them out of run files and messages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from terrarium_core.errors import InputError

SHORTEST_SECRET = 6
"""Shorter values, such as vLLM's customary ``EMPTY``, would blank out ordinary words."""

_SECRET_NAME = re.compile(
    r"(^|(?<!cache)(?<!stop)(?<!per)(?<![be]os)[\W_])"
    r"(apikey|key|token|secret|password|passwd|credentials?|auth|authorization|sig)$",
    re.IGNORECASE,
)
_URL = re.compile(r"://(?:[^/?#\s]*@)?(?P<rest>[^?#\s]*)(?:\?(?P<query>[^#\s]*))?")
_SECRET_VARIABLE = re.compile(
    r"(^|_)([a-z]*key|token|secret|pass(word|wd)?|credentials?|auth|pat)(_|$)", re.IGNORECASE
)
_PIECE = re.compile(r"[^\s=:@?&/]+")
_REFERENCE = re.compile(r"\$\{(\w+)\}")
_COMMAND_KEYS = {"args", "additional_args", "launch_command"}


def dotenv_file() -> dict[str, str]:
    """The variables in ``.env`` in the working folder. The environment is never changed."""
    if not (path := Path(".env")).is_file():
        return {}
    from dotenv import dotenv_values

    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise InputError(f"{path.absolute()}: cannot be read: {cause}") from None
    return {name: value for name, value in values.items() if value is not None}


def variable(*names: str) -> tuple[str, Mapping[str, str]]:
    """The first of these variables that has a value, and where it was found."""
    for source in (os.environ, dotenv_file()) if names else ():
        for name in names:
            if value := source.get(name, "").strip():
                return value, source
    return "", {}


def child_variables(env: Mapping[str, str]) -> dict[str, str]:
    """A config's ``env`` for a program. A value ``${NAME}`` is that variable, if it is set."""
    named = {name: _REFERENCE.fullmatch(value) for name, value in env.items()}
    found = {name: variable(match[1])[0] if match else env[name] for name, match in named.items()}
    return {name: value for name, value in found.items() if value or not named[name]}


def secrets_in(environment: Mapping[str, str], words: list[str]) -> list[str]:
    """The secrets among a program's variables and arguments, which it might echo."""
    words = words + [value for value in environment.values() if "://" in value]
    public = without_secrets({"args": words}, of_a_model=True)["args"]
    kept = set(_PIECE.findall(" ".join(public)))
    pieces = [piece for piece in _PIECE.findall(" ".join(words)) if piece not in kept]
    named = [value for name, value in environment.items() if _SECRET_VARIABLE.search(name)]
    return named + [piece for piece in pieces if not piece.startswith("-")]


def is_secret_name(name: object) -> bool:
    return _SECRET_NAME.search(str(name).strip()) is not None


def redacted(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    return text


def public_urls(text: str) -> str:
    """The text with no user, password or secret query value in any address."""

    def public(url: re.Match[str]) -> str:
        pairs = (url["query"] or "").split("&")
        query = "&".join(pair for pair in pairs if not is_secret_name(pair.partition("=")[0]))
        return "://" + url["rest"] + (f"?{query}" if query else "")

    return _URL.sub(public, text)


def without_secrets(data: Any, *, of_a_model: bool = False) -> Any:
    """A copy of raw config data that is safe to store.

    Only a model's settings lose anything. A task may well be about an ``api_key``, and
    must be graded the same from its stored config.
    """
    if isinstance(data, list):
        return [without_secrets(item, of_a_model=of_a_model) for item in data]
    if not isinstance(data, dict):
        return public_urls(data) if of_a_model and isinstance(data, str) else data
    public = {}
    for key, value in data.items():
        # A sweep's axes are dotted paths, such as llm.openai.api_key.
        *parents, name = str(key).strip().lower().split(".")
        inside = of_a_model or "llm" in parents or "judge" in parents
        if inside and is_secret_name(name):
            continue
        if inside and name in _COMMAND_KEYS:
            value = _public_command(value)
        if inside and name == "env" and isinstance(value, dict):
            public[key] = {k: _public_variable(str(k), v) for k, v in value.items()}
            continue
        public[key] = without_secrets(value, of_a_model=inside or _is_llm_section(name, value))
    return public


def _is_llm_section(name: str, value: Any) -> bool:
    """A criterion may call its section ``judge``, which is a fine name for an agent too."""
    keys = value if isinstance(value, dict) else ()
    names_a_provider = any(str(key).strip().lower() == "provider" for key in keys)
    return name == "llm" or (name == "judge" and names_a_provider)


def _public_variable(name: str, value: Any) -> Any:
    """A resumed run takes a secret from the environment, under the same name."""
    text = str(value)
    secret = _SECRET_VARIABLE.search(name) or public_urls(text) != text
    return f"${{{name}}}" if secret and not _REFERENCE.fullmatch(text) else value


def _public_command(command: Any) -> Any:
    """A command line without options such as ``--api-key VALUE`` and ``HF_TOKEN=VALUE``."""
    if isinstance(command, str):
        return " ".join(_public_command(re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", command)))
    if not isinstance(command, list):
        return command
    kept, words = [], iter(command)
    for word in words:
        name, *value = re.split(r"[=:\s]", str(word), maxsplit=1)
        if not is_secret_name(name) or not (value or name.startswith("-")):
            kept.append(_public_command(word) if isinstance(word, list) else word)
        elif not value:
            next(words, None)
    return kept
