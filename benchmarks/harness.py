"""What the benchmarks share: the stub server, peers' environments, timing and tables."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import platformdirs

HERE = Path(__file__).parent
LAB = str(Path(sys.executable).with_name("terrarium-tui"))

# Release 0.1.0 asks for a key even on loopback, and a real one must not reach the stub.
os.environ["OPENAI_API_KEY"] = "unused"


@dataclass(frozen=True)
class Cost:
    """Of a whole process, with the children that it waited for."""

    wall: float
    cpu: float
    megabytes: float
    output: str


def measure(*command: object) -> Cost:
    with tempfile.NamedTemporaryFile("r") as report:
        words = (sys.executable, "-IS", HERE / "timed.py", report.name, *command)
        done = subprocess.run(
            list(map(str, words)), stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stderr[-2000:]}")
        wall, cpu, peak = map(float, report.read().split())
    return Cost(wall, cpu, peak / 2**20, done.stdout)


def middle(costs: Sequence[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.wall)[len(costs) // 2]


def median_cost(*command: object, times: int = 3) -> Cost:
    return middle([measure(*command) for _ in range(times)])


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """An empty working folder that also holds the runs."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["TERRARIUM_RUNS_DIR"] = f"{folder}/runs"
        yield Path(folder)


@contextlib.contextmanager
def stub_server(latency: float = 0.0, *options: str) -> Iterator[str]:
    command = [sys.executable, str(HERE / "model_stub.py"), "--latency", str(latency), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as stub:
        assert stub.stdout is not None
        try:
            yield stub.stdout.readline().strip()
        finally:
            stub.terminate()


def stub_stats(base_url: str, *, reset: bool = False) -> Any:
    with contextlib.closing(http.client.HTTPConnection(urlsplit(base_url).netloc)) as stub:
        stub.request("POST" if reset else "GET", "/stats")
        return json.load(stub.getresponse())


def jira_config(url: str, agents: int, topology: str, protocol: str) -> dict[str, Any]:
    """Eight tasks and three planning rounds, played by the stub."""
    return {
        "simulation": {"max_planning_rounds": 3, "protocol": protocol},
        "environment": {"name": "jira_ticket", "max_tasks": 8},
        "communication_network": {
            "topology": topology,
            "num_agents": agents,
            "consolidate_channels": True,
        },
        "llm": {"provider": "openai", "openai": {"model": "stub", "base_url": url}},
    }


def peer_environment(name: str, *requirements: str) -> Path:
    """The ``bin`` folder of a peer's own virtual environment, which is made once."""
    home = platformdirs.user_cache_path("terrarium-tui") / "peers" / name
    if not (ready := home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "-qqq", *requirements], check=True)
        ready.touch()
    return home / "bin"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header)):
        print(f"| {' | '.join(row)} |")
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
