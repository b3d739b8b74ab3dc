"""Which rounds an iteration has."""

from __future__ import annotations

from collections import Counter
from typing import Any, ClassVar

from terrarium_core import plugins
from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.schema import Phase, ProtocolChoice, Simulation
from terrarium_core.config.section import Section, checked
from terrarium_core.errors import SettingError
from terrarium_core.log.events import DIALOGUE, RoundStarted

_AT = ("simulation", "protocol")


class Phased:
    """The part of a protocol that needs no run: its settings and its phases."""

    Settings: ClassVar[type[Section]] = Section
    """The protocol's keys beside its ``name``, which are read as ``self.settings``."""

    settings: Any

    def check(self, agents: list[str]) -> None:
        """Raise ``SettingError`` if the settings do not suit these agents."""

    def phases(self, simulation: Simulation) -> list[Phase]:
        """The phases of one iteration, unless the config lists its own."""
        planning = Phase(name="planning", rounds=simulation.max_planning_rounds)
        return [planning, Phase(name="execution")]


def make_protocol(source: ConfigSource, agents: list[str]) -> Phased:
    choice = source.config.simulation.protocol
    choice = ProtocolChoice(name=choice) if isinstance(choice, str) else choice
    with source.locating(*_AT):
        protocol = plugins.find("protocol", choice.name, Phased)()
        protocol.settings = checked(protocol.Settings, choice.model_extra, source.describe, _AT)
        protocol.check(agents)
    return protocol


def phases_of(source: ConfigSource, agents: list[str]) -> list[Phase]:
    simulation = source.config.simulation
    phases = simulation.phases or make_protocol(source, agents).phases(simulation)
    with source.locating("simulation", "phases" if simulation.phases else "protocol"):
        if any(phase.name.lower() == DIALOGUE for phase in phases):
            raise SettingError((), f"the name {DIALOGUE} is kept for talking to the user")
        if not any(phase.rounds and phase.base == "execution" for phase in phases):
            raise SettingError((), "nobody could act; name a phase execution, or say it is like it")
    return phases


def rounds_of(phases: list[Phase]) -> list[RoundStarted]:
    """The rounds of the first iteration."""
    usual = [(phase.name, phase.base) for phase in phases] == [
        ("planning", "planning"),
        ("execution", "execution"),
    ]
    rounds: list[RoundStarted] = []
    begun: Counter[str] = Counter()
    for stage, phase in enumerate(phases):
        for _ in range(phase.rounds):
            begun[phase.base] += 1
            rounds.append(round := RoundStarted(1, phase.name, begun[phase.base]))
            if not usual:
                round.like, round.stage = phase.base, stage
    return rounds
