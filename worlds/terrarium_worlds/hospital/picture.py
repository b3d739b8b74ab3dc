"""The patient schedule, with each hospital's stock under it."""

from __future__ import annotations

from collections.abc import Iterator

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_core.world.picture import Picture, Span
from terrarium_worlds.coordination.drawing import (
    fitted,
    headline,
    muted,
    pad,
    ruler,
    stretch,
    widest,
)
from terrarium_worlds.hospital import records
from terrarium_worlds.hospital.services import HORIZON, department

GLYPHS = {"Triage": "◆", "Radiology": "●", "Surgery": "█", "Ward": "━"}
STOCK_LEVELS = "▁▂▃▄▅▆▇"
LEGEND = [muted("◆ triage ● scan █ surgery ━ ward")]


def schedule_chart(db: Tables, width: int) -> Picture:
    patients = sorted(records.patients(db), key=lambda patient: patient["arrival"])
    steps = [step for patient in patients for step in patient["pathway"]]
    ends = [step["start"] + step["duration"] for step in steps if step["hospital"]]
    # The scale fits the plan with no waiting, so that it seldom changes as bookings come in.
    planned = (p["arrival"] + sum(step["duration"] for step in p["pathway"]) for p in patients)
    length = min(HORIZON, -(-max(*ends, *planned, 1) // 24) * 24)
    margin = widest((patient["id"] for patient in patients), width // 3) + 1
    room = max(1, width - margin - 1 - max(len(patient["pathway"]) for patient in patients))
    short = db.value("SELECT sum(shortages) FROM agents")
    booked = f"{len(ends)} of {len(steps)} booked"
    lines = [
        headline("Patients", (booked, "muted"), (f"{short} short" * bool(short), "bad")),
        [muted(" " * margin + ruler(length, room))],
    ]
    for patient in patients:
        stay = _stay(patient, length, room)
        to_book = "".join(step["service"][0] for step in patient["pathway"] if not step["hospital"])
        state = Span(f" {to_book}", "warn") if to_book else Span(" ✓", "good")
        bar = (stay.get(cell, Span(" ")) for cell in range(room))
        lines.append([Span(pad(patient["id"], margin)), *bar, state])
    return fitted([*lines, LEGEND, *_stock_lines(db, width)], width)


def _stay(patient: Row, length: int, room: int) -> dict[int, Span]:
    """A patient's bar, by cell. Each step gets one, even where hours are narrower than cells."""
    free = stretch(patient["arrival"], patient["arrival"], length, room).start
    cells = {free: muted("○")}
    for step in patient["pathway"]:
        if step["hospital"] is None:
            break
        span = stretch(step["start"], step["start"] + step["duration"], length, room)
        cells |= dict.fromkeys(range(free, span.start), muted("·"))
        first, free = max(span.start, free), max(span.stop, free + 1)
        mark = Span(GLYPHS[step["service"]], agent=department(step["hospital"], step["service"]))
        cells |= dict.fromkeys(range(first, free), mark)
    return cells


def _stock_lines(db: Tables, width: int) -> Iterator[list[Span]]:
    """One bar for each kind of supply."""
    hospitals, stocks = records.hospitals(db), records.stocks(db)
    margin = widest(hospitals, width // 2) + 1
    most = max(units for name in hospitals for units in stocks[name].values())
    for name in hospitals:
        bars = (
            Span(STOCK_LEVELS[units * (len(STOCK_LEVELS) - 1) // most], "accent")
            if units
            else muted("·")
            for units in stocks[name].values()
        )
        yield [Span(pad(name, margin)), *bars, muted(f" {sum(stocks[name].values())} units")]
