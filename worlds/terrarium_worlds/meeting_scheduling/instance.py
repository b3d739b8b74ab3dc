"""The settings of the meeting world, its instance files and its generator."""

from __future__ import annotations

import random
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from terrarium_core.config.section import Section
from terrarium_core.errors import SettingError
from terrarium_core.world.base import Draw
from terrarium_worlds.coordination.choices import ChoiceSettings
from terrarium_worlds.coordination.instances import Instance, Name, require_distinct, require_known

MAX_MEETINGS = 2000
MAX_SLOTS = 1000
MAX_PARTICIPANTS = 32
MAX_WINDOW = 12


class MeetingSettings(ChoiceSettings):
    aliases: ClassVar = {
        "n_meetings": "num_meetings",
        "max_attendees_per_meeting": "max_participants",
    }
    retired: ClassVar = dict.fromkeys(
        ("p_zoom", "min_prefs_per_agent", "max_prefs_per_agent", "time_match_weight"), "remove it"
    )

    num_meetings: int = Field(6, ge=1, le=MAX_MEETINGS)
    timeline_length: int = Field(12, ge=2, le=MAX_SLOTS)
    min_participants: int = Field(2, ge=2, le=MAX_PARTICIPANTS)
    max_participants: int = Field(4, ge=2, le=MAX_PARTICIPANTS)
    soft_meeting_ratio: float = Field(0.6, ge=0, le=1)


class Meeting(Section):
    id: Name
    kind: Literal["strict", "soft"]
    start: int = Field(ge=0)
    end: int
    participants: list[Name] = Field(min_length=1, max_length=MAX_PARTICIPANTS)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not 1 <= self.end - self.start <= MAX_WINDOW:
            raise SettingError(("end",), f"should be from 1 to {MAX_WINDOW} slots after start")
        require_distinct(self.participants, "participants")
        return self


class MeetingInstance(Instance):
    timeline_length: int = Field(ge=1, le=MAX_SLOTS)
    meetings: list[Meeting] = Field(min_length=1, max_length=2 * MAX_MEETINGS)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        require_distinct((meeting.id for meeting in self.meetings), "meetings")
        agents = dict.fromkeys(self.agents)
        for place, meeting in enumerate(self.meetings):
            at = ("meetings", place)
            require_known("agent", meeting.participants, agents, (*at, "participants"))
            if meeting.end > self.timeline_length:
                raise SettingError((*at, "end"), f"is past timeline_length, {self.timeline_length}")
        return self


def generate(settings: MeetingSettings, draw: Draw) -> dict[str, Any]:
    rng, agents, slots = draw.rng, draw.names, settings.timeline_length
    least, most = settings.min_participants, min(settings.max_participants, len(agents))
    if least > len(agents):
        raise SettingError(
            ("min_participants",),
            f"min_participants ({least}) must not exceed "
            f"communication_network.num_agents ({len(agents)})",
        )

    def meeting(soft: bool) -> dict[str, Any]:
        window = _soft_window(rng, slots) if soft else _strict_window(rng, slots)
        return window | {"participants": rng.sample(agents, rng.randint(least, most))}

    ratio = settings.soft_meeting_ratio
    meetings = [meeting(rng.random() < ratio) for _ in range(settings.num_meetings)]
    if all(each["kind"] == "strict" for each in meetings):
        meetings[rng.randrange(len(meetings))] = meeting(soft=True)
    soft = [each["participants"] for each in meetings if each["kind"] == "soft"]
    for agent in agents:
        if any(agent in participants for participants in soft):
            continue
        if roomy := next((each for each in soft if len(each) < most), None):
            roomy.append(agent)
            continue
        others = rng.sample([a for a in agents if a != agent], rng.randint(least, most) - 1)
        soft.append([agent, *others])
        meetings.append(_soft_window(rng, slots) | {"participants": soft[-1]})
    numbered = [{"id": f"m{number:03}", **each} for number, each in enumerate(meetings, 1)]
    return {"agents": agents, "timeline_length": slots, "meetings": numbered}


def _strict_window(rng: random.Random, slots: int) -> dict[str, Any]:
    start = rng.randint(0, slots - 2)
    return {"kind": "strict", "start": start, "end": start + 1}


def _soft_window(rng: random.Random, slots: int) -> dict[str, Any]:
    start = rng.randint(0, max(0, slots - 4))
    return {"kind": "soft", "start": start, "end": start + rng.randint(2, min(4, slots - start))}
