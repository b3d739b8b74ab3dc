"""Measuring stored runs again."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from pathlib import Path

from terrarium_core.config.loading import Overrides
from terrarium_core.errors import InputError
from terrarium_core.log.summary import Summary
from terrarium_core.runs.loops import play_blocking
from terrarium_tui.api.runs import Folder
from terrarium_tui.api.sharing import Subject, runs_of

RUNS_AT_ONCE = 16


def grade(
    subject: Subject,
    overrides: Overrides = (),
    *,
    config: str | Path | None = None,
    trust: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
    runs_dir: Folder = None,
) -> list[Summary]:
    """Measure runs by today's criteria and judge. One that has not ended is given back as it is."""
    from terrarium_core.runs.grading import Grading, can_be_graded

    runs = runs_of(subject, runs_dir)
    ended = [Path(run.path) for run in runs if can_be_graded(Path(run.path))]
    if not ended:
        raise InputError(
            "only finished runs can be graded, and not imported ones; resume any other"
        )
    grading, graded = Grading(overrides, config, trust), {}
    for path in ended:  # Every slip and every consent comes before the first write.
        grading.scenario(path)

    async def grade_some(paths: list[Path]) -> None:
        for path in paths:
            graded[str(path)] = await grading.grade(path)
            if on_progress is not None:
                on_progress(len(graded), len(ended))

    async def grade_all() -> None:
        lanes = [
            asyncio.create_task(grade_some(ended[n::RUNS_AT_ONCE])) for n in range(RUNS_AT_ONCE)
        ]
        try:
            await asyncio.gather(*lanes)
        finally:
            for lane in lanes:
                lane.cancel()
            await asyncio.gather(*lanes, return_exceptions=True)
            await grading.pool.close()

    play_blocking(grade_all())
    return [graded.get(run.path, run) for run in runs]
