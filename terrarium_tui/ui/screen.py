"""What every full screen of the lab has: an action table, a footer, help and a palette."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, cast

from rich.text import Text
from textual import events
from textual.screen import Screen

from terrarium_tui.ui.actions import EVERYWHERE, IN_LISTS, Action, bindings
from terrarium_tui.ui.lines import Canvas

if TYPE_CHECKING:
    from terrarium_tui.ui.app import LabApp


class LabScreen(Screen[None]):
    """List the screen's ``ACTIONS``, and end ``compose`` with a ``KeyBar``.

    The screen has the class ``-narrow`` below 110 columns, then ``-wide``, and ``-vast`` from 180.
    """

    ACTIONS: ClassVar[list[Action]] = []
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide"), (180, "-vast")]

    def __init_subclass__(cls, **options: Any) -> None:
        cls.BINDINGS = bindings([*cls.ACTIONS, *EVERYWHERE])
        super().__init_subclass__(**options)

    @property
    def lab(self) -> LabApp:
        return cast("LabApp", self.app)

    def applies(self, action: Action) -> bool:
        """Whether the footer and the palette should offer this action now."""
        return True

    def offered(self) -> list[Action]:
        return [action for action in [*self.ACTIONS, *EVERYWHERE] if self.applies(action)]

    def action_back(self) -> None:
        self.lab.go_back()

    def action_help(self) -> None:
        from terrarium_tui.ui.dialogs import Reading

        self.app.push_screen(Reading("Keys", self._help_lines))

    def action_palette(self) -> None:
        from terrarium_tui.ui.dialogs import Choose

        actions = [action for action in self.offered() if action.id != "app.palette"]
        options = [(a.help, " ".join(a.key_labels(self.lab.keymap))) for a in actions]

        async def run(index: int | None) -> None:
            if index is not None:
                await self.run_action(actions[index].target)

        self.app.push_screen(Choose("Do what?", options), run)

    def _help_lines(self, width: int) -> list[Text]:
        groups: dict[str, list[Action]] = {}
        for action in self.ACTIONS:
            groups.setdefault(action.group or "This screen", []).append(action)
        tone, lines = self.lab.palette.tone, []
        for title, actions in (groups | {"In lists": IN_LISTS, "Everywhere": EVERYWHERE}).items():
            lines.append(Text(title, tone("heading")))
            for action in actions:
                keys = " ".join(action.key_labels(self.lab.keymap)) or "palette"
                lines.append(Text.assemble((f"  {keys:<13} ", tone("accent")), action.help))
            lines.append(Text())
        return lines[:-1]


class KeyBar(Canvas):
    """The footer: help first, then as many of the screen's footer actions as fit."""

    def __init__(self) -> None:
        super().__init__()
        self._ends: list[tuple[int, Action]] = []

    def lines(self, width: int, height: int) -> list[Text]:
        offered = [a for a in cast(LabScreen, self.screen).offered() if a.footer]
        offered.sort(key=lambda action: action.id != "app.help")
        line, self._ends = Text(), []
        for action in offered:
            key = next(iter(action.key_labels(self.lab.keymap)), "")
            item = Text.assemble(" ", (key, self.palette.tone("accent")), f" {action.footer} ")
            if key and line.cell_len + item.cell_len <= width:
                self._ends.append((line.append_text(item).cell_len, action))
        return [line]

    async def on_click(self, event: events.Click) -> None:
        if action := next((action for end, action in self._ends if event.x < end), None):
            await self.screen.run_action(action.target)
