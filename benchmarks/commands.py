"""Every command, as a whole process, on a usual run and on one ten times the size."""

from __future__ import annotations

import json
from collections.abc import Iterator

from harness import LAB, measure, print_table, scratch

WORLD = "meeting_scheduling"
SIZES = (8, 80)


def timings(agents: int) -> Iterator[tuple[str, float]]:
    config = [WORLD, "--set", f"environment.num_meetings={agents}", "--set"]
    config += [f"communication_network={{topology: barabasi_albert, m: 2, num_agents: {agents}}}"]
    first = measure(LAB, "run", *config, "--set", "seed=11", "--json")
    run = json.loads(first.output)
    middle = str(run["events"] // 2)
    yield "run", first.wall
    commands = [
        ["validate", *config],
        ["instance", *config],
        ["check-world", *config],
        ["show", run["id"]],
        ["events", run["id"]],
        ["events", run["id"], "--prompts"],
        ["state", run["id"], "--at", middle],
        ["verify", run["id"]],
        ["fork", run["id"], "--at", middle],
        ["diff", run["id"], "last"],
        ["report", run["id"]],
        ["export", run["id"], "--table", "events"],
        ["sweep", *config, "--set", "experiment={seeds: 4}"],
        ["ls"],
    ]
    for words in commands:
        yield words[0] + " --prompts" * ("--prompts" in words), measure(LAB, *words).wall


if __name__ == "__main__":
    with scratch():
        usual, large = (dict(timings(agents)) for agents in SIZES)
    header = ("Command", *(f"{agents} agents" for agents in SIZES))
    print_table(header, ((f"`{n}`", f"{usual[n]:.2f} s", f"{large[n]:.2f} s") for n in usual))
