import json
import sys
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
