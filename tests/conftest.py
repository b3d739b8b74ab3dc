import gc
import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from support import ROOT
from terrarium_core.process import tune_process
from terrarium_tui.cli.main import cli as command_line


def pytest_sessionstart():
    tune_process()


def pytest_collection_finish():
    """The collector would otherwise search every imported SDK, again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def sealed_environment(tmp_path, monkeypatch):
    """No test sees the developer's runs, settings, keys or endpoints."""
    endings = ("_API_KEY", "_BASE_URL", "_ENDPOINT", "_AUTH_TOKEN", "_PROXY")
    for name in list(os.environ):
        if name.upper().endswith(endings) or name.startswith(("TERRARIUM_TOKEN", "NO_COLOR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TERRARIUM_RUNS_DIR", str(tmp_path / "runs"))
    for kind in ("DATA", "CONFIG", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    monkeypatch.chdir(tmp_path)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli():
    """Run a command in this process. An uncaught exception fails the test."""

    def invoke(*words):
        result = CliRunner().invoke(command_line, list(map(str, words)), catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return invoke


@pytest.fixture(scope="session")
def stub_url():
    """The base URL of an OpenAI-compatible stub on loopback."""
    command = [sys.executable, ROOT / "benchmarks" / "model_stub.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as stub:
        yield stub.stdout.readline().strip()
        stub.terminate()
