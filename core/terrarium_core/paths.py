"""Paths as people type them. ``pathlib`` raises on an unknown ``~name`` or a closed folder."""

from __future__ import annotations

import os
from pathlib import Path


def typed_path(text: str | Path) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110
