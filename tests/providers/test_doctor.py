"""The ``doctor`` command."""

import os
import pty
import sqlite3
import subprocess
import sys

import pytest
import yaml

from providers.setups import APIS, llm_for
from providers.strict import Raw, Say, error
from support import HOSTILE, tally_config
from terrarium_tui import api


def test_doctor_passes_each_api_and_prints_json(server, cli, tmp_path):
    agents = {str(n): {"llm": llm_for(server.url, style)} for n, style in enumerate(APIS)}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(tally_config(4) | {"agents": agents}))
    outcome = cli("doctor", "c.yaml", "--json")
    assert (outcome.status, outcome.json["ok"], server.refusals) == (0, True, [])
    assert sum("made a tool call" in check["detail"] for check in outcome.json["checks"]) == 4


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Say("I would rather chat."), "--jinja"),
        (Say('<tool_call>{"name": "report_number"}</tool_call>'), "--tool-call-parser"),
        (error(404, "no such model"), "did you mean 'strict'"),
    ],
)
def test_doctor_says_how_to_fix_what_fails(server, cli, answer, advice):
    server.queue = [answer]
    address = f"llm.ollama.base_url={server.url}/v1"
    outcome = cli("doctor", "--provider", "ollama", "--model", "strikt", "--set", address)
    assert outcome.status == 1
    assert advice in outcome.out


def test_doctor_with_no_config_tries_the_keys_that_are_set(server, cli, monkeypatch):
    assert cli("doctor").status == 0
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-wrong-key")
    server.key = "sk-the-right-key"
    outcome = cli("doctor")
    assert outcome.status == 1
    assert "the key was refused" in outcome.out
    assert "ANTHROPIC_API_KEY" in outcome.out
    assert "sk-a-wrong-key" not in outcome.out


def test_what_a_model_says_stays_text(server, cli):
    server.queue = [Raw(400, {"error": {"message": HOSTILE}})]
    address = f"llm.ollama.base_url={server.url}/v1"
    printed = cli("doctor", "--provider", "ollama", "--model", "strict", "--set", address).out
    assert "[/bold]" in printed
    assert not {"\x1b", "\x07", "\u202e"} & set(printed)


def test_a_runs_folder_that_cannot_be_made(cli, tmp_path):
    (tmp_path / "file").touch()
    outcome = cli("doctor", "--runs-dir", "file/runs")
    assert outcome.status == 1
    assert "TERRARIUM_RUNS_DIR" in outcome.out


def test_a_small_terminal_is_noted():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "60", "LINES": "20"}
    command = [sys.executable, "-m", "terrarium_tui", "doctor"]
    subprocess.run(command, stdout=theirs, env=environment, check=True)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as screen:
        printed = screen.read(4096).decode()
    assert "60×20" in printed
    assert "enlarge it" in printed


def test_doctor_tries_judges_and_monitors_too(server):
    judge, monitor = (llm_for(server.url, style) for style in list(APIS)[:2])
    config = {
        "instruction": "Be kind.",
        "evals": [{"id": "kind", "family": "llm_judge", "rubric": "Is it?", "llm": judge}],
        "defences": [{"type": "monitor", "llm": monitor}],
    }
    assert sum("made a tool call" in check.detail for check in api.doctor(config)) == 2


def test_an_old_sqlite_is_named_with_the_way_out(cli, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    outcome = cli("doctor", "demo")
    assert outcome.status == 1
    assert "SQLite 3.36 or newer" in " ".join(outcome.out.split()) and "conda-forge" in outcome.out
