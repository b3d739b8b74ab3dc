"""Small modal screens. They clean the outside text in their titles, questions and options."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from terrarium_tui.text.display import display
from terrarium_tui.ui.lines import LineList, Pager

if TYPE_CHECKING:
    from terrarium_tui.ui.app import LabApp

T = TypeVar("T")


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

    @property
    def lab(self) -> LabApp:
        return cast("LabApp", self.app)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = Content(display(self._heading, 200, one_line=True))
            box.border_subtitle = Content(self.HINT)
            yield from self.body()

    def action_cancel(self) -> None:
        self.dismiss(None)


class Ask(Dialog[str]):
    """One line of text. ``check`` returns what is wrong with it, if anything."""

    HINT = "enter accept · esc cancel"

    def __init__(
        self,
        title: str,
        value: str = "",
        *,
        placeholder: str = "",
        check: Callable[[str], str | None] = lambda text: None,
    ) -> None:
        super().__init__(title)
        self._field = text_field(value, placeholder)
        self._problem = Static(classes="problem")
        self._check = check

    def body(self) -> ComposeResult:
        yield self._field
        yield self._problem

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if (problem := self._check(event.value)) is None:
            self.dismiss(event.value)
        else:
            self._problem.update(Content(display(problem, 600)))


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
    """Scrolling text, laid out for a width by ``content``, which must have cleaned it."""

    BINDINGS = [Binding("q,enter,question_mark", "cancel", show=False)]
    HINT = "↑↓ scroll · esc close"

    def __init__(self, title: str, content: Callable[[int], Sequence[Text]]) -> None:
        super().__init__(title)
        self._pager = Pager(content)

    def body(self) -> ComposeResult:
        yield self._pager


class _Options(LineList, can_focus=False):
    def __init__(self, options: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self.options = options
        self.shown = list(range(len(options)))

    def narrow(self, query: str) -> None:
        words = query.lower().split()
        labels = (" ".join(option).lower() for option in self.options)
        self.shown = [n for n, label in enumerate(labels) if all(word in label for word in words)]
        self.move_to(0)

    def count(self) -> int:
        return len(self.shown)

    def empty(self) -> str:
        return "Nothing matches."

    def row(self, index: int, width: int) -> Text:
        label, aside = (
            Text(display(t, 200, one_line=True)) for t in self.options[self.shown[index]]
        )
        aside.truncate(width // 2, overflow="ellipsis")
        aside.stylize(self.palette.tone("muted"))
        label.truncate(width - aside.cell_len - 1, overflow="ellipsis", pad=True)
        return label + aside


class Choose(Dialog[int]):
    """Pick one of ``(label, aside)`` options by typing part of it. The result is its index."""

    BINDINGS = [Binding("up", "move(-1)", show=False), Binding("down", "move(1)", show=False)]
    HINT = "type to filter · enter choose · esc cancel"

    def __init__(self, title: str, options: Sequence[tuple[str, str]], current: int = 0) -> None:
        super().__init__(title)
        self._options = _Options(options)
        self._options.cursor = current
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
        if self._options.shown:
            self.dismiss(self._options.shown[self._options.cursor])
