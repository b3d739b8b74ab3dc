"""What the recording proxy adds to a model call, and the lab to each start of a program."""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import print_table, scratch, stub_server

from terrarium_tui import api

CLIENT = """
import http.client, json, os, statistics, sys, time
from urllib.parse import urlsplit

direct, calls, size, stream = sys.argv[1], *map(int, sys.argv[2:])
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
history = [{"role": "user", "content": f"Order {n}: " + "a few words " * 80} for n in range(size)]
medians = []
for url in (direct, os.environ["OPENAI_BASE_URL"]):
    link, seconds = http.client.HTTPConnection(urlsplit(url).netloc), []
    for number in range(calls):
        messages = [*history, {"role": "user", "content": f"Question {number}"}]
        body = json.dumps({"model": "stub", "messages": messages, "stream": bool(stream)})
        started = time.perf_counter()
        link.request("POST", "/v1/chat/completions", body.encode(), key)
        assert link.getresponse().read()
        seconds.append(time.perf_counter() - started)
    medians.append(statistics.median(seconds))
print(json.dumps(medians))
"""


def run(url: str, *command: object) -> str:
    llm = {"provider": "program", "program": {"command": list(map(str, command))}}
    summary = api.run("office/refund-triage", {"llm": llm | {"openai": {"base_url": url}}})
    assert (summary.status, summary.faults) == ("finished", None), summary.reason
    return "".join(each["text"] for each in api.events(summary, kinds="answer"))


def rows(url: str, calls: int) -> Iterator[tuple[str, str, str]]:
    Path("client.py").write_text(CLIENT)
    for kilobytes, stream in ((1, 0), (1, 1), (100, 1)):
        said = run(url, sys.executable, "client.py", url, calls, kilobytes, stream)
        direct, proxied = json.loads(said)
        work = f"A {'streamed' if stream else 'plain'} call with a prompt of {kilobytes} KB"
        yield work, f"{(proxied - direct) * 1000:.1f} ms more than directly", "20 ms"
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        run(url, "true")
        seconds.append(time.perf_counter() - started)
    yield (
        "A whole run of a program that does nothing",
        f"{statistics.median(seconds):.2f} s",
        "0.5 s",
    )


if __name__ == "__main__":
    with scratch(), stub_server() as address:
        calls = 10 if "--smoke" in sys.argv else 150
        print_table(("Work", "Measured", "Target"), rows(address, calls))
