"""Checking conditions on arguments against the tools' schemas, at any depth."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from terrarium_core.config.names import folded
from terrarium_core.errors import KeyPath, SettingError, unknown
from terrarium_core.grading.conditions import Conditions, Operators, as_number, same, shown
from terrarium_core.world.schemas import Schema


def verify_arguments(schemas: list[Schema], conditions: Conditions, at: KeyPath) -> None:
    """Raise ``SettingError`` for a field that no such call has, or a value that none may have."""
    known = [name for schema in schemas for name in schema["properties"]]
    for name, condition in conditions.items():
        first, *inner = [name] if name in map(folded, known) else name.split(".")
        if first not in map(folded, known):
            raise SettingError((*at, name), unknown("argument", first, known))
        found = [s for each in schemas for k, s in each["properties"].items() if folded(k) == first]
        for field in inner:
            found = _field(found, field, (*at, name))
        for value in condition.named_values():
            _verify_value(found, value, (*at, name))
        for value in condition.compared_values():
            _verify_type(found, value, (*at, name))
        _verify_text(found, condition, (*at, name))


def _branches(schemas: list[Any], *, items: bool = False) -> Iterator[Schema]:
    """What the schemas allow, one form at a time. With ``items``, a list stands for its items."""
    for each in schemas:
        schema = each if isinstance(each, dict) else {}
        inner = [branch for key in ("anyOf", "oneOf", "allOf") for branch in schema.get(key, ())]
        if items and "items" in schema:
            inner.append(schema["items"])
        yield from _branches(inner, items=items)
        if schema.get("type") != "null" and (not inner or "properties" in schema):
            yield schema


def _field(schemas: list[Any], name: str, at: KeyPath) -> list[Any]:
    """The schemas of a field. An empty one says nothing, as where any key is allowed."""
    known: list[str] = []
    found: list[Any] = []
    for schema in _branches(schemas, items=True):
        listed = schema.get("properties", {})
        known += listed
        found += [part for key, part in listed.items() if folded(key) == folded(name)]
        is_free = not listed and "object" in schema.get("type", "object")
        if is_free or schema.get("additionalProperties") or schema.get("patternProperties"):
            found.append({})
    if not found:
        raise SettingError(at, unknown("field", name, known))
    return found


def _types(schemas: list[Any]) -> set[str]:
    declared = [form.get("type", "any") for form in _branches(schemas)]
    return {t for each in declared for t in (each if isinstance(each, list) else [each])} - {"null"}


def _choices(schemas: list[Any]) -> list[Any]:
    """All that a value, or an item of a list, may be. It is empty if the schemas do not list it."""
    forms = _branches(schemas, items=True)
    listed = [[form["const"]] if "const" in form else form.get("enum", []) for form in forms]
    return [each for choices in listed for each in choices] if all(listed) else []


def _verify_text(schemas: list[Any], condition: Operators, at: KeyPath) -> None:
    types = _types(schemas)
    if choices := [True, False] if types == {"boolean"} else _choices(schemas):
        condition.require_among(choices, at, listed="array" in types)
    elif types and types <= {"integer", "number"}:
        condition.require_numeric(at)


def _verify_type(schemas: list[Any], value: Any, at: KeyPath) -> None:
    types = _types(schemas)
    if not types or "any" in types:
        return
    if isinstance(value, list) and "array" not in types:
        raise SettingError(at, "this argument is one value; for a choice write {in: [a, b]}")
    if not isinstance(value, list) and types == {"array"}:
        raise SettingError(at, f"this argument is a list; write [{shown(value)}], or use contains")
    if types <= {"integer", "number", "boolean"} and as_number(value) is None:
        held = "true or false" if types == {"boolean"} else "a number"
        raise SettingError(at, f"this argument is {held}, so never {shown(value)}")


def _verify_value(schemas: list[Any], value: Any, at: KeyPath) -> None:
    if isinstance(value, dict):
        for name, inner in value.items():
            _verify_value(_field(schemas, name, at), inner, at)
    elif isinstance(value, list):
        for item in value:
            _verify_value(schemas, item, at)
    elif value is not None:
        allowed = _choices(schemas)
        if allowed and not any(same(each, value) for each in allowed):
            raise SettingError(at, unknown("value", value, map(str, allowed)))
