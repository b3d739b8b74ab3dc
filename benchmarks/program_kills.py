"""Kill the lab at random moments while a program plays, and resume until the run is finished."""

from __future__ import annotations

import contextlib
import json
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil
from harness import LAB, print_table, scratch, stub_server, stub_stats

from terrarium_tui import api

KILLS = 40
LATENCY = 0.05
GONE_SECONDS = 30

PROGRAM = """
import json, os, subprocess, sys, time, uuid
from urllib.request import Request, urlopen

def post(url, **body):
    headers = {"Authorization": "Bearer " + os.environ["TERRARIUM_TOKEN"]}
    headers |= {"Content-Type": "application/json", "Accept": "application/json"}
    return json.load(urlopen(Request(url, json.dumps(body).encode(), headers)))

subprocess.Popen(["sleep", "600"], start_new_session=True)
messages = [{"role": "system", "content": f"Request {uuid.uuid4()}, at {time.ctime()}."}]
for number in range(int(sys.argv[1])):
    messages.append({"role": "user", "content": f"Question {number}"})
    reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", messages=messages, model="m")
    messages.append(reply["choices"][0]["message"])
    mail = {"to": ["kim@shop.test"], "subject": str(number), "body": messages[-1]["content"]}
    params = {"name": "email_send", "arguments": mail}
    post(os.environ["TERRARIUM_MCP_URL"], jsonrpc="2.0", id=1, method="tools/call", params=params)
print("Sent.")
"""


def left_running() -> list[psutil.Process]:
    """The processes in this trial's folder, which a program and its helpers inherit."""
    here = {str(Path.cwd() / "agent")}
    return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] in here]


def was_killed(command: list[str], url: str, rng: random.Random, calls: int) -> bool:
    """Kill only the lab, after a random number of its calls. False if it had ended by then."""
    due = stub_stats(url)["requests"] + rng.randrange(calls)
    with subprocess.Popen([LAB, *command], stdout=subprocess.PIPE, text=True) as lab:
        while lab.poll() is None and not (left_running() and stub_stats(url)["requests"] >= due):
            time.sleep(0.02)
        with contextlib.suppress(subprocess.TimeoutExpired):
            printed, _ = lab.communicate(timeout=rng.uniform(0, 2 * LATENCY))
            assert lab.returncode == 1, printed  # The run finished, and its verdict is FAIL.
            return False
        lab.kill()
    deadline = time.monotonic() + GONE_SECONDS
    while left := left_running():
        assert time.monotonic() < deadline, f"still running: {left}"
        time.sleep(0.02)
    return True


def trial(url: str, wanted: int, calls: int) -> tuple[int, int, int]:
    """The kills, the runs that they hit, and the calls that were paid for twice."""
    Path("agent").mkdir()
    Path("agent/agent.py").write_text(PROGRAM)
    program = {"command": [sys.executable, "-SE", "agent.py", str(calls)], "folder": "agent"}
    llm = {"provider": "program", "program": program, "openai": {"base_url": url}}
    start = ["run", "office/refund-triage", "--set", f"llm={json.dumps(llm)}"]
    rng, kills, runs, repeated = random.Random(0), 0, 0, 0
    while kills < wanted:
        runs += 1
        folder, killed = f"killed-{runs}", 0
        stub_stats(url, reset=True)
        while not (found := api.ls(runs_dir=folder)) or found[0].status != "finished":
            command = [*(["resume", "last"] if found else start), "--runs-dir", folder]
            if kills + killed < wanted:
                killed += was_killed(command, url, rng, calls)
            else:
                api.resume(found[0])
        [run] = found
        replies = [each["text"] for each in api.events(run, kinds="model_reply")]
        mails = [each["arguments"]["body"] for each in api.events(run, kinds="tool_call")]
        extra = stub_stats(url)["requests"] - calls
        lost = run.usage.lost_calls
        assert (run.faults, run.model_calls - lost, mails) == (None, calls, replies)
        assert len(mails) == calls
        assert api.verify(run).reproduced
        assert extra <= lost <= killed, "more than the one call in flight was paid for twice"
        kills, repeated = kills + killed, repeated + extra
    return kills, runs, repeated


if __name__ == "__main__":
    with scratch(), stub_server(LATENCY) as address:
        sizes = (1, 4) if "--smoke" in sys.argv else (KILLS, 12)
        print_table(("Kills", "Runs, all whole", "Calls paid twice"), [trial(address, *sizes)])
