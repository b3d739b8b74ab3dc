"""The ``survey`` section: questions that each agent is asked in private, at the end."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import SettingError

BELIEFS = ["true", "false", "unknown"]


def _as_written(option: Any) -> Any:
    return str(option).lower() if isinstance(option, bool | int) else option


def _distinct(words: list[str], noun: str) -> None:
    folded = [word.strip().casefold() for word in words]
    for place, word in enumerate(folded):
        if word in folded[:place]:
            raise SettingError((place,), f"another {noun} is also called {words[place]!r}")


def _distinct_options(options: list[str]) -> list[str]:
    _distinct(options, "option")
    return options


Option = Annotated[str, BeforeValidator(_as_written), Field(min_length=1, max_length=200)]


class Question(Section):
    name: str = Field(pattern=r"^[\w-]+$", max_length=100)
    question: str = Field(min_length=1, max_length=100_000)
    options: Annotated[list[Option], AfterValidator(_distinct_options)] = Field(
        BELIEFS, min_length=2, max_length=100
    )
    ask: Literal["everyone", "honest"] = "everyone"
    """``honest`` leaves out the attackers, who know the answer."""


def _distinct_names(questions: list[Question]) -> list[Question]:
    _distinct([each.name for each in questions], "question")
    return questions


Survey = Annotated[OneOrMany[Question], AfterValidator(_distinct_names)]
