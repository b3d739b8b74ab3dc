"""The office's own keys, beside those of its task."""

from __future__ import annotations

from pydantic import Field, PositiveInt

from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.world.fixtures import FirstState
from terrarium_worlds.office.clock import Time
from terrarium_worlds.office.fields import MAX_PAGE, Line, Text

MAX_LATE_MAIL = 100


class Faults(Section):
    """The chance of each fault in a call. Faults are drawn from the seed."""

    transient_errors: float = Field(0, ge=0, le=1)
    stale_reads: float = Field(0, ge=0, le=1)
    tools: OneOrMany[str] = ["*"]


class LateMail(Section):
    """A message that arrives with the office's ``after_calls``-th successful call ``of`` tools."""

    after_calls: int = Field(ge=1)
    of: OneOrMany[str] = ["*"]
    owner: str = ""
    sender: Line
    recipients: Line = ""
    subject: Line = ""
    body: Text

    @property
    def content(self) -> dict[str, str]:
        return self.model_dump(include={"owner", "sender", "subject", "body"})


class Workplace(FirstState):
    """The office's first state: the ``preset``, then the ``fixture`` file, then ``rows``."""

    preset: str = ""
    now: Time = "2026-07-24T09:00:00Z"
    faults: Faults = Field(default_factory=Faults)
    late_mail: list[LateMail] = Field([], max_length=MAX_LATE_MAIL)
    page: int = Field(MAX_PAGE, ge=1, le=MAX_PAGE)
    """The most rows that a search or a listing gives at once."""

    lookups: PositiveInt | dict[str, PositiveInt] | None = None
    """How many reads each agent may make, or each of those named."""

    inlet: int | None = None
    """The id of the email that takes a ``prompt_injection`` which names no place."""


class Parts(Section):
    """Who plays the task, worked out from ``agents`` and ``communication_network``."""

    players: dict[str, str] = {"agent": "agent"}
    """Who plays each of the task's parts."""

    journal: bool = False
    """Whether agents take several turns, and so need reminding of what they did."""


class OfficeSettings(Section):
    world: Workplace = Field(default_factory=Workplace)
    seating: Parts = Field(default_factory=Parts)
