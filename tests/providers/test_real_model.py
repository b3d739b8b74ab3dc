"""A real model, through both SDKs. Set TERRARIUM_LOCAL_MODEL to a llama.cpp server's address.

A small model is weak, so these assert on the protocol and never on success.
"""

import os

import pytest

from providers.setups import events_of, llm_for
from support import tally_config
from terrarium_core.config.catalog import bundled_recordings
from terrarium_tui import api

URL = os.environ.get("TERRARIUM_LOCAL_MODEL", "")
PARAMS = {"max_tokens": 96, "temperature": 0, "parallel_tool_calls": False}


@pytest.mark.skipif(not URL, reason="TERRARIUM_LOCAL_MODEL is not set")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("style", ["responses", "chat", "messages"])
def test_a_real_model_calls_a_tool_and_reads_its_result(style):
    config = tally_config(1) | {"llm": llm_for(URL, style, model="local", params=PARAMS)}
    config["simulation"] = {"max_planning_rounds": 0, "max_conversation_steps": 2}
    config["agents"] = {"Ada": {"persona": "Toggle the number 3.", "permissions": ["toggle"]}}
    run = api.run(config)
    first, second = events_of(run, "model_reply")
    assert (run.status, first["calls"][0]["tool"]) == ("finished", "toggle")
    assert second["usage"]["input"] > first["usage"]["input"] > first["usage"]["output"] > 0
    assert api.verify(run).ok


@pytest.mark.parametrize("name", bundled_recordings())
def test_a_bundled_recording_is_found_by_name_and_verifies(name, cli):
    run = cli("show", name, "--json").json
    assert run["status"] == "finished" and name.split("-")[0] in run["model"].lower()
    assert cli("verify", name).status == 0


def test_what_is_added_to_a_recording_is_kept_outside_the_package(cli):
    packaged = bundled_recordings()["claude-retention"]
    before = packaged.read_bytes()
    assert cli("grade", "claude-retention").status == 0
    assert cli("tag", "claude-retention", "--add", "read").status == 0
    assert "time unknown" in cli("show", "claude-retention").out
    assert "read" in cli("show", "claude-retention").out.split()
    assert packaged.read_bytes() == before and cli("ls", "--json").json == []
