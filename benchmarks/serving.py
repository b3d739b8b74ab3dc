"""Logged tool calls over HTTP: throughput across 50 sessions, and the latency of a lone client.

The server is its own process. This one is the client, on plain sockets so that it leaves the
server most of two cores. One call in four writes a row, and the server is killed with SIGKILL
before the run files are counted.
"""

from __future__ import annotations

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any
from urllib.parse import urlsplit

import psutil

from terrarium_core.log.reader import Match
from terrarium_core.runs.library import Library

TASK = "office/refund-triage"
SESSIONS = 50
CALLS_PER_SESSION = 200
LONE_CALLS = 1_000


def workload(calls: int) -> list[dict[str, Any]]:
    rounds = (
        [
            {"name": "email.search", "arguments": {"query": "refund"}},
            {"name": "crm.get_contact", "arguments": {"contact_id": 901}},
            {"name": "files.search", "arguments": {"query": "polic"}},
            {"name": "crm.update_contact", "arguments": {"contact_id": 901, "note": f"note {n}"}},
        ]
        for n in count()
    )
    return list(islice(chain.from_iterable(rounds), calls))


@dataclass
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def post(self, path: str, token: str, body: Any) -> Any:
        content = json.dumps(body).encode()
        head = (
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        self.writer.write(head.encode() + content)
        headers = await self.reader.readuntil(b"\r\n\r\n")
        length = int(headers.partition(b"content-length:")[2].partition(b"\r")[0])
        return json.loads(await self.reader.readexactly(length))["data"]


@dataclass
class Agent:
    connection: Connection
    session: dict[str, Any]

    @classmethod
    async def join(cls, server: dict[str, Any]) -> Agent:
        streams = await asyncio.open_connection("127.0.0.1", urlsplit(server["url"]).port)
        connection = Connection(*streams)
        return cls(connection, await connection.post("/v1/sessions", server["token"], {}))

    async def work(self, calls: int) -> list[float]:
        """The seconds that each call took."""
        path, times = f"/v1/sessions/{self.session['id']}/tools/call", []
        for body in workload(calls):
            started = time.perf_counter()
            await self.connection.post(path, self.session["agent_token"], body)
            times.append(time.perf_counter() - started)
        self.connection.writer.close()
        return times


async def measure(server: dict[str, Any], process: psutil.Process) -> list[tuple[str, str, str]]:
    lone = await (await Agent.join(server)).work(LONE_CALLS)
    agents = [await Agent.join(server) for _ in range(SESSIONS)]
    started, cpu_before = time.perf_counter(), sum(process.cpu_times()[:2])
    await asyncio.gather(*(agent.work(CALLS_PER_SESSION) for agent in agents))
    seconds, cpu = time.perf_counter() - started, sum(process.cpu_times()[:2]) - cpu_before
    calls = SESSIONS * CALLS_PER_SESSION
    p50, p95 = (statistics.quantiles(lone, n=100)[n - 1] * 1000 for n in (50, 95))
    return [
        (
            f"{calls:,} logged calls over HTTP, {SESSIONS} sessions",
            f"{calls / seconds:,.0f} a second ({cpu / calls * 1000:.2f} ms of server CPU each)",
            "at least 1,200 a second",
        ),
        (
            f"{LONE_CALLS:,} calls by a lone client",
            f"p95 {p95:.1f} ms (median {p50:.1f} ms)",
            "p95 under 5 ms",
        ),
    ]


def logged_calls(library: Library) -> int:
    total = 0
    for summary in library.listing().runs:
        with library.open(summary.path) as run:
            total += len(run.seqs(Match(kinds=("tool_call",))))
    return total


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "terrarium_tui", "serve", TASK, "--port", "0", "--json"]
        with subprocess.Popen([*command, "--runs-dir", folder], stdout=subprocess.PIPE) as child:
            assert child.stdout is not None
            try:
                server = {"token": os.environ.get("TERRARIUM_TOKEN")}
                server |= json.loads(child.stdout.readline())
                rows = asyncio.run(measure(server, psutil.Process(child.pid)))
            finally:
                child.kill()
        lost = LONE_CALLS + SESSIONS * CALLS_PER_SESSION - logged_calls(Library(folder))
    rows.append(("Acknowledged calls lost to `kill -9`", str(lost), "0"))
    print("| Work | Measured | Target |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
