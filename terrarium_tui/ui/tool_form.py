"""A dialog that asks for a tool's arguments, built from its schema."""

from __future__ import annotations

from typing import Any

from textual.app import ComposeResult
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static

from terrarium_core.config.documents import parse_document
from terrarium_core.world.tools import ToolSpec
from terrarium_tui.text.display import display
from terrarium_tui.ui.dialogs import Form, text_field

MAX_HINT_CHARS = 400


class ToolForm(Form[dict[str, Any]]):
    HINT = "enter call · tab next field · esc cancel"
    DEFAULT_CSS = "ToolForm .label { margin-top: 1; }"

    def __init__(self, spec: ToolSpec) -> None:
        super().__init__(spec.name)
        self._spec = spec
        self._schemas: dict[str, dict[str, Any]] = spec.parameters.get("properties", {})
        self._required: list[str] = spec.parameters.get("required", [])
        self._fields = {
            name: _field(s, name in self._required) for name, s in self._schemas.items()
        }

    def body(self) -> ComposeResult:
        yield Static(Content(display(self._spec.description, MAX_HINT_CHARS)))
        for name, field in self._fields.items():
            label = (display(name, 80, one_line=True), "bold")
            hint = display(self._hint(name), MAX_HINT_CHARS, one_line=True)
            yield Static(Content.assemble(label, "  ", (hint, "$lab-muted")), classes="label")
            yield field

    def on_mount(self) -> None:
        if not self._fields:
            self.dismiss({})

    def _hint(self, name: str) -> str:
        schema = self._schemas[name]
        parts = [
            "" if name in self._required else "Optional.",
            schema.get("description", ""),
            "Separate items with commas." if schema.get("type") == "array" else "",
            f"One of: {', '.join(map(str, schema['enum']))}" if "enum" in schema else "",
        ]
        return " ".join(filter(None, parts))

    def answer(self) -> dict[str, Any] | None:
        typed = {name: field.value for name, field in self._fields.items() if field.value.strip()}
        if missing := [name for name in self._required if name not in typed]:
            self._fields[missing[0]].focus()
            return None
        return {name: _value(name, typed[name], self._schemas[name]) for name in typed}


def _field(schema: dict[str, Any], required: bool) -> Input:
    choices = [display(choice, one_line=True) for choice in schema.get("enum", [])]
    only = choices[0] if required and len(choices) == 1 else ""
    return text_field(only, suggester=SuggestFromList(choices, case_sensitive=False))


def _value(name: str, text: str, schema: dict[str, Any]) -> Any:
    """Text stays as typed, and anything else is YAML. The tool checks the rest."""
    if any(branch.get("type") == "string" for branch in schema.get("anyOf", [schema])):
        return text
    if schema.get("type") == "array" and not text.lstrip().startswith("["):
        text = f"[{text}]"
    return parse_document(text.encode(), name).data
