"""A person plays an outside agent, seeing only that agent's prompt and tools."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container

from terrarium_core.engine.seats import CallResult, Played, SeatView
from terrarium_core.errors import TerrariumError
from terrarium_core.log.reader import RunReader
from terrarium_core.runs.seating import Player, seated_agents
from terrarium_tui.text.display import display, duration
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.dialogs import Ask, Choose, Reading
from terrarium_tui.ui.lines import Label, LineList, Pager
from terrarium_tui.ui.screen import KeyBar, LabScreen
from terrarium_tui.ui.tool_form import ToolForm

if TYPE_CHECKING:
    from terrarium_tui.ui.app import LabApp

LOOK_SECONDS = 0.5
HURRY_SECONDS = 60
MAX_LINE_CHARS = 20_000
MOVES_KEPT = 50


def take_seat(app: LabApp, path: Path) -> None:
    try:
        with RunReader(path) as run:
            agents = seated_agents(run)
    except TerrariumError as error:
        app.say(error, "error")
        return

    def sit(index: int | None) -> None:
        if index is not None:
            app.push_screen(SeatScreen(Player(path, agents[index], person=True)))

    if not agents:
        app.say("No seat is open. A live run has one for each agent whose provider is outside.")
    elif len(agents) == 1:
        sit(0)
    else:
        app.push_screen(Choose("Play as whom?", [(agent, "") for agent in agents]), sit)


class _Tools(LineList):
    def __init__(self, seat: SeatScreen) -> None:
        super().__init__(id="tools", classes="pane")
        self._seat = seat

    def count(self) -> int:
        return len(self._seat.view.tools)

    def row(self, index: int, width: int) -> Text:
        spec = self._seat.view.tools[index]
        about = display(spec.description, width, one_line=True)
        name = display(spec.name, width, one_line=True)
        return Text.assemble(name, "  ", (about, self.palette.tone("muted")))

    def empty(self) -> str:
        return "No tools in this turn." if self._seat.view.status == "your_turn" else ""


class SeatScreen(LabScreen):
    ACTIONS = [
        Action("seat.use_tool", "enter", "Use the selected tool", "use tool"),
        Action("seat.end_turn", "e", "End your turn", "end turn"),
        Action("seat.answer", "a", "End your turn with a reply"),
        Action("seat.rules", "r", "Read the rules of the world", "rules"),
    ]
    AUTO_FOCUS = "#tools"
    DEFAULT_CSS = """
    SeatScreen #panes { layout: grid; grid-size: 2 2; grid-rows: 1fr 6; }
    SeatScreen #prompt { column-span: 2; }
    SeatScreen .pane { height: 100%; }
    SeatScreen Pager { padding: 0 1; }
    SeatScreen.-wide #panes, SeatScreen.-vast #panes { grid-rows: 1fr 2fr; grid-columns: 3fr 2fr; }
    SeatScreen.-wide #prompt, SeatScreen.-vast #prompt { column-span: 1; row-span: 2; }
    """

    def __init__(self, player: Player) -> None:
        super().__init__()
        self.view = SeatView(player.agent, "waiting")
        self._player = player
        self._read = self.view
        """The latest turn, which stays on the screen after it has ended."""

        self._made: list[CallResult] = []
        self._moving = False
        self._status = Label(self._status_lines, classes="bar")
        self._prompt = Pager(self._prompt_lines, id="prompt", classes="pane")
        self._tools = _Tools(self)
        self._results = Pager(self._result_lines, id="results", classes="pane")
        self._keys = KeyBar()

    def compose(self) -> ComposeResult:
        self._prompt.border_title = "What you know"
        self._prompt.border_subtitle = "tab moves between panes"
        self._tools.border_title = "Tools"
        self._results.border_title = "Your calls, newest first"
        yield self._status
        yield Container(self._prompt, self._tools, self._results, id="panes")
        yield self._keys

    def on_mount(self) -> None:
        self.run_worker(self._keep_looking())

    def applies(self, action: Action) -> bool:
        if action.id == "seat.rules":
            return bool(self._read.rules)
        return not action.id.startswith("seat.") or self._may_move

    @property
    def _may_move(self) -> bool:
        return self.view.status == "your_turn" and not self._moving

    async def _keep_looking(self) -> None:
        try:
            while True:
                self._show(await self._player.look(LOOK_SECONDS))
                if self.view.status != "waiting":
                    await asyncio.sleep(LOOK_SECONDS)
        except TerrariumError as error:
            self.lab.say(error, "error")

    def _show(self, view: SeatView) -> None:
        self.view = view
        if view.status == "your_turn" and view.turn != self._read.turn:
            self._read = view
            self._made = self._made or list(view.calls)
            self._prompt.reload()
            self._results.reload()
        for widget in (self._status, self._tools, self._keys):
            widget.repaint()

    def _status_lines(self, width: int) -> list[Text]:
        view, tone = self.view, self.lab.palette.tone
        who = (f" You are {display(view.agent, 40, one_line=True)}  ", tone("heading"))
        if view.status == "over":
            return [Text.assemble(who, "■ The run has ended. Press esc to see it.")]
        if not self._may_move:
            return [Text.assemble(who, ("○ Waiting for the others", tone("muted")))]
        left = view.seconds_left or 0
        clock = (f"{duration(left)} left", tone("warn" if left < HURRY_SECONDS else "muted"))
        return [Text.assemble(who, ("● Your turn", tone("good")), f"  {view.phase}  ", clock)]

    def _wrapped(self, text: str, width: int, tone: str = "plain") -> list[Text]:
        lines: list[Text] = []
        for line in text.strip("\n").splitlines():
            style = self.lab.palette.tone("accent" if line.startswith("## ") else tone)
            shown = Text(display(line.removeprefix("## "), MAX_LINE_CHARS), style)
            lines += shown.wrap(self.app.console, width)
        return lines

    def _prompt_lines(self, width: int) -> list[Text]:
        if not self._read.prompt:
            return self._wrapped("Your boards and your view come with your turn.", width, "muted")
        return self._wrapped(self._read.prompt, width)

    def _result_lines(self, width: int) -> list[Text]:
        lines: list[Text] = []
        for call in reversed(self._made[-MOVES_KEPT:]):
            mark, tone = ("✓", "good") if call.error is None else ("✗", "bad")
            lines += self._wrapped(f"{mark} {call.tool}", width, tone)
            lines += self._wrapped(call.error or call.text, width)
        return lines

    def on_line_list_chosen(self) -> None:
        self.action_use_tool()

    def action_use_tool(self) -> None:
        if not self._may_move or not self.view.tools:
            return
        spec, turn = self.view.tools[self._tools.cursor], self.view.turn

        def filled(arguments: dict[str, Any] | None) -> None:
            if arguments is not None and self._still(turn):
                self._move(self._player.call(spec.name, arguments))

        self.app.push_screen(ToolForm(spec), filled)

    def action_end_turn(self) -> None:
        if self._may_move:
            self._move(self._player.end_turn())

    def action_answer(self) -> None:
        turn = self.view.turn

        def written(text: str | None) -> None:
            if text is not None and self._still(turn):
                self._move(self._player.end_turn(text))

        if self._may_move:
            self.app.push_screen(Ask("End your turn with this reply"), written)

    def action_rules(self) -> None:
        if rules := self._read.rules:
            self.app.push_screen(Reading("Rules", lambda width: self._wrapped(rules, width)))

    def _still(self, turn: int | None) -> bool:
        if self.view.turn != turn:
            self.lab.say("That turn ended while you were typing, so nothing was done.", "warning")
        return self.view.turn == turn

    def _move(self, playing: Awaitable[Played]) -> None:
        async def make() -> None:
            try:
                self._note(await playing)
                view = await self._player.look()
            except TerrariumError as error:
                self.lab.say(error, "error")
                view = self.view
            self._moving = False
            self._show(view)

        self._moving = True
        self._show(self.view)
        self.run_worker(make())

    def _note(self, played: Played) -> None:
        if not played.accepted:
            self.lab.say("Your turn had ended, so nothing was done.", "warning")
        if played.call is not None:
            self._made.append(played.call)
            self._results.reload()
