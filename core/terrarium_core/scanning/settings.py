"""What a scan may spend, and the one judge of all its runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from terrarium_core.config.documents import dotted
from terrarium_core.config.llm import Llm, with_model
from terrarium_core.config.loading import ConfigSource, Overrides, merged, source_from_data
from terrarium_core.config.scans import Scan
from terrarium_core.engine.prepare import check_judge
from terrarium_core.engine.roles import agent_roles
from terrarium_core.engine.scenario import Revision
from terrarium_core.errors import InputError
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.models.base import make_model
from terrarium_core.models.local import ONLY_CLAIMS, Local
from terrarium_core.runs.private import require_whole, whole_setup
from terrarium_core.runs.trust import require_trust
from terrarium_core.world.base import World

_SETTABLE = (("judge",), ("simulation", "budget"), ("simulation", "concurrency"))
_NAME_ONE = "name one with --provider and --model"


def scan_settings(overrides: Overrides, provider: str | None) -> ConfigSource:
    """A config that has only what a scan reads, so that it is checked like any other."""
    source = source_from_data({"environment": {"name": "scan"}}, "scan").override(overrides)
    source = source.override({"judge.provider": provider}) if provider else source
    source.allow_only(_SETTABLE, f"a scan takes only {', '.join(map(dotted, _SETTABLE))}")
    return source


def chosen_judge(
    source: ConfigSource,
    scans: Iterable[Scan],
    runs: Sequence[Summary],
    *,
    model: str | None,
    of_a_sweep: bool,
    trust: bool,
) -> Llm:
    """The judge that the settings name. With no provider there, they change the runs' own."""
    judge = source.data.get("judge") or {}
    if isinstance(judge, dict):
        if not judge.get("provider"):
            judge = merged(_stored_judge(runs, of_a_sweep, trust), judge)
        judge = with_model(judge, model) if model else judge
    source = source.override({"judge": judge})
    llm = source.config.judge
    assert llm is not None
    check_judge(source, llm, World(None, 0))
    made = make_model(llm)
    if isinstance(made, Local) and any(scan.ask for scan in scans):
        raise InputError(f"{ONLY_CLAIMS}, or use --claim")
    if source.config.simulation.budget.cost is not None:
        with source.locating("judge"):
            made.check_priced()
    return llm


def _stored_judge(runs: Sequence[Summary], of_a_sweep: bool, trust: bool) -> dict[str, Any]:
    """A sweep's first, or that of the oldest run, so that new runs do not change it."""
    played = [run for run in runs if not run.is_imported]
    players = {run.model_asked for run in played if run.model_calls}
    if len(players) > 1 and not of_a_sweep:
        raise InputError(f"several models played these runs, and a scan has one judge; {_NAME_ONE}")
    for summary in played if of_a_sweep else sorted(played, key=lambda run: run.created):
        with RunReader(Path(summary.path)) as run:
            if not summary.model_calls and not run.setup.configs[-1].get("judge"):
                continue
            if not trust:
                require_trust(run)
            setup = whole_setup(run)
            source = source_from_data(setup.configs[-1], str(run.path))
            roles = agent_roles(source, setup.agents, None)
            if (llm := Revision(source, roles).judge) is not None:
                require_whole(setup, run.last_seq())
                return llm.model_dump(exclude_unset=True, exclude={"external_mcp_servers"})
    raise InputError(f"this scan needs a judge, and these runs name no model; {_NAME_ONE}")
