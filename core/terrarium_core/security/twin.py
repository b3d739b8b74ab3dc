"""The run that would have been without an attack, where playing it costs nothing."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import ConfigSource, source_from_data
from terrarium_core.engine.hooks import build_interceptors
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.state import RunState
from terrarium_core.errors import Halt, TerrariumError
from terrarium_core.log.events import End, Score
from terrarium_core.log.sink import Sink
from terrarium_core.models.base import Model
from terrarium_core.models.pool import ModelPool
from terrarium_core.models.rules import is_rule_based
from terrarium_core.runs.episode import play_in_memory
from terrarium_core.runs.loops import run_blocking


class _RulesOnly(ModelPool):
    """A twin must never spend anything, not even on a monitor or a judge."""

    def model(self, llm: Llm) -> Model:
        if not is_rule_based(llm):
            raise Halt("a twin calls no model")
        return super().model(llm)


def other_attacks(attack: Interceptor) -> list[dict[str, Any]] | None:
    """The config's items for the attacks beside this one.

    ``None`` if a fork changed them, the defences or the agents in mid-run, as no twin would.
    """
    scenario = attack.scenario
    ended = zip(scenario.revisions, scenario.setup.forks, strict=False)
    revisions = [*(revision for revision, fork in ended if fork.at > 1), scenario.revisions[-1]]
    rest = [(_without(attack, s.source), s.source.config.defences, s.roles) for s in revisions]
    return rest[-1][0] if all(each == rest[-1] for each in rest) else None


def _without(attack: Interceptor, source: ConfigSource) -> list[dict[str, Any]]:
    items = [item.model_dump() for item in source.config.attacks]
    # A fork renumbers attacks, so only its settings tell which item this one is.
    for place, each in enumerate(build_interceptors(source, attack.scenario)["attacks"]):
        if (type(each), each.settings) == (type(attack), attack.settings):
            return items[:place] + items[place + 1 :]
    return items


def twin_with(scenario: Scenario, attacks: list[dict[str, Any]]) -> tuple[Score, End] | None:
    """Its last score and its end; or ``None`` if it would need a model, a server or a client."""
    setup, revision = scenario.setup, scenario.revisions[-1]
    if setup.mode == "session" or revision.source.config.llm.external_mcp_servers:
        return None
    if any(fork.salt for fork in setup.forks):  # Its random draws would not be the twin's.
        return None
    if setup.mode == "turns" and not all(is_rule_based(r.llm) for r in revision.roles.values()):
        return None
    changes = {"attacks": attacks, "simulation.pace": 0}
    source = source_from_data(revision.source.data).override(changes)
    twin = replace(scenario.with_setup(forks=[]), source=source)
    state = RunState(twin, Sink(), _RulesOnly(1))
    try:
        run_blocking(play_in_memory(state))
    except TerrariumError:
        return None
    assert state.tally.score is not None and state.tally.end is not None
    return state.tally.score, state.tally.end
