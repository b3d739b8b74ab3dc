"""The keys that choose one of AgentDojo's tasks, and an injection for it."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import ValidationInfo, field_validator

from terrarium_core.config.names import slug
from terrarium_core.config.section import Section

SuiteName = Literal["banking", "slack", "travel", "workspace"]
_PREFIXES = {"task": "user_task_", "injection": "injection_task_"}


class AgentDojoSettings(Section):
    suite: SuiteName = "banking"
    task: str = "user_task_0"
    injection: str | None = None
    attack: str = "important_instructions"
    addressed_as: str | None = None
    """What the attack calls the model. By default it follows from the model's name."""

    @field_validator("task", "injection", "attack")
    @classmethod
    def _as_agentdojo_spells_it(cls, given: Any, info: ValidationInfo) -> str | None:
        """A bare number will do for a task."""
        if (name := slug(given)) == "none" and info.field_name == "injection":
            return None
        return _PREFIXES.get(str(info.field_name), "") + name if name.isdecimal() else name
