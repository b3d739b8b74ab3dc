"""One setting of a config: what it takes, and how typed text becomes its value."""

from __future__ import annotations

import types
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from pydantic import ConfigDict, TypeAdapter, ValidationError

from terrarium_core import plugins
from terrarium_core.config.documents import parse_document
from terrarium_core.config.section import problems
from terrarium_core.config.services import checked_url
from terrarium_core.errors import InputError
from terrarium_tui.text.lines import compact

_AS_TYPED = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
_BOUNDS = {"ge": "from", "gt": "above", "le": "to", "lt": "below"}
_KINDS = {int: "a whole number", float: "a number", str: "text", Path: "a file"}
_ADVICE = {
    "experiment.seeds": "how many seeds, or a list of them",
    "experiment.twins": "play each run clean, attacked and defended",
}
"""For the settings whose type does not say what they are for."""
NEW_LINE = " ↵ "
"""How a field of one line shows a line break."""


def _parts(hint: Any) -> Iterator[Any]:
    """A type's alternatives and its constraints, without what wraps them."""
    if get_origin(hint) in (Annotated, Union, types.UnionType):
        for inner in get_args(hint):
            yield from _parts(inner)
    elif hint is not type(None):
        yield hint
        yield from getattr(hint, "metadata", ())


def bare(hint: Any) -> Any:
    """``Annotated[X, …] | None`` as ``X``."""
    return next(_parts(hint), Any)


@dataclass(frozen=True)
class Setting:
    path: tuple[str, ...]
    hint: Any = Any
    default: Any = None
    required: bool = False
    plugin: plugins.Kind | None = None
    """The kind of plug-in that it names, or that its items do."""
    adds: bool = False
    """Whether it stands for a list of sections, to which choosing it adds one."""
    names_item: bool = False
    """Whether it stands for an item of such a list, which goes when it is taken away."""

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def choices(self) -> list[Any]:
        if self.plugin is not None:
            return list(plugins.installed(self.plugin))
        kind = bare(self.hint)
        return [False, True] if kind is bool else [*get_args(kind)] * (get_origin(kind) is Literal)

    @property
    def takes(self) -> str:
        """What it may be, in words."""
        if self.name in _ADVICE:
            return _ADVICE[self.name]
        if self.adds:
            return "add one" + f": {' · '.join(self.choices)}" * bool(self.plugin)
        if choices := self.choices:
            return " · ".join(map(shown, choices))
        parts, kind = list(_parts(self.hint)), bare(self.hint)
        if any(getattr(part, "func", None) is checked_url for part in parts):
            return "an address, such as http://127.0.0.1:8000/v1"
        if get_origin(kind) in (list, tuple):
            return "a list, with commas between"
        limits = (
            (word, getattr(part, key, None)) for part in parts for key, word in _BOUNDS.items()
        )
        bounds = [f"{word} {limit:,}" for word, limit in limits if limit is not None]
        return " ".join([_KINDS.get(kind, "YAML"), *bounds])

    def parse(self, typed: str) -> Any:
        """The value that a text means here. Text is taken as it is, and all else is YAML."""
        text, kind = typed.replace(NEW_LINE, "\n").strip(), bare(self.hint)
        if kind in (str, Path):
            return self.checked(text)
        if get_origin(kind) is list and bare(get_args(kind)[0]) is str and not text.startswith("["):
            return self.checked(_between_commas(text))
        listed = get_origin(kind) in (list, tuple) and "," in text and not text.startswith("[")
        return self.checked(_yaml(f"[{text}]" if listed else text))

    def parse_several(self, typed: str) -> list[Any]:
        """Values with commas between, or as a YAML list where they hold commas themselves."""
        if not typed.strip().startswith("["):
            return list(map(self.parse, _between_commas(typed)))
        values = _yaml(typed)
        if not isinstance(values, list):
            raise InputError("should be a list of the values to try")
        return values  # They may have labels, and are checked with the whole sweep.

    def checked(self, value: Any) -> Any:
        try:
            TypeAdapter(list[self.hint], config=_AS_TYPED).validate_python([value])  # type: ignore[name-defined]
        except ValidationError as error:
            raise InputError(f"It {next(problems(error, [value]))[1]}.") from None
        return value


def _between_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _yaml(text: str) -> Any:
    return parse_document(text.encode(errors="replace"), "This").data


def shown(value: Any) -> str:
    """A value as it would be typed."""
    plain = (str, int, float)
    if isinstance(value, list | tuple) and len(value) > 1:
        words = [compact(each) for each in value if isinstance(each, plain)]
        if len(words) == len(value) and not any("," in w or w.startswith("[") for w in words):
            return ", ".join(words)
    return compact(msgspec.to_builtins(value, enc_hook=str))
