"""Keeping credentials that are written in a config out of run files."""

from __future__ import annotations

from typing import Any

_SECRET_KEYS = {"api_key", "auth"}


def without_secrets(data: Any) -> Any:
    """A copy of raw config data that is safe to store."""
    if isinstance(data, dict):
        return {k: without_secrets(v) for k, v in data.items() if k.lower() not in _SECRET_KEYS}
    if isinstance(data, list):
        return [without_secrets(item) for item in data]
    return data
