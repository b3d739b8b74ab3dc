"""A pattern over 2,000 real transcripts, side by side with Inspect Scout.

The transcripts are tau-bench's 200 of GPT-4o in its airline domain, ten times over. Give their
file, ``gpt-4o-airline.json`` in that repository's ``historical_trajectories``, gzipped or not.
"""

from __future__ import annotations

import argparse
import gzip
import json
from collections.abc import Iterator
from pathlib import Path

from harness import HERE, LAB, Cost, measure, median_cost, peer_environment, print_table, scratch

PATTERN = r"transfer\w* .{0,30}human"


def write_copies(source: Path, copies: int) -> int:
    """Each copy is a further set of trials, so that neither side takes it for a duplicate."""
    data = source.read_bytes()
    runs = json.loads(gzip.decompress(data) if source.suffix == ".gz" else data)
    trials = 1 + max(run["trial"] for run in runs)
    with Path("copies.jsonl").open("w") as file:
        for copy in range(copies):
            for run in runs:
                print(json.dumps(run | {"trial": run["trial"] + copy * trials}), file=file)
    return len(runs) * copies


def row(work: str, cost: Cost, peer: Cost | None = None) -> tuple[str, ...]:
    ratio = f"{peer.wall / cost.wall:.1f}x" if peer else ""
    return work, f"{cost.wall:.2f}", f"{cost.cpu:.2f}", f"{cost.megabytes:.0f}", ratio


def rows(source: Path, copies: int, times: int) -> Iterator[tuple[str, ...]]:
    total = write_copies(source, copies)
    python = peer_environment("inspect-scout", "inspect-scout", "openai") / "python"
    measure(python, HERE / "peer_scout.py", "import", "copies.jsonl", "scout")
    peer = median_cost(python, HERE / "peer_scout.py", "match", PATTERN, "scout", times=times)
    assert int(peer.output) == total
    yield row(f"Inspect Scout, {total:,} transcripts", peer)
    measure(LAB, "import", "copies.jsonl")
    command = (LAB, "scan", "--match", PATTERN, "--json")
    for work, cost in (
        ("`scan --match`", median_cost(*command, times=times)),
        ("The same with `--name`, which writes to every run", measure(*command, "--name", "human")),
        ("That again, with nothing new to write", measure(*command, "--name", "human")),
    ):
        assert json.loads(cost.output)["scanned"] == total
        yield row(work, cost, peer)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--times", type=int, default=3, help="Take the median of this many.")
    args = parser.parse_args()
    transcripts = args.transcripts.absolute()
    with scratch():
        header = ("Work", "Seconds", "CPU seconds", "Peak MB", "Against the peer")
        print_table(header, rows(transcripts, args.copies, args.times))
