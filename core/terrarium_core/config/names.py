"""Names in a form that can be compared, however they were typed."""

from __future__ import annotations

from typing import Any

from terrarium_core.errors import KeyPath


def folded(text: object) -> str:
    """A name without its letter case, or the spaces round it."""
    return str(text).strip().lower()


def slug(text: object) -> str:
    """A folded name in which hyphens and spaces are underscores."""
    return folded(text).replace("-", "_").replace(" ", "_")


def folded_keys(data: Any) -> dict[str, Any]:
    """A call's arguments as dispatch reads them. Anything but a mapping has none."""
    return {folded(key): value for key, value in data.items()} if isinstance(data, dict) else {}


def folded_path(path: KeyPath) -> tuple[str, ...]:
    return tuple(map(folded, path))
