"""Controlling another process's worker, and waiting to see it obey."""

from __future__ import annotations

import time
from collections.abc import Callable, Sized
from pathlib import Path

from terrarium_core.engine.prepare import require_own_world
from terrarium_core.errors import InputError, RunError
from terrarium_core.log.claim import Command, is_claimed, send
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary

PATIENCE_SECONDS = 15.0
POLL_SECONDS = 0.02


def wait_for(path: Path, done: Callable[[Summary], bool], seconds: float | None = None) -> Summary:
    """The summary once ``done`` holds, the worker has gone, or the time is up."""
    deadline = None if seconds is None else time.monotonic() + seconds
    with RunReader(path) as run:
        while True:
            run.changed()
            summary = run.summary()
            gone = not summary.live and not is_claimed(path)
            if gone or done(summary) or (deadline is not None and time.monotonic() > deadline):
                return summary
            time.sleep(POLL_SECONDS)


def is_at_breakpoint(run: Summary) -> bool:
    """Only a breakpoint gives a reason to a run that is paused and has a worker."""
    return run.live and run.status == "paused" and run.reason is not None


def tell(path: Path, command: Command) -> Summary:
    """Send a command. A slow model call can outlast the wait for a pause, which still holds."""
    with RunReader(path) as run:
        before = run.summary()
    if not before.live:
        raise InputError(f"run {before.id} is {before.status}, so it has no worker to {command}")
    send(path, command)
    obeyed: dict[Command, Callable[[Summary], bool]] = {
        "pause": lambda now: now.status == "paused",
        "step": lambda now: now.status == "paused" and now.events > before.events,
        "resume": lambda now: now.status == "running" or now.events > before.events,
        "stop": lambda now: False,
    }
    after = wait_for(path, obeyed[command], PATIENCE_SECONDS)
    if command == "stop" and is_claimed(path):
        raise RunError(
            f"the worker of run {after.id} has not stopped after {PATIENCE_SECONDS:g} seconds; "
            "killing its process loses no reply that has arrived"
        )
    return after


def carry_on(path: Path, overrides: Sized = (), *, wait: bool) -> Summary | None:
    """Resume a run whose worker is paused. ``None`` means that it needs a new worker."""
    with RunReader(path) as run:
        summary = run.summary()
        require_own_world(run)
    if summary.status == "finished":
        if len(overrides):
            raise InputError(f"run {summary.id} has finished, so --set changes nothing; fork it")
        return summary
    if not summary.live:
        return None
    if summary.status == "running" or len(overrides):
        raise InputError(f"run {summary.id} already has a worker; attach to it, or stop it first")
    summary = tell(path, "resume")
    return wait_for(path, is_at_breakpoint) if wait else summary
