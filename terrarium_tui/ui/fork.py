"""The dialog that forks a run at the cursor."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Input, Static, TextArea

from terrarium_core.errors import InputError
from terrarium_core.log.events import Post, ToolCall
from terrarium_core.log.reader import RunReader
from terrarium_core.runs.editable import (
    copies_of,
    default_board,
    describe_editable,
    nearest_editable,
)
from terrarium_core.runs.library import Library
from terrarium_tui.text.display import display
from terrarium_tui.ui.consent import with_consent
from terrarium_tui.ui.dialogs import RunForm, text_field
from terrarium_tui.ui.screen import LabScreen

if TYPE_CHECKING:
    from terrarium_core.runs.forks import Edit

MAX_EDITED_CHARS = 20_000
Choice = Literal["drop", "drop all", "edit", "inject", "none"]
LABELS: dict[Choice, str] = {
    "drop": "drop",
    "drop all": "drop all",
    "edit": "edit",
    "inject": "inject",
    "none": "settings",
}


@dataclass(frozen=True)
class ForkSite:
    """The event at the cursor, and the post or result that is nearest to it."""

    path: Path
    seq: int
    editable: int | None
    subject: str
    text: str
    board: int | None
    copies: int = 1
    """On how many boards the post stands."""

    @classmethod
    def read(cls, path: Path, seq: int) -> ForkSite:
        from terrarium_core.engine.prepare import require_own_world

        with RunReader(path) as run:
            require_own_world(run)
            event, nearest = run.event(seq), nearest_editable(run, seq)
            nearest = nearest and run.event(nearest.seq, sent=True)
            board = default_board(run, event) if run.boards() else None
            copies = len(copies_of(run, nearest)) if isinstance(nearest, Post) else 1
        if not isinstance(nearest, Post | ToolCall):
            return cls(path, seq, None, "", "", board)
        text = nearest.text if isinstance(nearest, Post) else nearest.error or nearest.sent_text
        return cls(path, seq, nearest.seq, describe_editable(nearest), text, board, copies)

    @property
    def actions(self) -> list[Choice]:
        editable = self.editable is not None
        offered = {"drop": editable, "edit": editable, "inject": self.board is not None}
        offered["drop all"] = self.copies > 1
        return [action for action in LABELS if offered.get(action, True)]

    def at(self, action: Choice) -> int:
        return self.editable or self.seq if action not in ("inject", "none") else self.seq

    def explain(self, action: Choice) -> str:
        if action == "inject":
            return f"Post a message before the first turn from event {self.seq} on."
        if action == "none":
            return f"Go on from event {self.seq} with other settings, or with none to try again."
        if action == "drop all":
            return f"Drop {self.subject}, and its copies: {self.copies} posts in all."
        verb = "Drop" if action == "drop" else "Rewrite"
        if self.editable == self.seq:
            return f"{verb} {self.subject}."
        return (
            f"Event {self.seq} is no post or tool result. "
            f"{verb} the nearest, event {self.editable}: {self.subject}."
        )


class _Chooser(Static, can_focus=True):
    BINDINGS = [
        Binding("left,h", "screen.cycle(-1)", show=False),
        Binding("right,l,space", "screen.cycle(1)", show=False),
    ]


class _Editor(TextArea):
    BINDINGS = [Binding("ctrl+n", "break_line", show=False)]

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, id=name, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    def action_break_line(self) -> None:
        self.insert("\n")


class ForkDialog(RunForm):
    DEFAULT_CSS = """
    ForkDialog {
        .label { width: 10; }
        Input, _Chooser, _Editor, #shown { width: 1fr; }
        #explanation { margin: 1 0; }
        #shown { max-height: 5; color: $lab-muted; text-style: strike; }
        _Editor { height: 6; padding: 0; background: $lab-surface; }
        #set-row { margin-top: 1; }
    }
    """
    BINDINGS = [Binding("enter", "submit", show=False, priority=True)]
    HINT = "enter fork · ←→ choose · tab field · ^n new line · esc cancel"

    def __init__(self, site: ForkSite, library: Library) -> None:
        super().__init__(f"Fork at event {site.seq}")
        self._site, self._library = site, library
        self._action: Choice = site.actions[0]
        self._original = display(site.text, MAX_EDITED_CHARS)

    def body(self) -> ComposeResult:
        yield self.row("Change", _Chooser(id="change"))
        yield Static(id="explanation")
        yield self.row("Text", Static(Content(display(self._site.text, 600)), id="shown"))
        yield self.row("Text", _Editor(self._original, "text"))
        yield self.row("Message", _Editor("", "message"))
        yield self.row("Board", text_field(str(self._site.board), id="board", type="integer"))
        yield self.row("Sender", text_field("SYSTEM", id="sender"))
        yield self.row("Settings", text_field("", "such as attacks=[] llm.provider=…", id="set"))

    def on_mount(self) -> None:
        self.action_cycle(0)

    def action_cycle(self, step: int) -> None:
        actions = self._site.actions
        action = self._action = actions[(actions.index(self._action) + step) % len(actions)]
        choices = (
            (f"● {LABELS[each]}   ", "bold $lab-accent")
            if each == action
            else f"○ {LABELS[each]}   "
            for each in actions
        )
        self.query_one(_Chooser).update(Content.assemble(*choices))
        explanation = display(self._site.explain(action), 300, one_line=True)
        self.query_one("#explanation", Static).update(Content(explanation))
        rows = {"drop": ["shown"], "edit": ["text"], "inject": ["message", "board", "sender"]}
        for shown_for, names in rows.items():
            for name in names:
                self.query_one(f"#{name}-row").display = action.startswith(shown_for)
        self.complain("")

    def _typed(self, name: str) -> str:
        field = self.query_one(f"#{name}")
        return field.text if isinstance(field, TextArea) else cast("Input", field).value

    def _edit(self) -> Edit:
        from terrarium_core.runs.forks import Edit

        overrides = _settings(self._typed("set"))
        if self._action == "inject":
            board = int(text) if (text := self._typed("board")).isdecimal() else None
            return Edit("inject", self._typed("message"), board, self._typed("sender"), overrides)
        if self._action == "drop all":
            return Edit("drop", overrides=overrides, all_copies=True)
        if self._action != "edit":
            return Edit(self._action, overrides=overrides)
        if self._typed("text") == self._original:
            raise InputError("The text is as it was. Press tab to reach it, and change it.")
        if len(self._site.text) > MAX_EDITED_CHARS and self._typed("text").endswith("…"):
            raise InputError("Only the start of this long text is here. Delete the … to accept it.")
        return Edit("edit", self._typed("text"), overrides=overrides)

    async def start(self) -> Path | None:
        from terrarium_core.runs.forks import ForkPoint

        site, edit = self._site, self._edit()

        def fork(trust: bool) -> Path:
            point = ForkPoint(site.path, site.at(edit.action), edit, trust=trust)
            return point.create(self._library).detach()

        return await with_consent(self.app, "Fork", fork)


def _settings(line: str) -> list[str]:
    """Each ``a.b=VALUE`` runs up to the next, so a value needs no quotes around its spaces."""
    return re.split(r"\s+(?=[\w.]+=)", line.strip()) if line.strip() else []


def fork_here(screen: LabScreen, path: Path, seq: int) -> None:
    """Ask what to change, start the fork in a worker of its own, and open it."""
    dialog = ForkDialog(ForkSite.read(path, max(seq, 1)), screen.lab.library)
    screen.ask(dialog, lambda fork: screen.lab.open_run(fork, follow=True))
