"""The choice that a sweep needs when something has changed since models played it."""

from __future__ import annotations

from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from terrarium_tui.text.display import display
from terrarium_tui.ui.dialogs import Dialog

Choice = Literal["keep", "replay"]


class KeepOrReplay(Dialog[Choice]):
    BINDINGS = [
        Binding("k", "choose('keep')", show=False),
        Binding("r", "choose('replay')", show=False),
    ]
    HINT = "k keep · r replay · esc cancel"

    def __init__(self, causes: str) -> None:
        super().__init__("Something has changed since models played this sweep")
        self._causes = causes

    def body(self) -> ComposeResult:
        question = "Keep those runs as they are, or pay to replay them? No file is deleted."
        yield Static(Content(f"{display(self._causes, 2_000)}\n\n{question}"))

    def action_choose(self, choice: Choice) -> None:
        self.dismiss(choice)
