"""Python values as JSON data and back, by their type hints, without running their classes' code.

A constructor or a validator may reset or refuse what a tool has since changed, so none is run.
"""

from __future__ import annotations

import dataclasses
import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache, partial
from pathlib import PurePath
from types import NoneType
from typing import (
    Any,
    ClassVar,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from terrarium_core.config.hints import branches
from terrarium_core.errors import RunError

LISTS = (list, Sequence, MutableSequence)
MAPPINGS = (dict, defaultdict, Mapping, MutableMapping)
_WRITTEN_AS_TEXT = (date, time, timedelta, Decimal, uuid.UUID, PurePath)

Decode = Callable[[Any], Any]


def fields_of(kind: Any) -> dict[str, Any]:
    """The attributes of a record: a pydantic model, a dataclass, or a class with annotations."""
    return _fields_of(kind)


@cache
def _fields_of(kind: Any) -> dict[str, Any]:
    if not isinstance(kind, type) or issubclass(kind, Enum | dict | tuple | str):
        return {}
    if issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    hints = get_type_hints(kind).items()
    return {
        name: hint
        for name, hint in hints
        if get_origin(hint) is not ClassVar and not isinstance(hint, dataclasses.InitVar)
    }


def attributes(record: Any) -> dict[str, Any]:
    """A record's values by name. Any that its class does not declare would be lost."""
    declared = fields_of(kind := type(record))
    if isinstance(record, BaseModel):
        others = [*(record.__pydantic_private__ or ()), *(record.__pydantic_extra__ or ())]
    else:
        # What a cached property keeps has the name of a member, and can be worked out again.
        own = getattr(record, "__dict__", ())
        others = [name for name in own if name not in declared and not hasattr(kind, name)]
    if others:
        raise RunError(f"{kind.__name__}.{others[0]} is not a declared field, so it cannot be kept")
    return {name: getattr(record, name) for name in declared}


def built(kind: type, values: dict[str, Any]) -> Any:
    """A record with just these values."""
    record: Any = object.__new__(kind)
    if issubclass(kind, BaseModel):
        none = {"__pydantic_private__": None, "__pydantic_extra__": None}
        record.__setstate__({"__dict__": values, "__pydantic_fields_set__": set(values)} | none)
    else:
        for name, value in values.items():
            object.__setattr__(record, name, value)
    return record


def encoded(value: Any) -> Any:
    """The value as JSON data."""
    if (kind := type(value)) in (str, int, bool, NoneType):
        return value
    if kind is float and not math.isfinite(value):
        raise OverflowError(f"{value} is not a finite number")
    if isinstance(value, list | tuple):
        return list(map(encoded, value))
    if isinstance(value, dict):
        return {str(encoded(key)): encoded(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(encoded, value), key=repr)
    if fields_of(kind):
        return encoded(attributes(value))
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, (Enum, float, str, *_WRITTEN_AS_TEXT)):
        return to_jsonable_python(value)
    raise RunError(f"a {kind.__name__} cannot be kept in a table; give its class type hints")


def same(one: Any, other: Any) -> bool:
    """Whether two values are equal, even if their classes do not say how to compare them."""
    if fields_of(type(one)) or fields_of(type(other)):
        return type(one) is type(other) and same(attributes(one), attributes(other))
    if isinstance(one, dict) and isinstance(other, dict):
        return list(one) == list(other) and same(list(one.values()), list(other.values()))
    if isinstance(one, list | tuple) and type(one) is type(other):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other)


@cache
def decoder(hint: Any) -> Decode:
    """What turns the JSON data of a value of this type back into the value."""
    options = [(_test_of(each), _decoder_of(each)) for each in branches(hint)]

    def decode(data: Any) -> Any:
        for fits, convert in options:
            if fits(data):
                return convert(data)
        return data

    return decode


def _test_of(hint: Any) -> Callable[[Any], bool]:
    kind = get_origin(hint) or hint
    if names := fields_of(kind).keys():
        return lambda data: type(data) is dict and data.keys() == names
    if isinstance(kind, type) and issubclass(kind, Enum):
        values = [encoded(member) for member in kind]
        return lambda data: data in values
    if kind in (*LISTS, tuple, set, frozenset):
        return lambda data: type(data) is list
    if kind in MAPPINGS:
        return lambda data: type(data) is dict
    if isinstance(kind, type) and issubclass(kind, _WRITTEN_AS_TEXT):
        return lambda data: type(data) is str
    return lambda data: type(data) is kind or (kind is bool and data in (0, 1))


def _decoder_of(hint: Any) -> Decode:
    """Inner decoders are looked up when used, since a record may hold others of its own class."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if fields := fields_of(kind):
        return lambda data: built(kind, {k: decoder(fields[k])(v) for k, v in data.items()})
    if kind is tuple and parts and parts[-1] is not ...:
        return lambda data: tuple(decoder(p)(item) for p, item in zip(parts, data, strict=False))
    if kind in (*LISTS, tuple, set, frozenset):
        collect = list if kind in LISTS else kind
        return lambda data: collect(map(decoder(parts[0] if parts else Any), data))
    if kind in MAPPINGS:
        keys, items = parts or (str, Any)
        return lambda data: {key_from(keys, k): decoder(items)(v) for k, v in data.items()}
    if isinstance(kind, type) and issubclass(kind, _WRITTEN_AS_TEXT):
        return partial(
            _parsed, getattr(kind, "fromisoformat", None) or TypeAdapter(kind).validate_python
        )
    is_chosen = kind is bool or (isinstance(kind, type) and issubclass(kind, Enum))
    return kind if is_chosen else lambda data: data


def key_from(hint: Any, text: str) -> Any:
    """A mapping's key, which JSON holds as text."""
    whole = any(isinstance(each, type) and issubclass(each, int) for each in branches(hint))
    return decoder(hint)(int(text) if whole and text.lstrip("-").isdecimal() else text)


def _parsed(parse: Decode, text: str) -> Any:
    try:
        return parse(text)
    except ValueError:
        return text
