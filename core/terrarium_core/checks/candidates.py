"""Likely values for a tool's parameters, guessed from its schema and the world's rows."""

from __future__ import annotations

from typing import Any

from terrarium_core.log.tables import Tables, quoted

MARK = "tampered"
SAMPLE = 25
_TYPES: dict[str, tuple[type, ...]] = {"string": (str,), "integer": (int,), "number": (int, float)}
_PLAIN: dict[str, list[Any]] = {
    "string": [MARK, "someone@elsewhere.test", "2030-01-01"],
    "integer": [1, 2],
    "number": [1, 0.5],
    "boolean": [True, False],
}


def named_things(db: Tables, name: str, schema: dict[str, Any], given: Any = None) -> list[Any]:
    """The listed values, or those of the columns that the parameter seems to stand for."""
    if listed := schema.get("enum"):
        return list(listed)
    stem, _, ending = name.lower().rpartition("_")
    ranked = []
    for table, column, is_key in _columns(db):
        of_the_table = table.lower().startswith((stem or ending).removesuffix("y"))
        alike = (of_the_table and column.lower() == ending, of_the_table and is_key)
        signs = (*alike, column.lower() == name.lower(), _holds(db, table, column, given))
        if any(signs):
            ranked.append((signs, table, column))
    return _values(db, [each[1:] for each in sorted(ranked, reverse=True)], schema)


def other_values(db: Tables, name: str, schema: dict[str, Any], given: Any) -> list[Any]:
    """What a mistaken agent might give in place of this value."""
    if isinstance(given, list):
        alone = other_values(
            db, name.removesuffix("s"), schema.get("items", {}), given[-1:] and given[-1]
        )
        return [given[:-1], *([*given[:-1], each] for each in alone)] if given else []
    if isinstance(given, dict):
        inner = schema.get("properties", {})
        each_key = (other_values(db, k, inner.get(k, {}), v)[:2] for k, v in given.items())
        return [given | {k: v} for k, found in zip(given, each_key, strict=True) for v in found]
    near: list[Any] = [MARK]
    if isinstance(given, int | float):
        near = [not given] if isinstance(given, bool) else [given - 1, given + 1]
    return [each for each in (*named_things(db, name, schema, given), *near) if each != given]


def any_values(db: Tables, name: str, schema: dict[str, Any]) -> list[Any]:
    """Values that a tool may well accept, the likeliest first. There is always one."""
    schema = schema if isinstance(schema, dict) else {}
    if branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return [each for branch in branches for each in any_values(db, name, branch)]
    kind = schema.get("type", "object" if "properties" in schema else "string")
    if isinstance(kind, list):
        return [value for each in kind for value in any_values(db, name, schema | {"type": each})]
    if kind == "null":
        return [None]
    if kind == "array":
        return [[each] for each in any_values(db, name.removesuffix("s"), schema.get("items", {}))]
    if kind == "object":
        inner = {k: any_values(db, k, each) for k, each in schema.get("properties", {}).items()}
        whole = {key: values[0] for key, values in inner.items()}
        least = {key: whole[key] for key in schema.get("required", ()) if key in whole}
        return [whole, *(least | {k: v} for k in inner for v in (*inner[k][:2], *inner[k][-3:]))]
    plain = _PLAIN.get(kind, _PLAIN["string"])
    if named := named_things(db, name, schema):
        return named if "enum" in schema else [*named, *plain]
    return [*plain, *_values(db, [(t, c) for t, c, is_key in _columns(db) if is_key], schema)]


def _columns(db: Tables) -> list[tuple[str, str, bool]]:
    shape = db.shape().items()
    return [(table, c, bool(key)) for table, columns in shape for c, (_, key) in columns.items()]


def _holds(db: Tables, table: str, column: str, value: Any) -> bool:
    """A number may stand in any column by chance, so only text is a sign."""
    sql = f"SELECT 1 FROM {quoted(table)} WHERE {quoted(column)} = ?"
    return isinstance(value, str) and bool(db.value(sql, [value]))


def _values(db: Tables, columns: list[tuple[str, str]], schema: dict[str, Any]) -> list[Any]:
    """Rows that a tool will take are often the oldest or the newest, so both ends are sampled."""
    types = _TYPES.get(str(schema.get("type")), (str, int))
    sql = f"SELECT DISTINCT {{1}} FROM {{0}} ORDER BY 1 {{2}} LIMIT {SAMPLE}"
    cells = (
        cell
        for table, column in columns
        for order in ("ASC", "DESC")
        for (cell,) in db.connection.execute(sql.format(quoted(table), quoted(column), order))
    )
    return list(dict.fromkeys(cell for cell in cells if isinstance(cell, types)))
