"""What format 2 added to a run file: fork events, events of later releases, and findings."""

import contextlib
import json
import sqlite3
from pathlib import Path

from support.watching import events_of, tally_run, watching
from terrarium_core.log.format import checksum
from terrarium_tui import api

WIDE = (160, 48)


async def test_a_fork_event_can_be_filtered_for_and_says_what_was_changed():
    parent = tally_run()
    at = events_of(parent, "post")[1].seq
    fork = Path(api.fork(parent, at, edit="Pick [/bold] instead").path)
    async with watching(fork, WIDE) as viewer:
        await viewer.answer("F", "fork kind")
        await viewer.press("right")
        assert viewer.head.seq == events_of(fork, "fork")[0].seq
        assert f"↳ fork edited event {at}" in viewer.pane(3)
        assert parent.stem in viewer.pane(9) and "Pick [/bold] instead" in viewer.pane(9)


async def test_an_event_of_an_unknown_kind_shows_its_fields_but_not_to_an_agent():
    run = tally_run()
    seq = events_of(run, "turn")[1].seq
    data = json.dumps({"kind": "survey", "seq": seq, "agent": "Bo", "choice": "yes\x1b[2J"})
    with contextlib.closing(sqlite3.connect(run)) as db, db:
        sql = "UPDATE events SET (kind, data, checksum) = ('survey', ?, ?) WHERE seq = ?"
        db.execute(sql, (data, checksum(data, None), seq))
    async with watching(run, WIDE) as viewer:
        await viewer.answer("F", "survey")
        await viewer.press("right")
        assert viewer.head.seq == seq
        assert "? survey choice=yes␛[2J" in viewer.pane(3) and "choice: yes␛[2J" in viewer.pane(9)
        await viewer.answer("v", "Ada")
        assert "choice: yes" not in viewer.text and "choice=yes" not in viewer.text


async def test_the_status_pane_lists_findings_but_not_to_an_agent():
    run = tally_run()
    api.note(run, "Bo stalls", labels={"honest": False}, at=5)
    async with watching(run) as viewer:
        await viewer.press("8", "+")
        assert "note Bo stalls (event 5)" in viewer.pane(8)
        assert "label honest: false (event 5)" in viewer.pane(8)
        await viewer.answer("v", "Ada")
        assert "Bo stalls" not in viewer.text
