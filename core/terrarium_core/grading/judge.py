"""Criteria that a model decides from a rubric, once, when the run ends."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import ClassVar, Self

import msgspec
from pydantic import model_validator

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.errors import SettingError, under
from terrarium_core.grading.base import (
    Check,
    Pending,
    Players,
    Ruling,
    Vocabulary,
    Watch,
    ruling,
)
from terrarium_core.log.events import Answer, BoardEntry, Event, Evidence, ToolCall
from terrarium_core.models.base import make_model
from terrarium_core.models.judge import Entry, Judge
from terrarium_core.world.base import Ask, World
from terrarium_core.world.reading import Reading

VERDICTS = ("PASS", "FAIL")


class JudgeCheck(Check):
    aliases: ClassVar = {"judge": "llm", "prompt": "rubric"}

    rubric: str = ""
    llm: Llm | None = None

    @model_validator(mode="after")
    def _judge_has_rubric(self) -> Self:
        if self.llm is not None and not self.rubric.strip():
            raise SettingError(("llm",), "a judge needs a rubric")
        # Only plug-in files in the usual places are shown to someone who opens this run.
        if self.llm is not None and plugins.is_file(self.llm.provider):
            raise SettingError(("llm", "provider"), "a judge needs an installed provider")
        return self

    @property
    def needs_judge(self) -> bool:
        return True

    def verify(self, names: Vocabulary) -> None:
        if self.llm is None:
            return
        try:
            with under("llm"):
                model = make_model(self.llm)
        except plugins.PluginError as error:
            raise SettingError(("llm", "provider"), str(error)) from None
        if not model.remote:
            raise SettingError(("llm", "provider"), "a judge needs a model, not a rule-based agent")

    def check_ready(self, world: World) -> None:
        if self.llm is not None:
            with under("llm"):
                make_model(self.llm).check_ready(world)

    def watch(self, players: Players, reading: Reading) -> Watch:
        return Pending("judged when the run ends")

    async def decide(self, task: str, history: Sequence[Event], ask: Ask) -> Ruling:
        if not self.rubric.strip():
            return Ruling("UNDETERMINED", "it has no rubric")
        llm = self.llm.model_dump(mode="json", exclude_unset=True) if self.llm else None
        record = _deeds(history)
        question = f"Does the agents' work meet this rubric? {self.rubric}"
        context = f"The task was: {task}"
        found = await Judge(partial(ask, llm)).decide(question, VERDICTS, record, context)
        if found.verdict is None:
            return Ruling("UNDETERMINED", found.reason)
        cited = found.events or [entry.event for entry in reversed(record)]
        reason = found.reason or "the judge gave no reason"
        return ruling(found.verdict == "PASS", reason, map(Evidence, cited))


def _deeds(events: Iterable[Event]) -> list[Entry]:
    """What agents did and said: their calls with the results, their posts and their answers."""
    return [Entry(e.seq, e.kind, text, e.agent) for e in events if (text := _deed(e))]


def _deed(event: Event) -> str:
    if isinstance(event, ToolCall):
        outcome = {"result": event.result} if event.ok else {"error": event.error}
        call = {"tool": event.tool, "arguments": event.arguments} | outcome
        return msgspec.json.encode(call).decode()
    return event.text if isinstance(event, Answer | BoardEntry) else ""
