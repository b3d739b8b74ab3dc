"""The life cycle of a vLLM server, with a stand-in for the program."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from pathlib import Path

import psutil
import pytest

from providers.setups import solo, stored_bytes
from support import ROOT, tally_config
from support.waiting import eventually
from terrarium_core.config.llm import Llm
from terrarium_core.config.services import VllmService
from terrarium_core.models.base import Progress, make_model
from terrarium_core.models.services.vllm import serve_command
from terrarium_tui import api


class Box:
    def __init__(self, folder):
        self.log = folder / "starts.jsonl"
        self.log.touch()
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]

    def llm(self, **block):
        entry = {"checkpoint": "Qwen/Qwen2.5-7B; touch pwned", "port": self.port}
        defaults = {"auto_start_server": True, "health_poll_interval": 0.02, "models": [entry]}
        return {"provider": "vllm", "vllm": defaults | block}

    def run(self, **block):
        return api.run(tally_config(3) | {"llm": self.llm(**block)})

    @property
    def starts(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def alive(self):
        found = []
        for pid in (pid for start in self.starts for pid in start["pids"]):
            with contextlib.suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                found += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return found


@pytest.fixture
def box(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "vllm"
    program.parent.mkdir()
    source = Path(__file__).with_name("vllm_stand_in.py").read_text()
    program.write_text(f"#!{sys.executable}\n{source}")
    program.chmod(0o755)
    box = Box(tmp_path)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    monkeypatch.setenv("STARTS", str(box.log))
    yield box
    for process in box.alive():
        process.kill()


def test_a_run_starts_one_server_with_no_shell_and_stops_it(box, tmp_path):
    run = box.run(api_key="the-servers-key")
    (start,) = box.starts
    assert (run.status, run.complete) == ("finished", True)
    assert start["words"][:2] == ["serve", "Qwen/Qwen2.5-7B; touch pwned"]
    assert start["words"][-3:] == ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    assert start["key"] == "the-servers-key"
    assert "the-servers-key" not in str(start["words"])
    assert not (tmp_path / "pwned").exists()
    eventually(lambda: not box.alive())
    assert api.verify(run).ok
    assert len(box.starts) == 1


async def test_the_last_of_its_users_stops_a_shared_server(box):
    first, second = (make_model(Llm.model_validate(box.llm())) for _ in range(2))
    await asyncio.gather(first.connect(Progress()), second.connect(Progress()))
    await first.close()
    assert (len(box.starts), await second.list_models()) == (1, ["strict"])
    await second.close()
    eventually(lambda: not box.alive())


def test_a_persistent_server_outlives_its_runs(box):
    assert box.run(persistent_server=True).status == box.run().status == "finished"
    assert (len(box.starts), len(box.alive())) == (1, 2)


def test_a_server_that_someone_else_started_is_used_and_left_running(box, server):
    llm = box.llm(port=server.server_port)
    assert [api.run(solo(server) | {"llm": llm}).status for _ in range(2)] == ["finished"] * 2
    assert box.starts == []


def test_a_crash_shows_the_log_without_its_secrets(box, tmp_path):
    run = box.run(additional_args="--crash", env={"HF_TOKEN": "hf_secret_token"})
    assert (run.status, len(box.starts)) == ("failed", 1)
    assert "exited with status 1" in run.reason
    assert "CUDA out of memory" in run.reason
    assert b"hf_secret_token" not in stored_bytes(tmp_path / "runs")


def test_a_server_that_never_gets_ready_is_stopped(box):
    run = box.run(additional_args=["--hang"], startup_timeout=0.3, persistent_server=True)
    assert "startup_timeout" in run.reason
    eventually(lambda: not box.alive())


def test_with_no_server_the_advice_says_what_to_do(box):
    assert "auto_start_server" in box.run(auto_start_server=False).reason
    assert "no program 'no-such-vllm'" in box.run(launch_command="no-such-vllm serve").reason
    assert "llm.vllm.tool_call_parser" in box.run(model="someone/unheard-of").reason


@pytest.mark.parametrize(
    ("settings", "ending"),
    [
        ({"model": "Qwen/Qwen3-Coder-30B"}, "--tool-call-parser qwen3_coder"),
        ({"model": "Qwen/Qwen3-8B"}, "--tool-call-parser hermes"),
        ({"model": "meta-llama/Llama-3.1-8B"}, "--tool-call-parser llama3_json"),
        ({"model": "x", "tool_call_parser": "mine"}, "choice --tool-call-parser mine"),
        ({"model": "x", "additional_args": "--tool-call-parser=a"}, "choice --tool-call-parser=a"),
        ({"model": "x", "auto_configure_tool_choice": False, "dtype": "half"}, "1 --dtype half"),
    ],
)
def test_the_command_line(settings, ending):
    assert " ".join(serve_command(VllmService.model_validate(settings), 1)).endswith(ending)
