"""One Jira workload, side by side with terrarium-agents 0.2.1, against the stub server."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import (
    HERE,
    LAB,
    Cost,
    jira_config,
    measure,
    median_cost,
    peer_environment,
    print_table,
    scratch,
    stub_server,
    stub_stats,
)

LATENCY = 0.2


def peer(url: str, agents: int, topology: str) -> tuple[Cost, dict[str, Any]]:
    python = peer_environment("terrarium-agents", "terrarium-agents[openai,science,plots]==0.2.1")
    options = ["--agents", agents, "--topology", topology, "--base-url", url, "--no-compaction"]
    cost = measure(python / "python", HERE / "peer_terrarium.py", *options)
    return cost, json.loads(cost.output)


def ours(
    url: str, agents: int, topology: str, protocol: str = "sequential"
) -> tuple[Cost, dict[str, Any]]:
    config = jira_config(url, agents, topology, protocol)
    config["simulation"]["seed"] = 42
    config["environment"]["public_choices"] = True
    config["llm"]["openai"]["params"] = {"max_tokens": 1024}
    Path("jira.yaml").write_text(json.dumps(config))
    stub_stats(url, reset=True)
    cost = measure(LAB, "run", "jira.yaml", "--json")
    return cost, stub_stats(url) | {
        "log_bytes": Path(json.loads(cost.output)["path"]).stat().st_size
    }


def versus(work: str, theirs: float, mine: float, unit: str, target: str) -> tuple[str, ...]:
    return work, f"{theirs:,.3g} {unit}", f"{mine:,.3g} {unit}", f"{theirs / mine:.1f}x", target


def side_by_side(url: str, agents: int, topology: str) -> tuple[Cost, Any, Cost, Any]:
    (theirs, their_stats), (mine, my_stats) = (
        peer(url, agents, topology),
        ours(url, agents, topology),
    )
    assert their_stats["requests"] == my_stats["requests"], "both must make the same requests"
    return theirs, their_stats, mine, my_stats


def rows() -> Iterator[tuple[str, ...]]:
    with stub_server(LATENCY) as url:
        theirs, _, mine, _ = side_by_side(url, 32, "path")
        yield versus("32 agents on a path, 0.2 s, `sequential`", theirs.wall, mine.wall, "s", "4x")
        mine, _ = ours(url, 32, "path", "simultaneous")
        yield versus(
            "The same, `simultaneous` (another protocol)", theirs.wall, mine.wall, "s", "15x"
        )
        theirs, _, mine, stats = side_by_side(url, 8, "complete")
        floor = stats["requests"] * LATENCY
        target = f"within 10% of {floor:.1f} s: it is {mine.wall / floor - 1:.1%} over"
        yield versus("8 agents, complete graph, 0.2 s", theirs.wall, mine.wall, "s", target)
    with stub_server() as url:
        theirs, their_stats, mine, stats = side_by_side(url, 64, "complete")
        yield versus("64 agents, complete graph, no latency: CPU", theirs.cpu, mine.cpu, "s", "5x")
        for work, key, unit, target in (
            ("… prompt characters that miss a prefix cache", "uncached_chars", "million", "4x"),
            ("… bytes on disk", "log_bytes", "MB", "5x"),
        ):
            yield versus(work, their_stats[key] / 1e6, stats[key] / 1e6, unit, target)
        yield versus("… peak memory", theirs.megabytes, mine.megabytes, "MB", "120 MB")
    inspect = median_cost(peer_environment("inspect", "inspect-ai", "openai") / "inspect", "--help")
    for words in ("--help", "ls"):
        mine = median_cost(LAB, words, times=7)
        yield versus(f"`{words}`, against `inspect --help`", inspect.wall, mine.wall, "s", "0.25 s")


if __name__ == "__main__":
    with scratch():
        print_table(("Work", "Peer", "terrarium-tui", "Ratio", "Target"), rows())
