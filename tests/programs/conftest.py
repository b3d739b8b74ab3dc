import json
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from providers.conftest import server  # noqa: F401
from support import tally_config

KEY = "the-real-key-0123"


class Agent:
    """The tiny program, whose folder is the test's own."""

    def __init__(self, server):  # noqa: F811
        self.server = server

    def llm(self, **program):
        command = [sys.executable, "-SE", str(Path(__file__).with_name("tiny.py"))]
        service = {"base_url": f"{self.server.url}/v1", "retry_initial_s": 0.001}
        return {
            "provider": "program",
            "program": {"command": command, "upstream": "openai"} | program,
            "openai": service | {"price": {"input": 1, "output": 10}},
        }

    def solo(self, **program):
        return tally_config(agents=1) | {"llm": self.llm(**program)}

    def written(self, source, **program):
        """The ``llm`` section of a program of the test's own, which has the tiny one's helpers."""
        shutil.copy(Path(__file__).with_name("tiny.py"), "tiny.py")
        Path("mine.py").write_text(f"from tiny import *\n{textwrap.dedent(source)}")
        return self.llm(command=[sys.executable, "-SEB", "mine.py"], **program)

    def feels(self, mood):
        Path("mood").write_text(mood)

    @property
    def starts(self):
        lines = Path("starts").read_text().splitlines() if Path("starts").exists() else []
        return list(map(json.loads, lines))


@pytest.fixture
def agent(server, monkeypatch):  # noqa: F811
    server.key = KEY
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return Agent(server)
