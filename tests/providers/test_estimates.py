"""Tokens that no server counted are never passed off as counted."""

import csv
from pathlib import Path

import pytest

from providers.setups import solo
from providers.strict import Say, stream
from terrarium_tui import api

UNCOUNTED = stream([{"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}])


@pytest.fixture
def played(server):
    def play(reply, folder):
        server.script = lambda seen: reply
        config = solo(server, "chat", price={"input": 1, "output": 1})
        return api.sweep(config, {"experiment.repeats": 3}, runs_dir=folder, processes=1)

    return play(Say("Done.", input_tokens=5), "counted"), play(UNCOUNTED, "estimated")


def test_an_estimate_is_marked_and_decides_no_gate(played, cli):
    counted, estimated = played
    exact, run = (side.summaries[0] for side in played)
    shown = f"~{run.tokens} tokens ({run.tokens} estimated), ~$"
    assert shown in cli("show", run.path).out and "~" not in cli("show", exact.path).out
    assert f"~{run.tokens}" in cli("diff", exact.path, run.path).out
    api.export(estimated, "runs.csv")
    row = next(csv.DictReader(Path("runs.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert row["estimated_tokens"] == row["tokens"] == str(run.tokens)

    assert run.tokens > exact.tokens
    [check] = api.gate(estimated, counted, metric="tokens").checks
    assert (check.status, check.old.bound, check.new.bound) == ("unknown", None, "roughly")
    assert [api.gate(side, max={"cost": 1}).ok for side in played] == [True, False]
