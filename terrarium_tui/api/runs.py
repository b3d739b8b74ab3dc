"""Starting, controlling and reading single runs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from terrarium_core.config.documents import plain_data
from terrarium_core.config.loading import ConfigSource, Overrides, load_config, source_from_data
from terrarium_core.config.plans import read_plan
from terrarium_core.config.studies import refuse_sweep_only
from terrarium_core.engine.prepare import check_scenario, prepare
from terrarium_core.engine.scenario import Scenario
from terrarium_core.log.events import Row
from terrarium_core.log.reader import RunReader
from terrarium_core.log.records import event_records, state_records
from terrarium_core.log.summary import Summary
from terrarium_core.runs import remote
from terrarium_core.runs.episode import Episode, play_episode
from terrarium_core.runs.launch import create_run, reopen_run
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import run_blocking
from terrarium_core.runs.verify import Verification
from terrarium_core.runs.verify import verify as verify_run
from terrarium_tui.text.listing import listed_runs

ConfigLike = str | Path | dict[str, Any]
"""A path, a bundled name, or the config itself."""

RunLike = str | Path | Summary
"""An id, a unique prefix, ``last``, a path, or what another call returned."""

PlanLike = str | Path | list[dict[str, Any]]
Folder = str | Path | None


def run_path(run: RunLike, runs_dir: Folder = None) -> Path:
    return Path(run.path) if isinstance(run, Summary) else Library(runs_dir).find(run)


def read_config(config: ConfigLike) -> ConfigSource:
    if isinstance(config, dict):
        return source_from_data(plain_data(config, "config"))
    return load_config(config)


def load(
    config: ConfigLike,
    overrides: Overrides = (),
    *,
    provider: str | None = None,
    model: str | None = None,
    plan: PlanLike | None = None,
) -> Scenario:
    """Check a config and build its world, once, for any number of runs or episodes."""
    source = read_config(config).override(overrides, provider=provider, model=model)
    return prepare(source, plan)


def run(
    config: ConfigLike | Scenario,
    overrides: Overrides = (),
    *,
    provider: str | None = None,
    model: str | None = None,
    plan: PlanLike | None = None,
    detach: bool = False,
    runs_dir: Folder = None,
) -> Summary:
    """Play and store a run. A failed run is returned too, with its ``status`` and ``reason``."""
    if not isinstance(config, Scenario):
        config = load(config, overrides, provider=provider, model=model)
    elif overrides or provider or model:
        raise TypeError("a loaded scenario is fixed; give overrides, provider and model to load()")
    refuse_sweep_only(config.source)
    owned = create_run(_planned(config, plan), Library(runs_dir))
    return show(owned.detach()) if detach else owned.play()


def episode(config: ConfigLike | Scenario, plan: PlanLike | None = None) -> Episode:
    """Play a run in memory, and store nothing."""
    scenario = _planned(config if isinstance(config, Scenario) else load(config), plan)
    if scenario.setup.mode == "turns":
        check_scenario(scenario)
    return run_blocking(play_episode(scenario))


def _planned(scenario: Scenario, plan: PlanLike | None) -> Scenario:
    if plan is None:
        return scenario
    steps = read_plan(plan, scenario.setup.agents)
    return scenario.with_plan(steps)


def resume(
    run: RunLike,
    overrides: dict[str, Any] | Sequence[str] = (),
    *,
    trust: bool = False,
    runs_dir: Folder = None,
) -> Summary:
    path = run_path(run, runs_dir)
    summary = remote.carry_on(path, overrides, wait=True)
    return summary or reopen_run(path, overrides, trust=trust).play()


def pause(run: RunLike, *, runs_dir: Folder = None) -> Summary:
    return remote.tell(run_path(run, runs_dir), "pause")


def step(run: RunLike, *, runs_dir: Folder = None) -> Summary:
    return remote.tell(run_path(run, runs_dir), "step")


def stop(run: RunLike, *, runs_dir: Folder = None) -> Summary:
    return remote.tell(run_path(run, runs_dir), "stop")


def ls(
    where: str = "", *, sort: str | None = None, archived: bool = False, runs_dir: Folder = None
) -> list[Summary]:
    """The runs that fit a filter, newest first unless ``sort`` names a field."""
    runs = Library(runs_dir).listing().runs
    return [each.run for each in listed_runs(runs, where, sort, archived=archived)]


def show(run: RunLike, *, runs_dir: Folder = None) -> Summary:
    with RunReader(run_path(run, runs_dir)) as reader:
        return reader.summary()


def events(
    run: RunLike,
    *,
    kinds: Sequence[str] = (),
    agent: str | None = None,
    prompts: bool = False,
    runs_dir: Folder = None,
) -> list[dict[str, Any]]:
    with RunReader(run_path(run, runs_dir)) as reader:
        kinds = [kinds] if isinstance(kinds, str) else kinds
        return list(event_records(reader, kinds, agent, prompts=prompts))


def state(run: RunLike, at: int | None = None, *, runs_dir: Folder = None) -> dict[str, list[Row]]:
    with RunReader(run_path(run, runs_dir)) as reader:
        return state_records(reader, at)


def verify(run: RunLike, *, trust: bool = False, runs_dir: Folder = None) -> Verification:
    with RunReader(run_path(run, runs_dir)) as reader:
        return run_blocking(verify_run(reader, trust=trust))
