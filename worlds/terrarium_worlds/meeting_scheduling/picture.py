"""The timeline: each meeting's window, and under it when each participant will be there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_core.world.picture import Picture, Span
from terrarium_worlds.coordination.choices import choices_made
from terrarium_worlds.coordination.drawing import (
    fitted,
    headline,
    muted,
    named,
    pad,
    ruler,
    stretch,
    widest,
)
from terrarium_worlds.meeting_scheduling import diary

NOTE_CELLS = 7


def timeline(db: Tables, width: int) -> Picture:
    meetings, chosen = diary.meetings(db), choices_made(db)
    busy = diary.occupancy(chosen)
    people = [agent for meeting in meetings for agent in meeting["participants"]]
    margin = widest([*people, *(meeting["id"] for meeting in meetings)], width // 4) + 2
    length = db.value("SELECT length FROM timeline")
    room = max(1, width - margin - NOTE_CELLS)
    room = min(room // length, 8) * length or room
    clashes = sum(diary.pairs_among(counts.values()) for counts in busy.values())
    decided = f"{len(chosen)} of {len(people)} decided"
    lines = [
        headline("Meetings", (decided, "muted"), (f"╳ {clashes}" * bool(clashes), "bad")),
        [muted(" " * margin + ruler(length, room))],
    ]
    for meeting in sorted(meetings, key=lambda each: (each["start"], each["end"])):
        span = stretch(meeting["start"], meeting["end"], length, room)
        rail = [Span("▄", "accent") if cell in span else muted("┈") for cell in range(room)]
        label = Span(pad(meeting["id"], margin), "accent")
        lines.append([label, *rail, muted(f" {meeting['kind']}")])
        for agent in meeting["participants"]:
            choice = chosen.get((agent, meeting["id"]))
            cells = dict(_stay(meeting, agent, choice, busy[agent], length, room))
            bar = (cells.get(cell, Span(" ")) for cell in range(room))
            note = muted(" ?") if choice is None else Span(f" {choice}")
            lines.append([Span(" "), named(agent, margin - 1), *bar, note])
    return fitted(lines, width)


def _stay(
    meeting: Row, agent: str, choice: str | None, busy: Counter[int], length: int, room: int
) -> Iterator[tuple[int, Span]]:
    for cell in stretch(meeting["start"], meeting["end"], length, room):
        yield cell, muted("·")
    for slot in diary.slots(choice or ""):
        mark = Span("╳", "bad") if busy[slot] > 1 else Span("━", agent=agent)
        yield from ((cell, mark) for cell in stretch(slot, slot + 1, length, room))
