"""Actions, named apart from their keys. Bindings, footer, help and palette derive from them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from textual.app import active_app  # type: ignore[attr-defined]
from textual.binding import Binding, BindingType
from textual.keys import format_key

FAR = 10**9
"""A move of this many rows goes to the first or the last."""


@dataclass(frozen=True)
class Action:
    id: str
    """Such as ``run.next_write``. Users rebind by it, and its last part names the method."""

    keys: str
    """Comma-separated Textual key names. With none, it is only in the palette."""

    help: str
    footer: str = ""
    """A word or two, if it belongs in the footer."""

    call: str = ""
    """The Textual action, where that is not the id's last part: ``step(-1)``."""

    group: str = ""
    """Its heading in the help."""

    @property
    def target(self) -> str:
        return self.call or self.id.rpartition(".")[2]

    def key_labels(self, keymap: Mapping[str, str]) -> list[str]:
        return [key_label(key) for key in keymap.get(self.id, self.keys).split(",") if key]


def key_label(key: str) -> str:
    *modifiers, name = key.split("+") if len(key) > 1 else [key]
    return "+".join([*modifiers, name if name == "enter" else format_key(name)])


def key_for(name: str) -> str:
    """What to press for an action of the screen on show, as the user has it bound.

    Every hint takes its key from here. ``name`` is the last part of the action's id, so that a pane
    may be on several screens. It gives nothing on a screen that has no such action.
    """
    app = active_app.get()
    tables = [screen.ACTIONS for screen in app.screen_stack if hasattr(screen, "ACTIONS")][-1:]
    known = {a.id.rpartition(".")[2]: a for table in (EVERYWHERE, IN_LISTS, *tables) for a in table}
    if (action := known.get(name)) is None:
        return ""
    keymap = getattr(app, "keymap", {})
    through_palette = " ".join([*known["palette"].key_labels(keymap)[:1], f"“{action.help}”"])
    return next(iter(action.key_labels(keymap)), through_palette)


def bindable(action_id: str, keys: str) -> str:
    """An action with no key still needs a binding, or it could not be given one."""
    return keys or f"unbound-{action_id}"


def bindings(actions: Iterable[Action]) -> list[BindingType]:
    return [
        Binding(bindable(action.id, action.keys), action.target, show=False, id=action.id)
        for action in actions
    ]


EVERYWHERE = [
    Action("app.help", "question_mark", "Show the keys", "help"),
    Action("app.palette", "colon,ctrl+p", "Find any action by name"),
    Action("app.next_pane", "tab", "Next pane", call="app.focus_next"),
    Action("app.previous_pane", "shift+tab", "Previous pane", call="app.focus_previous"),
    Action("app.back", "escape", "Go back"),
    Action("app.theme", "ctrl+t", "Choose a theme", call="app.choose_theme"),
    Action("app.quit", "q,ctrl+c", "Quit; runs keep going", "quit", call="app.quit"),
]

IN_LISTS = [
    Action("list.up", "up,k", "Up", call="move(-1)"),
    Action("list.down", "down,j", "Down", call="move(1)"),
    Action("list.page_up", "pageup,ctrl+u", "Up a page", call="page(-1)"),
    Action("list.page_down", "pagedown,ctrl+d", "Down a page", call="page(1)"),
    Action("list.first", "g,home", "First line", call=f"move({-FAR})"),
    Action("list.last", "G,end", "Last line", call=f"move({FAR})"),
]
