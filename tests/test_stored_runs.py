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
STOPPED_RUN_PLAYED_WHOLE = "6e192fb3b368d90aedd8b6ea4a3e26b4c222399d26ac041ff4d06bd8cc0688bc"


def hashed(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def as_read(path):
    summary = api.show(path).as_json()
    del summary["path"]
    return {
        "digest": summary["digest"],
        "summary": hashed(summary),
        "events": hashed(api.events(path, prompts=True)),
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
        assert (fork.digest, api.verify(fork).ok) == (parent.digest, True), at
        assert api.events(fork, prompts=True)[: at - 1] == before[: at - 1]


def test_a_stopped_run_resumes_and_forks_in_mid_call():
    path = Path(shutil.copy(OLD / "stopped.terrarium", "old.terrarium"))
    before = api.events(path, prompts=True)
    quickly = {"simulation.pace": 0, "simulation.budget.seconds": 1000}
    for post in api.events(path, kinds=["post"])[:8]:
        fork = api.fork(path, post["seq"], overrides=quickly, trust=True)
        assert fork.digest == STOPPED_RUN_PLAYED_WHOLE, post["seq"]
    resumed = api.resume(path, quickly, trust=True)
    assert (resumed.status, resumed.digest) == ("finished", STOPPED_RUN_PLAYED_WHOLE)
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
