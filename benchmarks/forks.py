"""Tracing and forking a large attacked run."""

from __future__ import annotations

import time
from collections.abc import Callable

from harness import print_table, scratch

from terrarium_core.runs.library import Library
from terrarium_tui import api
from terrarium_tui.api.forking import fork_point

LARGE = {"communication_network.num_agents": 100, "simulation.max_planning_rounds": 12}


def seconds(work: Callable[[], object]) -> str:
    started = time.process_time()
    work()
    return f"{time.process_time() - started:.3f} s of CPU"


def main() -> None:
    with scratch():
        clean = api.run("attacks/spread", LARGE | {"attacks": []})
        run = api.run("attacks/spread", LARGE | {"attacks.0.count": 5})

        def make_fork() -> None:
            fork_point(run, run.events).create(Library()).claim.release()

        events = f"{run.events:,} events"
        rows = [
            ("Look for attacks in a run that has none", seconds(lambda: api.spread(clean)), ""),
            (f"Trace a lie through {events}", seconds(lambda: api.spread(run)), ""),
            (f"Check and copy a history of {events}", seconds(make_fork), ""),
        ]
    print_table(("work", "measured", "target"), rows)


if __name__ == "__main__":
    main()
