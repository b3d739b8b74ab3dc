"""The user's folder of settings, and the theme that is remembered there."""

from __future__ import annotations

import contextlib
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return platformdirs.user_config_path("terrarium-tui")


def remembered_theme() -> str | None:
    try:
        return (config_folder() / "theme").read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        return None


def remember_theme(name: str) -> None:
    with contextlib.suppress(OSError):  # A read-only home is no reason to refuse a theme.
        config_folder().mkdir(parents=True, exist_ok=True)
        (config_folder() / "theme").write_text(f"{name}\n", encoding="utf-8")
