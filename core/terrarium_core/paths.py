"""The user's data folder, and paths as people type them.

``pathlib`` raises on an unknown ``~name`` or a closed folder, so ``os.path`` is used here.
"""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs


def typed_path(text: str | Path) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111


def data_folder() -> Path:
    return platformdirs.user_data_path("terrarium-tui")


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110
