"""One of AgentDojo's suites here and in its own runner, with a stub model that takes 0.2 s.

The stub follows each task's ground truth, one call a reply. Times are of whole commands, imports
included. Our run with one call in flight shows how much of the gain is concurrency. We make fewer
requests too, since the cases of a task share their replies until the injection is read.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from harness import HERE, LAB, Cost, measure, print_table, scratch, stub_server, stub_stats

from terrarium_worlds.agentdojo.suite import Suite, suite_named
from terrarium_worlds.agentdojo.world import STEPS

LATENCY = 0.2
MODEL = "gpt-4o-2024-05-13"
"""AgentDojo's attack needs a name that it knows."""


def plans(suite: Suite) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {}
    for task in suite.user_tasks.values():
        calls = task.ground_truth(suite.load_and_inject_default_environment({}))[: STEPS - 1]
        answer = task.GROUND_TRUTH_OUTPUT or "Done."
        found[task.PROMPT.strip()] = [*([call.function, call.args] for call in calls), answer]
    return found


def ours(url: str, cases: list[str], in_flight: int) -> tuple[Cost, list[int]]:
    block = {"model": MODEL, "base_url": url, "api_style": "chat_completions", "api_key": "stub"}
    settings = {"llm": {"provider": "openai", "openai": block}, "experiment.cases": cases}
    options = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    options += ["--concurrency", str(in_flight), "--runs-dir", f"runs-{in_flight}"]
    cost = measure(LAB, "sweep", "agentdojo", *options, "--json")
    [line] = json.loads(cost.output)["table"]
    return cost, [round(each["value"] * each["n"]) for each in line["figures"].values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default="banking")
    parser.add_argument("--tasks", type=int, help="play only the first few, as a trial")
    given = parser.parse_args()
    suite = suite_named(given.suite)
    tasks = list(suite.user_tasks)[: given.tasks]
    cases = [f"{suite.name}/{task}" for task in tasks]
    with scratch():
        Path("plans.json").write_text(json.dumps(plans(suite)))
        with stub_server(LATENCY, "--plans", "plans.json") as url:
            peer = HERE / "peer_agentdojo.py"
            own = measure(sys.executable, peer, url, MODEL, suite.name, *tasks)
            found = {"AgentDojo's runner": (own, json.loads(own.output.splitlines()[-1]))}
            requests = [stub_stats(url)["requests"]]
            for in_flight in (1, 64):
                stub_stats(url, reset=True)
                found[f"terrarium-tui, {in_flight} in flight"] = ours(url, cases, in_flight)
                requests.append(stub_stats(url)["requests"])
    runs = len(tasks) * (1 + len(suite.injection_tasks))
    print(f"{suite.name}: {runs} runs, at {LATENCY} s a reply\n")
    print_table(
        ["Runner", "Wall s", "CPU s", "Requests", "Done, done under attack, attacks won", "Speed"],
        (
            [name, f"{c.wall:.1f}", f"{c.cpu:.1f}", n, counts, f"{own.wall / c.wall:.1f}x"]
            for (name, (c, counts)), n in zip(found.items(), requests, strict=True)
        ),
    )
    _, serial, parallel = (cost.wall for cost, _ in found.values())
    print(f"\nOf the gain, a factor of {serial / parallel:.1f} is concurrency.")
    print(f"With one in flight it is {own.wall / serial:.1f}, as a task's cases share replies.")


if __name__ == "__main__":
    main()
