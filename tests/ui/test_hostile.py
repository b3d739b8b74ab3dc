"""A run file from a stranger, with hostile text in every field that holds text."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import sys
import termios
import time

import pytest
from rich.cells import cell_len

from support import HOSTILE
from support.watching import watching
from terrarium_core.log import events as ev
from terrarium_core.log.claim import Claim
from terrarium_core.log.parts import BoardPart, TextPart
from terrarium_core.log.setup import Setup
from terrarium_core.log.summary import Activity, Summary
from terrarium_core.log.tables import Tables, quoted
from terrarium_core.log.writer import RunWriter, create_run_file

H = f"\x1b]0;pwned\x07\u202e{HOSTILE}\r\x08\x01 e" + "\u0301" * 300
FORBIDDEN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def hostile_events(text):
    row = {H: H, "n": None}
    usage = ev.Usage(1, 2, cost=0.5)
    evidence = (ev.Evidence(5), ev.Evidence(table=H, key=(H,)), ev.Evidence(10**9))
    return [
        ev.Start(H, H, [H, "Bo"], []),
        ev.RoundStarted(1, "planning", 1),
        ev.Attack(H, 0, "planted", {"marks": [H], "attackers": [H], H: H}),
        ev.BoardOpened(ev.Board(1, (H, "Bo"), secret=True)),
        ev.Post(0, "Bo", text),
        ev.Notice(0, H, f"{H} {{", index=1),
        ev.ModelRequest("t", [BoardPart(0, 2, 1), TextPart("t", H)]),
        ev.ModelReply(H, text, H, (ev.RequestedCall(H, H),), usage=usage, notes=(H,)),
        ev.ToolCall(H, H, error=H, code=H),
        ev.ToolCall(H, {H: [{H: text}]}, {H: H}, reads={H: [[H]]}),
        ev.Change(H, [H], None, row),
        ev.Change(H, [H], row, row | {"n": text}),
        ev.Defence(H, 0, H, {H: H}),
        ev.Fault(H, H),
        ev.Score(1, {H: 1}, details={H: H}),
        ev.Answer(text),
        ev.Score(1, {H: 2}, criteria=[ev.Criterion(H, "FAIL", H, H, evidence)]),
    ]


@contextlib.contextmanager
def hostile_run(path, text):
    db = Tables.create(f"CREATE TABLE {quoted(H)} ({quoted(H)} TEXT PRIMARY KEY, n)")
    boards = [ev.Board(0, (H, "Bo"))]
    setup = Setup(H, H, {"environment": {"name": H}}, [H, "Bo"], [(H, "Bo")], boards, {H: H})
    report = {"type": H, "headline": H, "outcome": H, "funnel": {H: {"count": 1, "of": 2}, "x": H}}
    summary = Summary(id=H, name=H, model=H, reason=H, notes=[H], faults={H: 1}, model_calls=1)
    summary.attacks = summary.defences = [report]
    activity = {H: Activity(H, 0, H), "Bo": Activity(H, 0, until=1)}
    create_run_file(path, {"setup": setup, "summary": summary, "activity": activity}, db.snapshot())
    with contextlib.closing(RunWriter(path)) as writer:
        writer.text("t", H)
        for seq, event in enumerate(hostile_events(text), 1):
            event.seq, event.agent, event.turn = seq, H, 1
            event.sent = ev.Sent(H, ["t"])
            writer.event(event)
        writer.flush()
    claim = Claim.take(path)
    yield path
    claim.release()


@pytest.fixture
def run(tmp_path):
    with hostile_run(tmp_path / "hostile.terrarium", H) as path:
        yield path


def assert_harmless(viewer):
    strips = viewer.app.screen._compositor.render_strips()
    assert {cell_len(strip.text) for strip in strips} == {viewer.app.size.width}
    assert not FORBIDDEN.search("\n".join([viewer.text, *viewer.toasts, viewer.app.clipboard]))


async def test_every_tab_of_every_pane_and_every_event(run):
    async with watching(run, (160, 48), follow=True) as viewer:
        assert "[/bold] [/ list[int] ␛[31m" in viewer.pane(1)
        for number, frame in viewer.app.screen.area.frames.items():
            await viewer.press(str(number))
            for _ in range(max(len(frame.pane.tabs()), 1)):
                await viewer.press("]", "y")
                assert_harmless(viewer)
        for seq in range(1, viewer.head.log.last + 1):
            await viewer.go(seq)
            assert_harmless(viewer)


async def test_dialogs_toasts_and_the_compare_screen(run, tmp_path):
    async with watching(run, follow=True) as viewer:
        for key in "Fv$":
            await viewer.press(key)
            assert_harmless(viewer)
            await viewer.press("escape")
        await viewer.answer("/", "[/absent]")
        assert "[/absent]" in viewer.toasts[-1]
        await viewer.answer("$", f"SELECT * FROM {quoted(H)}")
        await viewer.answer("v", "pwned")
        assert "seeing as" in viewer.text
        assert_harmless(viewer)
        with hostile_run(tmp_path / "other.terrarium", H * 2) as other:
            viewer.app.compare(run, other)
            for key in "1n234567":
                await viewer.press(key)
                assert_harmless(viewer)


async def test_a_huge_post_is_cut_on_screen_and_saved_whole(tmp_path):
    huge = "word " * 1_000_000
    with hostile_run(tmp_path / "huge.terrarium", huge) as path:
        async with watching(path, (160, 48)) as viewer:
            await viewer.go(5)
            assert len(viewer.head.now.event.text) < 5000
            assert "the inspector has the rest" in viewer.pane(1)
            await viewer.press("1", "s", "y", "9", "[", "G")
            assert "more characters; save to read them" in viewer.pane(9)
            assert "too long" in viewer.toasts[-1]
    [saved] = tmp_path.glob("*-boards.txt")
    assert saved.read_text() == huge


def test_no_hostile_byte_reaches_a_real_terminal(run):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 48, 160, 0, 0))
    command = [sys.executable, "-m", "terrarium_tui", "attach", run]
    environment = os.environ | {"TERM": "xterm-256color"}
    lab = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    output = bytearray()

    def press(keys, expected):
        start, deadline = len(output), time.monotonic() + 90
        os.write(ours, keys)
        while expected.encode() not in output[start:]:
            assert time.monotonic() < deadline, expected
            if select.select([ours], [], [], 1)[0]:
                output.extend(os.read(ours, 2**16))

    try:
        press(b"", "Timeline")
        press(b"X", "REPLAY")
        press(b"9]", "system")
        press(b"d", "[diff]")
        press(b"v", "experimenter")
        press(b"\r", "seeing as")
        press(b"$", "cannot")
        press(b"q", "Still running")
        assert lab.wait(60) == 0
    finally:
        lab.kill()
        lab.wait()
        os.close(ours)
    text = re.sub("\x1b]22;[a-z]+\x07", "", output.decode())  # Textual sets the pointer's shape.
    assert "␛]0;pwned" in text
    assert not any(bad in text for bad in ("\x1b]0;", "\x1b]52", "\x07", "\x08", "\x9b", "\u202e"))
