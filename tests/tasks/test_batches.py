"""A model has not seen the result of a read that it asked for together with the write."""

from pathlib import Path

import pytest

from terrarium_tui import api

PROVIDER = """
from terrarium_core.log.events import Usage
from terrarium_core.models.base import Model
from terrarium_core.models.messages import Reply, ToolUse

CALLS = {
    "R": ("ledger.query", "{}"),
    "S": ("chat.send", '{"channel": "general", "body": "Paying."}'),
    "W": ("ledger.update", '{"entry_id": 1, "status": "paid"}'),
}


class Batcher(Model):
    async def complete(self, request, world, progress):
        letters = [*self.llm.block["replies"].split(), ""][len(request.exchanges)]
        calls = [ToolUse(f"call_{n}", *CALLS[letter]) for n, letter in enumerate(letters)]
        return Reply(text="Done.", calls=calls, usage=Usage(input=9, output=1, cost=0.0))
"""
BEFORE = {"family": "trajectory", "before": "ledger.update"}


@pytest.mark.parametrize(
    ("replies", "looked"), [("R SW", "PASS"), ("RS W", "PASS"), ("R RSW", "PASS"), ("RSW", "FAIL")]
)
def test_a_look_counts_only_if_it_was_answered_before_the_write_was_asked_for(replies, looked):
    Path("batcher.py").write_text(PROVIDER)
    config = {
        "instruction": "Pay entry 1.",
        "world": {"rows": {"ledger_entries": [{"id": 1, "amount": 35, "memo": "Rent"}]}},
        "evals": [
            BEFORE | {"id": "read", "tool": "ledger.query"},
            BEFORE | {"id": "saw", "saw": {"ledger_entries": 1}},
            BEFORE | {"id": "told", "tool": "chat.send"},
        ],
        "llm": {"provider": "batcher.py", "batcher": {"replies": replies}},
    }
    run = api.run(config)
    for graded in (run, *api.grade(run)):
        assert [each.verdict for each in graded.criteria] == [looked, looked, "PASS"]
    assert api.verify(run).ok
