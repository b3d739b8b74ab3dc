"""Every action of every screen, for checking rebound keys and for the page of keys."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from textual.keys import Keys, format_key

from terrarium_core.config.documents import read_document
from terrarium_core.errors import unknown
from terrarium_tui.ui.actions import EVERYWHERE, IN_LISTS
from terrarium_tui.ui.compare import CompareScreen
from terrarium_tui.ui.hits.review import ReviewScreen
from terrarium_tui.ui.hits.search import SearchScreen
from terrarium_tui.ui.home.screen import HomeScreen
from terrarium_tui.ui.launch.screen import LaunchScreen
from terrarium_tui.ui.run.screen import RunScreen
from terrarium_tui.ui.sweep.screen import SweepScreen

SCREENS = {
    "Home": HomeScreen.ACTIONS,
    "The launch form": LaunchScreen.ACTIONS,
    "Search results": SearchScreen.ACTIONS,
    "Reviewing a scan": ReviewScreen.ACTIONS,
    "A run": RunScreen.ACTIONS,
    "Comparing two runs": CompareScreen.ACTIONS,
    "A sweep": SweepScreen.ACTIONS,
}
TABLES = {"Everywhere": EVERYWHERE, "In lists": IN_LISTS, **SCREENS}
UNBINDABLE = {"ctrl+m": "enter", "ctrl+h": "backspace", "ctrl+i": "tab"}
_MODIFIERS = {"ctrl", "shift", "alt", "meta", "super"}


_AS_SHOWN = {
    format_key(name).lower(): name
    for name in ("escape", "delete", "pageup", "pagedown", "up", "down", "left", "right")
}
"""The help and the page of keys show these by other names, which users then copy."""


def key_name(typed: str) -> str:
    """Textual's name for a key as it was typed."""
    if len(typed) == 1:
        return _AS_SHOWN.get(typed, typed)
    *modifiers, name = typed.lower().split("+")
    if modifiers == ["shift"] and len(name) == 1 and name.isalpha():
        return name.upper()  # A terminal sends only the capital.
    return "+".join([*modifiers, _AS_SHOWN.get(name, name)])


def is_key(key: str) -> bool:
    *modifiers, name = key.split("+") if len(key) > 1 else [key]
    named = name in {each.value for each in Keys} or len(format_key(name)) == 1
    return named and _MODIFIERS.issuperset(modifiers)


def clash(action_id: str, keymap: Mapping[str, str]) -> str | None:
    """What is wrong, if one of an action's new keys does something else on the same screen."""
    for table in SCREENS.values():
        together = {action.id: action for action in (*EVERYWHERE, *IN_LISTS, *table)}
        if (action := together.pop(action_id, None)) is None:
            continue
        new = set(action.key_labels(keymap)) - set(action.key_labels({}))
        for other in together.values():
            for key in new.intersection(other.key_labels(keymap)):
                return f"{key} is also the key of {other.id}; give that another, or [] for none"
    return None


def keys_page() -> str:
    """The tables of ``docs/keys.md``."""
    lines = []
    for title, table in TABLES.items():
        lines += [f"## {title}", "", "| Keys | Does | Id |", "|---|---|---|"]
        for action in table:
            keys = " ".join(f"`{label}`" for label in action.key_labels({})).replace("|", "\\|")
            lines.append(f"| {keys} | {action.help} | `{action.id}` |")
        lines.append("")
    return "\n".join(lines)


def rebound_keys(path: Path) -> dict[str, str]:
    """The keys in a ``keys.yaml``, which maps an action's id to a key or a list of keys."""
    document = read_document(path)
    if not isinstance(data := document.data or {}, dict):
        raise document.error((), "should map action ids to keys, like home.edit: E")
    known = [action.id for table in TABLES.values() for action in table]
    keymap = {}
    for name, value in data.items():
        if name.strip().lower() not in known:
            raise document.error((name,), unknown("action", name, known))
        typed = value if isinstance(value, list) else [value]
        if None in typed:
            raise document.error((name,), 'is empty; write [] for no key, and "#" or "~" in quotes')
        keys = [key_name(str(key).strip()) for key in typed]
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
