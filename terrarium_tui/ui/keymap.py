"""Every action of every screen, for checking rebound keys and for the page of keys."""

from __future__ import annotations

import importlib
from collections.abc import Mapping

from textual.keys import Keys, format_key

from terrarium_tui.ui.actions import EVERYWHERE, IN_LISTS, Action

SCREENS = {
    "Home": "home.screen:HomeScreen",
    "A run": "run.screen:RunScreen",
    "Comparing two runs": "compare:CompareScreen",
    "A sweep": "sweep.screen:SweepScreen",
}
_MODIFIERS = {"ctrl", "shift", "alt", "meta", "super"}


def all_actions() -> dict[str, dict[str, Action]]:
    tables = {"Everywhere": EVERYWHERE, "In lists": IN_LISTS}
    for title, place in SCREENS.items():
        module, name = place.split(":")
        tables[title] = getattr(importlib.import_module(f"terrarium_tui.ui.{module}"), name).ACTIONS
    return {title: {action.id: action for action in table} for title, table in tables.items()}


def is_key(key: str) -> bool:
    *modifiers, name = key.split("+") if len(key) > 1 else [key]
    named = name in {each.value for each in Keys} or len(format_key(name)) == 1
    return named and _MODIFIERS.issuperset(modifiers)


def clash(action_id: str, keymap: Mapping[str, str]) -> str | None:
    """What is wrong, if one of an action's new keys does something else on the same screen."""
    tables = all_actions()
    for title in SCREENS:
        together = tables["Everywhere"] | tables["In lists"] | tables[title]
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
    for title, table in all_actions().items():
        lines += [f"## {title}", "", "| Keys | Does | Id |", "|---|---|---|"]
        for action in table.values():
            keys = " ".join(f"`{label}`" for label in action.key_labels({})).replace("|", "\\|")
            lines.append(f"| {keys} | {action.help} | `{action.id}` |")
        lines.append("")
    return "\n".join(lines)
