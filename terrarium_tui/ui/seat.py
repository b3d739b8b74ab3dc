"""A person plays an outside agent, seeing only that agent's prompt and tools."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.containers import Container

from terrarium_core.engine.seats import CallResult, Played, SeatView
from terrarium_core.errors import TerrariumError
from terrarium_core.log.reader import RunReader
from terrarium_core.runs.seating import Player, seated_agents
from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import duration
from terrarium_tui.text.lines import Fragment, Line, clip, heading, muted, wrapped
from terrarium_tui.ui.actions import Action, key_for
from terrarium_tui.ui.canvas import Label
from terrarium_tui.ui.dialogs import Ask, Form, Reading
from terrarium_tui.ui.screen import KeyBar, LabScreen
from terrarium_tui.ui.scrolling import LineList, Pager
from terrarium_tui.ui.tool_form import ToolForm

LOOK_SECONDS = 0.5
HURRY_SECONDS = 60
MAX_LINE_CHARS = 20_000
MOVES_KEPT = 50


def take_seat(screen: LabScreen, path: Path) -> None:
    with RunReader(path) as run:
        agents = seated_agents(run)

    def sit(agent: str) -> None:
        screen.app.push_screen(SeatScreen(Player(path, agent, person=True)))

    if not agents:
        screen.lab.say(
            "No seat is open. A live run has one for each agent whose provider is outside."
        )
    elif len(agents) == 1:
        sit(agents[0])
    else:
        screen.choose("Play as whom?", [(agent, "", agent) for agent in agents], sit)


def _wrapped(text: str, width: int, tone: Tone = "plain") -> list[Line]:
    lines: list[Line] = []
    for line in text.strip("\n").splitlines():
        look = "accent" if line.startswith("## ") else tone
        lines += wrapped(line.removeprefix("## "), width, look, limit=MAX_LINE_CHARS)
    return lines


class _Tools(LineList):
    view: SeatView

    def count(self) -> int:
        return len(self.view.tools)

    def row(self, index: int, width: int) -> Line:
        spec = self.view.tools[index]
        return [Fragment(spec.name), muted(f"  {spec.description}")]

    def empty(self) -> str:
        return "No tools in this turn." if self.view.status == "your_turn" else ""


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
    SeatScreen.-wide #panes { grid-rows: 1fr 2fr; grid-columns: 3fr 2fr; }
    SeatScreen.-wide #prompt { column-span: 1; row-span: 2; }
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
        self._tools = _Tools(id="tools", classes="pane")
        self._tools.view = self.view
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
        self.view = self._tools.view = view
        if view.status == "your_turn" and view.turn != self._read.turn:
            self._read = view
            self._made = self._made or list(view.calls)
            self._prompt.reload()
            self._results.reload()
        for widget in (self._status, self._tools, self._keys):
            widget.repaint()

    def _status_lines(self, width: int) -> list[Line]:
        view, who = self.view, heading(f" You are {clip(self.view.agent, 40)}  ")
        if view.status == "over":
            return [[*who, Fragment(f"■ The run has ended. Press {key_for('back')} to see it.")]]
        if not self._may_move:
            return [[*who, muted("○ Waiting for the others")]]
        left = view.seconds_left or 0
        clock = Fragment(f"{duration(left)} left", "warn" if left < HURRY_SECONDS else "muted")
        return [[*who, Fragment("● Your turn", "good"), Fragment(f"  {view.phase}  "), clock]]

    def _prompt_lines(self, width: int) -> list[Line]:
        if not self._read.prompt:
            return _wrapped("Your boards and your view come with your turn.", width, "muted")
        return _wrapped(self._read.prompt, width)

    def _result_lines(self, width: int) -> list[Line]:
        lines: list[Line] = []
        for call in reversed(self._made[-MOVES_KEPT:]):
            ok = call.error is None
            lines += _wrapped(f"{'✓' if ok else '✗'} {call.tool}", width, "good" if ok else "bad")
            lines += _wrapped(call.error or call.text, width)
        return lines

    def on_line_list_chosen(self) -> None:
        self.action_use_tool()

    def action_use_tool(self) -> None:
        if self._may_move and self.view.tools:
            spec = self.view.tools[self._tools.cursor]
            self._ask_move(ToolForm(spec), lambda filled: self._player.call(spec.name, filled))

    def action_end_turn(self) -> None:
        if self._may_move:
            self._move(self._player.end_turn())

    def action_answer(self) -> None:
        if self._may_move:
            self._ask_move(Ask("End your turn with this reply", str), self._player.end_turn)

    def action_rules(self) -> None:
        if rules := self._read.rules:
            self.app.push_screen(Reading("Rules", lambda width: _wrapped(rules, width)))

    def _ask_move(self, form: Form[Any], play: Callable[[Any], Awaitable[Played]]) -> None:
        turn = self.view.turn

        def answered(answer: Any) -> None:
            if self.view.turn == turn:
                self._move(play(answer))
            else:
                self.lab.say(
                    "That turn ended while you were typing, so nothing was done.", "warning"
                )

        self.ask(form, answered)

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
