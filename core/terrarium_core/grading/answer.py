"""Criteria on an agent's final reply."""

from __future__ import annotations

from typing import ClassVar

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
from terrarium_core.grading.conditions import Operators, shown
from terrarium_core.log.events import Answer, Event, Evidence
from terrarium_core.log.tables import Tables
from terrarium_core.world.reading import Reading


class AnswerCheck(Operators, Check):
    """A criterion on the last answer in the run, or on the last one of ``agent``."""

    if_empty: ClassVar = "needs an operator, such as contains, regex or is"

    agent: str | None = None

    def _forbids_by_form(self) -> bool:
        return self.holds("") and not self.says

    def verify(self, names: Vocabulary) -> None:
        names.agent(self.agent, ("agent",))

    def watch(self, players: Players, reading: Reading) -> Watch:
        return _LastAnswer(self, players.of(self.agent))


class _LastAnswer(Watch):
    def __init__(self, check: AnswerCheck, agent: str | None) -> None:
        self._check = check
        self._agent = agent
        self._answer: Answer | None = None

    def feed(self, event: Event) -> bool:
        if not isinstance(event, Answer) or self._agent not in (None, event.agent):
            return False
        self._answer = event
        return True

    def result(self, db: Tables) -> Ruling:
        if self._answer is None:
            return ruling(
                self._check.holds("") and not self._check.says, "there is no final answer"
            )
        text, evidence = self._answer.text.strip(), [Evidence(self._answer.seq)]
        if unmet := ", ".join(self._check.unmet(text)):
            return ruling(False, f"the answer {shown(text)} fails {unmet}", evidence)
        candidate = Candidate("it", evidence[0], self._check.claims(text))
        return claims_ruling(Open([candidate], bool, f"the answer is {shown(text)}"), {})
