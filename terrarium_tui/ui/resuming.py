"""Resuming a run from the lab."""

from __future__ import annotations

from pathlib import Path

from terrarium_tui.ui.app import LabApp
from terrarium_tui.ui.consent import with_consent


async def resume_run(lab: LabApp, path: Path) -> bool:
    """Call it from a worker. It asks before resuming someone else's run; false means declined."""
    from terrarium_core.runs.launch import reopen_run
    from terrarium_core.runs.remote import carry_on

    def resume(trust: bool) -> bool:
        if carry_on(path, wait=False) is None:
            reopen_run(path, trust=trust).detach()
        return True

    return bool(await with_consent(lab, "Resume", resume))
