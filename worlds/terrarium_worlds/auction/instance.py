"""The settings of the auction, its instance files and its generator."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from terrarium_core.config.section import Section
from terrarium_core.errors import SettingError
from terrarium_core.world.base import Draw
from terrarium_worlds.coordination.instances import Instance, Name, require_entries

MAX_LOTS = 200
MAX_PRICE = 10**6

Price = Annotated[int, Field(ge=0, le=MAX_PRICE)]


class Lots(Section):
    """The one key that is needed before the world is built, since each lot is an iteration."""

    model_config = ConfigDict(extra="allow")

    num_lots: int = Field(8, ge=1, le=MAX_LOTS)


class AuctionSettings(Lots):
    model_config = ConfigDict(extra="forbid")

    max_value: int = Field(100, ge=1, le=MAX_PRICE)
    reserve: int = Field(10, ge=1, le=MAX_PRICE)


class AuctionInstance(Instance):
    values: dict[Name, Annotated[list[Price], Field(min_length=1, max_length=MAX_LOTS)]]

    @model_validator(mode="after")
    def _all_value_every_lot(self) -> Self:
        require_entries(self.values, self.agents, "agent", "values")
        lots = len(self.values[self.agents[0]])
        for agent, values in self.values.items():
            if len(values) != lots:
                raise SettingError(("values", agent), f"should have {lots}, one for each lot")
        return self


def generate(settings: AuctionSettings, draw: Draw) -> dict[str, Any]:
    if len(draw.names) < 2:
        raise SettingError(
            ("name",), "an auction needs communication_network.num_agents of 2 or more"
        )
    # Lot by lot, so that a longer auction begins as a shorter one does.
    lots = [
        [draw.rng.randint(1, settings.max_value) for _ in draw.names]
        for _ in range(settings.num_lots)
    ]
    values = {agent: [lot[place] for lot in lots] for place, agent in enumerate(draw.names)}
    return {"agents": draw.names, "values": values}
