"""Kills at random moments, many viewers, memory over a long run, and input past the limits."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import json
import random
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from harness import LAB, measure, print_table, scratch, stub_server, stub_stats
from tui import Terminal

from terrarium_core.runs.library import Library
from terrarium_core.runs.remote import wait_for
from terrarium_tui import api
from terrarium_tui.ui.app import LabApp

KILLS_OF_RUNS, KILLS_OF_SWEEPS = 150, 50
CONCURRENCY = 4
VIEWERS = 10
REFUSAL_MEGABYTES = 256
LONG_RUN_ITERATIONS = 500


def write_config(name: str, agents: int, llm: dict[str, object], **simulation: object) -> str:
    config = {
        "simulation": {"max_planning_rounds": 3, "concurrency": CONCURRENCY, **simulation},
        "environment": {"name": "jira_ticket"},
        "communication_network": {"topology": "path", "num_agents": agents},
        "llm": llm,
    }
    Path(name).write_text(json.dumps(config))
    return name


def kill_during(command: list[str], url: str, rng: random.Random) -> bool:
    """Kill it and its children at a random moment; false if it had ended by then."""
    before = stub_stats(url)["requests"]
    child = psutil.Popen([LAB, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    # Starting up takes longer than the work, so most kills wait for the first new request.
    if rng.random() < 0.75:
        while child.poll() is None and stub_stats(url)["requests"] == before:
            time.sleep(0.05)
    with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
        assert child.wait(rng.uniform(0, 0.6)) == 0, f"{command} failed"
        return False
    for process in [*child.children(recursive=True), child]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    child.wait()
    return True


def killed_runs(url: str, llm: dict[str, object], rng: random.Random) -> tuple[str, ...]:
    config = write_config("kills.yaml", 12, llm)
    whole = api.run(config, runs_dir="whole")
    kills = runs = repeated = 0
    while kills < KILLS_OF_RUNS:
        runs += 1
        folder, killed = f"killed-{runs}", 0
        stub_stats(url, reset=True)
        while not (found := api.ls(runs_dir=folder)) or found[0].status != "finished":
            command = ["resume", "last"] if found else ["run", config]
            killed += kill_during([*command, "--runs-dir", folder], url, rng)
        extra = stub_stats(url)["requests"] - whole.model_calls
        assert (found[0].digest, found[0].model_calls) == (whole.digest, whole.model_calls)
        assert api.verify(found[0]).ok
        assert extra <= killed * CONCURRENCY
        kills, repeated = kills + killed, repeated + extra
    result = f"{runs} of {runs} digests match; {repeated / kills:.1f} calls repeated a kill"
    return f"{kills} kills of runs and resumes", result, f"all match; at most {CONCURRENCY}"


def killed_sweeps(url: str, llm: dict[str, object], rng: random.Random) -> tuple[str, ...]:
    sweep = ["sweep", write_config("grid.yaml", 3, llm), "--set", "experiment.seeds=8"]
    sweep += ["--concurrency", str(CONCURRENCY)]
    measure(LAB, *sweep, "--runs-dir", "whole-sweep")
    whole = {run.id: run.digest for run in api.ls(runs_dir="whole-sweep")}
    kills = sweeps = 0
    while kills < KILLS_OF_SWEEPS:
        sweeps += 1
        stub_stats(url, reset=True)
        while kill_during([*sweep, "--runs-dir", f"sweep-{sweeps}"], url, rng):
            kills += 1
        assert {run.id: run.digest for run in api.ls(runs_dir=f"sweep-{sweeps}")} == whole
    return (
        f"{kills} kills of sweeps",
        f"{sweeps * len(whole)} of {sweeps * len(whole)} digests match",
        "all match",
    )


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
    rng = random.Random(0)
    with stub_server(0.05) as url:
        llm: dict[str, object] = {
            "provider": "openai",
            "openai": {"model": "stub", "base_url": url},
        }
        yield many_viewers(llm)
        yield killed_runs(url, llm, rng)
        yield killed_sweeps(url, llm, rng)
    yield from refusals()


if __name__ == "__main__":
    with scratch():
        print_table(("Trial", "Result", "Target"), rows())
