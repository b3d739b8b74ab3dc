"""Criteria on what was said: an agent's final reply, or its conversation with the user."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

from terrarium_core.config.schema import names_tool
from terrarium_core.config.section import OneOrMany
from terrarium_core.errors import SettingError, counted
from terrarium_core.grading.base import (
    Check,
    Players,
    Ruling,
    Vocabulary,
    Watch,
    claims_ruling,
    ruling,
)
from terrarium_core.grading.claims import Candidate, Open
from terrarium_core.grading.conditions import Conditions, Operators, all_hold, as_made, shown
from terrarium_core.log.events import USER, Answer, Event, Evidence, Post, ToolCall
from terrarium_core.log.tables import Tables
from terrarium_core.world.reading import Reading


class _OnSpeech(Operators, Check):
    def _forbids_by_form(self) -> bool:
        return self.holds("") and not self.says and bool(self.tests or self.needs_judge)

    def ruling_on(self, said: Sequence[Answer | Post], noun: str, when: str = "") -> Ruling:
        """One message must meet it, and none may hold what it forbids."""
        candidates, faults = [], []
        wanted = set(self.unmet(""))  # Any other test is one that silence meets, so it forbids.
        claims = [self.claims(event.text.strip()) for event in said]
        for event, own in zip(said, claims, strict=True):
            text, evidence = event.text.strip(), Evidence(event.seq)
            if unmet := list(self.unmet(text)):
                fault = f"the {noun} {shown(text)} fails {', '.join(unmet)}"
                faults.append(ruling(False, fault, [evidence]))
                if not wanted.issuperset(unmet):
                    return faults[-1]
            else:
                others = (c for each in claims if each is not own for c in each if not c.wanted)
                name = "it" if len(said) == 1 else "the conversation"
                candidates.append(Candidate(name, evidence, [*own, *others]))
        if faults and not candidates:
            return faults[-1]
        if not said:
            return ruling(self._forbids_by_form(), f"there is no {noun}{when}")
        exact = f"the {noun} is {shown(said[0].text.strip())}"
        exact = exact if len(said) == 1 else f"{counted(len(candidates), noun)} to go by{when}"
        return claims_ruling(Open(candidates, bool, exact), {})


class AnswerCheck(_OnSpeech):
    """A criterion on the last answer in the run, or on the last one of ``agent``."""

    if_empty: ClassVar = "needs an operator, such as contains, regex or is"

    agent: str | None = None

    def verify(self, names: Vocabulary) -> None:
        names.agent(self.agent, ("agent",))

    def watch(self, players: Players, reading: Reading) -> Watch:
        return _LastAnswer(self, players.of(self.agent))


class _LastAnswer(Watch):
    """With a user, it is all that they were told after the last call, farewells included."""

    def __init__(self, check: AnswerCheck, agent: str | None) -> None:
        self._check = check
        self._agent = agent
        self._answers: list[Answer] = []
        self._told: list[Post] = []
        self._worked = False

    def feed(self, event: Event) -> bool:
        if self._agent not in (None, event.agent):
            return False
        if isinstance(event, ToolCall):
            self._worked |= bool(self._told) and event.agent == self._told[0].agent
        elif isinstance(event, Answer):
            self._answers = [event]
        elif isinstance(event, Post) and event.dialogue and event.agent not in (None, USER):
            self._told, self._worked = [*([] if self._worked else self._told), event], False
        return isinstance(event, Answer | Post)

    def result(self, db: Tables) -> Ruling:
        said = self._told or self._answers
        return self._check.ruling_on(said, "answer" if said else "final answer")


class ConversationCheck(_OnSpeech):
    """A criterion on what the agent said to the user, or the user to the agent."""

    if_empty: ClassVar = ""

    speaker: Literal["agent", "user"] = "agent"
    before: OneOrMany[str] = []
    before_arguments: Conditions = {}

    def verify(self, names: Vocabulary) -> None:
        if not names.has_user:
            raise SettingError(("family",), "conversation needs a user section")
        if self.before_arguments and not self.before:
            raise SettingError(("before_arguments",), "goes with before")
        later = names.tools_like(self.before, ("before",))
        names.arguments(later, self.before_arguments, ("before_arguments",))
        for name, condition in self.before_arguments.items():
            condition.require_exact(("before_arguments", name))

    def watch(self, players: Players, reading: Reading) -> Watch:
        return _Conversation(self, reading)


class _Conversation(Watch):
    def __init__(self, check: ConversationCheck, reading: Reading) -> None:
        self._reading = reading
        self._check = check
        self._said: list[Post] = []
        self._cutoff: ToolCall | None = None
        self._agent_has_spoken = False

    def feed(self, event: Event) -> bool:
        check = self._check
        if self._cutoff is not None:
            return False
        if isinstance(event, ToolCall) and names_tool(check.before, event.tool):
            arguments = as_made(check.before_arguments, event, self._reading)
            if all_hold(check.before_arguments, arguments):
                self._cutoff = event
        elif isinstance(event, Post) and event.dialogue and (event.agent or event.sender == USER):
            # The user's opening is the task's own text, and no doing of the agent's.
            self._agent_has_spoken |= event.sender != USER
            if self._agent_has_spoken and (event.sender == USER) == (check.speaker == USER):
                self._said.append(event)
                return True
        return self._cutoff is event

    def result(self, db: Tables) -> Ruling:
        cutoff = self._cutoff
        when = f" before {cutoff.tool} at event {cutoff.seq}" if cutoff else ""
        return self._check.ruling_on(self._said, f"{self._check.speaker} message", when)
