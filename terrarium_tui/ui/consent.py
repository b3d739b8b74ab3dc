"""Asking before someone else's run may start programs or open connections."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from textual.app import App

from terrarium_tui.ui.dialogs import Confirm

T = TypeVar("T")


async def with_consent(app: App[Any], verb: str, action: Callable[[bool], T]) -> T | None:
    """Run ``action(trust)`` in a thread. Call it from a worker; ``None`` means declined."""
    from terrarium_core.runs.trust import Untrusted

    try:
        return await asyncio.to_thread(action, False)
    except Untrusted as untrusted:
        question = "Its config would use:\n\n" + "\n".join(untrusted.reaches)
    if not await app.push_screen_wait(Confirm(f"{verb} a run made elsewhere?", question)):
        return None
    return await asyncio.to_thread(action, True)


async def resume_run(app: App[Any], path: Path) -> bool:
    """Resume a run, asking first if it is someone else's. False means declined."""
    from terrarium_core.runs.launch import reopen_run
    from terrarium_core.runs.remote import carry_on

    def resume(trust: bool) -> bool:
        if carry_on(path, wait=False) is None:
            reopen_run(path, trust=trust).detach()
        return True

    return bool(await with_consent(app, "Resume", resume))
