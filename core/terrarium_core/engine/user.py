"""The user: a model with a private brief, or a script, that answers what one agent says."""

from __future__ import annotations

import re
from typing import Any

from terrarium_core.config.llm import Llm
from terrarium_core.config.plans import known_agent
from terrarium_core.config.user import UserSettings
from terrarium_core.engine import wording
from terrarium_core.engine.boards import Boards
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.engine.scenario import Revision, Scenario
from terrarium_core.engine.scope import Scope
from terrarium_core.errors import SettingError, ToolError
from terrarium_core.log.events import USER, BoardEntry, Fault, Notice, Post, RoundStarted, ToolCall
from terrarium_core.log.faults import is_limit
from terrarium_core.models.base import CUT_OFF, make_model
from terrarium_core.world.tools import ToolSpec

TOOL = ToolSpec(
    "message_user",
    "Say something to the user, and get their reply.",
    {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]},
)
"""An outside agent has no turns, so this is how it talks."""

_END = rf"[*`\"']*{re.escape(wording.USER_END)}[*`\"'.!]*"
_ENDS = re.compile(rf"^ *{_END}|{_END}[\s.!]*$", re.IGNORECASE | re.MULTILINE)
_NOT_ITS_MESSAGE = re.compile(r"\A\s*You:|\nAssistant:.*", re.DOTALL)
"""A model that is shown a transcript may copy its label, or go on to write the other part."""


class User(Interceptor):
    """It keeps nothing: all that it knows is on the board of its conversation."""

    settings: UserSettings

    def __init__(self, settings: UserSettings, item: int, scenario: Scenario) -> None:
        super().__init__(settings, item, scenario)
        agents = scenario.setup.agents
        self.agent = known_agent(settings.agent or agents[0], agents, ("agent",))
        if USER in map(str.lower, agents):
            raise SettingError((), f"an agent is called {USER} too; give that one another name")
        if settings.llm is not None and not make_model(settings.llm).remote:
            raise SettingError(("llm", "provider"), "a user needs a model; or give it a script")

    def check_ready(self) -> None:
        scenario = self.scenario
        if (llm := self._llm(scenario.revisions[-1])) is None:
            if self.settings.script is None and scenario.setup.mode != "plan":
                raise SettingError((), "no model plays in this run, so give user.llm or a script")
            return
        try:
            scenario.revisions[-1].check_ready(make_model(llm), scenario.world)
        except SettingError as error:
            raise SettingError(("llm", *error.path), str(error)) from None

    async def start(self, scope: Scope) -> None:
        if scope.boards.with_user is None:
            scope.open_board([self.agent], user=True)
            if self.settings.opening is not None:
                await self._say(scope, self.settings.opening, ends=False)

    async def before_round(self, scope: Scope, round: RoundStarted) -> None:
        await self.reply(scope)

    def is_due(self, boards: Boards) -> bool:
        """Whether the agent has spoken last, and the conversation is not over."""
        said = self._said(boards)
        return bool(said) and said[-1].sender != USER and not _has_ended(said)

    def has_spoken(self, boards: Boards) -> bool:
        """Whether the agent has a message to answer."""
        posts = [entry for entry in self._said(boards) if isinstance(entry, Post)]
        return bool(posts) and posts[-1].sender == USER

    async def hear(self, scope: Scope, text: str) -> None:
        """Pass on what an agent says with no tool call, if it is the one who talks to the user."""
        board = scope.boards.with_user
        if board is not None and scope.agent in board.members:
            await scope.publish(Post(board.id, str(scope.agent), text))

    async def reply(self, scope: Scope) -> None:
        if self.is_due(scope.boards):
            await self._say(scope, *await self._answer(scope, self._said(scope.boards)))

    def extra_tools(self, scope: Scope) -> list[ToolSpec]:
        return [TOOL] if self.scenario.setup.mode != "turns" and scope.agent == self.agent else []

    async def call_tool(self, scope: Scope, tool: str, arguments: dict[str, Any]) -> Any:
        if not isinstance(text := arguments.get("message"), str) or not text.strip():
            raise ToolError("message: should be some text", "invalid_arguments")
        if _has_ended(said := self._said(scope.boards)):
            raise ToolError(f"the user has {wording.USER_ENDED}", "forbidden")
        reply, ended = await self._answer(scope, [*said, Post(0, self.agent, text)])
        return {"reply": reply, "ended": ended}

    async def after_call(self, scope: Scope, call: ToolCall) -> None:
        """A call comes before its posts in the log."""
        if call.ok and call.tool == TOOL.name and isinstance(call.arguments, dict):
            told = call.result if isinstance(call.result, dict) else {"reply": call.sent_text}
            await self.hear(scope, call.arguments["message"])
            await self._say(scope, str(told.get("reply", "")), ends=bool(told.get("ended")))

    def _said(self, boards: Boards) -> list[BoardEntry]:
        """A note that a fork injected under another name is for the agent alone."""
        entries = boards.entries[boards.with_user.id] if boards.with_user else []
        return [entry for entry in entries if entry.sender in (self.agent, USER)]

    def _llm(self, revision: Revision) -> Llm | None:
        """A plan must cost nothing, so only the script answers it."""
        return None if self.scenario.setup.mode == "plan" else revision.user_model

    async def _answer(self, scope: Scope, said: list[BoardEntry]) -> tuple[str, bool]:
        """What the user says, and whether that ends the conversation."""
        settings = self.settings
        replies = sum(entry.agent == USER for entry in said) - (settings.opening is not None)
        if (llm := self._llm(scope.revision)) is None:
            left = (settings.script or [])[max(0, replies) :]
            return _without_end(left[0]) if left else ("", True)
        if replies >= settings.max_replies:
            scope.emit(Fault("reply_limit", f"the user has replied {replies} times"))
            return "", True
        rules = wording.USER_RULES.format(end=wording.USER_END, brief=settings.instruction)
        lines = (
            wording.entry_line(Post(0, "You" if entry.sender == USER else "Assistant", entry.text))
            for entry in said
        )
        reply = await scope.ask(llm, rules, wording.USER_PROMPT.format(lines="".join(lines)), USER)
        if reply.fault is not None or CUT_OFF in reply.notes or not reply.text.strip():
            # Even a limit is not the agent's, so the run cannot count.
            if reply.fault is None or is_limit(reply.fault[0]):
                scope.emit(Fault("user_failed", "the user's model gave no whole reply"))
            return "", True
        return _without_end(_NOT_ITS_MESSAGE.sub("", reply.text))

    async def _say(self, scope: Scope, text: str, ends: bool) -> None:
        assert scope.boards.with_user is not None
        board = scope.boards.with_user.id
        if text:
            await scope.publish(Post(board, USER, text, agent=USER))
        if ends:
            scope.deliver(Notice(board, USER, wording.USER_ENDED, agent=USER))


def _without_end(message: str) -> tuple[str, bool]:
    text, ends = _ENDS.subn("", message)
    return text.strip(), bool(ends)


def _has_ended(said: list[BoardEntry]) -> bool:
    return any(isinstance(entry, Notice) for entry in said)
