"""What the user has chosen: a theme, and keys."""

from __future__ import annotations

import contextlib
from pathlib import Path

import platformdirs

from terrarium_core.config.documents import read_document
from terrarium_core.errors import unknown

UNBINDABLE = {"ctrl+m": "enter", "ctrl+h": "backspace", "ctrl+i": "tab"}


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


def rebound_keys() -> dict[str, str]:
    """``keys.yaml`` maps an action's id to a key or a list of keys."""
    path = config_folder() / "keys.yaml"
    if not path.exists():
        return {}
    from terrarium_tui.ui.keymap import all_actions, clash, is_key

    document = read_document(path)
    if not isinstance(data := document.data or {}, dict):
        raise document.error((), "should map action ids to keys, like home.edit: E")
    known = [action_id for table in all_actions().values() for action_id in table]
    keymap = {}
    for name, value in data.items():
        if name.strip().lower() not in known:
            raise document.error((name,), unknown("action", name, known))
        typed = [str(key).strip() for key in (value if isinstance(value, list) else [value])]
        keys = [key if len(key) == 1 else key.lower() for key in typed]
        for key in keys:
            if key in UNBINDABLE:
                raise document.error((name,), f"terminals send {key} as {UNBINDABLE[key]}")
            if not is_key(key):
                raise document.error((name,), f"{key!r} is not a key; write x, ctrl+x or pageup")
        keymap[name.strip().lower()] = ",".join("comma" if key == "," else key for key in keys)
    for name in data:
        if problem := clash(name.strip().lower(), keymap):
            raise document.error((name,), problem)
    return keymap
