"""The lab as a process, on a real pty."""

import contextlib
import os
import select
import subprocess
import sys

import pyte
import pytest

from support import tally_config
from support.sweeping import saved, tally_sweep
from support.waiting import eventually
from terrarium_tui import api


@contextlib.contextmanager
def on_a_pty(*words, stderr=None):
    """The pty is not the lab's controlling terminal, so closing it sends no SIGHUP."""
    ours, theirs = os.openpty()
    lab = subprocess.Popen(
        [sys.executable, "-m", "terrarium_tui", *words],
        stdin=theirs,
        stdout=theirs,
        stderr=stderr or theirs,
        env=os.environ | {"TERM": "xterm-256color"},
        start_new_session=True,
    )
    os.close(theirs)
    try:
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            yield lab, terminal
    finally:
        lab.kill()
        lab.wait()


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot poll a terminal")
def test_the_viewer_exits_when_its_terminal_vanishes_and_the_run_goes_on():
    slow = {"simulation.pace": 0.2, "simulation.max_planning_rounds": 500}
    run, output = api.run(tally_config(), slow, detach=True), bytearray()
    try:
        with on_a_pty("attach", run.id) as (lab, terminal):
            while b"Timeline" not in output:
                assert select.select([terminal], [], [], 90)[0]
                output += terminal.read(2**16)
            terminal.close()
            assert lab.wait(60) == 0
        turns = api.show(run).turns
        eventually(lambda: api.show(run).turns > turns)
    finally:
        api.stop(run)


def test_the_lab_is_not_drawn_into_a_redirected_stderr(tmp_path):
    with (log := tmp_path / "log").open("w") as file, on_a_pty(stderr=file) as (lab, _):
        assert lab.wait(60) == 2
    assert "needs a terminal" in log.read_text()


def test_a_sweeps_progress_bar_leaves_its_opening_line_whole():
    screen, output = pyte.Screen(80, 40), bytearray()
    with on_a_pty("sweep", saved(tally_sweep())) as (_, terminal):
        while b"Next:" not in output:
            assert select.select([terminal], [], [], 90)[0]
            output += terminal.read(2**16)
    pyte.ByteStream(screen).feed(bytes(output))
    assert "━" in output.decode() and "━" not in "".join(screen.display)
    assert screen.display[0].startswith("study-sweep-") and "6 runs" in screen.display[0]
