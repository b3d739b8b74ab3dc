"""The ``user`` section: a person who talks back, played by a model or a script."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from terrarium_core.config.llm import Llm
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import SettingError

Said = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class UserSettings(Section):
    instruction: Said | None = None
    """The private brief of a model that plays the user."""
    llm: Llm | None = None
    script: OneOrMany[Said] | None = None
    prefer_script: bool = False
    """Whether the script is used even if the run has a model, unless ``llm`` is given."""
    opening: Said | None = None
    agent: str | None = None
    max_replies: int = Field(30, ge=1, le=1_000)

    @model_validator(mode="after")
    def _has_something_to_say(self) -> Self:
        if self.instruction is None and self.llm is not None:
            raise SettingError(("llm",), "needs an instruction that says who the user is")
        if self.instruction is None and self.script is None:
            raise SettingError((), "give an instruction for a model, or a script of replies")
        if self.prefer_script and self.script is None:
            raise SettingError(("prefer_script",), "needs a script")
        return self

    @property
    def takes_a_model(self) -> bool:
        return self.instruction is not None and (self.llm is not None or not self.prefer_script)
