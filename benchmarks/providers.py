"""What a model request costs this process, against the stub server."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import LAB, jira_config, measure, print_table, scratch, stub_server

from terrarium_tui import api

STYLES = ("responses", "chat_completions")


def config(url: str, style: str, agents: int, topology: str, protocol: str) -> dict[str, Any]:
    jira = jira_config(url, agents, topology, protocol)
    jira["simulation"]["concurrency"] = agents
    jira["llm"]["openai"]["api_style"] = style
    return jira


def rows(url: str) -> Iterator[tuple[str, str, str]]:
    for style in STYLES:
        Path("c.yaml").write_text(json.dumps(config(url, style, 64, "complete", "sequential")))
        cost = measure(LAB, "run", "c.yaml", "--json")
        work = f"{json.loads(cost.output)['model_calls']} requests by 64 agents on one board"
        measured = f"{cost.cpu:.1f} s of CPU, {cost.megabytes:.0f} MB"
        yield f"{work}, `{style}`, whole process", measured, "3 s, 120 MB"
    api.run(config(url, STYLES[0], 2, "path", "sequential"))  # Loads the SDK and the solver.
    for style in STYLES:
        scenario = api.load(config(url, style, 256, "path", "simultaneous"))
        started = time.process_time()
        calls = api.run(scenario).model_calls
        each = (time.process_time() - started) / calls * 1000
        yield f"256 streamed calls in flight, `{style}`", f"{each:.1f} ms of CPU a request", "3 ms"


if __name__ == "__main__":
    with scratch(), stub_server() as address:
        print_table(("Work", "Measured", "Target"), rows(address))
