"""The dialog in which several of a setting's choices are ticked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from terrarium_core.errors import InputError
from terrarium_tui.text.lines import Fragment, Line, justified, muted
from terrarium_tui.ui.dialogs import Form, text_field
from terrarium_tui.ui.launch.rows import value_label
from terrarium_tui.ui.scrolling import FilteredList


class _Boxes(FilteredList[Any], can_focus=False):
    ticked: list[Any]

    def searched(self, item: Any) -> str:
        return value_label(item)

    def empty(self) -> str:
        return "Nothing matches."

    def row(self, index: int, width: int) -> Line:
        value = self.shown[index]
        place = self.ticked.index(value) + 1 if value in self.ticked else 0
        box = Fragment(f"[{place}] ", "accent") if place else muted("[ ] ")
        aside = muted("the others are compared with it " * (place == 1))
        return justified([box, Fragment(value_label(value))], [aside], width)


class Tick(Form[list[Any]]):
    """Gives the values in the order in which they were ticked."""

    DEFAULT_CSS = "Tick Input { margin-bottom: 1; }"
    BINDINGS = [Binding("up", "move(-1)", show=False), Binding("down", "move(1)", show=False)]
    HINT = "type to filter · space tick · enter accept · esc cancel"

    def __init__(self, title: str, values: Sequence[Any], ticked: Sequence[Any]) -> None:
        super().__init__(title)
        self._field, self._boxes = text_field(placeholder="filter"), _Boxes()
        self._boxes.ticked = list(ticked)
        self._boxes.show([*values, *(each for each in ticked if each not in values)], 0)
        self._boxes.styles.height = max(2, min(len(self._boxes.items), 12))

    def body(self) -> ComposeResult:
        yield from (self._field, self._boxes)

    def action_move(self, lines: int) -> None:
        self._boxes.action_move(lines)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        # The field takes a space before any binding could.
        for number, word in enumerate(event.value.split(" ")):
            if number:
                self._tick()
            if word != self._boxes.wanted:
                self._boxes.narrow(word)

    def on_line_list_chosen(self) -> None:
        self._tick()

    def _tick(self) -> None:
        boxes = self._boxes
        if (value := boxes.current) is not None:
            (boxes.ticked.remove if value in boxes.ticked else boxes.ticked.append)(value)
        self._field.value = boxes.wanted = ""
        boxes.show(boxes.items, 0, lambda each: each is value)

    def answer(self) -> list[Any]:
        if len(self._boxes.ticked) == 1:
            raise InputError("Tick two or more with space, or none to stop varying it.")
        return self._boxes.ticked
