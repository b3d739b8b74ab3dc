"""Small modal screens. They clean the outside text in their titles, questions and options."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from terrarium_core.errors import TerrariumError
from terrarium_tui.text.display import display
from terrarium_tui.text.lines import Fragment, Line, clip, justified, muted
from terrarium_tui.ui.actions import key_for
from terrarium_tui.ui.scrolling import FilteredList, Pager

T = TypeVar("T")

Option = tuple[str, str, T]
"""A label, an aside, and what choosing it gives."""


def text_field(value: str = "", placeholder: str = "", **options: Any) -> Input:
    """An input that sends nothing while idle, as a blinking cursor would."""
    field = Input(display(value, one_line=True), placeholder, compact=True, **options)
    field.cursor_blink = False
    return field


class Dialog(ModalScreen[T | None]):
    """A titled box around ``body``. Escape dismisses it with ``None``."""

    BINDINGS = [Binding("escape,ctrl+c", "cancel", show=False)]
    HINT = "esc close"

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = Content(display(self._heading, 200, one_line=True))
            box.border_subtitle = Content(self.HINT)
            yield from self.body()
            if isinstance(self, Form):
                yield Static(classes="problem")

    def action_cancel(self) -> None:
        self.dismiss(None)


class Form(Dialog[T]):
    """A dialog of fields. Enter dismisses it with its ``answer``, or shows what that raised."""

    BINDINGS = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def answer(self) -> T | None:
        """What the fields amount to. With ``None`` the form stays open."""
        raise NotImplementedError

    def complain(self, problem: object) -> None:
        text = display(str(problem).replace("--set ", ""), 600)
        self.query_one(".problem", Static).update(Content(text))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_submit()

    def action_submit(self) -> None:
        try:
            if (answer := self.answer()) is not None:
                self.dismiss(answer)
        except TerrariumError as error:
            self.complain(error)


class RunForm(Form[Path]):
    """A form that starts a run, and is dismissed with its path. Meanwhile it cannot be left."""

    _starting = False

    async def start(self) -> Path | None:
        raise NotImplementedError

    @staticmethod
    def row(label: str, field: Widget) -> Horizontal:
        return Horizontal(Static(label, classes="label"), field, id=f"{field.id}-row")

    def action_submit(self) -> None:
        if not self._starting:
            self._starting = True
            self._submit()

    def action_cancel(self) -> None:
        if not self._starting:
            super().action_cancel()

    @work
    async def _submit(self) -> None:
        self.complain("")
        try:
            if (path := await self.start()) is not None:
                self.dismiss(path)
        except TerrariumError as error:
            self.complain(error)
        finally:
            self._starting = False


class Ask(Form[T]):
    """One line of text, which ``parse`` turns into the answer or refuses."""

    HINT = "enter accept · esc cancel"

    def __init__(self, title: str, parse: Callable[[str], T], value: str = "", hint: str = ""):
        super().__init__(title)
        self._field, self._parse = text_field(value, hint), parse

    def body(self) -> ComposeResult:
        yield self._field

    def answer(self) -> T:
        return self._parse(self._field.value)


class Confirm(Dialog[bool]):
    BINDINGS = [Binding("y,Y", "agree", show=False), Binding("n,N,q", "cancel", show=False)]
    HINT = "y yes · n no"

    def __init__(self, title: str, question: str) -> None:
        super().__init__(title)
        self._question = question

    def body(self) -> ComposeResult:
        yield Static(Content(display(self._question, 20_000)))

    def action_agree(self) -> None:
        self.dismiss(True)


class Reading(Dialog[None]):
    """Scrolling text, laid out for a width by ``content``."""

    BINDINGS = [Binding("q,enter,question_mark", "cancel", show=False)]

    def __init__(self, title: str, content: Callable[[int], Sequence[Line]]) -> None:
        super().__init__(title)
        self._pager = Pager(content)
        self.HINT = f"{key_for('up')} {key_for('down')} scroll · esc close"

    def body(self) -> ComposeResult:
        yield self._pager


class _Options(FilteredList[Option[Any]], can_focus=False):
    def searched(self, item: Option[Any]) -> str:
        return " ".join(item[:2])

    def matching(self) -> list[Option[Any]]:
        """Matches in a label come before those that need its aside."""
        return sorted(super().matching(), key=lambda option: not self.fits(option[0]))

    def empty(self) -> str:
        return "Nothing matches."

    def row(self, index: int, width: int) -> Line:
        label, aside, _ = self.shown[index]
        return justified([Fragment(label)], [muted(f"  {clip(aside, width // 2)} ")], width)


class Choose(Dialog[T]):
    """Pick an option by typing part of it."""

    BINDINGS = [Binding("up", "move(-1)", show=False), Binding("down", "move(1)", show=False)]
    HINT = "type to filter · enter choose · esc cancel"

    def __init__(self, title: str, options: Sequence[Option[T]]) -> None:
        super().__init__(title)
        self._options = _Options()
        self._options.show(options, 0)
        self._options.styles.height = max(2, min(len(options), 14))

    def body(self) -> ComposeResult:
        yield text_field(placeholder="filter")
        yield self._options

    def action_move(self, lines: int) -> None:
        self._options.action_move(lines)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._options.narrow(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.on_line_list_chosen()

    def on_line_list_chosen(self) -> None:
        if option := self._options.current:
            self.dismiss(option[2])
