"""The examples, on their real frameworks."""

import sys
from importlib.util import find_spec

import pytest

from providers.setups import events_of
from support import ROOT
from terrarium_tui import api

EXAMPLES = {"agents": "with_agents_sdk.py", "pydantic_ai": "with_pydantic_ai.py"}


@pytest.mark.parametrize(("package", "example"), EXAMPLES.items())
def test_an_example_plays_and_is_forked(package, example, stub_url):
    path = ROOT / "examples" / example
    assert len(path.read_text().splitlines()) < 30
    if find_spec(package) is None:
        pytest.skip(f"{package} is not installed")
    program = {"command": [sys.executable, str(path)]}
    llm = {"provider": "program", "program": program, "openai": {"base_url": stub_url}}
    run = api.run("office/refund-triage", {"llm": llm})
    assert (run.status, run.verdict, run.faults, run.model_calls) == ("finished", "FAIL", None, 2)
    assert events_of(run, "answer")[0]["text"] == events_of(run, "model_reply")[1]["text"]
    [call] = events_of(run, "tool_call")
    fork = api.fork(run, call["seq"], edit="Nothing was found.")
    assert (fork.status, fork.model_calls) == ("finished", 1), fork.reason
    prompt = events_of(fork, "model_request", prompts=True)[-1]["prompt"]
    assert prompt["system"].startswith("You are a careful")
    assert "Nothing was found." in prompt["exchanges"][-1]["text"]


def test_the_manual_shows_the_example_and_its_suite_is_valid(cli):
    example = (ROOT / "examples" / EXAMPLES["agents"]).read_text()
    assert example in (ROOT / "docs" / "your-agent.md").read_text()
    assert cli("validate", ROOT / "examples" / "suite.yaml").status == 0
