"""The user's data folder, and paths as people type them.

``pathlib`` raises on an unknown ``~name`` or a closed folder, so ``os.path`` is used here.
"""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs

from terrarium_core.errors import InputError

_OF_NO_FORMAT = (".txt", ".dat", ".out", ".log", ".tmp")


def typed_path(text: str | Path) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111


def require_suffix(path: Path, suffixes: tuple[str, ...], or_else: str = "") -> None:
    """Refuse to write a file whose name promises a format that it would not have."""
    if path.suffix[1:].isalpha() and path.suffix.lower() not in (*suffixes, *_OF_NO_FORMAT):
        ends = ", ".join(suffixes)
        raise InputError(f"{path}: cannot be written as {path.suffix}; use one of {ends}{or_else}")


def data_folder() -> Path:
    return platformdirs.user_data_path("terrarium-tui")


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110
