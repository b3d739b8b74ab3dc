"""The form's rows: the settings that a config gives, and the few that most studies need."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from terrarium_core.sweeps.experiment import label_of
from terrarium_core.sweeps.record import key_names
from terrarium_core.sweeps.variants import lookup
from terrarium_tui.text.lines import Fragment, Line, bold, fitted, muted
from terrarium_tui.ui.launch.catalog import settings_of
from terrarium_tui.ui.launch.draft import NETWORK, VARY, Draft
from terrarium_tui.ui.launch.setting import Setting, shown
from terrarium_tui.ui.scrolling import LineList

HEADINGS = {
    "llm": "Model", "judge": "Judge", NETWORK: "Team", "agents": "Team", "simulation": "Play",
    "attacks": "Attacks", "defences": "Defences", "experiment": "Study", "environment": "World",
}  # fmt: skip
"""In the order of the form. Any other section follows, under its own name."""

_USUAL = re.compile(
    r"llm\.provider|llm\.\w+\.(model|base_url)|environment\.name|experiment\.(seeds|twins)"
    r"|communication_network\.(topology|num_agents)|simulation\.(max_planning_rounds|seed)"
    r"|attacks(\.\d+\.payload)?|defences(\.\d+\.claim)?"
)
"""What has a row even while the config is silent. Every other setting is found by name."""

_INVITATIONS = {"persona": "+ give an agent a persona", "vary": "+ vary a setting"}
PERSONA, ANY_AXIS = Setting(("agents", "persona")), Setting(VARY)


class FormRow(NamedTuple):
    setting: Setting
    kind: Literal["setting", "axis", "invitation"] = "setting"

    @property
    def section(self) -> str:
        return "experiment" if self.kind == "axis" else self.setting.path[0]


def in_form_order(settings: Sequence[Setting]) -> list[Setting]:
    return sorted(
        settings, key=lambda each: (not _USUAL.fullmatch(each.name), _place(each.path[0]))
    )


def _place(section: str) -> int:
    return [*HEADINGS, section].index(section)


class SettingList(LineList):
    def __init__(self, draft: Draft, **options: Any) -> None:
        super().__init__(**options)
        self.rows: list[FormRow] = []
        self.show(draft, ())

    @property
    def current(self) -> FormRow:
        return self.rows[min(self.cursor, len(self.rows) - 1)]

    def show(self, draft: Draft, agents: Sequence[str], go_to: FormRow | None = None) -> None:
        held = go_to or (self.current if self.rows else None)
        self.draft, self.settings = draft, settings_of(draft.data, agents)
        rows = [FormRow(each) for each in self.settings if self._has_a_row(each)]
        varied = {draft.axis_of(each): each for each in self.settings}
        rows += [
            FormRow(varied.get(key) or Setting(tuple(key.split("."))), "axis") for key in draft.axes
        ]
        rows += [FormRow(PERSONA, "invitation"), FormRow(ANY_AXIS, "invitation")]
        self.rows = sorted(rows, key=lambda row: _place(row.section))
        places = {(row.setting.path, row.kind): n for n, row in enumerate(self.rows)}
        self.move_to(places.get((held.setting.path, held.kind), self.cursor) if held else 0)

    def _has_a_row(self, setting: Setting) -> bool:
        draft = self.draft
        if draft.value(setting) is not None:
            unused = setting.name == "simulation.seed" and lookup(
                draft.data, ("experiment", "seeds")
            )
            return not unused
        if setting.name == "experiment.twins":
            return bool(draft.data.get("attacks"))
        parent = lookup(draft.data, setting.path[:-1])
        needed = setting.names_item or (setting.required and parent is not None)
        return needed or bool(_USUAL.fullmatch(setting.name))

    def count(self) -> int:
        return len(self.rows)

    def row(self, index: int, width: int) -> Line:
        row = self.rows[index]
        title = HEADINGS.get(row.section, "More")
        first = index <= self.top or HEADINGS.get(self.rows[index - 1].section, "More") != title
        line = fitted([bold(title * first)], 10)
        if row.kind == "invitation":
            return [*line, muted(_INVITATIONS[row.setting.path[-1]])]
        if row.setting.adds and row.kind == "setting":
            noun = row.setting.plugin or f"item of {row.setting.name}"
            return [*line, muted(f"+ add {'an' if noun[0] in 'ai' else 'a'} {noun}")]
        name = fitted([Fragment(self._label(row))], min(34, width // 3 - 1))
        return [*line, *name, Fragment(" "), *self._value(row)]

    def _label(self, row: FormRow) -> str:
        setting, draft = row.setting, self.draft
        if row.kind == "axis":
            return f"vary {key_names(list(draft.axes))[draft.axis_of(setting) or setting.name]}"
        section, *rest = setting.path
        if section not in HEADINGS or not rest:
            return setting.name
        if section in ("llm", "judge") and len(rest) > 1 and rest[0] != "context":
            return ".".join(rest[not rest[1].isdecimal() :])  # Its provider is in the row above.
        if rest[0].isdecimal() and section != "agents":
            return "  " * (not setting.names_item) + ".".join(rest[1:])
        return ".".join(rest)

    def _value(self, row: FormRow) -> Line:
        setting, draft = row.setting, self.draft
        axis, value = draft.axis_of(setting), draft.value(setting)
        if axis is not None and row.kind == "setting":
            return [muted("varied")]
        if draft.hides((*VARY, axis) if axis else setting.path):
            return [muted("hidden, as it may be a secret")]
        if axis is not None:
            values = draft.axes[axis]
            return [
                Fragment(
                    " · ".join(map(value_label, values if isinstance(values, list) else [values])),
                    "accent",
                )
            ]
        if value is None:
            default = draft.default(setting)
            text = muted("not set" if default in (None, "", [], {}) else shown(default))
        else:
            changed = value != lookup(draft.stored, setting.path)
            text = Fragment(shown(value), "accent" if changed else "plain")
        return [muted("‹ "), text, muted(" ›")] if setting.choices else [text]


def value_label(value: Any) -> str:
    """As the sweep will label it."""
    is_labelled = isinstance(value, dict) and value.keys() == {"label", "value"}
    return str(value["label"]) if is_labelled else label_of(value)
