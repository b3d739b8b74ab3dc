"""The life cycle of a vLLM server, with a stand-in for the program."""

import asyncio
import contextlib
import fcntl
import json
import os
import socket
import sys
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from providers.setups import ask, solo, stored_bytes
from providers.strict import Raw
from support import ROOT, tally_config
from support.waiting import eventually
from terrarium_core.config.llm import Llm
from terrarium_core.config.services import VllmService
from terrarium_core.errors import SettingError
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
        (
            {"model": "deepseek-ai/DeepSeek-V3.2"},
            "--reasoning-parser deepseek_v3 --tokenizer-mode deepseek_v32 "
            "--enable-auto-tool-choice --tool-call-parser deepseek_v32",
        ),
        ({"model": "DeepSeek-V3.1", "chat_template": "t"}, "--tool-call-parser deepseek_v31"),
        ({"model": "zai-org/GLM-4.7"}, "glm45 --enable-auto-tool-choice --tool-call-parser glm47"),
        ({"model": "x", "tool_call_parser": "mine"}, "choice --tool-call-parser mine"),
        ({"model": "x", "additional_args": "--tool-call-parser=a"}, "choice --tool-call-parser=a"),
        ({"model": "x", "auto_configure_tool_choice": False, "dtype": "half"}, "1 --dtype half"),
    ],
)
def test_the_command_line(settings, ending):
    assert " ".join(serve_command(VllmService.model_validate(settings), 1)).endswith(ending)


@pytest.mark.parametrize(
    ("settings", "parsers"),
    [
        ({"model": "Qwen/Qwen3-8B"}, ["qwen3"]),
        ({"model": "Qwen/Qwen3-8B", "reasoning_parser": "mine"}, ["mine"]),
        ({"model": "Qwen/Qwen3-8B", "additional_args": "--reasoning_parser=mine"}, []),
        ({"model": "Qwen/Qwen3-4B-Instruct-2507"}, []),
        ({"model": "Qwen/QwQ-32B"}, ["deepseek_r1"]),
    ],
)
def test_a_model_that_thinks_gets_one_reasoning_parser(settings, parsers):
    words = serve_command(VllmService.model_validate(settings), 1)
    assert [b for a, b in pairwise(words) if a == "--reasoning-parser"] == parsers


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("deepseek-ai/DeepSeek-V3-0324", "tool_chat_template_deepseekv3.jinja"),
        ("meta-llama/Llama-4-Scout", "tool_chat_template_llama4_pythonic.jinja"),
        ("deepseek-ai/DeepSeek-R1-Distill-Qwen-7B", "name vLLM's parser"),
    ],
)
def test_a_checkpoint_whose_own_template_has_no_working_tools(model, advice):
    with pytest.raises(SettingError, match=advice):
        serve_command(VllmService(model=model), 1)


@pytest.mark.parametrize("page", [Raw(404, "No"), Raw(200, "<html>"), Raw(200, {"data": []})])
def test_another_web_server_on_the_port_is_not_vllm(box, server, page):
    server.pages["/v1/models"] = page
    run = box.run(port=server.server_port, auto_start_server=False)
    assert (run.status, server.seen) == ("failed", [])
    assert "no vLLM server answers" in run.reason


def test_a_server_that_refuses_the_key_is_not_started_again(box, server):
    server.key = "the-right-key"
    assert "VLLM_API_KEY" in box.run(port=server.server_port).reason
    assert box.starts == []


def test_a_health_path_of_its_own_must_answer_too(box, server):
    block = {"port": server.server_port, "auto_start_server": False, "health_check_path": "/health"}
    server.pages["/health"] = Raw(503, "")
    assert box.run(**block).status == "failed"
    server.pages["/health"] = Raw(200, "")
    assert box.run(**block).status == "finished"


async def test_another_checkpoint_under_the_served_name_is_recorded(box, server):
    server.pages["/v1/models"] = Raw(200, {"data": [{"id": "agent", "root": "org/old"}]})
    for checkpoint, answered_as in (("org/new", "org/old"), ("org/old", "")):
        llm = box.llm(port=server.server_port, model=checkpoint, served_model_name="agent")
        assert (await ask(llm))[0].answered_as == answered_as


def test_locks_work_as_nfs_makes_them(box, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", fcntl.lockf)
    assert box.run().status == "finished"
