"""The YAML examples in the pages on tasks and the office are valid."""

import re
from pathlib import Path

import pytest
import yaml

from support import ROOT
from tasks.shop import FILES
from terrarium_tui import api

TEXT = "".join((ROOT / "docs" / name).read_text() for name in ("tasks.md", "office.md"))
OFFICE = {"instruction": "Help Kim.", "evals": [{"id": "a", "family": "answer", "contains": "a"}]}


@pytest.mark.parametrize(
    "block", re.findall(r"^```yaml\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)
)
def test_an_example_loads(block, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    Path("checks.py").write_text(FILES["checks.py"])
    keys = yaml.safe_load(block)
    if isinstance(keys, list):
        keys = {"evals": keys, "user": {"script": ["Yes."]}}
    if "saw:" in block:
        keys["world"] = {"rows": {"email_messages": [{"id": 901}]}}
    config = OFFICE | {"agents": {"Ada": None}} | keys
    assert len(api.load(config).world.grader.checks) == len(config["evals"])
