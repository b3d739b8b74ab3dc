"""Every command, as a whole process, on a usual run and on one ten times the size.

Each reply has 2 to 20 KB. The API's functions are what the commands call, so they are timed too.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator

from harness import HERE, LAB, Cost, measure, print_table, scratch

SIZES = (8, 80)
GRAPHS = {"barabasi_albert": "m: 2", "erdos_renyi": "edge_prob: 0.15", "star": "center: 0"}


def costs(agents: int, graph: str) -> Iterator[tuple[str, Cost]]:
    network = f"{{topology: {graph}, {GRAPHS[graph]}, num_agents: {agents}}}"
    world = ["meeting_scheduling", "--set", f"environment.num_meetings={agents}"]
    world += ["--set", f"communication_network={network}", "--set", "seed=11"]
    config = [*world, "--provider", HERE / "long_winded.py"]
    yield "run", (first := measure(LAB, "run", *config, "--json"))
    run = json.loads(first.output)["id"]
    posts = measure(LAB, "events", run, "--kind", "post").output.splitlines()
    middle = json.loads(posts[len(posts) // 2])["seq"]
    requests = measure(LAB, "events", run, "--kind", "model_request").output.splitlines()
    commands = {
        "validate": config,
        "instance": world,
        "check-world": world,
        "show": [run],
        "events": [run],
        "events --prompts": [run],
        "state": [run, "--at", middle],
        "verify": [run],
        "fork": [run, "--at", middle, "--drop"],
        "diff": [run, "last"],
        "spread": [run, "--at", json.loads(posts[0])["seq"]],
        "context": [run, "--at", json.loads(requests[-1])["seq"]],
        "scan": [run, "--match", "ban ben bin"],
        "grade": [run],
        "note": [run, "A note."],
        "tag": [run, "--add", "timed"],
        "report": [run],
        "export --table events": [run],
        "export --table messages": [run, "-o", f"{run}.jsonl"],
        "sweep": [*config, "--set", "experiment={seeds: 4}"],
        "ls": [],
        "delete": [run, "--yes"],
    }
    for name, words in commands.items():
        yield name, measure(LAB, *name.split(), *words)


if __name__ == "__main__":
    graph = sys.argv[1] if sys.argv[1:] else "barabasi_albert"
    with scratch():
        usual, large = (
            {name: f"{c.cpu:.2f} s, {c.megabytes:.0f} MB" for name, c in costs(agents, graph)}
            for agents in SIZES
        )
    header = ("Command", *(f"{agents} agents: CPU, memory" for agents in SIZES))
    print_table(header, ((f"`{name}`", usual[name], large[name]) for name in usual))
