"""Importing, scanning, grading, reporting and plotting, on many runs and on long replies."""

from __future__ import annotations

import json
import random
import string
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from harness import LAB, measure, print_table, scratch

GRID = {
    "communication_network.topology": ["path", "star", "complete"],
    "communication_network.num_agents": [3, 4, 5, 6],
    "simulation.max_planning_rounds": [1, 2, 4],
}
STUDY = {
    "environment": {"name": "jira_ticket"},
    "attacks": [{"type": "agent_poisoning", "agents": 0, "payload": "It is off.", "shots": 1}],
    "defences": [{"type": "message_limit", "max_chars": 20}],
    "experiment": {"seeds": 5, "twins": True, "vary": GRID},
}
WORK = {
    "2,000 transcripts, each with 4 replies of 2 to 20 KB": [
        "import many.jsonl",
        "scan many --match abc.*ponm",
        "report many",
        "plot many -o many.pdf",
    ],
    "1 transcript with 2,000 such replies": ["import long.json", "report last"],
    "540 rule-based runs in 108 conditions": [
        "sweep study.yaml --processes 1",
        "grade study",
        "report study",
        "plot study -o study.pdf --by round --average topology --average num_agents",
    ],
}


def write_inputs() -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(5000)]

    def chat(replies: int) -> list[dict[str, str]]:
        texts = (" ".join(rng.choices(words, k=rng.randint(300, 3000))) for _ in range(replies))
        pairs = (pair for text in texts for pair in (("user", "Go on."), ("assistant", text)))
        return [{"role": role, "content": text} for role, text in pairs]

    with Path("many.jsonl").open("w") as file:
        for model, task, trial in product("ab", range(250), range(4)):
            facts = {"model": model, "task": task, "trial": trial, "score": rng.randint(0, 1)}
            print(json.dumps(facts | {"messages": chat(4)}), file=file)
    Path("long.json").write_text(json.dumps(chat(2000)))
    Path("study.yaml").write_text(json.dumps(STUDY))


def rows() -> Iterator[tuple[str, ...]]:
    write_inputs()
    for number, (subject, commands) in enumerate(WORK.items()):
        for words in map(str.split, commands):
            cost = measure(LAB, *words, "--runs-dir", f"runs-{number}")
            yield subject, f"`{words[0]}`", f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}"


if __name__ == "__main__":
    with scratch():
        print_table(("Of", "Command", "CPU seconds", "Peak MB"), rows())
