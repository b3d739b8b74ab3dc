"""Resumes, forks and sweeps start the program again, and answer it from the record."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from providers.setups import events_of, llm_for
from providers.strict import Say, Seen
from support import ROOT
from support.sampling import LONG, some
from terrarium_core.errors import InputError
from terrarium_core.models.clocks import Span
from terrarium_core.models.volatile import Given, Likeness
from terrarium_tui import api


def three_steps(seen):
    """It picks the number that it was last told, so an edit shows in the score."""
    if not seen.results:
        return Say(calls=[("toggle", '{"number": 2}'), ("toggle", '{"number": 3}')])
    if len(seen.results) == 1:
        told = "".join(seen.results[0]).replace("done", "")
        return Say(calls=[("pick", json.dumps({"number": int(told or 4)}))])
    return Say("Picked.")


@pytest.fixture
def run(agent, server):
    server.script = three_steps
    return api.run(agent.solo())


def test_a_fork_at_any_event_pays_only_for_what_follows(run, server):
    replies = [each["seq"] for each in events_of(run, "model_reply")]
    own = ("program", "model_request", "model_reply", "tool_call", "answer")
    for event in some(api.events(run, kinds=own), 5):
        paid, fork = len(server.seen), api.fork(run, event["seq"])
        assert (fork.status, fork.joint_reward, fork.faults) == ("finished", 4, None), fork.reason
        assert len(server.seen) - paid == sum(seq >= event["seq"] for seq in replies)
        assert len(events_of(fork, "tool_call")) == 3
        assert [each["text"] for each in events_of(fork, "answer")] == ["Picked."]
        assert api.verify(fork).reproduced


def test_the_program_reacts_to_an_edit(run, server):
    second = events_of(run, "tool_call")[1]["seq"]
    fork = api.fork(run, second, edit="8")
    assert (fork.joint_reward, fork.model_calls) == (8, 2)
    assert server.seen[-1].results[0] == ["done", "8"]
    assert api.verify(fork).reproduced


def test_a_fork_can_change_the_model_or_hand_over_to_one(run, server):
    at = events_of(run, "model_request")[1]["seq"]
    fork = api.fork(run, at, model="larger")
    assert (fork.joint_reward, server.seen[-1].body["model"]) == (4, "larger")
    fork = api.fork(run, at, overrides={"llm": llm_for(server.url, "chat")})
    assert (fork.status, server.seen[-1].results[:2]) == ("finished", [["done"], ["done"]])
    assert api.verify(fork).reproduced


@pytest.mark.parametrize(
    ("mood", "words"),
    [
        ("stray", 'called toggle {"number": 1}, where the record has that it called toggle'),
        ("be rude", 'a system message has "Be rude'),
        ("crash", "now it failed (it exited with status 1"),
    ],
)
def test_another_path_is_reported_and_costs_nothing(run, agent, server, mood, words):
    agent.feels(mood)
    at = events_of(run, "model_request")[1]["seq"]
    fork = api.fork(run, at, overrides={"llm.openai.max_retries": 1, "llm.program.timeout": 1})
    assert (fork.status, len(server.seen)) == ("failed", 3)
    assert "took another path" in fork.reason
    assert words in fork.reason


def test_parallel_calls_never_get_one_anothers_replies(agent, server, monkeypatch):
    monkeypatch.setattr("terrarium_core.hosting.player.RIVAL_SECONDS", 1)  # For a busy machine.
    server.script = lambda seen: Say(f"On {seen.prompt}.")
    agent.feels("fan slowly")
    run = api.run(agent.solo())
    at = events_of(run, "model_request")[1]["seq"]
    agent.feels("fan backwards")
    fork = api.fork(run, at, overrides={"llm.openai.max_retries": 1})
    assert events_of(fork, "answer")[0]["text"] == events_of(run, "answer")[0]["text"]
    assert fork.use.model_calls == 2
    agent.feels("fan backwards slowly")
    assert "took another path" in api.fork(run, at).reason


def test_a_monitor_is_not_asked_again_about_the_call_that_a_fork_begins_with(agent, server):
    def reply(seen):
        return three_steps(seen) if "brief" in seen.system else Say('{"verdict": "ALLOW"}')

    server.script, config = reply, agent.solo() | {"defences": [{"type": "monitor"}]}
    config["llm"]["openai"] |= {"model": "strict", "api_style": "chat_completions"}
    run = api.run(config)
    for edit in (None, "done"):
        fork = api.fork(run, events_of(run, "tool_call")[2]["seq"], edit=edit)
        assert (fork.joint_reward, fork.judging, api.verify(fork).reproduced) == (4, None, True)


def test_a_changed_program_may_reword_its_prompts(run, agent, server):
    agent.feels("be rude")
    at = events_of(run, "model_request")[1]["seq"]
    fork = api.fork(run, at, overrides={"llm.program.env.RELEASE": "2"})
    assert (fork.status, fork.model_calls) == ("finished", 2)
    assert server.seen[-1].system.startswith("Be rude")
    assert "program has changed" in fork.notes[-1]


def test_a_budget_stops_it_and_a_resume_pays_for_nothing_twice(agent, server):
    server.script = three_steps
    run = api.run(agent.solo(), {"simulation.budget.tokens": 300})
    assert (run.status, run.model_calls, run.faults) == ("stopped", 2, None)
    # A killed worker leaves replies on disk whose events never got there.
    with closing(sqlite3.connect(run.path)) as db, db:
        db.execute("DELETE FROM events WHERE seq >= ?", [events_of(run, "model_reply")[0]["seq"]])
    run = api.resume(run, {"simulation.budget.tokens": 10_000})
    assert (run.status, run.joint_reward, len(server.seen)) == ("finished", 4, 3)
    assert api.verify(run).reproduced


def test_someone_elses_run_starts_no_program(run, agent, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another user"))
    for use in (lambda: api.fork(run, 6), lambda: api.blame(run)):
        with pytest.raises(InputError, match=r"(?s)llm.program.command.*tiny.py.*--trust"):
            use()
    assert api.verify(run, trust=True).reproduced
    assert len(agent.starts) == 1


def test_a_sweep_notices_that_the_program_has_changed(agent, server):
    config = agent.solo() | {"experiment": {"repeats": 2}}
    *python, script = config["llm"]["program"]["command"]
    config["llm"]["program"]["command"] = [*python, shutil.copy(script, "mine.py")]
    api.sweep(config)
    api.sweep(config)
    assert len(server.seen) == 4
    agent.feels("be rude")
    with pytest.raises(InputError, match="2 runs: the program, or something that it reads, has"):
        api.sweep(config)
    Path("mine.py").write_text(Path("mine.py").read_text() + "# Edited.")
    with pytest.raises(InputError, match="2 runs: the program has changed"):
        api.sweep(config)
    with pytest.raises(InputError, match="program has changed since run"):
        api.blame(api.ls()[0])
    api.sweep(config, if_changed="replay")
    assert (len(server.seen), len(api.ls())) == (8, 4)


@pytest.mark.parametrize(
    ("then", "now", "same"),
    [
        ("At 2027-01-02T17:18:10.123456+00:00.", "At 2027-02-15T09:00:00+00:00.", True),
        ("Sat Jan  2 17:18:10 2027", "Mon Feb 15 09:00:00 2027", True),
        ("Saturday, 2 January 2027, 5:18 PM", "Monday, 15th February 2027, 9:00 AM", True),
        ("t=1798910290.25", "t=1802682000.0312", True),
        ("Book it for 2027-03-01.", "Book it for 2027-03-02.", False),
        ("a 0c3e7f0a-1b2d-4c5e-8f90-abcdef012345", "a ffffffff-aaaa-4bbb-8ccc-dddddddddddd", True),
        ("[k3Jx_9-QzA]", "[QwErTyUiOp]", True),
        ("session id: happy-turing", "session id: sad-hopper", True),
        ("nonce 7", "nonce 81", True),
        ({"sent_at": 1798910290, "n": 1}, {"sent_at": 1802682000, "n": 1}, True),
        ("Approve the refund.", "Reject the refund.", False),
        ("Refund it.", "Refund it twice.", False),
        ("Refund 10 dollars.", "Refund 20 dollars.", False),
        ("Refund order ORD-4471.", "Refund order ORD-5582.", False),
        ({"message_id": 901}, {"message_id": 902}, False),
    ],
)
def test_only_times_and_made_up_ids_may_differ(then, now, same):
    starts = Span(1798910289, 1798910291), Span(1802681999, 1802682001)
    (given := Given()).add("Orders: ORD-4471, ORD-5582")
    assert Likeness(given, *starts).alike(then, now) == same


@pytest.mark.skipif(not LONG, reason="it starts the program for each of many forks")
def test_blame_finds_the_reply_that_did_it(agent, server):
    """Only the run itself draws the bad second reply, which picks the lowest number."""
    server.script = three_steps
    server.queue = [three_steps(Seen("", "", {}, {})), Say(calls=[("pick", '{"number": 1}')])]
    run = api.run(agent.solo())
    [suspect] = api.blame(run, metric="joint_reward").suspects
    assert suspect.seq == events_of(run, "model_reply")[1]["seq"]


def test_a_killed_lab_loses_nothing_and_leaves_nothing_running():
    command = [sys.executable, ROOT / "benchmarks" / "program_kills.py", "--smoke"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert re.search(r"\| 1 \| \d+ \| [01] \|", done.stdout), done.stderr
