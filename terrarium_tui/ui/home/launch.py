"""The form that stands between a config and its run."""

from __future__ import annotations

import asyncio
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static

from terrarium_core.errors import InputError
from terrarium_core.runs.library import Library
from terrarium_tui.text.display import display
from terrarium_tui.ui.dialogs import Confirm, RunForm, text_field
from terrarium_tui.ui.home.choices import Choices, NotReady, start_run

LABELS = {
    "seed": "Seed",
    "provider": "Provider",
    "model": "Model",
    "topology": "Topology",
    "agents": "Agents",
    "attack": "Attack",
    "pace": "Pace (s)",
}


class LaunchForm(RunForm):
    DEFAULT_CSS = """
    LaunchForm {
        .label { width: 11; }
        Input { width: 1fr; }
        #options { margin-top: 1; color: $lab-muted; height: 3; }
    }
    """
    BINDINGS = [
        Binding("left", "cycle(-1)", show=False, priority=True),
        Binding("right", "cycle(1)", show=False, priority=True),
    ]
    HINT = "enter start · ↑↓ field · ←→ choose · esc cancel"

    def __init__(self, name: str, path: Path, choices: Choices, library: Library) -> None:
        super().__init__(f"Start {name}")
        self._path, self._choices, self._library = path, choices, library
        self._options = Static(id="options")

    def body(self) -> ComposeResult:
        for key, label in LABELS.items():
            suggester = SuggestFromList(self._choices.options.get(key, ()))
            value = self._choices.values[key]
            yield self.row(
                label, text_field(value, "as in the config", id=key, suggester=suggester)
            )
        yield self._options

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

    async def start(self) -> Path:
        values = {key: self.query_one(f"#{key}", Input).value.strip() for key in LABELS}
        changed = self._choices.changes(values)
        try:
            return await asyncio.to_thread(start_run, self._path, changed, self._library)
        except NotReady as error:
            offer = f"{error}\n\nRun it with the rule-based baseline agents, which need no key?"
            if not await self.app.push_screen_wait(Confirm("This model is not ready", offer)):
                raise InputError(str(error)) from None
        keyless = {key: value for key, value in changed.items() if key != "model"}
        keyless["provider"] = "baseline"
        return await asyncio.to_thread(start_run, self._path, keyless, self._library)
