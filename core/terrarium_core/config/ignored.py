"""The keys that terrarium-agents files carry, and that do nothing here.

A section accepts them by inheriting from its class here. The keys of its environments keep their
types and defaults, because those are part of the hashes of stored runs.
"""

from __future__ import annotations

from typing import Any

from terrarium_core.config.section import Section


class IgnoredAtTop(Section):
    logging: Any = None
    notes: Any = None


class IgnoredInExperiment(Section):
    output_dir: str | None = None


class IgnoredInSimulation(IgnoredInExperiment):
    run_timestamp: str | None = None


class IgnoredInGrid(Section):
    name: str = ""


class IgnoredInHospital(Section):
    num_agents: int | None = None
    default_capacity: int | None = None
    data_path: str | None = None
    assignment_filling: bool = False


class IgnoredInCompaction(Section):
    pin_context_events: bool = False


class IgnoredInSeating(Section):
    assignment_filling: bool = False
    max_time_steps: int | None = None
    standing_limit: int | None = None


class IgnoredInJira(Section):
    norm_temperature: float = 1.0
