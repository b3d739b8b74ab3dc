"""What every full screen of the lab has: an action table, a footer, help and a palette."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeVar, TypeVarTuple, cast

from textual import events
from textual.screen import Screen

from terrarium_core.errors import TerrariumError
from terrarium_core.runs.library import Library
from terrarium_tui.text.lines import Fragment, Line, heading, width_of
from terrarium_tui.ui.actions import EVERYWHERE, IN_LISTS, Action, bindings
from terrarium_tui.ui.canvas import Canvas

if TYPE_CHECKING:
    from terrarium_tui.ui.dialogs import Option

T = TypeVar("T")
S = TypeVar("S", bound="LabScreen")
Given = TypeVarTuple("Given")
Severity = Literal["information", "warning", "error"]


class Lab(Protocol):
    """What a screen may ask of the app. No screen knows of another, or of the app itself."""

    library: Library
    keymap: dict[str, str]

    def say(self, message: object, severity: Severity = ...) -> None: ...
    def copy(self, text: str) -> None: ...
    def save(self, content: str | bytes, name: str) -> None: ...
    def open_run(
        self,
        path: Path,
        *,
        follow: bool = ...,
        at: int | None = ...,
        labels: dict[str, str] | None = ...,
    ) -> bool: ...
    def compare(
        self, a: Path, b: Path, at: int | None = ..., labels: Sequence[dict[str, str]] = ...
    ) -> None: ...
    def go_back(self) -> None: ...


def waiting_action(action: Callable[[S, *Given], Awaitable[None]]) -> Callable[[S, *Given], None]:
    """Makes an action a worker, so that it may wait on a dialog or a thread."""

    async def guarded(screen: S, *given: *Given) -> None:
        with screen.acting():
            await action(screen, *given)

    @functools.wraps(action)
    def start(screen: S, *given: *Given) -> None:
        screen.run_worker(guarded(screen, *given), group="action", exclusive=True)

    return start


class LabScreen(Screen[None]):
    """A full screen. List its ``ACTIONS``, and end ``compose`` with a ``KeyBar``.

    The screen has the class ``-narrow`` below 110 columns, and otherwise ``-wide``.
    """

    ACTIONS: ClassVar[list[Action]] = []
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]

    def __init_subclass__(cls, **options: Any) -> None:
        cls.BINDINGS = bindings([*cls.ACTIONS, *EVERYWHERE])
        super().__init_subclass__(**options)

    @property
    def lab(self) -> Lab:
        return cast(Lab, self.app)

    def applies(self, action: Action) -> bool:
        """Whether the footer and the palette should offer this action now."""
        return True

    def offered(self) -> list[Action]:
        return [action for action in [*self.ACTIONS, *EVERYWHERE] if self.applies(action)]

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        """Around all that the user asks for, so that a failure is a message. Actions have it."""
        try:
            yield
        except (TerrariumError, OSError) as error:
            self.lab.say(error, "error")

    def ask(self, dialog: Screen[T | None], then: Callable[[T], object]) -> None:
        """Show a dialog and, unless it is cancelled, act on its answer."""

        def answered(answer: T | None) -> None:
            if answer is not None:
                with self.acting():
                    then(answer)

        self.app.push_screen(dialog, answered)

    def choose(self, title: str, options: Sequence[Option[T]], then: Callable[[T], object]) -> None:
        from terrarium_tui.ui.dialogs import Choose  # Inputs are slow to import.

        self.ask(Choose(title, options), then)

    def action_back(self) -> None:
        self.lab.go_back()

    def action_help(self) -> None:
        from terrarium_tui.ui.dialogs import Reading

        self.app.push_screen(Reading("Keys", self._help_lines))

    def action_palette(self) -> None:
        actions = [action for action in self.offered() if action.id != "app.palette"]
        options = [(a.help, " ".join(a.key_labels(self.lab.keymap)), a.target) for a in actions]
        self.choose("Do what?", options, lambda target: self.call_next(self.run_action, target))

    def _help_lines(self, width: int) -> list[Line]:
        groups: dict[str, list[Action]] = {}
        for action in self.ACTIONS:
            groups.setdefault(action.group or "This screen", []).append(action)
        lines: list[Line] = []
        for title, actions in (groups | {"In lists": IN_LISTS, "Everywhere": EVERYWHERE}).items():
            lines.append(heading(title))
            for action in actions:
                keys = " ".join(action.key_labels(self.lab.keymap)) or "palette"
                lines.append([Fragment(f"  {keys:<13} ", "accent"), Fragment(action.help)])
            lines.append([])
        return lines[:-1]


class KeyBar(Canvas):
    """The footer: help first, then as many of the screen's footer actions as fit."""

    def _items(self, width: int) -> Iterator[tuple[Line, Action]]:
        """Each action that fits, with the line up to its end."""
        screen, line = cast(LabScreen, self.screen), Line()
        for action in sorted(screen.offered(), key=lambda action: action.id != "app.help"):
            if key := action.footer and next(iter(action.key_labels(screen.lab.keymap)), ""):
                longer = [*line, Fragment(f" {key}", "accent"), Fragment(f" {action.footer} ")]
                if width_of(longer) <= width:
                    yield (line := longer), action

    def lines(self, width: int, height: int) -> list[Line]:
        return [line for line, _ in self._items(width)][-1:]

    async def on_click(self, event: events.Click) -> None:
        if action := next(
            (a for line, a in self._items(self.size.width) if event.x < width_of(line)), None
        ):
            await self.screen.run_action(action.target)
