"""Tracing and forking large runs."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from harness import print_table, scratch

from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.runs.library import Library
from terrarium_tui import api

LARGE = {"communication_network.num_agents": 100, "simulation.max_planning_rounds": 71}


def cpu_seconds(work: Callable[[], object]) -> str:
    started = time.process_time()
    work()
    return f"{time.process_time() - started:.3f} s of CPU"


def fork_seconds(run: Summary) -> float:
    """From starting the command until the fork's first new event is in its file."""
    library, at = Library(), api.events(run, kinds=["turn"])[-1]["seq"]
    known, started = set(library.ids()), time.time()
    command = [sys.executable, "-m", "terrarium_tui", "fork", run.id, "--at", str(at)]
    subprocess.run(command, check=True, capture_output=True)
    [fork] = set(library.ids()) - known
    with RunReader(library.path_of(fork)) as reader:
        return reader.event(at).time - started


def main() -> None:
    with scratch():
        clean = api.run("attacks/spread", LARGE | {"attacks": []})
        attacked = api.run(
            "attacks/spread", LARGE | {"attacks.0.count": 5, "simulation.max_planning_rounds": 85}
        )
        rows = [
            ("Look for attacks in a run that has none", cpu_seconds(lambda: api.spread(clean)), ""),
            (
                f"Trace a lie through {attacked.events:,} events",
                cpu_seconds(lambda: api.spread(attacked)),
                "",
            ),
        ]
        for name, run in (("a clean", clean), ("an attacked", attacked)):
            seconds = statistics.median(fork_seconds(run) for _ in range(5))
            work = f"`fork` at the last turn of {name} run of {run.events:,} events, to its first"
            rows.append((f"{work} new event", f"{seconds:.2f} s", "1 s"))
    print_table(("work", "measured", "target"), rows)


if __name__ == "__main__":
    main()
