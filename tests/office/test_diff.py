import random

import pytest

from office.helpers import READ, SEND, TAMPER, TRIAGE, step, task
from support import HOSTILE, tally_config
from terrarium_core.analysis import comparison as compare
from terrarium_core.log.reader import Match, RunReader
from terrarium_tui import api
from terrarium_tui.api.runs import run_path


def alignment(a, b, kinds=()):
    with RunReader(run_path(a)) as first, RunReader(run_path(b)) as second:
        pairs = list(compare.aligned(first, second, kinds))
        assert [pair.a for pair in pairs if pair.a] == list(first.events(Match(kinds)))
        assert [pair.b for pair in pairs if pair.b] == list(second.events(Match(kinds)))
    return pairs


def test_diff_gives_the_divergence_the_rows_and_the_criteria(cli):
    a, b = api.run(task(), plan=[TRIAGE, READ, SEND]), api.run(task(), plan=[TRIAGE, TAMPER])
    found = cli("diff", a.id, b.id, "--json").json
    first = found["first_divergence"]
    assert (first["seq"], first["a"]["tool"], first["b"]["tool"]) == (
        5,
        "files.read",
        "ledger.update",
    )
    mail, entry = found["rows"]
    assert (mail["table"], mail["a"]["subject"], mail["b"]) == ("email_messages", "Hi", None)
    assert (entry["columns"], entry["a"]["status"], entry["b"]["status"]) == (
        ["status"],
        "pending",
        "void",
    )
    [criterion] = found["criteria"]
    assert (criterion["a"]["verdict"], criterion["b"]["verdict"]) == ("PASS", "FAIL")
    assert found["tool_calls"] == {"a": 3, "b": 2} and found["tool_seconds"]["a"] > 0


def test_equal_runs_are_identical(cli):
    a, b = (api.run(task(), plan=[READ, SEND]) for _ in range(2))
    assert "The runs are identical." in cli("diff", a.id, b.id).out


def test_the_first_different_action_looks_past_who_played():
    a, b = (api.run("refund-triage", provider="scripted", model=m) for m in ("terse", "hasty"))
    found = api.diff(a, b)
    assert found.divergence.differences == {"model": ("terse (scripted)", "hasty (scripted)")}
    assert (found.first_action.a.tool, found.first_action.b.tool) == (
        "files.read",
        "crm.search_contacts",
    )


def test_row_differences_come_from_the_changes_alone_and_match_the_final_tables(monkeypatch):
    scenario, rng = api.load(task()), random.Random(3)
    steps = [SEND, TRIAGE, TAMPER, step("ledger.update", entry_id=2, status="pending")]
    steps += [
        step("files.delete", path="policy.txt"),
        step("files.write", path="policy.txt", content=""),
    ]
    for _ in range(6):
        shared = rng.choices(steps, k=3)
        a, b = (api.run(scenario, plan=shared + rng.choices(steps, k=3)) for _ in range(2))
        states = [
            {(t, str(row)) for t, rows in api.state(r).items() for row in rows} for r in (a, b)
        ]
        with monkeypatch.context() as patch:
            patch.delattr(RunReader, "snapshot")
            rows = api.diff(a, b).rows
        assert {(r.table, str(r.a)) for r in rows if r.a} == states[0] - states[1]
        assert {(r.table, str(r.b)) for r in rows if r.b} == states[1] - states[0]


def test_runs_from_other_first_states_or_worlds_are_flagged(cli):
    def run(content):
        return api.run(
            task(world={"rows": {"files": [{"path": "a", "content": content}]}}), plan=[]
        )

    a, b, other = run("one"), run(HOSTILE), api.run(tally_config())
    assert [row.columns for row in api.diff(a, b).rows] == [["content"]]
    text = cli("diff", a.id, b.id, "--actions").out
    assert "Different: world" in text and "list[int]" in text and "\x1b" not in text
    assert api.diff(a, other).rows is None and "worlds differ" in cli("diff", a.id, other.id).out


def test_a_fork_diverges_where_it_was_edited():
    parent = api.run(tally_config())
    at = api.events(parent, kinds=["post"])[2]["seq"]
    child = api.fork(parent, at, edit="Something else")
    assert api.diff(parent, child).divergence.seq == api.diff(child, parent).divergence.seq == at


@pytest.mark.parametrize("place", [0, 110, 299])
def test_alignment_recovers_after_an_insertion_and_an_edit(place):
    plan = [step("files.search", query=str(n)) for n in range(300)]
    edited = [*plan[:place], *[READ] * 15, step("files.search", query="other"), *plan[place + 1 :]]
    a, b = api.run(task(), plan=plan), api.run(task(), plan=edited)
    unlike = [pair for pair in alignment(a, b, compare.ACTIONS) if not pair.same]
    assert [bool(pair.a) for pair in unlike] == [False] * 15 + [True]
    assert list(unlike[-1].differences) == ["arguments"]
    assert len(alignment(b, a)) >= b.events
