"""Plug-ins that misbehave, files that go missing, and the exit statuses that tell of them."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, tally_config
from support.sampling import some
from support.waiting import eventually
from terrarium_core.errors import InputError
from terrarium_core.log import writer
from terrarium_core.log.claim import Claim
from terrarium_core.runs import remote
from terrarium_tui import api

QUICK_TO_ACT = (
    "from terrarium_core.runs import watchdog, worker\n"
    "watchdog.SILENT_SECONDS = worker.STOP_GRACE_SECONDS = 0.2\n"
    "watchdog.LAST_RESORT_SECONDS = 4\n"
    "from terrarium_tui.cli.main import main\n"
    "main()"
)
PLACES = {
    "pick": "    @tool(action=True)\n    def pick(self, call: Call, number: int):\n"
    "        if call.agent == 'Bo':\n            mishap()\n"
    "        return Tally.pick.function(self, call, number)\n",
    "populate": "    def populate(self, db, draw):\n        mishap()\n",
    "reference": "    def reference(self, db):\n        return mishap()\n",
    "score": "    def score(self, db, history):\n        score = super().score(db, history)\n"
    "        return (score.complete and mishap()) or score\n",
}


def world_that(does, place="pick", **sections):
    """A config whose world does this in one place, until there is a file called ``mended``."""
    source = (ROOT / "tests/support/tally.py").read_text()
    Path("odd.py").write_text(
        f"{source}\nimport contextlib, os, shutil, time\n"
        "from terrarium_core.world.base import Reference\n"
        "def mishap():\n    if os.path.exists('mended'):\n        return None\n"
        f"    open('reached', 'w').close()\n    {does}\n"
        f"class Odd(Tally):\n{PLACES[place]}"
    )
    config = tally_config() | {"environment": {"name": "odd.py:Odd"}} | sections
    Path("c.yaml").write_text(json.dumps(config))
    return "c.yaml"


def start(*words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-c", QUICK_TO_ACT, *words], **pipes)
    eventually(Path("reached").exists)
    return process


def assert_resumes_whole(run="last"):
    Path("mended").touch()
    resumed = api.resume(run)
    assert (resumed.status, resumed.digest) == ("finished", api.episode("c.yaml").summary.digest)
    assert api.verify(resumed).ok


@pytest.mark.parametrize(
    ("score", "named"),
    [
        ("Score(float('nan'))", "nan as its joint"),
        ("Score(1, {'Bo': float('-inf')})", "-inf as its agents.Bo"),
        ("Score(1, details={'all': [1, float('inf')]})", "inf as its details.all.1"),
    ],
)
def test_a_number_that_is_not_finite_is_refused_when_it_happens(score, named):
    run = api.run(world_that(f"return {score}", "score"))
    assert (run.status, named in run.reason) == ("failed", True)
    assert api.verify(run).intact
    assert_resumes_whole()


@pytest.mark.parametrize(
    ("does", "named"),
    [("1 / 0", "ZeroDivisionError"), ("return Reference(float('nan'), True, 0)", "finite")],
)
def test_a_reference_that_fails_gives_its_reason_and_loses_nothing(cli, does, named):
    assert cli("run", world_that(does, "reference")).status == 3
    run = api.show("last")
    assert (run.status, named in run.reason) == ("failed", True)
    assert run.digest == api.episode("c.yaml").summary.digest
    assert_resumes_whole()


@pytest.mark.parametrize("wal", [True, False])
@pytest.mark.parametrize(
    "does",
    [
        "shutil.rmtree('runs')",
        "[os.remove(f.path) for f in os.scandir('runs') if f.name.endswith('.terrarium')]",
        "[os.remove(f.path) for f in os.scandir('runs') if f.name.endswith(('wal', 'worker'))]",
    ],
)
def test_a_run_whose_file_is_deleted_meanwhile_is_kept(does, wal, monkeypatch):
    monkeypatch.setattr(writer, "supports_wal", lambda folder: wal)
    run = api.run(world_that(does))
    assert list(Path("runs").iterdir()) == [Path("runs", f"{run.id}.terrarium")]
    Path("mended").touch()
    assert (api.show("last").status, api.verify(run).reproduced) == ("finished", True)


def test_a_claim_whose_file_is_deleted_is_taken_again():
    claim = Claim.take(Path("a.terrarium"))
    Path("a.worker").unlink()
    assert claim.commands() == []
    with pytest.raises(InputError, match="already has a worker"):
        Claim.take(claim.run)
    claim.release()


def test_a_killed_run_is_verified_only_with_its_wal():
    config = world_that("time.sleep(900)", simulation={"pace": 0.05, "concurrency": 1})
    with start("run", config) as process:
        process.kill()
    (path,) = Path("runs").glob("*.terrarium")
    if not Path(f"{path}-wal").exists():
        pytest.skip("this disk gets a rollback journal")
    alone = shutil.copy(path, "alone.terrarium")
    for _ in range(2):
        found = api.verify(alone)
        assert (found.ok, found.intact, "-wal" in found.problem) == (False, False, True)
    assert "-wal" in api.show(alone).reason
    Path("mended").touch()
    assert api.show(path).events > 0
    assert api.verify(shutil.copy(path, "after-a-look.terrarium")).ok


@pytest.mark.parametrize("listed_before", [True, False])
def test_last_is_an_error_if_the_newest_run_is_damaged(cli, listed_before):
    older, newest = api.run(tally_config()), api.run(tally_config())
    if listed_before:
        api.ls()
    Path(newest.path).write_bytes(b"not a database" * 99)
    shown = cli("show", "last")
    assert (shown.status, newest.id in shown.err) == (2, True)
    Path(newest.path).unlink()
    assert api.show("last").id == older.id
    newest = api.run(tally_config())
    api.ls()
    Path(older.path).write_bytes(b"")
    assert [api.show("last").id for _ in range(2)] == [newest.id] * 2


SWALLOWS = "while True:\n        with contextlib.suppress({}):\n            time.sleep(900)"
BLOCKS = [
    ("time.sleep(900)", "pick", signal.SIGINT, "stopped"),
    ("while True: pass", "score", signal.SIGTERM, "stopped"),
    (SWALLOWS.format("Exception"), "pick", "stop", "stopped"),
    ("time.sleep(900)", "reference", signal.SIGINT, "stopped"),
    (SWALLOWS.format("BaseException"), "pick", "stop", "interrupted"),
]


@pytest.mark.parametrize(
    ("does", "place", "how", "status"),
    some(BLOCKS, 2),
)
def test_a_plugin_that_blocks_is_stopped_and_nothing_is_lost(cli, does, place, how, status):
    with start("run", world_that(does, place)) as process:
        if how == "stop":
            assert cli("stop", "last").status == 0
        else:
            process.send_signal(how)
        errors = process.communicate()[1]
    assert (process.returncode, api.show("last").status) == (4, status)
    assert "Traceback" not in errors
    assert_resumes_whole()


@pytest.mark.parametrize("processes", ["1", "2"])
def test_a_sweep_whose_plugin_blocks_is_stopped(processes):
    config = world_that("time.sleep(900)", experiment={"seeds": 2})
    with start("sweep", config, "--processes", processes) as process:
        process.terminate()
        assert "Traceback" not in process.communicate()[1]
    assert {run.status for run in api.ls()} == {"stopped"}
    Path("mended").touch()
    assert api.sweep(config).counts.finished == 2


def test_stop_fails_while_the_worker_lives(cli, monkeypatch):
    monkeypatch.setattr(remote, "PATIENCE_SECONDS", 0.1)
    with start("run", world_that("time.sleep(900)")) as process:
        process.send_signal(signal.SIGSTOP)
        stopped = cli("stop", "last")
        process.kill()
    assert (stopped.status, "has not stopped" in stopped.err) == (3, True)


def test_ctrl_c_in_start_up_is_neither_a_pass_nor_a_fail():
    with start("run", world_that("time.sleep(900)", "populate")) as process:
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == "Interrupted."
    assert process.returncode == 130


def test_closed_output_is_neither_a_pass_nor_a_fail():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "terrarium_tui", "run", "office/refund-triage"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_task_without_a_verdict_is_neither_a_pass_nor_a_fail(cli):
    slow = ["--set", "simulation.pace=900", "--set", "simulation.budget.seconds=0.01"]
    cut = cli("run", "office/refund-triage", *slow)
    assert (cut.status, api.show("last").status) == (4, "stopped")
    task = api.runs.read_config("office/refund-triage").data
    task["environment"]["evals"].append({"id": "kind", "family": "llm_judge", "rubric": "Kind."})
    Path("task.json").write_text(json.dumps(task))
    unjudged = cli("run", "task.json", "--json")
    assert (unjudged.status, unjudged.json["verdict"]) == (4, "UNDETERMINED")


def test_an_old_sqlite_is_named_with_the_way_out(cli, monkeypatch):
    config = world_that("pass")
    run = api.run(config)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    for words in (["run", config], ["validate", config], ["verify", run.id], ["ls"], []):
        outcome = cli(*words)
        assert (outcome.status, "3.34.1" in outcome.err, "uv" in outcome.err) == (2, True, True)
    assert "3.34.1" in cli("doctor").out
    with pytest.raises(InputError, match=r"3\.36 or newer"):
        api.episode(config)
