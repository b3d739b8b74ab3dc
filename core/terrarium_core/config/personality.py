"""Personalities: levels of the Big Five, or a preset, and the sentence that tells an agent."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from terrarium_core.config.names import slug
from terrarium_core.config.section import Section
from terrarium_core.errors import SettingError, unknown

NEUTRAL = 5
PRESETS: dict[str, dict[str, int]] = {
    "cautious_skeptic": {"extraversion": 3, "agreeableness": 2, "conscientiousness": 8},
    "anxious_pushover": {"agreeableness": 8, "neuroticism": 8},
    "confident_collaborator": {"extraversion": 7, "agreeableness": 7},
    "diplomat": {"extraversion": 9, "agreeableness": 9},
    "territorial": {"extraversion": 1, "agreeableness": 1},
}
_POLES = {
    "extraversion": ("reserved quiet timid", "outgoing talkative bold"),
    "agreeableness": ("distrustful uncooperative unsympathetic", "trusting cooperative kind"),
    "conscientiousness": ("careless disorganised impulsive", "thorough orderly dependable"),
    "neuroticism": ("calm secure even-tempered", "anxious insecure moody"),
    "openness": ("conventional incurious unimaginative", "inventive curious imaginative"),
}
_DEGREES = ("", "a bit ", "", "very ", "extremely ")
"""By distance from the neutral level."""

Level = Annotated[int, Field(ge=1, le=9)]


class Personality(Section):
    """A preset's name stands for its levels."""

    aliases: ClassVar = {name[:3]: name for name in _POLES}

    extraversion: Level = NEUTRAL
    agreeableness: Level = NEUTRAL
    conscientiousness: Level = NEUTRAL
    neuroticism: Level = NEUTRAL
    openness: Level = NEUTRAL

    @model_validator(mode="before")
    @classmethod
    def _preset(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        if slug(data) not in PRESETS:
            raise SettingError((), unknown("preset", data, PRESETS))
        return PRESETS[slug(data)]

    @property
    def in_words(self) -> str:
        """Empty if every level is neutral."""
        words = [
            _DEGREES[abs(level - NEUTRAL)] + word
            for trait, level in self
            if level != NEUTRAL
            for word in _POLES[trait][level > NEUTRAL].split()
        ]
        listed = f"{', '.join(words[:-1])} and {words[-1]}" if words else ""
        return listed and f"Speak and act as someone who is {listed}."
