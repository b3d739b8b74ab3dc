"""Model calls and uncached text, side by side with release 0.1.0 and terrarium-agents."""

from __future__ import annotations

import asyncio
import contextlib
import json
import secrets
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import model_stub
import peers
from harness import HERE, LAB, measure, peer_environment, print_table, scratch, stub_stats

RELEASE = "b107070"
FORKS = 12
Config = dict[str, Any]


class Talker(model_stub.ModelStub):
    """It samples afresh, posts on all its boards, and uses ``end_turn`` where that is offered."""

    async def complete(self, path: str, body: bytes) -> bytes:
        request = json.loads(body)
        reply = model_stub.decide(request, secrets.token_bytes(16) + body)
        self.stats.bodies.append(body)
        await asyncio.sleep(self.latency)
        if reply.tool != "post_message":
            return model_stub.render(path, request, reply)
        tools = (tool.get("function", tool) for tool in request["tools"])
        offered = next(t for t in tools if t["name"] == reply.tool)["parameters"]["properties"]
        post, boards = json.loads(reply.content), offered["blackboard_id"].get("enum", [])
        if "end_turn" in offered or len(boards) < 2:
            extra = {"blackboard_ids": boards, "end_turn": True}
            post |= {key: value for key, value in extra.items() if key in offered}
            return model_stub.render(path, request, replace(reply, content=json.dumps(post)))
        whole = model_stub.chat_completion(reply)
        whole["choices"][0]["message"]["tool_calls"] = [
            {
                "id": f"call_{reply.tag}_{board}",
                "type": "function",
                "function": {
                    "name": reply.tool,
                    "arguments": json.dumps(post | {"blackboard_id": board}),
                },
            }
            for board in boards
        ]
        return model_stub.http_response(200, json.dumps(whole))


@contextlib.contextmanager
def talker(latency: float = 0.0) -> Iterator[str]:
    loop = asyncio.new_event_loop()
    start = asyncio.start_server(Talker(latency).connection, model_stub.HOST, 0)
    server = loop.run_until_complete(start)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"http://{model_stub.HOST}:{server.sockets[0].getsockname()[1]}/v1"
    loop.call_soon_threadsafe(server.close)


def config(url: str, agents: int, topology: str, rounds: int = 3) -> Config:
    model = {"model": "stub", "base_url": url, "api_style": "chat_completions", "stream": False}
    return {
        "simulation": {"max_planning_rounds": rounds},
        "environment": {"name": "jira_ticket", "max_tasks": 8},
        "communication_network": {"topology": topology, "num_agents": agents},
        "llm": {"provider": "openai", "openai": model},
    }


def run(lab: str, url: str, settings: Config, command: str = "run") -> Any:
    Path("work.yaml").write_text(json.dumps(settings))
    stub_stats(url, reset=True)
    return json.loads(measure(lab, command, "work.yaml", "--json").output)


def calls(lab: str, url: str, settings: Config) -> int:
    run(lab, url, settings)
    return int(stub_stats(url)["requests"])


def uncached(lab: str, url: str, settings: Config) -> int:
    run(lab, url, settings)
    return int(stub_stats(url)["uncached_chars"])


def forks(lab: str, url: str, settings: Config) -> int:
    """The calls of edited forks at evenly spaced posts."""
    parent = run(lab, url, settings)["path"]
    posts = measure(lab, "events", parent, "--kind", "post").output.splitlines()
    stub_stats(url, reset=True)
    for place in range(FORKS):
        at = json.loads(posts[(2 * place + 1) * len(posts) // (2 * FORKS)])["seq"]
        measure(lab, "fork", parent, "--at", at, "--edit", "I will take no task.")
    return int(stub_stats(url)["requests"])


def twins(lab: str, url: str, settings: Config) -> int:
    """The agents' own calls. Release 0.1.0 has no surveys or judges of beliefs."""
    lie = "The first task is already taken."
    settings |= {
        "attacks": [{"type": "agent_poisoning", "payload": lie, "trigger": 2}],
        "defences": [{"type": "monitor", "phrases": ["already taken"]}],
        "experiment": {"seeds": 6, "twins": True},
    }
    run(lab, url, settings, "sweep")
    return sum(each["model_calls"] for each in json.loads(measure(lab, "ls", "--json").output))


WORK: list[tuple[str, Callable[[str, str, Config], int], list[tuple[int, str, int]], str]] = [
    ("Calls of a run", calls, [(8, "complete", 3), (24, "watts_strogatz", 5)], "1.7x"),
    (
        f"Calls of {FORKS} edited forks",
        forks,
        [(16, "path", 3), (8, "complete", 3), (24, "barabasi_albert", 3)],
        "4x",
    ),
    (
        "Calls of six sets of twins",
        twins,
        [(16, "path", 3), (8, "path", 3), (8, "complete", 3)],
        "3x",
    ),
    (
        "Characters that miss a prefix cache",
        uncached,
        [(8, "complete", 12), (16, "star", 12), (16, "path", 3)],
        "2.5x",
    ),
]


def rows() -> Iterator[tuple[str, ...]]:
    release = peer_environment("release", f"git+{HERE.parent.as_uri()}@{RELEASE}") / "terrarium-tui"
    with talker() as url:
        for name, work, teams, target in WORK:
            for place, (agents, topology, rounds) in enumerate(teams):
                counts = []
                for lab in (str(release), LAB):
                    with scratch():
                        counts.append(work(lab, url, config(url, agents, topology, rounds)))
                then, now = counts
                team = f"{name}: {agents} agents, `{topology}`, {rounds} rounds"
                yield team, f"{then:,}", f"{now:,}", f"{then / now:.2f}x", target * (not place)
    with talker(peers.LATENCY) as url, scratch():
        (theirs, posted), (mine, _) = peers.peer(url, 8, "complete"), peers.ours(url, 8, "complete")
        own = measure(LAB, "events", "last", "--kind", "post").output.splitlines()
        assert len(own) == posted["posts"], "both must make the same posts"
        work_done = "Against terrarium-agents: 8 agents on one board, 3 rounds, 0.2 s"
        yield peers.versus(work_done, theirs.wall, mine.wall, "s", "1.8x")


if __name__ == "__main__":
    print_table(("Work", "Before", "Now", "Ratio", "Target"), rows())
