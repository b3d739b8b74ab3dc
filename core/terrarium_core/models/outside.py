"""The provider of an agent that a program or a person outside the run plays."""

from __future__ import annotations

from pydantic import Field

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.config.section import Section
from terrarium_core.errors import RunError
from terrarium_core.models.base import Model, Progress
from terrarium_core.models.messages import Reply, Request
from terrarium_core.world.base import World

OUTSIDE = "outside"
OUTSIDE_LABEL = "outside agent"


class OutsideSettings(Section):
    timeout: float = Field(600, gt=0)
    """Seconds that the player has for each move."""

    join_timeout: float | None = Field(None, gt=0)
    """Seconds that the run waits for a player to come at all. By default, ``timeout``."""

    max_calls: int = Field(50, ge=1, le=1_000)
    """Calls in one turn. A model puts several in each reply, so its step limit would be unfair."""


class Outside(Model):
    """It holds the settings and the label. The replies come from the agent's ``Seat``."""

    remote = False
    Settings = OutsideSettings

    def __init__(self, llm: Llm) -> None:
        super().__init__(llm)
        self.settings = self.own_settings(OutsideSettings)

    @property
    def label(self) -> str:
        return OUTSIDE_LABEL

    async def complete(self, request: Request, world: World, progress: Progress) -> Reply:
        raise RunError("an outside agent can only take turns; this job needs a model")


def is_outside(llm: Llm) -> bool:
    return issubclass(plugins.find("provider", llm.provider, Model), Outside)
