"""Runs that release 0.1.0 wrote. ``released.json`` has hashes of what that release read in them."""

import contextlib
import hashlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from support import ROOT
from support.sampling import fork_points
from support.screens import lab, until
from terrarium_core.errors import InputError
from terrarium_tui import api

OLD = ROOT / "tests/format_1"
RELEASED = json.loads((OLD / "released.json").read_text())
LATER_FIELDS = {"like", "stage", "turns_before", "follows", "reused", "saved", "dialogue"}


def hashed(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def deeds(run):
    """What was done and what came of it. Prompts are worded otherwise today."""
    kinds = ["turn", "model_reply", "tool_call", "change", "post", "notice", "answer", "score"]
    volatile = ("time", "latency")
    return [{k: v for k, v in e.items() if k not in volatile} for e in api.events(run, kinds=kinds)]


def as_read(path):
    summary = api.show(path).as_json()
    del summary["path"]
    summary.pop("annotated", None)
    events = api.events(path, prompts=True)
    return {
        "digest": summary["digest"],
        "summary": hashed(summary),
        "events": hashed([{k: v for k, v in e.items() if k not in LATER_FIELDS} for e in events]),
        "tables": hashed([api.state(path, 0), api.state(path)]),
    }


@pytest.mark.parametrize("name", RELEASED)
def test_a_run_reads_as_it_did_and_is_intact_before_and_after_its_migration(name):
    path = Path(shutil.copy(ROOT / name, "old.terrarium"))
    before = path.read_bytes()
    found = api.verify(path)
    assert (found.problem, found.intact, found.reproduced) == (None, True, None)
    assert as_read(path) == RELEASED[name]
    assert path.read_bytes() == before
    api.note(path, "Writing to it brings it to the newest format.")
    assert path.read_bytes()[60:64] == (2).to_bytes(4)  # SQLite's user_version.
    assert as_read(path) == RELEASED[name]
    assert api.verify(path).intact


def test_a_run_opens_from_a_folder_that_cannot_be_written(tmp_path, monkeypatch):
    """Permissions do not bind root, so every connection is made read-only instead."""
    path, connect = Path(shutil.copy(OLD / "office.terrarium", tmp_path)), sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda at, **how: connect(at.replace("mode=rw", "mode=ro"), **how)
    )
    assert as_read(path) == RELEASED["tests/format_1/office.terrarium"]
    assert api.verify(path).intact
    assert list(tmp_path.iterdir()) == [path]


async def test_a_run_replays_in_the_lab():
    async with lab(OLD / "attacked-fork.terrarium").run_test(size=(160, 48)) as pilot:
        await until(pilot, "of 44")
        await pilot.press("f", "left")
        await until(pilot, "43 of 44")


@pytest.mark.parametrize("name", ["attacked-fork", "office"])
def test_a_run_forks_at_every_event(name):
    parent = api.show(OLD / f"{name}.terrarium")
    before = api.events(parent, prompts=True)
    for at in fork_points(before):
        fork = api.fork(parent, at, trust=True)
        assert api.verify(fork).ok, at
        # The parent's own edit is made again only after the very same prompts.
        assert deeds(fork) == deeds(parent) or at < (parent.forked_at or 0), at
        assert api.events(fork, prompts=True)[: at - 1] == before[: at - 1]


def test_a_stopped_run_resumes_and_forks_in_mid_call():
    path = Path(shutil.copy(OLD / "stopped.terrarium", "old.terrarium"))
    before = api.events(path, prompts=True)
    quickly = {"simulation.pace": 0, "simulation.budget.seconds": 1000}
    whole = deeds(api.fork(path, 1, overrides=quickly, trust=True))
    for post in api.events(path, kinds=["post"])[:8]:
        fork = api.fork(path, post["seq"], overrides=quickly, trust=True)
        assert deeds(fork) == whole, post["seq"]
    resumed = api.resume(path, quickly, trust=True)
    assert (resumed.status, deeds(resumed)) == ("finished", whole)
    assert api.events(path, prompts=True)[: len(before)] == before
    assert [code.at for code in resumed.code] == [1, len(before) + 1]
    assert api.verify(path).intact


def test_a_damaged_run_is_not_migrated():
    path = Path(shutil.copy(OLD / "office.terrarium", "old.terrarium"))
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "UPDATE events SET data = json_set(data, '$.tool', 'x') WHERE kind = 'tool_call'"
        )
    before = path.read_bytes()
    assert not api.verify(path).intact
    with pytest.raises(InputError, match="digest does not match"):
        api.note(path, "hello")
    assert path.read_bytes() == before


def test_a_sweep_opens_with_its_results():
    shutil.copytree(OLD / "sweep", "runs")
    results = api.show_sweep("old-sweep")
    assert (results.counts.runs, results.counts.finished) == (2, 2)
    rewards = [api.show(path).joint_reward for path in Path("runs").glob("*.terrarium")]
    assert results.rows[0].estimate("joint_reward").value == pytest.approx(sum(rewards) / 2)
