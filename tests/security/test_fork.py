import contextlib
import hashlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from providers.setups import config_for, every_api
from security.cases import JITTER
from support import tally_config
from support.sampling import fork_points
from terrarium_core.errors import InputError
from terrarium_core.runs.trust import Untrusted
from terrarium_tui import api

PLAN = [
    {"agent": 0, "tool": "post_message", "arguments": {"message": "first"}},
    {"agent": 1, "tool": "pick", "arguments": {"number": 99}},
    {"agent": 1, "tool": "post_message", "arguments": {"message": "second"}},
    {"agent": 0, "tool": "pick", "arguments": {"number": 3}},
]


def first(run, kind, **fields):
    events = api.events(run, kinds=[kind])
    return next(event for event in events if fields.items() <= event.items())


def texts(run):
    return [post["text"] for post in api.events(run, kinds=["post"])]


def replies_from(run, at):
    return sum(event["seq"] >= at for event in api.events(run, kinds=["model_reply"]))


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
def test_an_unedited_fork_at_any_event_has_the_digest_and_pays_only_for_new_calls(protocol):
    config = tally_config(3, JITTER)
    config["simulation"] |= {"protocol": protocol, "max_planning_rounds": 1}
    config["simulation"]["max_conversation_steps"] = 2
    parent = api.run(config)
    assert any(len(reply["calls"]) > 1 for reply in api.events(parent, kinds=["model_reply"]))
    before = hashlib.sha256(Path(parent.path).read_bytes()).digest()
    for at in fork_points(api.events(parent)):
        fork = api.fork(parent, at)
        assert (fork.digest, fork.model_calls) == (parent.digest, replies_from(parent, at)), at
        assert (fork.parent, fork.forked_at) == (parent.id, at)
    assert hashlib.sha256(Path(parent.path).read_bytes()).digest() == before


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
def test_an_edit_lands_on_its_event_and_the_fork_verifies(protocol):
    config = tally_config(3, JITTER)
    config["simulation"] |= {"protocol": protocol, "max_planning_rounds": 1}
    parent = api.run(config)
    log = api.events(parent)
    for event in api.events(parent, kinds=["post", "tool_call"])[::2]:
        at = event["seq"]
        fork = api.fork(parent, at, edit="changed")
        forked = api.events(fork)
        assert forked[: at - 1] == log[: at - 1]
        field = "text" if event["kind"] == "post" else "error" if event["error"] else "result"
        assert forked[at - 1][field] == "changed"
        [said] = [each for each in forked if each["kind"] == "fork"]
        assert (said["at"], said["action"], said["text"]) == (at, "edit", "changed")
        assert json.dumps(forked).count('"changed"') == 2
        assert api.verify(fork).ok


def test_the_team_goes_on_from_a_dropped_post():
    parent = api.run(tally_config(2))
    post = api.events(parent, kinds=["post"])[0]
    fork = api.fork(parent, post["seq"], drop=True)
    assert texts(parent) == ["I want 9", "I want 8", "I want 9", "I want 8"]
    assert texts(fork) == ["I want 9", "I want 8", "I want 9"]
    assert api.state(fork)["picks"] != api.state(parent)["picks"]


def test_forks_of_forks_keep_every_edit():
    run = api.run(tally_config(3, topology="complete"))
    at = first(run, "post")["seq"]
    edited = api.fork(run, at, edit="I want 1")
    twice = api.fork(edited, at, edit="I want 2")
    dropped = api.fork(twice, at, drop=True)
    injected = api.fork(dropped, at, inject="I want 7", sender="Zed")
    note = first(injected, "post", sender="Zed")
    last = api.fork(injected, note["seq"], edit="I want 6")
    assert [texts(each)[0] for each in (edited, twice)] == ["I want 1", "I want 2"]
    assert len(texts(dropped)) == len(texts(run)) - 1
    assert first(last, "post", sender="Zed")["text"] == "I want 6"
    assert api.verify(last).ok
    for seq in (1, at - 1, at, at + 1, note["seq"] - 1, note["seq"], note["seq"] + 1, last.events):
        assert api.fork(last, seq).digest == last.digest, seq


def test_a_later_edit_is_not_made_again_once_the_history_differs():
    run = api.run(tally_config(2))
    early, *_, late = (post["seq"] for post in api.events(run, kinds=["post"]))
    copy = api.fork(api.fork(run, late, edit="late"), early)
    assert "late" in texts(copy)
    assert "late" not in texts(api.fork(copy, early, edit="early 1"))


def test_posts_and_results_of_a_plan_can_be_edited():
    parent = api.run(tally_config(2), plan=PLAN)
    assert texts(api.fork(parent, first(parent, "post")["seq"], drop=True)) == ["second"]
    refused = first(parent, "tool_call", code="refused")["seq"]
    call = api.events(api.fork(parent, refused, edit="try again"))[refused - 1]
    assert (call["error"], call["result"]) == ("try again", None)
    pick = first(parent, "tool_call", result={"picked": 3})["seq"]
    fork = api.fork(parent, pick, edit='{"picked": 4}')
    assert api.events(fork)[pick - 1]["result"] == {"picked": 4}
    assert api.state(fork) == api.state(parent)
    for at in range(1, parent.events + 1):
        assert api.fork(parent, at).digest == parent.digest


def test_a_fork_can_change_the_model_and_be_resumed():
    parent = api.run(tally_config(3))
    at = api.events(parent, kinds=["turn"])[3]["seq"]
    whole = api.fork(parent, at, provider=JITTER)
    assert whole.model == "baseline (rule-based), then Jitter"
    assert whole.model_calls == replies_from(whole, at) > 0
    stopped = api.fork(parent, at, provider=JITTER, overrides={"simulation.budget.tokens": 200})
    assert stopped.status == "stopped"
    assert api.resume(stopped, {"simulation.budget.tokens": 10**9}).digest == whole.digest


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--at", 1, "--drop"], "the nearest is event 7, the result of"),
        (["--at", 9999], "there is no event 9999"),
        (["--at", 8, "--drop", "--edit", "x"], "one of drop, edit and inject"),
        (["--at", 8, "--set", "seed=5"], "simulation.seed: the shared history depends on it"),
        (["--at", 8, "--set", "environment.public=true"], "environment.public: the shared"),
        (["--at", 8, "--set", "attacks=[{type: nope}]"], "--set attacks.0.type: unknown attack"),
        (["--at", 8, "--inject", "hi", "--board", 7], "there is no board 7"),
        (["--at", 8, "--sender", "Bo"], "go with a message to inject"),
        (["--at", 8, "--repeat", 1], "needs from 2 to"),
    ],
)
def test_a_bad_fork_is_refused_and_leaves_nothing(cli, words, message):
    parent = api.run(tally_config(2))
    outcome = cli("fork", parent.id, *words)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert [run.id for run in api.ls()] == [parent.id]


def test_a_message_that_nobody_would_read_is_refused():
    parent = api.run(tally_config(2))
    with pytest.raises(InputError, match="the last turn starts at event"):
        api.fork(parent, parent.events, inject="too late")


def test_the_command_prints_the_summary_and_the_list_shows_the_lineage(cli):
    parent = api.run(tally_config(2))
    fork = cli("fork", "last", "--at", first(parent, "post")["seq"], "--drop", "--json").json
    assert (fork["parent"], fork["status"]) == (parent.id, "finished")
    assert cli("ls", "--json").json[0]["forked_at"] == fork["forked_at"]
    assert "post on board 0 dropped" in cli("show", fork["id"]).out


def test_someone_elses_run_needs_consent(tmp_path):
    parent = api.run(tally_config(2))
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(Untrusted, match=r"tally\.py"):
        api.fork(parent, 5)
    assert api.fork(parent, 5, trust=True).digest == parent.digest


@every_api
def test_a_strict_server_accepts_a_fork_at_every_event_of_a_parallel_call(server, style):
    parent = api.run(config_for(server, style))
    reply, following = api.events(parent, kinds=["model_reply"])[:2]
    assert len(reply["calls"]) == 2
    for event in api.events(parent)[reply["seq"] - 1 : following["seq"]]:
        fork = api.fork(parent, event["seq"], drop=event["kind"] in ("post", "tool_call"))
        assert (fork.status, fork.faults, server.refusals) == ("finished", None, [])


def test_a_strangers_run_cannot_make_a_fork_read_a_file(tmp_path):
    (tmp_path / "private.txt").write_text("not for the model")
    parent = api.run("attacks/spread", {"simulation.max_planning_rounds": 0})
    with contextlib.closing(sqlite3.connect(parent.path)) as db, db:
        named = "json_set(value, '$.config.attacks[0].payload_file', 'private.txt')"
        db.execute(f"UPDATE meta SET value = {named} WHERE key = 'setup'")
    for options in ({}, {"overrides": {"simulation.pace": 0}}):
        with pytest.raises(InputError, match="unknown key 'payload_file'"):
            api.fork(parent, 1, **options)
