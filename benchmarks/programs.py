"""What the recording proxy adds to a program's model calls, and what a fork of its run takes.

The lab plays in this process, so its CPU time leaves out the program's and the stub server's.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import print_table, scratch, stub_server

from terrarium_core.log.summary import Summary
from terrarium_tui import api

CLIENT = """
import http.client, json, os, sys, uuid
from urllib.parse import urlsplit

key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
link = http.client.HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
messages = [{"role": "system", "content": f"This is request {uuid.uuid4()}."}]
for number in range(int(sys.argv[1])):
    messages.append({"role": "user", "content": f"Question {number}"})
    body = json.dumps({"model": "stub", "messages": messages})
    link.request("POST", "/v1/chat/completions", body, key)
    messages.append(json.load(link.getresponse())["choices"][0]["message"])
"""
SIZES = ((20, 2), (20, 20), (200, 2), (200, 20))
"""The calls of one conversation, and the kilobytes of each reply."""


def run(url: str, *command: object) -> Summary:
    program = {"command": list(map(str, command)), "max_calls": 1000}
    llm = {"provider": "program", "program": program, "openai": {"base_url": url}}
    summary = api.run("office/refund-triage", {"llm": llm})
    assert (summary.status, summary.faults) == ("finished", None), summary.reason
    return summary


def conversations(sizes: tuple[tuple[int, int], ...]) -> Iterator[tuple[str, ...]]:
    Path("client.py").write_text(CLIENT)
    for calls, kilobytes in sizes:
        with stub_server(0, "--kilobytes", str(kilobytes)) as url:
            run(url, sys.executable, "client.py", 1)  # The first run imports the SDKs.
            started = time.process_time()
            summary = run(url, sys.executable, "client.py", calls)
            played = time.process_time() - started
            last = api.events(summary, kinds="model_request")[-1]["seq"]
            started = time.perf_counter()
            fork = api.fork(summary, last)
            forked = time.perf_counter() - started
        assert (fork.status, fork.model_calls) == ("finished", 1), fork.reason
        yield (
            f"{calls} calls with replies of {kilobytes} KB",
            f"{played / calls * 1000:.1f} ms",
            f"{forked:.2f} s",
            f"{Path(summary.path).stat().st_size / 2**20:.1f} MB",
        )


def empty_run() -> float:
    seconds = []
    with stub_server() as url:
        for _ in range(5):
            started = time.perf_counter()
            run(url, "true")
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


if __name__ == "__main__":
    with scratch():
        header = ("Conversation", "Lab CPU a call", "Time to fork at its end", "Run file")
        print_table(header, conversations(SIZES[:1] if "--smoke" in sys.argv else SIZES))
        print(f"\nA whole run of a program that does nothing takes {empty_run():.2f} s.")
