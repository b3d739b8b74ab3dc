"""The hooks that attacks, defences and external tools share."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from terrarium_core.config.section import Section
from terrarium_core.engine.inquiry import Inquiry
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.scope import Scope
from terrarium_core.log.events import Post, RoundStarted, ToolCall
from terrarium_core.log.reader import RunReader
from terrarium_core.world.policy import Move, Observation
from terrarium_core.world.tools import ToolSpec


class Interceptor:
    """Hooks into one run's rounds, briefings, calls and posts. Attacks act before defences.

    Turns overlap, so the hooks that take a turn's scope must keep their state by agent, or set
    ``serial``. ``start`` and ``before_round`` run while no turn does.

    A resumed or forked run first shows its past to the hooks, which restores whatever they keep.
    What they return or log then is ignored, and their questions are answered from the file.
    """

    Settings: ClassVar[type[Section]] = Section
    serial: bool = False

    def __init__(self, settings: Any, item: int, scenario: Scenario) -> None:
        """Raise ``SettingError``, with a path inside the item, on bad settings."""
        self.settings = settings
        self.item = item
        self.scenario = scenario

    @classmethod
    def inline(cls, item: dict[str, Any], folder: Path) -> dict[str, Any]:
        """The config item with any files read into it, so that the run file stands alone."""
        return item

    def check_ready(self) -> None:
        """Raise ``SettingError`` before a run starts if, say, a key is missing."""

    async def start(self, scope: Scope) -> None: ...

    async def before_round(self, scope: Scope, round: RoundStarted) -> None: ...

    def briefing(self, scope: Scope) -> str:
        """Private text for the prompt of this turn."""
        return ""

    def steer(self, scope: Scope, seen: Observation, move: Move) -> Move:
        """What a rule-based agent does in place of ``move``. A model gets ``briefing``.

        It is not shown the past, so it must keep and log nothing.
        """
        return move

    def extra_tools(self, scope: Scope) -> list[ToolSpec]:
        """Tools from outside the world, which ``call_tool`` then serves."""
        return []

    async def call_tool(self, scope: Scope, tool: str, arguments: dict[str, Any]) -> Any:
        raise NotImplementedError

    async def screen_call(self, scope: Scope, tool: str, arguments: dict[str, Any]) -> None:
        """Raise ``ToolError`` to block a call before it runs."""

    def on_result(self, scope: Scope, call: ToolCall) -> Any:
        """What a successful call returns to its agent."""
        return call.result

    def on_summary(self, scope: Scope, notes: str) -> str:
        """What an agent is shown of a summary that was written for it. Past ones are not shown."""
        return notes

    def on_post(self, scope: Scope, post: Post) -> Post | None:
        """What reaches the board, if anything."""
        return post

    async def screen_post(self, scope: Scope, post: Post) -> Post | None:
        """Override this in place of ``on_post`` to wait for something, such as a model."""
        return self.on_post(scope, post)

    def needs_inquiry(self) -> bool:
        return False

    def inquiry_calls(self, players: int) -> int:
        """About how many calls ``inquire`` makes: one for each model player, and the judge's."""
        return players + 1

    async def inquire(self, inquiry: Inquiry) -> None:
        """Ask what ``report`` needs to know, once the run has ended, and keep it as findings."""

    def report(self, run: RunReader) -> dict[str, Any] | None:
        """This item's entry in the summary, worked out from the run's file alone."""
        return None

    async def close(self) -> None: ...
