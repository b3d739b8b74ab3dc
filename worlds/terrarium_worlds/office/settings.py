"""The office's own keys, beside those of its task."""

from __future__ import annotations

from pydantic import Field

from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.world.fixtures import FirstState
from terrarium_worlds.office.clock import Time


class Faults(Section):
    """The chance of each fault in a call. Faults are drawn from the seed."""

    transient_errors: float = Field(0, ge=0, le=1)
    stale_reads: float = Field(0, ge=0, le=1)
    tools: OneOrMany[str] = ["*"]


class Workplace(FirstState):
    """The office's first state: the ``preset``, then the ``fixture`` file, then ``rows``."""

    preset: str = ""
    now: Time = "2026-07-24T09:00:00Z"
    faults: Faults = Field(default_factory=Faults)


class Parts(Section):
    """Who plays the task, worked out from ``agents`` and ``communication_network``."""

    players: dict[str, str] = {"agent": "agent"}
    """Who plays each of the task's parts."""

    journal: bool = False
    """Whether agents take several turns, and so need reminding of what they did."""


class OfficeSettings(Section):
    world: Workplace = Field(default_factory=Workplace)
    seating: Parts = Field(default_factory=Parts)
