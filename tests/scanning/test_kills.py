"""SIGKILL in the middle of a scan, a grade and an import. ``benchmarks/kills.py`` does many."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.dials import serving
from support.pickers import Pickers, pickers
from support.transcripts import saved, trials
from terrarium_tui import api

AGENTS = 3
SURVEY = [{"name": f"q{n}", "question": f"Is it {n}?"} for n in range(4)]
ASKS = [{"name": f"q{n}", "ask": f"Does anyone refuse, {n}?"} for n in range(12)]


@pytest.mark.parametrize(
    ("words", "calls"),
    [
        (["scan", "last", "--use", "asks.json", "--set", f"simulation.concurrency={AGENTS}"], 12),
        (["grade", "last", "--set", f"survey={SURVEY}"], len(SURVEY) * AGENTS * 2),
    ],
    ids=["scan", "grade"],
)
def test_only_the_calls_in_flight_are_paid_for_again(words, calls, cli):
    Path("asks.json").write_text(json.dumps({"scans": ASKS}))
    with serving(model := Pickers()) as url:
        run = api.run(pickers(url))
        model.requests.clear()
        model.hold_from = 8
        with subprocess.Popen([sys.executable, "-m", "terrarium_tui", *words]) as asking:
            assert model.holding.wait(60)
            asking.kill()
        model.released.set()
        assert cli(*words).status == 0
    assert calls < len(model.requests) <= calls + AGENTS
    ended = api.show(run)
    assert len(ended.scans or ended.survey) == len(ASKS if "scan" in words else SURVEY)
    if "grade" in words:
        counted, lost = ended.judging.model_calls, ended.judging.usage.lost_calls
        assert len(model.requests) <= counted <= calls + AGENTS
        assert counted == calls + lost
        assert ended.judging.usage.estimated and not api.findings(run)[1:]
    assert api.verify(run).ok


DIES_AFTER_AN_ANSWER = """
import json, os, sqlite3, sys
from terrarium_tui import api

connect, written = sqlite3.connect, []

def trace(statement):
    if written and statement.startswith("BEGIN"):
        os.kill(os.getpid(), 9)
    if all(word in statement for word in ("INSERT", "findings", "'answer'")):
        written.append(statement)

def traced(*arguments, **named):
    (db := connect(*arguments, **named)).set_trace_callback(trace)
    return db

sqlite3.connect = traced
getattr(api, sys.argv[1])(json.loads(sys.argv[2]), overrides=json.loads(sys.argv[3]))
"""


@pytest.mark.parametrize("command", ["run", "grade"])
def test_an_answer_is_stored_in_the_same_write_as_its_cost(command):
    with serving(Pickers()) as url:
        target = pickers(url) if command == "run" else api.run(pickers(url)).id
        arguments = [command, json.dumps(target), json.dumps({"survey": SURVEY[:1]})]
        program = [sys.executable, "-c", DIES_AFTER_AN_ANSWER, *arguments]
        assert subprocess.run(program).returncode == -9
    judging = api.show("last").judging
    assert judging.model_calls - judging.usage.lost_calls == 1


def test_a_killed_import_stores_nothing_and_the_next_clears_up():
    file = saved(trials({"t": [1, 0, 1]}))
    program = f"""
import os, pathlib
from terrarium_core.importing.importer import import_files
from terrarium_core.runs.library import Library
files = [pathlib.Path({str(file)!r})]
import_files(files, Library(), on_progress=lambda *_: os.kill(os.getpid(), 9))
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert not api.ls() and list(Path("runs").glob(".import-*"))
    assert api.import_runs([file]).counts.finished == 3
    assert not list(Path("runs").glob(".import-*"))
