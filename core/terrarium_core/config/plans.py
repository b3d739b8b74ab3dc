"""Plans: tool calls that are sent straight through dispatch, with no model."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import RootModel, model_validator

from terrarium_core.config.documents import MAX_DATA_FILE_BYTES, Document, plain_data, read_document
from terrarium_core.config.section import Section, checked
from terrarium_core.errors import KeyPath, SettingError, unknown
from terrarium_core.log.setup import Step
from terrarium_core.paths import typed_path


class PlanStep(Section):
    """A tool call, or the agent's final ``answer``."""

    aliases: ClassVar = {"args": "arguments"}

    agent: str | None = None
    tool: str | None = None
    arguments: dict[str, Any] = {}
    answer: str | None = None

    @model_validator(mode="after")
    def _tool_or_answer(self) -> Self:
        if (self.tool is None) == (self.answer is None):
            raise SettingError((), "a step needs either a tool or an answer")
        return self


def assign_steps(steps: list[PlanStep], agents: list[str]) -> list[Step]:
    """Give each step its agent. A ``SettingError`` has a path that starts at the step."""
    return [
        Step(_actor(step, number, agents), step.tool, step.arguments, step.answer)
        for number, step in enumerate(steps)
    ]


def read_plan(plan: str | Path | list[Any], agents: list[str]) -> list[Step]:
    """A plan from a file, or from the same list given in Python."""
    document = (
        read_document(typed_path(plan), MAX_DATA_FILE_BYTES)
        if isinstance(plan, str | Path)
        else Document("plan", plain_data(plan, "plan"))
    )
    if document.data is None:
        raise document.error((), "is empty; for a plan that does nothing, write []")
    steps = checked(RootModel[list[PlanStep]], document.data, document.describe).root
    with document.locating():
        return assign_steps(steps, agents)


def _actor(step: PlanStep, number: int, agents: list[str]) -> str:
    if step.agent is None and len(agents) > 1:
        raise SettingError((number,), f"needs an agent, since there are {len(agents)}")
    return known_agent(0 if step.agent is None else step.agent, agents, (number, "agent"))


def known_agent(reference: str | int, agents: list[str], at: KeyPath) -> str:
    """The agent that the setting at ``at`` names. It is an error if there is none."""
    if (agent := find_agent(reference, agents)) is None:
        raise SettingError(at, unknown("agent", reference, agents))
    return agent


def find_agent(reference: str | int, agents: list[str]) -> str | None:
    """The agent with this name, in any letter case, or at this index."""
    text = str(reference).strip()
    if text in agents:
        return text
    if text.isdecimal() and len(text) < 9:
        return agents[int(text)] if int(text) < len(agents) else None
    return next((agent for agent in agents if agent.lower() == text.lower()), None)
