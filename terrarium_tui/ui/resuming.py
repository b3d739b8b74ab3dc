"""Resuming a run from the lab."""

from __future__ import annotations

import asyncio
from pathlib import Path

from terrarium_tui.ui.app import LabApp
from terrarium_tui.ui.dialogs import Confirm


async def resume_run(lab: LabApp, path: Path) -> bool:
    """Call it from a worker. It asks before resuming someone else's run; false means declined."""
    from terrarium_core.runs.launch import reopen_run
    from terrarium_core.runs.remote import carry_on
    from terrarium_core.runs.trust import Untrusted

    def resume(trust: bool) -> None:
        if carry_on(path, wait=False) is None:
            reopen_run(path, trust=trust).detach()

    try:
        await asyncio.to_thread(resume, False)
    except Untrusted as untrusted:
        question = "Its config would use:\n\n" + "\n".join(untrusted.reaches)
        if not await lab.push_screen_wait(Confirm("Resume a run made elsewhere?", question)):
            return False
        await asyncio.to_thread(resume, True)
    return True
