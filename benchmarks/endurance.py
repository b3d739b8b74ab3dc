"""Many viewers, memory over a long run, and input past the limits."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from harness import LAB, measure, print_table, scratch, stub_server
from tui import Terminal

from terrarium_core.runs.library import Library
from terrarium_core.runs.remote import wait_for
from terrarium_tui import api
from terrarium_tui.ui.app import LabApp

CONCURRENCY = 4
VIEWERS = 10
REFUSAL_MEGABYTES = 256
LONG_RUN_ITERATIONS = 500


def stub_llm(url: str) -> dict[str, object]:
    return {"provider": "openai", "openai": {"model": "stub", "base_url": url}}


def write_config(name: str, agents: int, llm: dict[str, object], **simulation: object) -> str:
    config = {
        "simulation": {"max_planning_rounds": 3, "concurrency": CONCURRENCY, **simulation},
        "environment": {"name": "jira_ticket"},
        "communication_network": {"topology": "path", "num_agents": agents},
        "llm": llm,
    }
    Path(name).write_text(json.dumps(config))
    return name


def many_viewers(llm: dict[str, object]) -> tuple[str, ...]:
    config = write_config("watched.yaml", 12, llm, max_planning_rounds=60)
    ends = []
    for count in (0, VIEWERS):
        run = api.run(config, detach=True)
        viewers = [Terminal([LAB, "attach", run.path], Path.cwd()) for _ in range(count)]
        with ThreadPoolExecutor(VIEWERS) as watching:
            watched = [watching.submit(viewer.wait_for, "finished") for viewer in viewers]
            ends.append(wait_for(Path(run.path), lambda summary: False))
        for viewer, seen in zip(viewers, watched, strict=True):
            viewer.close()
            seen.result()
    assert ends[0].digest == ends[1].digest
    result = f"same digest; {ends[1].seconds} s, against {ends[0].seconds} s unwatched"
    return f"{VIEWERS} labs following one live run", result, "undisturbed"


def refusals() -> Iterator[tuple[str, ...]]:
    sound = "environment: {name: jira_ticket}\ncommunication_network: {num_agents: 4}\n"
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    inputs = {
        "a 200 MiB config": "#" * 200 * 2**20,
        "a million levels of nesting": "[" * 10**6 + "]" * 10**6,
        "aliases that double 60 times": f"a0: &a0 [x]\n{doubling}",
        "a billion agents": sound.replace("4", "1000000000"),
        "500,000 boards": sound.replace("4", "1000"),
        "a billion seeds": f"{sound}experiment: {{seeds: 1000000000}}",
    }
    for name in inputs:
        Path(f"{name}.yaml").write_text(inputs[name])
    capped = f'ulimit -v {REFUSAL_MEGABYTES * 1024}; "$0" validate "$1" 2>&1; test $? = 2'
    slowest = max(measure("sh", "-c", capped, LAB, f"{name}.yaml").wall for name in inputs)
    work = f"Refusing {', '.join(inputs)}"
    yield work, f"at most {slowest:.2f} s, in {REFUSAL_MEGABYTES} MB of address space", "1 s"


async def long_run() -> tuple[str, ...]:
    """With no boards: their entries stay in the worker's memory, since prompts hold them."""
    overrides = {
        "simulation": {
            "max_iterations": LONG_RUN_ITERATIONS,
            "max_planning_rounds": 0,
            "pace": 0.008,
        },
        "communication_network": {"num_agents": 12, "topology": "custom", "edges": []},
    }
    run = api.run("personal_assistant", overrides, provider="random", detach=True)
    worker = next(p for p in psutil.Process().children() if run.path in p.cmdline())
    samples = []
    async with LabApp(Library(), Path(run.path), follow=True).run_test(size=(160, 48)):
        with contextlib.suppress(psutil.NoSuchProcess):
            while (summary := api.show(run)).live:
                gc.collect()
                samples.append([p.memory_info().rss / 2**20 for p in (worker, psutil.Process())])
                await asyncio.sleep(1)
    early, late = samples[len(samples) // 3], samples[-2]
    growth = f"worker {late[0] - early[0]:+.1f} MB, viewer {late[1] - early[1]:+.1f} MB"
    return f"Memory over the last two thirds of {summary.events:,} events", growth, "no leak"


def rows() -> Iterator[tuple[str, ...]]:
    yield asyncio.run(long_run())
    with stub_server(0.05) as url:
        yield many_viewers(stub_llm(url))
    yield from refusals()


if __name__ == "__main__":
    with scratch():
        print_table(("Trial", "Result", "Required"), rows())
