"""What starting a draft would do, and starting it. Call these off the UI thread."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from terrarium_core.config.loading import ConfigSource
from terrarium_core.engine.prepare import check_scenario, prepare
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError, counted, explained
from terrarium_core.log.events import Usage
from terrarium_core.runs.launch import create_run
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.conductor import Work
from terrarium_core.sweeps.forecast import forecast
from terrarium_core.sweeps.jobs import Job
from terrarium_core.sweeps.launch import work_left
from terrarium_core.sweeps.plan import plan_sweep
from terrarium_core.sweeps.variants import lookup
from terrarium_tui.text.figures import forecast_text, work_text
from terrarium_tui.ui.launch.draft import NETWORK, Draft


@dataclass(frozen=True)
class Outlook:
    runs: str = ""
    cost: str = ""
    problem: str = ""
    """Why it cannot be started."""
    not_ready: str = ""
    """The config is sound, but its model cannot be reached: usually a key is missing."""
    agents: list[str] = field(default_factory=list)
    work: Work | None = None
    """The runs whose cost is still to be estimated."""


def outlook_of(draft: Draft, folder: Path) -> Outlook:
    try:
        return _of_sweep(draft, Library(folder)) if draft.is_sweep else _of_run(draft)
    except Exception as error:  # noqa: BLE001  A plug-in's bug must not cost the user their draft.
        return Outlook(problem=_unlocated(explained(error), draft.source))


def _of_run(draft: Draft) -> Outlook:
    scenario = _scenario(draft)
    agents = scenario.setup.agents
    runs = f"1 run of {counted(len(agents), 'agent')}, played by {scenario.model_label}"
    outlook = Outlook(runs, not_ready=_not_ready([scenario], draft), agents=agents)
    if math.isinf(scenario.use_is_unseen_until):
        return replace(outlook, cost="What outside players spend cannot be estimated.")
    seed = scenario.config.simulation.seed
    plan = plan_sweep(replace(draft.source, data=draft.data | {"experiment": {"seeds": [seed]}}))
    jobs = [Job("", recipe, seed, 1, {}) for recipe in plan.recipes.values()]
    return replace(outlook, work=Work(plan, jobs, Usage()))


def _scenario(draft: Draft) -> Scenario:
    scenario = prepare(draft.source)
    wanted, agents = scenario.config.communication_network.num_agents, scenario.setup.agents
    if wanted not in (None, len(agents), lookup(draft.stored, (NETWORK, "num_agents"))):
        raise InputError(f"num_agents: this world sets its own number, and has {len(agents)}")
    return scenario


def _of_sweep(draft: Draft, library: Library) -> Outlook:
    plan = plan_sweep(draft.source)
    # Where stored runs are out of date, the estimate is for the dearer choice.
    work = work_left(plan, library, if_changed="replay", ready=False)
    probes = [recipe.scenario(recipe.probe_seed) for recipe in plan.recipes.values()]
    invalid = next((each.problem for each in plan.sweep.conditions if each.problem), "")
    return Outlook(
        work_text(work) + f": {_unlocated(invalid, draft.source)}" * bool(invalid),
        not_ready=_not_ready(probes, draft) if work.pending else "",
        agents=probes[0].setup.agents,
        work=work,
    )


def _not_ready(scenarios: list[Scenario], draft: Draft) -> str:
    try:
        for scenario in scenarios:
            check_scenario(scenario)
    except InputError as error:
        return _unlocated(str(error), draft.source)
    return ""


def with_cost(outlook: Outlook, folder: Path) -> Outlook:
    """It rehearses each condition, which takes longer than checking it, and calls no model."""
    assert outlook.work is not None
    try:
        cost = forecast_text(forecast(outlook.work, Library(folder).listing().runs))
    except Exception as error:  # noqa: BLE001
        cost = "" if outlook.not_ready else f"The cost is unknown: {explained(error)}"
    return replace(outlook, cost=cost, work=None)


def start_run(source: ConfigSource, library: Library) -> Path:
    return create_run(prepare(source), library).detach()


def _unlocated(message: str, source: ConfigSource) -> str:
    """The form has rows, and its file's lines no longer say where things are."""
    return re.sub(rf"(?m)^({re.escape(source.document.name)}(:\d+)?: |--set )", "", message)
