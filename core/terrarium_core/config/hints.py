"""What a type hint allows, without what wraps it."""

from __future__ import annotations

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin


def bare(hint: Any) -> Any:
    """A hint without ``Annotated``, ``NewType`` or an alias round it."""
    if get_origin(hint) is Annotated:
        return bare(get_args(hint)[0])
    inner = getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None)
    return hint if inner is None else bare(inner)


def branches(hint: Any) -> list[Any]:
    """The types that a hint allows, but for ``None``."""
    if get_origin(hint := bare(hint)) in (Union, UnionType):
        return [each for part in get_args(hint) for each in branches(part)]
    if get_origin(hint) is Literal:
        return list(dict.fromkeys(type(value) for value in get_args(hint) if value is not None))
    return [] if hint is NoneType else [hint]
