import shutil
import sqlite3
from pathlib import Path

import pytest

from support import tally_config
from support.watching import events_of, tally_run, watching
from terrarium_tui import api

WIDE = (160, 48)


def calls(*steps):
    return [{"agent": who, "tool": tool, "arguments": {"number": n}} for who, tool, n in steps]


@pytest.fixture
def run():
    steps = [("Bo", "pick", 4), ("Ada", "toggle", 1), ("Ada", "toggle", 2), ("Cleo", "pick", 5)]
    return tally_run(plan=calls(*steps, ("Ada", "toggle", 1), ("Bo", "pick", 6)))


def marks(pane):
    """The mark, and the first two cells, of each marked row."""
    rows = (line[1:-1].replace("▶", " ").split() for line in pane.splitlines()[2:-1])
    return [" ".join(row[:3]) for row in rows if row and row[0] in "+-~"]


async def test_tables_follow_the_latest_write_and_mark_each_kind(run):
    async with watching(run) as viewer:
        await viewer.press("w", "w", "w")
        assert "[marks]" in viewer.pane(2) and marks(viewer.pane(2)) == ["+ Ada 1", "+ Ada 2"]
        await viewer.press("w")
        assert [row.split()[:2] for row in marks(viewer.pane(2))] == [["~", "Bo"], ["~", "Cleo"]]
        await viewer.press("w")
        assert marks(viewer.pane(2)) == ["- Ada 1", "+ Ada 2"]
        await viewer.press("w", "2", "]")
        assert marks(viewer.pane(2)) == ["+ Ada 2"]


async def test_enter_on_a_cell_goes_to_the_call_that_wrote_it(run):
    async with watching(run, follow=True) as viewer:
        await viewer.press("2", "h", "enter")
        assert viewer.head.at_end and "No call has written this cell" in viewer.toasts[0]
        await viewer.press("l", "down", "enter")
        call = viewer.head.now.event
        assert (call.kind, call.agent, call.arguments) == ("tool_call", "Cleo", {"number": 5})
        assert "pick: ∅ → 5" in viewer.pane(9)
        await viewer.press("escape")
        assert viewer.app.focused.number == 2


async def test_the_diff_and_a_query_track_the_cursor(run):
    async with watching(run, WIDE, follow=True) as viewer:
        await viewer.press("d")
        assert "pick ∅ → 6" in viewer.pane(2) and "marks[Ada, 1]" not in viewer.pane(2)
        await viewer.answer("$", "SELECT sum(pick) * 1111 AS total FROM picks")
        assert "12221" in viewer.pane(2)
        await viewer.press("W", "W")
        assert "9999" in viewer.pane(2)
        await viewer.answer("$", "DELETE FROM picks")
        assert "may only read" in viewer.pane(2)


async def test_a_long_table_is_read_by_the_screenful():
    run = tally_run(plan=calls(*(("Ada", "toggle", n) for n in range(1000, 1300))))
    async with watching(run, follow=True) as viewer:
        assert "1299" in viewer.pane(2) and "300 rows" in viewer.pane(2)
        await viewer.press("2", "g", "l")
        assert "1000" in viewer.pane(2) and "1299" not in viewer.pane(2)
        await viewer.press("pagedown", "pagedown", "up", "y")
        assert viewer.app.clipboard == "1015"
        await viewer.press("G", "y")
        assert viewer.app.clipboard == "1299"


async def test_a_criterion_resolves_and_leads_to_its_evidence():
    run = Path(api.run("office/refund-triage").path)
    criterion = next(c for c in api.show(run).criteria if c.evidence and c.evidence[0].seq)
    async with watching(run, WIDE) as viewer:
        await viewer.press("right")
        assert "✗ FAIL" in viewer.pane(7)
        await viewer.press("f", "7", "+")
        assert "✗ FAIL" not in viewer.pane(7)
        row = next(n for n, line in enumerate(viewer.pane(7).splitlines()) if criterion.id in line)
        await viewer.press(*["down"] * (row - 1), "enter")
        assert viewer.head.seq == criterion.evidence[0].seq


async def test_a_strangers_world_file_is_not_loaded(tmp_path, monkeypatch):
    world = tmp_path / "theirs.py"
    shutil.copy(tally_config()["environment"]["name"], world)
    run = tally_run({"environment.name": str(world)})
    world.write_text("open('loaded', 'w')\n")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "someone-else"))
    async with watching(run, WIDE, follow=True) as viewer:
        await viewer.sees("made elsewhere")
        assert "secret" in viewer.pane(2) and not (tmp_path / "loaded").exists()


async def test_a_damaged_or_deleted_file_gives_a_message(run):
    with sqlite3.connect(run) as db:
        broken = events_of(run, "change")[3].seq
        db.execute("UPDATE events SET data = '{' WHERE seq = ?", (broken,))
        db.execute("UPDATE checkpoints SET snapshot = x'00'")
    db.close()
    async with watching(run, WIDE) as viewer:
        await viewer.go(broken)
        await viewer.press("enter", "2", "down", "]", "y", "$", "left")
        assert "damaged" in viewer.pane(2) and any("damaged" in toast for toast in viewer.toasts)
        run.unlink()
        await viewer.sees("file deleted")
