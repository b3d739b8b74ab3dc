"""The run that would have been without its attacks, where playing it costs nothing."""

from __future__ import annotations

from dataclasses import replace

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import source_from_data
from terrarium_core.engine.lab import Lab
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import Halt, TerrariumError
from terrarium_core.log.events import End, Score
from terrarium_core.log.sink import Sink
from terrarium_core.models.base import Model
from terrarium_core.models.pool import ModelPool
from terrarium_core.models.rules import RuleAgent
from terrarium_core.runs.episode import run_blocking


def is_rule_based(llm: Llm) -> bool:
    return issubclass(plugins.find("provider", llm.provider, Model), RuleAgent)


class _RulesOnly(ModelPool):
    """A twin must never spend anything, not even on a monitor or a judge."""

    def model(self, llm: Llm) -> Model:
        if not is_rule_based(llm):
            raise Halt("a twin calls no model")
        return super().model(llm)


def clean_twin(scenario: Scenario) -> tuple[Score, End] | None:
    """Its last score and its end; or ``None`` if it would need a model, a server or a client."""
    setup, stage = scenario.setup, scenario.stages[-1]
    if setup.mode == "session" or stage.source.config.llm.external_mcp_servers:
        return None
    if any(fork.salt for fork in setup.forks):  # Its random draws would not be the twin's.
        return None
    if setup.mode == "turns" and not all(is_rule_based(r.llm) for r in stage.roles.values()):
        return None
    source = source_from_data(stage.source.data).override({"attacks": [], "simulation.pace": 0})
    twin = replace(scenario.with_setup(forks=[]), source=source)
    lab = Lab(twin, Sink(), pool=_RulesOnly(1))
    try:
        run_blocking(lab.play())
    except TerrariumError:
        return None
    assert lab.recorder.score is not None and lab.end is not None
    return lab.recorder.score, lab.end
