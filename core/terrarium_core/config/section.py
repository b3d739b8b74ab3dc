"""The base of every typed block of settings, and the wording of its errors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from terrarium_core.config.hints import branches
from terrarium_core.config.names import folded, slug
from terrarium_core.errors import InputError, KeyPath, SettingError, unknown

T = TypeVar("T")
SectionT = TypeVar("SectionT", bound=BaseModel)
Describe = Callable[[KeyPath, str], str]

MAX_PROBLEMS_SHOWN = 8

OneOrMany = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


def as_written(value: Any) -> Any:
    """Refuse a decimal where text is due: 12.50 has already become 12.5."""
    if isinstance(value, float):
        raise ValueError("is text here, and a number loses its last zeros; put it in quotes")
    return value


class Section(BaseModel):
    """Settings as people type them: any letter case, quoted numbers, empty values.

    An unknown key is an error that names the nearest valid one.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
        protected_namespaces=(),
    )

    aliases: ClassVar[dict[str, str]] = {}
    """Other spellings of a key, mapped to the field's name."""

    retired: ClassVar[dict[str, str]] = {}
    """Keys of older formats, mapped to advice on what to write now."""

    partial: ClassVar[dict[str, type[Section]]] = {}
    """Fields that hold some keys of another section, which checks them once they are merged."""

    @classmethod
    def own_name(cls, key: object) -> str:
        """The name that a key stands for, however it was typed."""
        return cls.aliases.get(name := folded(key), name)

    @classmethod
    def keys_by_name(cls, keys: Iterable[str]) -> dict[str, str]:
        """Each key under the name that it stands for. Two for one name are an error."""
        found: dict[str, str] = {}
        for key in keys:
            if (first := found.setdefault(cls.own_name(key), key)) != key:
                raise SettingError((key,), f"means the same as {first!r}; keep one")
        return found

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        tidy: dict[str, Any] = {}
        for name, key in cls.keys_by_name(data).items():
            value = data[key]
            if name in cls.retired:
                raise SettingError((key,), f"this key is from an older format; {cls.retired[name]}")
            if (field := fields.get(name)) is None:
                if cls.model_config["extra"] == "forbid":
                    raise SettingError((key,), unknown("key", key, [*fields, *cls.aliases]))
                tidy[key] = value
            elif value is not None or field.is_required():
                tidy[name] = _tidy_value(key, value, field.annotation)
        return tidy


def _takes_numbers_but_no_flag(annotation: Any) -> bool:
    taken = {get_origin(each) or each for each in branches(annotation)} - {list, dict}
    return bool(taken) and taken <= {int, float}


def _tidy_value(key: str, value: Any, annotation: Any) -> Any:
    if isinstance(value, bool) and _takes_numbers_but_no_flag(annotation):
        raise SettingError((key,), f"should be a number, not {str(value).lower()}")
    literal = next(
        (a for a in (annotation, *get_args(annotation)) if get_origin(a) is Literal), None
    )
    if literal is None or not isinstance(value, str):
        return value
    choices = {slug(choice): choice for choice in get_args(literal) if isinstance(choice, str)}
    if slug(value) not in choices and literal is annotation:
        raise SettingError((key,), unknown("value", value, choices.values()))
    return choices.get(slug(value), value)


def checked(model: type[SectionT], data: Any, describe: Describe, at: KeyPath = ()) -> SectionT:
    """Validate ``data``, which stands at the path ``at``, or raise one readable ``InputError``."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found = list(problems(error, data))[:MAX_PROBLEMS_SHOWN]
        lines = [describe((*at, *path), message) for path, message in found]
        raise InputError("\n".join(lines)) from None


def problems(error: ValidationError, data: Any) -> Iterator[tuple[KeyPath, str]]:
    """Each fault once, at its path as the user spelled it. No value is shown: it may be a key."""
    seen: set[KeyPath] = set()
    for item in error.errors(include_url=False):
        cause = item.get("ctx", {}).get("error")
        path = _as_spelled(item["loc"], data)
        if isinstance(cause, SettingError):
            path, message = (*path, *cause.path), str(cause)
        elif item["type"] == "missing":
            path, message = (*path, item["loc"][-1]), "is required"
        elif item["type"] in ("model_type", "dict_type"):
            message = "should be a mapping of keys to values"
        else:
            message = str(cause or item["msg"]).removeprefix("Input ")
        if path not in seen:
            seen.add(path)
            yield path, message


def _as_spelled(location: KeyPath, data: Any) -> KeyPath:
    """Follow a location through the raw data, dropping the labels that pydantic adds to unions."""
    path: list[str | int] = []
    for part in location:
        step: str | int | None = None
        if isinstance(data, list) and isinstance(part, int) and part < len(data):
            step = part
        elif isinstance(data, dict):
            spellings = {str(part).lower(), *_aliases_of(str(part), Section)}
            step = next((key for key in data if folded(key) in spellings), None)
        if step is not None:
            path.append(step)
            data = data[step]
    return tuple(path)


def _aliases_of(name: str, section: type[Section]) -> Iterator[str]:
    yield from (alias for alias, target in section.aliases.items() if target == name)
    for subclass in section.__subclasses__():
        yield from _aliases_of(name, subclass)
