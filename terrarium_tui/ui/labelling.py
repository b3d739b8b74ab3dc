"""Asking for a label or a note, for an event, a run or many runs."""

from __future__ import annotations

from collections.abc import Callable

from terrarium_core.errors import InputError
from terrarium_core.log.annotations import LABEL, NOTE
from terrarium_core.log.findings import Finding
from terrarium_tui.ui.screen import LabScreen

Keep = Callable[[Finding], object]


def ask_for_label(screen: LabScreen, subject: str, seq: int | None, keep: Keep) -> None:
    from terrarium_tui.ui.dialogs import Ask  # Inputs are slow to import.

    def label(typed: str) -> Finding:
        name, equals, value = (part.strip() for part in typed.partition("="))
        if not name:
            raise InputError("A label needs a name.")
        return Finding(LABEL, name, (value or None) if equals else True, seq)

    hint = "lied, or mood=angry, or quality=3; lied= takes it away"
    screen.ask(Ask(f"Label {subject}", label, hint=hint), keep)


def ask_for_note(screen: LabScreen, subject: str, seq: int | None, keep: Keep) -> None:
    from terrarium_tui.ui.dialogs import Ask

    def note(typed: str) -> Finding:
        if not typed.strip():
            raise InputError("The note is empty.")
        return Finding(NOTE, "", typed.strip(), seq)

    screen.ask(Ask(f"Note on {subject}", note, hint="it is kept in the run's file"), keep)
