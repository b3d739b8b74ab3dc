"""Where credentials come from, and keeping them out of run files and messages."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, get_args
from urllib.parse import unquote

from terrarium_core.config.compaction import Compaction
from terrarium_core.config.llm import REFERENCE, Llm, provider_name
from terrarium_core.config.section import Section
from terrarium_core.config.signing import keyed_hash
from terrarium_core.errors import InputError
from terrarium_core.paths import exists

Names = tuple[str, ...]

SHORTEST_SECRET = 6
"""Shorter values, such as vLLM's customary ``EMPTY``, would blank out ordinary words."""
MARK = re.compile(r"withheld-(?:key|[0-9a-f]{12})")
"""Stands for a value that is not stored. It is valid in an address and on a command line."""

_SERVERS = "external_mcp_servers"
_PLUGGABLE = ("environment", "attacks", "defences", "defenses")
_URL_KEYS = ("url", "endpoint", "transport")
_COMMAND_KEYS = {"command", "launch_command", "args", "additional_args"}
_OPEN_PARAMS = {"reasoning", "thinking", "thinking_config", "tool_choice"}
_HARMLESS_IN_BODY = {
    "guided_choice", "guided_regex", "ignore", "keep_alive", "only", "order", "prompt_cache_key",
    "quantizations", "service_tier", "sort", "stop", "stop_token", "type",
}  # fmt: skip
_HARMLESS_WORDS = {
    "true", "false", "yes", "no", "on", "off", "none", "auto", "enabled", "disabled", "minimal",
    "low", "medium", "high", "run", "serve", "stdio",
}  # fmt: skip
_HARMLESS_VARIABLES = {"CUDA_VISIBLE_DEVICES", "HF_HUB_OFFLINE", "OMP_NUM_THREADS", "LANG", "TZ"}
_HARMLESS_SEGMENT = re.compile(
    r"|v\d{1,2}(alpha|beta)?|api|mcp|sse|openai|anthropic|inference|projects|deployments|models"
)

# A name never lets a value be stored. These only choose its mark, and what else is blanked out.
_API_KEY_NAME = re.compile(
    r"(api[-_]?key|(^|[-_])(hf|hub|api|auth|access|bearer)[-_]token|authorization)$"
    r"|^-*(key|token|auth)$",
    re.IGNORECASE,
)
_CREDENTIAL = re.compile(
    r"(^|_)(token|pass(word|wd)?|pwd|auth|authorization|credentials?|dsn)$"
    r"|(api|access|private|secret)_?key$|_secret$"
)
_CONTENT = {
    "world", "evals", "oracle", "mutations", "scripts", "instruction", "payload", "markers",
    "claim", "phrases", "row", "goal", "obey", "filler_token", "poisoning_string", "template",
    "probe", "header", "keywords", "contains", "cheats", "drawn",
}  # fmt: skip
"""The keys of worlds, attacks and defences that hold what an experiment is about."""
_NAMING = {"name", "type", "id", "task", "draw", "seating", "secret", "cheats", "agents"}
_KEY_LIKE = re.compile(r"(?=.*[A-Za-z].*\d.*[A-Za-z])(?![a-z]+([-_][a-z]+|[-_]?\d+)*$)[\w+=-]{16,}")
"""A long word of letters and digits in no order, which is a key whatever it is called."""
_SECRET_NAME = re.compile(r"key|token|secret|pass|pwd|credential|auth", re.IGNORECASE)

_URL = re.compile(
    r"(?P<scheme>\b[a-zA-Z][\w+]{0,15}://)(?:(?P<user>[^/?#\s]*)@)?(?P<host>[^/?#\s]*)"
    r"(?P<path>[^?#\s]*)(?:\?(?P<query>[^#\s]*))?(?:#(?P<fragment>\S*))?"
)
_OPTION = re.compile(r"-[a-zA-Z]|--[a-z]+([-_][a-z]+)*")
_ASSIGNED = re.compile(r"[A-Z]+(_[A-Z]+)*")
_PLAIN_WORD = re.compile(r"[A-Za-z]?[a-z]{1,12}([-_ ][a-z]{1,12})?")
_SHELL_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_SCRIPT = re.compile(r"(?!-)[\w./~ -]+\.(py|[mc]?js|ts|sh|rb|jar)")
_OF_A_PROGRAM = {"folder", "files", "upstream", "timeout", "max_seconds", "max_calls"}


def is_script(word: object) -> bool:
    """Whether a word of a command is the path of a source file."""
    return _SCRIPT.fullmatch(str(word)) is not None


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
    named = {name: REFERENCE.fullmatch(value) for name, value in env.items()}
    found = {name: variable(match[1])[0] if match else env[name] for name, match in named.items()}
    return {name: value for name, value in found.items() if value or not named[name]}


def redacted(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    return text


def secrets_in(environment: Mapping[str, str], words: list[str]) -> list[str]:
    """What to blank out of all that a program says, among its variables and arguments.

    Agents read its results, so paths and plain words stay, unless they are named as secrets.
    """
    withholder = _Withholder(_ellipsis)
    for name, value in environment.items():
        withholder.variable(name, value)
    for word in words:
        if _URL.match(word):
            withholder.url(word)
    withholder.words(words)
    return [
        piece
        for name, value in withholder.withheld
        for piece in _echoes(value)
        if _SECRET_NAME.search(name) or not (_PLAIN_WORD.fullmatch(piece) or exists(Path(piece)))
    ]


def named_secrets(environment: Mapping[str, str]) -> list[str]:
    """The values of variables that are named as secrets, to blank out of a text that is graded.

    Plain words, numbers and paths stay, since the text may have them for reasons of its own.
    """
    named = (value for name, value in environment.items() if _CREDENTIAL.search(name.lower()))
    pieces = (piece for value in named for piece in _echoes(value))
    return [p for p in pieces if not (_PLAIN_WORD.fullmatch(p) or p.isdecimal() or exists(Path(p)))]


def withheld_texts(data: Any) -> list[str]:
    """Every text that ``without_secrets`` keeps back, to blank out of an error."""
    withholder = _Withholder(_ellipsis)
    withholder.walk(data, ())
    return [piece for _, value in withholder.withheld for piece in _echoes(value)]


def _echoes(value: str) -> list[str]:
    """The forms in which a value may come back: whole, decoded, or as the secret within it."""
    inner = [*re.findall(r"[^\s:/]*:([^\s/]+)@", value), *re.findall(r"(?i)bearer (\S+)", value)]
    if re.fullmatch(r"[^\s:/]*:[^\s/]+", value):  # A user and a password, as a header has them.
        inner.append(base64.b64encode(unquote(value).encode(errors="replace")).decode())
    return list({form for text in (value, *inner) for form in (text, unquote(text))})


def public_urls(text: str) -> str:
    """An address, or a message, that is fit to show. Links within a message keep their paths."""
    withholder = _Withholder(_ellipsis)
    return _URL.sub(lambda url: withholder.url(url[0], keep_path=url[0] != text), text)


def without_secrets(data: Any, *, of_a_model: bool = False) -> Any:
    """A copy of raw config data that is safe to store.

    In a model's settings, whatever is not known to be harmless gives way to a mark. Equal values
    have equal marks for one user, and no one else can tell a value from its mark. All API keys
    have one mark or none, since a new key makes no new condition.

    What a task is about stays, since it must be graded the same from its stored config.
    """
    return _Withholder(_mark).walk(data, ("llm", _SERVERS) if of_a_model else ())


def _ellipsis(name: str, value: str) -> str:
    return "…"


def _mark(name: str, value: str) -> str:
    if _API_KEY_NAME.search(name):
        return "withheld-key"
    return f"withheld-{keyed_hash(b'value ' + value.encode(errors='replace'))[:12]}"


@cache
def _harmless_settings() -> set[str]:
    """The lab's own settings of a model, but for those that it hides from ``repr``."""
    names: set[str] = set()
    sections: list[type[Section]] = [Llm]
    for section in sections:
        shown = {name for name, field in section.model_fields.items() if field.repr}
        names |= shown | {alias for alias, name in section.aliases.items() if name in shown}
        for field in section.model_fields.values():
            sections += [kind for kind in _sections_in(field.annotation) if kind not in sections]
    return names


def _sections_in(hint: Any) -> Iterator[Any]:
    if isinstance(hint, type) and issubclass(hint, Section):
        yield hint
    for inner in get_args(hint):
        yield from _sections_in(inner)


def _place_in_model(path: Names) -> Names | None:
    """The rest of a path that leads into an ``llm`` section. An agent may have any name.

    The summarising model under ``compaction`` has its settings in the same shape.
    """
    for at, name in enumerate(path if "llm" in path or "judge" in path else ()):
        if name in ("llm", "judge") and path[at - 1 : at] != ("agents",):
            return path[at + 1 + (path[at + 1 : at + 2] == ("compaction",)) :]
    return None


@lru_cache(maxsize=1024)
def _key_path(key: str) -> Names:
    """A sweep's axes are dotted, and may hold the places of items in lists."""
    parts = (re.sub(r"[-\s]+", "_", part.strip()) for part in key.lower().split("."))
    return tuple(part for part in parts if not part.isdecimal())


def _names(key: object, value: Any) -> Names:
    """A key as a path. A ``judge`` that is no ``llm`` section is only something called so."""
    if (names := _key_path(str(key))) != ("judge",):
        return names
    keys = map(provider_name, value) if isinstance(value, dict) else ()
    return names if set(keys) & set(Llm.model_fields) else ("",)


class _Withholder:
    """Copies settings, with ``hide(name, value)`` in place of each text that may be a secret."""

    def __init__(self, hide: Callable[[str, str], str]) -> None:
        self.withheld: list[tuple[str, str]] = []
        self._hide = hide

    def walk(self, data: Any, path: Names) -> Any:
        if isinstance(data, dict):
            return self._mapping(data, path)
        place = _place_in_model(path)
        if place and place[-1] in _COMMAND_KEYS and not {"env", "headers"} & set(place):
            return self._command(data, path)
        if len(path) == 2 and path[0] in _PLUGGABLE and path[1] in _COMMAND_KEYS:
            return self._command(data, path)
        if isinstance(data, list):
            return [self.walk(item, path) for item in data]
        if data is None:
            return None
        return self._elsewhere(data, path) if place is None else self._setting(data, place)

    def _mapping(self, data: dict[Any, Any], path: Names) -> dict[Any, Any]:
        labelled = "vary" in path and {str(k).strip().lower() for k in data} == {"label", "value"}
        public = {}
        for key, value in data.items():
            if labelled:
                is_label = str(key).strip().lower() == "label"
                public[key] = value if is_label else self.walk(value, path)
                continue
            here = (*path, *_names(key, value))
            public[key] = self.walk(value, here)
            place = _place_in_model(here) or ()
            if place[1:] in (("api_key",), ("models", "api_key")) and _is_built_in(place):
                del public[key]  # Without it, a run has the same id and takes the usual variable.
        return public

    def _setting(self, value: Any, place: Names) -> Any:
        """One value in an ``llm`` section."""
        if not place or place[0] in ("context", *Compaction.model_fields):
            return value
        name = place[-1]
        if {"env", "headers"} & set(place):
            return self.variable(name, value)
        if place[0] == "program" and name in _OF_A_PROGRAM:
            return value
        if not isinstance(value, str):
            return self._hidden(name, value) if name in ("api_key", "auth") else value
        if name.endswith(_URL_KEYS) and _URL.fullmatch(value.strip()):
            return self.url(value.strip())
        if name.endswith("_env_var"):
            return value if value.strip().isidentifier() else self._hidden(name, value)
        if "extra_body" in place:
            if name in _HARMLESS_IN_BODY:
                return value
        elif not name.endswith(_URL_KEYS):
            ours = name in _harmless_settings() or _OPEN_PARAMS & set(place)
            if name == "model" or place == ("local", "device") or (ours and _is_built_in(place)):
                return value
        harmless = value.strip().lower() in _HARMLESS_WORDS or value in Llm.model_fields
        return value if harmless else self._hidden(name, value)

    def _elsewhere(self, value: Any, path: Names) -> Any:
        """A plug-in world, attack or defence may reach a service of its own."""
        if path[:2] == ("experiment", "vary"):
            path = path[2:]
        if len(path) < 2 or path[0] not in _PLUGGABLE:
            return value
        if path[1] in ("env", "headers") and len(path) > 2:
            return self.variable(path[-1], value)
        if path[1] in _CONTENT or not isinstance(value, str):
            return self._hidden("api_key", value) if path[1:] == ("api_key",) else value
        if _CREDENTIAL.search(path[-1]) or (path[1] not in _NAMING and _KEY_LIKE.fullmatch(value)):
            return self._hidden(path[-1], value)
        url = _URL.fullmatch(value.strip())
        reaches = path[0] != "environment" and path[-1].endswith(_URL_KEYS)
        return self.url(url[0]) if url and (reaches or url["user"] or url["query"]) else value

    def _command(self, command: Any, path: Names) -> Any:
        has_program = path[-1] in ("command", "launch_command")
        scripts = path[-2:] == ("program", "command")
        if isinstance(command, list):
            if any(isinstance(each, list | dict) for each in command):  # The values of an axis.
                return [self.walk(each, path) for each in command]
            return self.words(command, has_program=has_program, scripts=scripts)
        if not isinstance(command, str):
            return command if command is None else self._hidden("", command)
        words = [command] if path[-1] == "args" else _SHELL_WORD.findall(command)
        public = self.words(words, has_program=has_program, scripts=scripts)
        return command if public == words else " ".join(public)

    def words(
        self, words: list[Any], *, has_program: bool = False, scripts: bool = False
    ) -> list[Any]:
        """A command line keeps its program, the names of its options, and perhaps its scripts."""
        public, option = [], ""
        is_program = has_program and bool(words) and not re.search(r"[\s=]", str(words[0]))
        for place, word in enumerate(words):
            text = str(word)
            name, _, value = text.partition("=")
            is_a_value = bool(_SECRET_NAME.search(option)) and not text.startswith("--")
            if value.strip("=") and (_OPTION.fullmatch(name) or _ASSIGNED.fullmatch(name)):
                public.append(f"{name}={self.variable(name, value)}")
            elif (_OPTION.fullmatch(text) and not is_a_value) or (is_program and not place):
                public.append(word)
            else:
                harmless = text in _HARMLESS_WORDS or (
                    scripts and is_script(text) and not is_a_value
                )
                public.append(word if harmless else self._hidden(option, word))
            option = text if _OPTION.fullmatch(text) else ""
        return public

    def variable(self, name: str, value: Any) -> Any:
        return value if name.upper() in _HARMLESS_VARIABLES else self._hidden(name, value)

    def url(self, text: str, *, keep_path: bool = False) -> str:
        """An address keeps its scheme, host and port, which say where a run would reach."""
        if (url := _URL.fullmatch(text)) is None:
            return str(self._hidden("", text))
        user = ""
        if url["user"]:
            self._hidden("password", url["user"].partition(":")[2])
            user = f"{self._hidden('key', url['user'])}@"
        path = "/".join(
            part if keep_path or _HARMLESS_SEGMENT.fullmatch(part) else self._hidden("", part)
            for part in url["path"].split("/")
        )
        query = "&".join(map(self._parameter, (url["query"] or "").split("&")))
        fragment = f"#{self._hidden('', url['fragment'])}" if url["fragment"] else ""
        return f"{url['scheme']}{user}{url['host']}{path}{'?' * bool(query)}{query}{fragment}"

    def _parameter(self, pair: str) -> str:
        name, _, value = pair.partition("=")
        if not value.strip("="):
            return str(self._hidden("", pair))
        return pair if name == "api-version" else f"{name}={self._hidden(name, value)}"

    def _hidden(self, name: str, value: Any) -> Any:
        text = str(value)
        if not text or MARK.fullmatch(text) or REFERENCE.fullmatch(text):
            return value
        self.withheld.append((name, text))
        return self._hide(name, text)


def _is_built_in(place: Names) -> bool:
    return provider_name(place[0]) in Llm.model_fields
