"""One spelling for a config's keys, whatever letter case, spaces or aliases were typed.

Keys that are data, such as agents' names and ``env``, stay as they are. So do the keys of a world,
an attack or a plug-in provider: only its class knows them, and reading a config imports no plug-in.
"""

from __future__ import annotations

from typing import Any, get_args, get_origin

from terrarium_core.config.section import Section
from terrarium_core.errors import KeyPath, SettingError

Typed = dict[tuple[str, ...], str]
"""Each key as it was typed, by its path in the one spelling."""


def normalised(data: Any, hint: Any, typed: Typed, at: tuple[str, ...] = ()) -> Any:
    """``data``, whose type is ``hint``, in the one spelling. ``typed`` gains what it had before."""
    if hint is None or not isinstance(data, dict | list):
        return data
    children: dict[str, Any] = {}
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        name, inner = _step(hint, str(key))
        if name in children:
            raise SettingError((*at, key), f"means the same as {typed[*at, name]!r}; keep one")
        typed[*at, name] = str(key)
        children[name] = normalised(value, inner, typed, (*at, name))
    return children if isinstance(data, dict) else list(children.values())


def normalised_path(path: KeyPath, hint: Any) -> tuple[tuple[str, ...], Any]:
    """A path into data of the type ``hint`` in the one spelling, and the type that it leads to."""
    names = []
    for key in path:
        name, hint = _step(hint, str(key))
        names.append(name)
    return tuple(names), hint


def as_typed(path: KeyPath, typed: Typed) -> KeyPath:
    names = tuple(map(str, path))
    return tuple(typed.get(names[:depth], name) for depth, name in enumerate(names, 1))


def keys_as_typed(data: Any, typed: Typed, at: tuple[str, ...]) -> Any:
    """The reverse of ``normalised``, for the data at ``at``."""
    if isinstance(data, list):
        return [keys_as_typed(each, typed, (*at, str(n))) for n, each in enumerate(data)]
    if not isinstance(data, dict):
        return data
    return {typed.get((*at, k), k): keys_as_typed(v, typed, (*at, k)) for k, v in data.items()}


def _step(hint: Any, key: str) -> tuple[str, Any]:
    """The name of a key in a value of this type, and the type under it if that is known."""
    inner = get_args(hint)
    if get_origin(hint) is dict:
        return key, inner[1]
    if get_origin(hint) is list and key.isdecimal():
        return key, inner[0]
    if inner:  # The type is optional or annotated, or it is a list that may be one bare item.
        return _step(inner[0], key)
    if not (isinstance(hint, type) and issubclass(hint, Section)) or key.isdecimal():
        return key, None
    name = hint.own_name(key)
    if field := hint.model_fields.get(name):
        return name, hint.partial.get(name, field.annotation)
    return (key if hint.model_config["extra"] == "allow" else name), None
