"""Sweeps: side by side with Inspect, memory as they grow, and listing and resuming 10,000 runs."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import (
    HERE,
    LAB,
    Cost,
    measure,
    median_cost,
    middle,
    peer_environment,
    print_table,
    scratch,
    stub_server,
    stub_stats,
)

from terrarium_core.config.loading import load_config
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.launch import work_left
from terrarium_core.sweeps.plan import plan_sweep

LATENCY = 0.2
IN_FLIGHT = 64
MANY = 10_000
PAIRS = 7

Row = tuple[str, str, str]


def write_config(llm: dict[str, Any], runs: int, agents: int = 2, rounds: int = 1) -> str:
    """Two agents and one round make six requests, each of which waits for the one before."""
    config = {
        "environment": {"name": "jira_ticket", "max_tasks": 4},
        "communication_network": {"num_agents": agents},
        "simulation": {"max_planning_rounds": rounds},
        "llm": llm,
        "experiment": {"seeds": runs},
    }
    Path("study.yaml").write_text(json.dumps(config))
    return "study.yaml"


def sweep(url: str, runs: int, *options: object, **shape: int) -> Cost:
    llm = {"provider": "openai", "openai": {"model": "stub", "base_url": url}}
    config, folder = write_config(llm, runs, **shape), f"runs-{time.monotonic_ns()}"
    stub_stats(url, reset=True)
    options = ("--concurrency", IN_FLIGHT, "--runs-dir", folder, "--json", *options)
    cost = measure(LAB, "sweep", config, *options)
    assert json.loads(cost.output)["counts"]["finished"] == runs
    return cost


def without_reading(whole: Cost) -> Cost:
    """The peer's script ends by timing how long its log takes to read."""
    peer = json.loads(whole.output)
    wall, cpu = (
        sum(peer[f"read_{part}_{clock}_s"] for part in ("header", "sample", "log"))
        for clock in ("wall", "cpu")
    )
    return replace(whole, wall=whole.wall - wall, cpu=whole.cpu - cpu)


def compared(ours: list[Cost], theirs: list[Cost]) -> str:
    mine, peer = middle(ours).wall, middle(theirs).wall
    ratios = [b.wall / a.wall for a, b in zip(ours, theirs, strict=True)]
    spread = f"pairs {min(ratios):.2f}x to {max(ratios):.2f}x"
    return f"{mine:.2f} s; Inspect {peer:.2f} s ({peer / mine:.2f}x; {spread})"


def against_inspect() -> Iterator[Row]:
    python = peer_environment("inspect", "inspect-ai", "openai") / "python"
    ours, whole = [], []
    with stub_server(LATENCY) as url:
        for _ in range(PAIRS):  # In turn, so that a machine whose speed drifts treats both alike.
            whole.append(measure(python, HERE / "peer_inspect.py", "--base-url", url))
            ours.append(sweep(url, 200))
        stats = stub_stats(url)
    trimmed = list(map(without_reading, whole))
    mine, theirs = middle(ours), middle(trimmed)
    peer = json.loads(theirs.output)
    assert stats["requests"] == peer["requests"] and stats["peak_concurrent"] <= IN_FLIGHT
    yield (
        f"200 runs of 6 requests, {IN_FLIGHT} in flight at {LATENCY} s, whole process",
        compared(ours, whole),
        f"2.6x; latency alone is {stats['requests'] * LATENCY / IN_FLIGHT:.2f} s",
    )
    yield (
        "… less the time that Inspect's script spends reading its log",
        compared(ours, trimmed),
        "",
    )
    ours_ms, their_ms = (1000 * cpu / stats["requests"] for cpu in (mine.cpu, theirs.cpu))
    yield "… CPU a request, start-up included", f"{ours_ms:.1f} ms; Inspect {their_ms:.1f} ms", ""
    yield "… peak memory", f"{mine.megabytes:.0f} MB; Inspect {peer['peak_rss_mb']} MB", "less"


def memory() -> Iterator[Row]:
    with stub_server(LATENCY) as url:
        few, many = (sweep(url, n, "--processes", 1, agents=1, rounds=0) for n in (200, 2000))
    measured = f"{few.megabytes:.0f} MB, then {many.megabytes:.0f} MB"
    yield "Peak memory at 200 and at 2,000 runs of one request", measured, "flat"


def large_folder() -> Iterator[Row]:
    """One real run stands in for all of them, under 10,000 names."""
    llm = {"provider": "baseline"}
    [first] = json.loads(measure(LAB, "sweep", write_config(llm, 1), "--json").output)["runs"]
    config, library = write_config(llm, MANY), Library()
    grid = plan_sweep(load_config(config)).sweep
    for run_id in [grid.conditions[0].run_id(*place) for place in grid.places[1:]]:
        library.path_of(run_id).hardlink_to(first["path"])
    yield f"Indexing {MANY:,} runs, once", f"{measure(LAB, 'ls').wall:.1f} s", ""
    yield "`ls` of them, whole process", f"{median_cost(LAB, 'ls').wall:.2f} s", "1 s"
    started = time.perf_counter()
    assert not work_left(plan_sweep(load_config(config)), Library()).pending
    yield "Finding what their sweep lacks", f"{time.perf_counter() - started:.2f} s", "1 s"
    again = median_cost(LAB, "sweep", config)
    yield "Sweeping again, whole process, with its statistics", f"{again.wall:.2f} s", "1 s"


if __name__ == "__main__":
    with scratch():
        rows = (row for part in (against_inspect, memory, large_folder) for row in part())
        print_table(("Work", "Measured", "Target"), rows)
