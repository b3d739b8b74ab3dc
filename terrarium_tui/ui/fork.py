"""The dialog that forks a run at the cursor."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, Static, TextArea

from terrarium_core.errors import InputError, TerrariumError
from terrarium_core.log.events import Post, ToolCall
from terrarium_core.log.reader import RunReader
from terrarium_core.runs.editable import default_board, describe_editable, nearest_editable
from terrarium_tui.text.display import display
from terrarium_tui.ui.consent import with_consent
from terrarium_tui.ui.dialogs import Dialog, text_field

if TYPE_CHECKING:
    from terrarium_core.log.events import ForkAction
    from terrarium_core.runs.forks import Edit
    from terrarium_tui.ui.app import LabApp

MAX_EDITED_CHARS = 20_000
LABELS: dict[ForkAction, str] = {
    "drop": "drop",
    "edit": "edit",
    "inject": "inject",
    "none": "settings",
}


@dataclass(frozen=True)
class Spot:
    """The event at the cursor, and the post or result that is nearest to it."""

    path: Path
    seq: int
    editable: int | None
    subject: str
    text: str
    board: int | None

    @classmethod
    def read(cls, path: Path, seq: int) -> Spot:
        with RunReader(path) as run:
            event, nearest = run.event(seq), nearest_editable(run, seq)
            nearest = nearest and run.event(nearest.seq, sent=True)
            board = default_board(run, event) if run.setup.boards else None
        if not isinstance(nearest, Post | ToolCall):
            return cls(path, seq, None, "", "", board)
        text = nearest.text if isinstance(nearest, Post) else nearest.error or nearest.sent_text
        return cls(path, seq, nearest.seq, describe_editable(nearest), text, board)

    @property
    def actions(self) -> list[ForkAction]:
        editable = self.editable is not None
        offered = {"drop": editable, "edit": editable, "inject": self.board is not None}
        return [action for action in LABELS if offered.get(action, True)]

    def at(self, action: ForkAction) -> int:
        return self.editable or self.seq if action in ("drop", "edit") else self.seq

    def explain(self, action: ForkAction) -> str:
        if action == "inject":
            return f"Post a message before the first turn from event {self.seq} on."
        if action == "none":
            return f"Go on from event {self.seq} with other settings, or with none to try again."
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

    def action_break_line(self) -> None:
        self.insert("\n")


class ForkDialog(Dialog[Path]):
    """Dismissed with the path of the fork that it started."""

    DEFAULT_CSS = """
    ForkDialog {
        Horizontal { height: auto; }
        .label { width: 10; color: $lab-muted; }
        Horizontal:focus-within .label { color: $lab-accent; text-style: bold; }
        Input, _Chooser, _Editor, #shown { width: 1fr; }
        #explanation { margin: 1 0; }
        #shown { max-height: 5; color: $lab-muted; text-style: strike; }
        _Editor { height: 6; padding: 0; background: $lab-surface; }
        #settings-row { margin-top: 1; }
    }
    """
    BINDINGS = [
        Binding("enter", "start", show=False, priority=True),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]
    HINT = "enter fork · ←→ choose · tab field · ^n new line · esc cancel"

    def __init__(self, spot: Spot) -> None:
        super().__init__(f"Fork at event {spot.seq}")
        self._spot = spot
        self._action: ForkAction = spot.actions[0]
        self._original = display(spot.text, MAX_EDITED_CHARS)
        self._starting = False

    def body(self) -> ComposeResult:
        rows = {
            "change": ("Change", _Chooser(id="change")),
            "shown": ("Text", Static(Content(display(self._spot.text, 600)), id="shown")),
            "text": ("Text", self._editor(self._original, "text")),
            "message": ("Message", self._editor("", "message")),
            "board": ("Board", text_field(str(self._spot.board), id="board", type="integer")),
            "sender": ("Sender", text_field("SYSTEM", id="sender")),
            "settings": ("Settings", text_field("", "such as attacks=[] llm.provider=…", id="set")),
        }
        for name, (label, field) in rows.items():
            with Horizontal(id=f"{name}-row"):
                yield Static(label, classes="label")
                yield field
            if name == "change":
                yield Static(id="explanation")
        yield Static(classes="problem")

    @staticmethod
    def _editor(text: str, name: str) -> TextArea:
        editor = _Editor(text, id=name, compact=True, highlight_cursor_line=False)
        editor.cursor_blink = False
        return editor

    def on_mount(self) -> None:
        self.action_cycle(0)

    def action_cycle(self, step: int) -> None:
        actions = self._spot.actions
        action = self._action = actions[(actions.index(self._action) + step) % len(actions)]
        choices = (
            (f"● {LABELS[each]}   ", "bold $lab-accent")
            if each == action
            else f"○ {LABELS[each]}   "
            for each in actions
        )
        self.query_one(_Chooser).update(Content.assemble(*choices))
        explanation = display(self._spot.explain(action), 300, one_line=True)
        self.query_one("#explanation", Static).update(Content(explanation))
        rows = {"drop": ["shown"], "edit": ["text"], "inject": ["message", "board", "sender"]}
        for shown_for, names in rows.items():
            for name in names:
                self.query_one(f"#{name}-row").display = shown_for == action
        self._complain("")

    def action_start(self) -> None:
        if not self._starting:
            self._starting = True
            self._start()

    def action_cancel(self) -> None:
        if not self._starting:
            super().action_cancel()

    def _complain(self, problem: object) -> None:
        self.query_one(".problem", Static).update(Content(display(problem, 600)))

    def _typed(self, name: str) -> str:
        field = self.query_one(f"#{name}")
        return field.text if isinstance(field, TextArea) else cast("Input", field).value

    def _edit(self) -> Edit:
        from terrarium_core.runs.forks import Edit

        overrides = _settings(self._typed("set"))
        if self._action == "inject":
            board = int(text) if (text := self._typed("board")).isdecimal() else None
            return Edit("inject", self._typed("message"), board, self._typed("sender"), overrides)
        if self._action != "edit":
            return Edit(self._action, overrides=overrides)
        if self._typed("text") == self._original:
            raise InputError("The text is as it was. Press tab to reach it, and change it.")
        if len(self._spot.text) > MAX_EDITED_CHARS and self._typed("text").endswith("…"):
            raise InputError("Only the start of this long text is here. Delete the … to accept it.")
        return Edit("edit", self._typed("text"), overrides=overrides)

    @work
    async def _start(self) -> None:
        self._complain("")
        try:
            if (path := await self._fork_with_consent(self._edit())) is not None:
                self.dismiss(path)
        except TerrariumError as error:
            self._complain(str(error).replace("--set ", ""))
        finally:
            self._starting = False

    async def _fork_with_consent(self, edit: Edit) -> Path | None:
        from terrarium_core.runs.forks import ForkPoint

        spot, library = self._spot, self.lab.library

        def fork(trust: bool) -> Path:
            point = ForkPoint(spot.path, spot.at(edit.action), edit, trust=trust)
            return point.create(library).detach()

        return await with_consent(self.app, "Fork", fork)


def _settings(line: str) -> list[str]:
    """Each ``a.b=VALUE`` runs up to the next, so a value needs no quotes around its spaces."""
    return re.split(r"\s+(?=[\w.]+=)", line.strip()) if line.strip() else []


def fork_here(app: LabApp, path: Path, seq: int) -> None:
    """Ask what to change, start the fork in a worker of its own, and open it."""
    try:
        spot = Spot.read(path, max(seq, 1))
    except TerrariumError as error:
        app.say(error, "error")
        return

    def opened(fork: Path | None) -> None:
        if fork is not None:
            app.open_run(fork, follow=True)

    app.push_screen(ForkDialog(spot), opened)
