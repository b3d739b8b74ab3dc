"""The application: themes, moving between screens, and leaving cleanly."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import threading
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from traceback import format_exception
from typing import Any

from textual.dom import DOMNode
from textual.screen import Screen

from terrarium_core.errors import InputError, TerrariumError
from terrarium_core.log.claim import is_claimed
from terrarium_core.log.reader import RunReader
from terrarium_core.process import abandons_threads
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import SUFFIX as SWEEP_SUFFIX
from terrarium_tui.text.display import display
from terrarium_tui.ui import preferences
from terrarium_tui.ui.actions import bindable
from terrarium_tui.ui.palette import DEFAULT_THEME, PLAIN_THEME, Palette, load_palette, theme_files
from terrarium_tui.ui.screen import LabScreen, Severity
from terrarium_tui.ui.typeahead import TypeaheadApp

MAX_CLIPBOARD_CHARS = 70_000
"""Terminals drop a longer OSC 52 sequence, and say nothing."""


class LabApp(TypeaheadApp, inherit_bindings=False):
    TITLE = "terrarium"
    CSS_PATH = "lab.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(
        self,
        library: Library,
        run: Path | None = None,
        *,
        follow: bool = False,
        at: int | None = None,
    ) -> None:
        # Textual strips colour well only from an ANSI theme that is there from the start.
        self._colourless = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=True if self._colourless else None)
        self.animation_level = "none"
        self.library = library
        self.opened: dict[Path, None] = {}
        """The runs that were opened, in order."""

        self._first = (run, follow, at)
        self._complaints: list[str] = []
        self.keymap = self._load_keys()
        self._apply(self._first_palette())

    def _load_keys(self) -> dict[str, str]:
        if not (path := preferences.config_folder() / "keys.yaml").exists():
            return {}
        from terrarium_tui.ui.keymap import rebound_keys  # It imports every screen.

        try:
            return rebound_keys(path)
        except InputError as error:
            self._complaints.append(f"{error}\nThe usual keys apply.")
            return {}

    def _first_palette(self) -> Palette:
        files = theme_files()
        name = PLAIN_THEME if self._colourless else preferences.remembered_theme()
        try:
            return load_palette(files.get(name or DEFAULT_THEME, files[DEFAULT_THEME]))
        except InputError as error:
            self._complaints.append(str(error))
            return load_palette(theme_files(bundled_only=True)[DEFAULT_THEME])

    def _apply(self, palette: Palette) -> None:
        self.palette = palette
        self.register_theme(theme := palette.textual_theme())
        self.theme = theme.name

    def on_mount(self) -> None:
        if self.keymap:
            self.set_keymap({name: bindable(name, keys) for name, keys in self.keymap.items()})
        run, follow, at = self._first
        if run is None or not self.open_run(run, follow=follow, at=at):
            self.push_screen(self._home())
        for complaint in self._complaints:
            self.say(complaint, "error")

    async def run_action(
        self, action: Any, default_namespace: DOMNode | None = None, namespaces: Any = None
    ) -> bool:
        owner = default_namespace
        with owner.acting() if isinstance(owner, LabScreen) else contextlib.nullcontext():
            return await super().run_action(action, owner, namespaces)
        return True

    def _print_error_renderables(self) -> None:
        """Textual's own crash report prints local variables, which may hold keys."""
        if error := getattr(self._exception, "error", self._exception):
            report = str(error) if isinstance(error, TerrariumError) else format_exception(error)
            print(display("".join(report)), file=sys.stderr)
        self._exit_renderables.clear()

    def _home(self) -> Screen[Any]:
        from terrarium_tui.ui.home.screen import HomeScreen

        return HomeScreen()

    def go_back(self) -> None:
        """To the screen below; from a run that the command line opened, to Home."""
        if len(self.screen_stack) > 2:
            self.pop_screen()
        else:
            self.switch_screen(self._home())

    def open_run(
        self,
        path: Path,
        *,
        follow: bool = False,
        at: int | None = None,
        labels: dict[str, str] | None = None,
    ) -> bool:
        """Open a run's file, or a sweep's. ``labels`` name the condition that led to the run."""
        try:
            if path.suffix == SWEEP_SUFFIX:
                from terrarium_tui.ui.sweep.screen import SweepScreen

                self.push_screen(SweepScreen(path))
                return True
            from terrarium_tui.ui.run.screen import RunScreen

            self.push_screen(RunScreen(path, follow, at=at, labels=labels))
        except TerrariumError as error:
            self.say(error, "error")
            return False
        self.opened[path] = None
        return True

    def compare(
        self, a: Path, b: Path, at: int | None = None, labels: Sequence[dict[str, str]] = ({}, {})
    ) -> None:
        from terrarium_tui.ui.compare import CompareScreen

        try:
            self.push_screen(CompareScreen(a, b, at, labels))
        except TerrariumError as error:
            self.say(error, "error")

    def say(self, message: object, severity: Severity = "information") -> None:
        """A toast. Outside text is safe in it."""
        seconds = 3 if severity == "information" else 10
        self.notify(display(message, 600), severity=severity, markup=False, timeout=seconds)

    def copy(self, text: str) -> None:
        if len(text) > MAX_CLIPBOARD_CHARS:
            self.say("That is too long for a terminal's clipboard; save it to a file.", "warning")
            return
        # What is copied may well be pasted into a shell.
        self.copy_to_clipboard(display(text))
        self.say("Copied, if your terminal allows it. In tmux: set -g set-clipboard on")

    def save(self, content: str | bytes, name: str) -> None:
        """Write a new file in the current folder. It never overwrites one."""
        wanted = Path(Path(name).name)
        for attempt in count(1):
            path = wanted if attempt == 1 else wanted.with_stem(f"{wanted.stem}-{attempt}")
            try:
                with path.open("xb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
            except FileExistsError:
                continue
            except OSError as error:
                self.say(f"Cannot save {path}: {error.strerror}", "error")
            else:
                self.say(f"Saved {path.absolute()}")
            return

    def action_choose_theme(self) -> None:
        from terrarium_tui.ui.dialogs import Choose

        if self._colourless:
            self.say("NO_COLOR is set, so themes do not apply.")
            return

        def chosen(path: Path | None) -> None:
            try:
                if path is not None:
                    self._apply(load_palette(path))
                    preferences.remember_theme(path.stem)
            except InputError as error:
                self.say(error, "error")

        files = theme_files().items()
        options = [(name, "in use" * (name == self.palette.name), path) for name, path in files]
        self.push_screen(Choose("Theme", options), chosen)


def _exit_when_terminal_vanishes() -> None:
    """After a dropped link with no SIGHUP, Textual would spin on its closed input for ever."""
    watch = select.poll()
    watch.register(sys.stdin.fileno(), select.POLLHUP)
    if not watch.poll()[0][1] & select.POLLNVAL:  # macOS cannot poll a terminal.
        os._exit(0)  # A viewer owns nothing, and has no terminal left to restore.


def open_app(
    library: Library, run: Path | None = None, *, follow: bool = False, at: int | None = None
) -> None:
    if run is not None and run.suffix != SWEEP_SUFFIX:
        with RunReader(run) as reader:  # A bad file gets a plain error, before the screen is taken.
            reader.summary()
            if at is not None:
                reader.event(at)
    # By default a busy thread holds the interpreter for 5 ms after each of the screen's queries.
    sys.setswitchinterval(0.0002)
    threading.Thread(target=_exit_when_terminal_vanishes, daemon=True).start()
    abandons_threads.set()
    app = LabApp(library, run, follow=follow, at=at)
    app.run()
    with contextlib.suppress(OSError):
        for path in filter(is_claimed, app.opened):
            name = path.stem if path.parent == Library().folder else path
            print(display(f"Still running. To watch it again: terrarium-tui attach {name}"))
    if app.return_code:
        sys.exit(app.return_code)
