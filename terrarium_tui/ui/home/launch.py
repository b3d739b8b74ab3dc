"""The form that stands between a config and its run."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static

from terrarium_core.errors import InputError, TerrariumError
from terrarium_core.runs.library import Library
from terrarium_tui.text.display import display
from terrarium_tui.ui.dialogs import Confirm, Dialog, text_field
from terrarium_tui.ui.home.choices import Choices, NotReady, choices_for, start_run

LABELS = {
    "seed": "Seed",
    "provider": "Provider",
    "model": "Model",
    "topology": "Topology",
    "agents": "Agents",
    "attack": "Attack",
    "pace": "Pace (s)",
}


class LaunchForm(Dialog[Path]):
    """Dismissed with the path of the run that it started."""

    DEFAULT_CSS = """
    LaunchForm {
        Horizontal { height: 1; }
        .label { width: 11; color: $lab-muted; }
        Horizontal:focus-within .label { color: $lab-accent; text-style: bold; }
        Input { width: 1fr; }
        #options { margin-top: 1; color: $lab-muted; height: 3; }
    }
    """
    BINDINGS = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("left", "cycle(-1)", show=False, priority=True),
        Binding("right", "cycle(1)", show=False, priority=True),
    ]
    HINT = "enter start · ↑↓ field · ←→ choose · esc cancel"

    def __init__(self, name: str, path: Path, choices: Choices, library: Library) -> None:
        super().__init__(f"Start {name}")
        self._path = path
        self._choices = choices
        self._library = library
        self._starting = False
        self._problem = Static(classes="problem")
        self._options = Static(id="options")

    @classmethod
    async def build(cls, name: str, path: Path, library: Library) -> LaunchForm:
        return cls(name, path, await asyncio.to_thread(choices_for, path), library)

    def body(self) -> ComposeResult:
        for key, label in LABELS.items():
            options = self._choices.options.get(key)
            extra: dict[str, Any] = {"suggester": SuggestFromList(options)} if options else {}
            with Horizontal():
                yield Static(label, classes="label")
                yield text_field(self._choices.values[key], "as in the config", id=key, **extra)
        yield self._options
        yield self._problem

    def _focused_options(self) -> list[str]:
        return self._choices.options.get(self.focused.id or "", []) if self.focused else []

    def on_descendant_focus(self) -> None:
        self._options.update(Content(display(" · ".join(self._focused_options()))))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "cycle" or bool(self._focused_options())

    def action_cycle(self, step: int) -> None:
        options, field = self._focused_options(), self.focused
        assert isinstance(field, Input)
        place = options.index(field.value) + step if field.value in options else 0
        field.value = options[place % len(options)]
        field.select_all()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if not self._starting:
            self._start()

    def action_cancel(self) -> None:
        if not self._starting:
            super().action_cancel()

    @work
    async def _start(self) -> None:
        values = {key: self.query_one(f"#{key}", Input).value.strip() for key in LABELS}
        changed = self._choices.changes(values)
        self._starting = True
        self._problem.update("")
        try:
            self.dismiss(await self._start_or_offer_baseline(changed))
        except TerrariumError as error:
            self._problem.update(Content(display(str(error).replace("--set ", ""), 600)))
        finally:
            self._starting = False

    async def _start_or_offer_baseline(self, changed: dict[str, str]) -> Path:
        try:
            return await asyncio.to_thread(start_run, self._path, changed, self._library)
        except NotReady as error:
            offer = f"{error}\n\nRun it with the rule-based baseline agents, which need no key?"
            if not await self.app.push_screen_wait(Confirm("This model is not ready", offer)):
                raise InputError(str(error)) from None
        keyless = {key: value for key, value in changed.items() if key != "model"}
        keyless["provider"] = "baseline"
        return await asyncio.to_thread(start_run, self._path, keyless, self._library)
