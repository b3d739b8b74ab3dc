import gc
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from support import ROOT
from terrarium_core.process import tune_process
from terrarium_tui.cli.main import cli as command_line

MEMORY = Path("/dev/shm")


def pytest_configure():
    """Tests make thousands of run files, and each would wait for a disk."""
    roomy = os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 2**31
    if roomy and not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY))


def pytest_sessionstart():
    tune_process()


def pytest_collection_finish():
    """The collector would otherwise search every imported SDK, again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def sealed_environment(tmp_path, monkeypatch):
    """No test sees the developer's runs, settings, keys, endpoints or authorities."""
    endings = ("_API_KEY", "_BASE_URL", "_ENDPOINT", "_AUTH_TOKEN", "_PROXY")
    for name in list(os.environ):
        if name.upper().endswith(endings) or name.startswith(("TERRARIUM_TOKEN", "NO_COLOR")):
            monkeypatch.delenv(name)
    # Every HTTP client reads these, and a system's hundreds take longer than most tests.
    monkeypatch.setenv("SSL_CERT_FILE", str(ROOT / "tests/support/nobody.pem"))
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
def warm_folder():
    """A folder whose ``terrarium-tui`` starts at once, and also takes ``-c PROGRAM``."""
    warm = ROOT / "tests/support/warm.py"
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        address, command = f"{folder}/socket", Path(folder, "terrarium-tui")
        asking = shlex.join([sys.executable, "-IS", str(warm), "ask", address])
        command.write_text(f'#!/bin/sh\nexec {asking} "$@"\n')
        command.chmod(0o755)
        serving = [sys.executable, warm, "serve", address]
        with subprocess.Popen(serving, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline()
            yield folder
            server.terminate()


@pytest.fixture(scope="session")
def stub_url():
    """The base URL of an OpenAI-compatible stub on loopback."""
    command = [sys.executable, ROOT / "benchmarks" / "model_stub.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as stub:
        yield stub.stdout.readline().strip()
        stub.terminate()
