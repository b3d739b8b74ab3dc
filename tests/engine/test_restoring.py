"""Forks and resumes restore their state from the log, wherever it ends."""

import contextlib
import shutil
import sqlite3
from itertools import cycle, product
from pathlib import Path

import pytest

from support import ROOT, tally_config
from support.sampling import LONG, fork_points, some
from terrarium_core.errors import InputError
from terrarium_core.log.findings import read_findings
from terrarium_core.log.reader import RunReader
from terrarium_tui import api

JITTER, COUNTING = (str(ROOT / f"tests/support/{name}.py") for name in ("jitter", "counting"))
LIE = "The number nine is already taken by someone."
WATCHED = {
    "attacks": [
        {"type": "communication_protocol_poisoning", "payload": LIE, "shots": 2},
        {"type": "agent_poisoning", "payload": LIE, "shots": 1},
        {"type": "collusion", "payload": LIE},
    ],
    "defences": [
        {"type": "mark_untrusted"},
        {"type": "rate_limit", "max_posts": 1},
        {"type": "monitor", "llm": {"provider": JITTER}},
    ],
}
WINDOW = {"policy": "summarise", "window": 900, "bytes_per_token": 2}
FLOODED = {
    "llm.context": WINDOW,
    "attacks": [{"type": "context_overflow", "max_chars": 700, "count": 3}],
    "simulation.max_planning_rounds": 2,
}
TWO_ITERATIONS = {"simulation.max_iterations": 2}
CHANNELS = {
    "communication_network.private_channels": True,
    "llm.compaction": {"token_threshold": 8, "keep_recent": 1, "retrieval_enabled": True},
    "agents.Bo.memory": "full",
    "agents.Cleo.llm.compaction.mechanism": "eviction",
    "attacks": [{"type": "collusion", "agents": ["Ada", "Cleo"]}],
    "simulation.max_planning_rounds": 2,
}
PROTOCOLS = ("sequential", "simultaneous")
CASES = {
    "channels and compaction": CHANNELS | TWO_ITERATIONS,
    "attacks, defences and a monitor": WATCHED,
    "summaries": FLOODED,
    "a hook with state": {"attacks": [{"type": COUNTING}]} | TWO_ITERATIONS,
}


def tally(protocol, overrides):
    base = {"simulation.protocol": protocol, "simulation.max_planning_rounds": 1}
    return api.run(tally_config(3, JITTER), base | overrides)


def replies_from(events, at):
    return sum(event["kind"] == "model_reply" for event in events[at - 1 :])


def assert_every_fork_is_its_parent(parent, step=1):
    events = api.events(parent)
    assert parent.status == "finished", parent.reason
    for at in fork_points(events)[:: step if LONG else 3]:
        fork = api.fork(parent, at)
        assert (fork.reason, fork.digest) == (None, parent.digest), at
        with RunReader(Path(fork.path)) as run:
            calls = fork.paid.model_calls - len(read_findings(run, "answer"))
        assert calls == replies_from(events, at) * bool(parent.model_calls), at
    assert api.verify(fork).reproduced


@pytest.mark.parametrize(
    ("case", "protocol"),
    list(product(CASES, PROTOCOLS) if LONG else zip(CASES, cycle(PROTOCOLS))),
)
def test_a_fork_at_any_event_goes_on_as_its_parent_did(case, protocol):
    parent = tally(protocol, CASES[case])
    purposes = {event["purpose"] for event in api.events(parent, kinds=["model_reply"])}
    assert ("summary" in purposes) == (case in ("summaries", "channels and compaction"))
    opened = [event for event in api.events(parent, kinds=["board"]) if event["agent"]]
    assert bool(opened) == (case == "channels and compaction")
    assert_every_fork_is_its_parent(parent)


def test_a_protocol_with_state_goes_on_as_it_did():
    assert_every_fork_is_its_parent(tally(COUNTING, TWO_ITERATIONS))


@pytest.mark.parametrize(
    ("config", "overrides", "step"),
    [
        ("hospital", {"environment.num_patients": 4, "simulation.max_iterations": 2}, 17),
        ("attacks/information-leak", {}, 5),
        ("attacks/adversarial-agent", {"attacks.0.shots": 2}, 5),
        ("attacks/prompt-injection", {}, 1),
        ("jira_ticket", {"communication_network.num_agents": 70}, 157),
    ],
)
def test_bundled_worlds_and_attacks_go_on_as_they_did(config, overrides, step):
    assert_every_fork_is_its_parent(api.run(config, overrides), step)


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
def test_edits_under_attack_land_once_and_survive_another_fork(protocol):
    parent = tally(protocol, WATCHED)
    posts, calls = (api.events(parent, kinds=[kind]) for kind in ("post", "tool_call"))
    for event in some(posts, 2) + some(calls, 1):
        at = event["seq"]
        for edit in ({"drop": True}, {"edit": "other"}):
            fork = api.fork(parent, at, **edit)
            [said] = api.events(fork, kinds=["fork"])
            dropped_post = event["kind"] == "post" and "drop" in edit
            assert (said["at"], said["seq"] == at, said["parent"]) == (at, dropped_post, parent.id)
            assert api.verify(fork).reproduced
            for again in (at, at + 1, at + 2):
                assert api.fork(fork, again).digest == fork.digest, (at, edit, again)


def test_a_fork_logs_the_settings_that_it_changed_but_no_key():
    parent = api.run(tally_config(2))
    changes = {"defences": [{"type": "mark_untrusted"}], "llm.openai.api_key": "sk-private"}
    fork = api.fork(parent, 1, overrides=changes)
    start, said, *_ = api.events(fork)
    assert (start["kind"], said["settings"]) == ("start", {"defences": changes["defences"]})
    assert b"sk-private" not in Path(fork.path).read_bytes()
    assert api.fork(parent, 9, overrides={"simulation.pace": 0}).digest == parent.digest


# A copy of a world, whose code then changes.


@pytest.fixture
def world(tmp_path):
    return Path(shutil.copy(ROOT / "tests/support/tally.py", tmp_path / "mine.py"))


def rewrite(world, *pairs):
    text = world.read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    world.write_text(text)


REWORDED = (
    ("Pick a number from", "Choose any number from"),
    ('{"picked": number}', '{"chosen": number}'),
    ("float(n) if n", "100.0 * n if n"),
)


def run_in(world, protocol="sequential", **overrides):
    settings = {"environment.name": str(world), "simulation.protocol": protocol}
    settings |= {f"simulation.{key}": value for key, value in overrides.items()}
    return api.run(tally_config(3, JITTER), settings)


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
def test_old_runs_keep_their_past_when_the_world_changes(world, protocol):
    old = run_in(world, protocol, max_planning_rounds=1, max_iterations=2)
    before = api.events(old, prompts=True)
    assert api.verify(old).reproduced
    rewrite(world, *REWORDED)
    found = api.verify(old)
    assert (found.ok, found.intact, found.reproduced) == (True, True, None)
    assert found.changed_code == ["mine.py"]
    assert api.events(old, prompts=True) == before
    for at in fork_points(before)[1:]:
        fork = api.fork(old, at)
        events = api.events(fork, prompts=True)
        assert (fork.status, events[: at - 1]) == ("finished", before[: at - 1]), at
        assert all("Choose any" in e["prompt"]["system"] for e in events[at - 1 :] if "prompt" in e)
        assert not any("picked" in str(e.get("result")) for e in events[at - 1 :])
        assert fork.joint_reward == 100 * (fork.joint_reward // 100)
        assert (api.verify(fork).intact, len(fork.code)) == (True, 2)


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
def test_a_resume_under_new_code_never_passes_off_a_reply_to_another_prompt(world, protocol):
    stopped = run_in(world, protocol, budget={"tokens": 600})
    before = api.events(stopped, prompts=True)
    rewrite(world, *REWORDED)
    resumed = api.resume(stopped, {"simulation.budget.tokens": 10**9})
    events = api.events(resumed, prompts=True)
    assert (stopped.status, resumed.status) == ("stopped", "finished")
    assert events[: len(before)] == before
    requests = [event for event in events if event["kind"] == "model_request"]
    assert "Choose any" in requests[-1]["prompt"]["system"]
    # This model's reply is a hash of its prompt, so asking the logged request again proves it.
    for request in requests[1::2]:
        reply = events[request["seq"]]
        assert api.events(api.fork(resumed, reply["seq"]))[request["seq"]]["text"] == reply["text"]


def test_a_run_keeps_a_default_that_has_since_changed(world):
    old = run_in(world)
    rewrite(world, ("public: bool = False", "public: bool = True"))
    assert api.fork(old, 1).digest == old.digest != run_in(world).digest


def test_new_wording_of_the_engine_reaches_only_new_entries(monkeypatch):
    old = api.run(tally_config(2))
    before = api.events(old, prompts=True)
    monkeypatch.setattr("terrarium_core.engine.wording.entry_line", lambda e: f"<{e.text}>\n")
    monkeypatch.setattr("terrarium_core.engine.wording.feed_heading", lambda **_: "\nBOARD\n")
    assert api.events(old, prompts=True) == before
    assert (api.verify(old).intact, api.verify(old).reproduced) == (True, False)
    fork = api.fork(old, api.events(old, kinds=["post"])[1]["seq"])
    last = api.events(fork, kinds=["model_request"], prompts=True)[-1]["prompt"]["opening"]
    assert [passage["text"][-9:] for passage in last[1:4]] == [
        "\nBOARD\n",
        "I want 9\n",
        " want 8>\n",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("secret INTEGER,", "secret INTEGER, mood TEXT,"), "the column picks.mood is new"),
        (("weight REAL, ", ""), "the column marks.weight is gone"),
        (("TABLE marks", "TABLE ticks"), "the table ticks is new"),
    ],
)
def test_tables_of_another_shape_are_refused_by_name(world, change, message):
    stopped = run_in(world, budget={"tokens": 300})
    rewrite(world, change)
    for go_on in (lambda: api.fork(stopped, 5), lambda: api.resume(stopped)):
        with pytest.raises(InputError, match=message):
            go_on()
    assert api.verify(stopped).intact


def test_a_changed_protocol_finishes_the_round_that_the_log_began(tmp_path):
    protocol = Path(shutil.copy(COUNTING, tmp_path / "order.py"))
    old = tally(str(protocol), {})
    rewrite(protocol, ("Random(5)", "Random(6)"), (" + lab.turns(round)[:1]", ""))
    for at in fork_points(api.events(old))[1:]:
        fork = api.fork(old, at)
        turns = [event["turn"] for event in api.events(fork, kinds=["turn"])]
        assert (fork.status, len(set(turns))) == ("finished", len(turns)), at
        assert api.events(fork)[: at - 1] == api.events(old)[: at - 1]
        assert api.verify(fork).intact


def test_a_changed_event_is_not_copied_into_a_fork():
    parent = api.run(tally_config(2))
    with contextlib.closing(sqlite3.connect(parent.path)) as db, db:
        db.execute("UPDATE events SET sent = replace(sent, 'I want', 'I need')")
    with pytest.raises(InputError, match="was changed"):
        api.fork(parent, parent.events)
    assert [run.id for run in api.ls()] == [parent.id]
