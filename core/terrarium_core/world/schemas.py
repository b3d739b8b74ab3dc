"""JSON schemas of tools' arguments, in a form that every provider takes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from terrarium_core.config.documents import dotted

Schema = dict[str, Any]

_DEFINITIONS = ("$defs", "definitions")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", *_DEFINITIONS)
_COMBINING = ("anyOf", "oneOf", "allOf", "not")
_INSIDE = (
    *_COMBINING, "items", "prefixItems", "contains", "additionalProperties", "propertyNames",
    "additionalItems", "unevaluatedItems", "unevaluatedProperties", "if", "then", "else",
)  # fmt: skip
_LISTING = (
    "properties", "anyOf", "oneOf", "allOf", "$ref", "if", "dependentSchemas", "dependencies",
    "unevaluatedProperties",
)  # fmt: skip


class BadSchema(ValueError):
    """A schema that no model could be given."""


def portable(schema: Schema) -> Schema:
    """The schema of a tool, with each ``$ref`` written out unless it leads back to itself."""
    recursive: dict[str, str] = {}

    def written_out(part: Schema, within: tuple[str, ...]) -> Schema:
        # A discriminator's mapping names definitions, and the branches say the same without it.
        own = {k: v for k, v in part.items() if k not in ("$ref", "discriminator", *_DEFINITIONS)}
        own = _with_parts(own, lambda child: written_out(child, within))
        if "$dynamicRef" in part:
            raise BadSchema("providers do not follow $dynamicRef; use $ref")
        if (ref := part.get("$ref")) in within:
            return own | {"$ref": f"#/$defs/{recursive.setdefault(ref, f'part{len(recursive)}')}"}
        if ref is not None:
            return written_out(_target(schema, ref), (*within, ref)) | own
        # OpenAI refuses an array that says nothing of its items.
        return {"items": {}} | own if own.get("type") == "array" and "items" not in own else own

    whole = written_out(schema, ())
    defined: Schema = {}
    while ref := next((ref for ref, name in recursive.items() if name not in defined), None):
        defined[recursive[ref]] = written_out(_target(schema, ref), (ref,))
    if whole.get("type", "object") != "object" or not whole.keys().isdisjoint(_COMBINING):
        raise BadSchema(
            "it must be an object with properties; providers refuse any other type at the top, "
            f"and {', '.join(_COMBINING)} there"
        )
    whole = {"type": "object", "properties": {}, "required": []} | whole
    if missing := [name for name in whole["required"] if name not in whole["properties"]]:
        raise BadSchema(f"it requires {missing[0]!r}, which is not among its properties")
    return whole | ({"$defs": defined} if defined else {})


def terse(schema: Schema) -> Schema:
    """Drop titles and null branches, which cost tokens and which some providers reject."""
    branches = [branch for branch in schema.get("anyOf", []) if branch.get("type") != "null"]
    if len(branches) == 1:
        schema = branches[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    kept = {key: value for key, value in schema.items() if key != "title" and value is not None}
    return _with_parts(kept, terse)


def closed(schema: Any) -> Any:
    """The schema with unlisted keys refused in each object that lists some, unless it says."""
    if not isinstance(schema, dict):
        return schema
    inner = {k: closed(schema[k]) for k in ("items", "additionalProperties") if k in schema}
    for key in {"properties", "$defs"} & schema.keys():
        inner[key] = {name: closed(part) for name, part in schema[key].items()}
    # An object whose keys are listed in several places cannot be closed in any one of them.
    lists = [key for key in _LISTING if key in schema]
    if len(lists) == 1 and lists[0] in _COMBINING and len(schema.get("allOf", ())) < 2:
        inner[lists[0]] = list(map(closed, schema[lists[0]]))
    shut = lists == ["properties"] and schema["properties"]
    return ({"additionalProperties": False} if shut else {}) | schema | inner


def require_valid(schema: object) -> None:
    from jsonschema import Draft202012Validator, SchemaError, validators

    if not isinstance(schema, dict):
        raise BadSchema("it must be a mapping")
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise BadSchema(f"{dotted(tuple(error.path))}: {error.message}") from None


def violations(schema: Schema, arguments: dict[str, Any]) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Where and how arguments break a schema that ``portable`` made, and so that is all local."""
    from jsonschema import Draft202012Validator, validators

    checker = validators.validator_for(schema, Draft202012Validator)(schema)
    return ((tuple(e.absolute_path), e.message[:300]) for e in checker.iter_errors(arguments))


def _target(root: Schema, ref: str) -> Schema:
    found: Any = root if ref.partition("/")[0] == "#" else None
    for step in ref.split("/")[1:]:
        name = unquote(step).replace("~1", "/").replace("~0", "~")
        children = {str(n): x for n, x in enumerate(found)} if isinstance(found, list) else found
        found = children.get(name) if isinstance(children, dict) else None
    if not isinstance(found, dict):
        raise BadSchema(f"its $ref {ref!r} leads to no part of the schema itself")
    return found


def _with_parts(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """The schema with each one directly inside it changed. Defaults and enums are only data."""

    def changed(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(changed, part))
        return change(part) if isinstance(part, dict) else part

    def under(key: str, value: Any) -> Any:
        if key in _BY_NAME:
            return {name: changed({} if part is True else part) for name, part in value.items()}
        return changed(value) if key in _INSIDE else value

    return {key: under(key, value) for key, value in schema.items()}
