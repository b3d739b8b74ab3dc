"""From a config to its sweep: what is left to play, and asking before playing it."""

from __future__ import annotations

import asyncio
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual.app import App

from terrarium_core.config.loading import ConfigSource, load_config
from terrarium_core.errors import InputError
from terrarium_core.log.claim import is_claimed
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import Sweep, sweep_path
from terrarium_tui.text.figures import work_text
from terrarium_tui.ui.configs import find_configs
from terrarium_tui.ui.dialogs import Confirm
from terrarium_tui.ui.sweep.changed import KeepOrReplay

if TYPE_CHECKING:
    from terrarium_core.sweeps.conductor import Work
    from terrarium_core.sweeps.reuse import IfChanged


def config_of(sweep: Sweep) -> ConfigSource:
    """A file of the sweep's name may give another grid, as it does without a ``--set``."""
    from terrarium_core.sweeps.plan import plan_sweep

    for entry in find_configs(Path.cwd()):
        if entry.path.stem == sweep.name:
            with contextlib.suppress(InputError):
                if plan_sweep(source := load_config(entry.path)).sweep.id == sweep.id:
                    return source
    raise InputError(
        f"No {sweep.name}.yaml here gives this sweep. "
        "To carry it on, sweep the config that started it, with the same options."
    )


async def offer_sweep(app: App[Any], source: ConfigSource, library: Library) -> Path | None:
    """Start what is missing if the user agrees, and give the sweep's file if there is one."""
    if (work := await _work_left(app, source, Library(library.folder))) is None:
        return None
    path = sweep_path(library, work.plan.sweep.id)
    if not is_claimed(path):
        await _offer(app, library, work, path)
    return path if path.exists() else None


async def _work_left(app: App[Any], source: ConfigSource, library: Library) -> Work | None:
    """If something has changed since models played, the user chooses. Null is no choice."""

    def review(if_changed: IfChanged) -> Work | str:
        from terrarium_core.sweeps.launch import work_left
        from terrarium_core.sweeps.plan import plan_sweep
        from terrarium_core.sweeps.reuse import Changed

        try:
            return work_left(plan_sweep(source), library, if_changed=if_changed)
        except Changed as changed:
            return changed.causes

    found = await asyncio.to_thread(review, "ask")
    if isinstance(found, str):
        if (choice := await app.push_screen_wait(KeepOrReplay(found))) is None:
            return None
        found = await asyncio.to_thread(review, choice)
    assert not isinstance(found, str)
    return found


async def _offer(app: App[Any], library: Library, work: Work, path: Path) -> None:
    from terrarium_core.sweeps.launch import claim_sweep

    if not work.pending:
        await asyncio.to_thread(claim_sweep(work, library).play)
        return
    paid = any(recipe.remote for recipe in work.plan.recipes.values())
    players = "Models play them, which may cost money." if paid else "No model is called."
    question = f"{work_text(work)}.\n\n{players} The sweep goes on if you quit."
    verb = "Carry on" if path.exists() else "Start"
    if await app.push_screen_wait(Confirm(f"{verb} {work.plan.sweep.name}?", question)):
        await asyncio.to_thread(claim_sweep(work, library).detach)
