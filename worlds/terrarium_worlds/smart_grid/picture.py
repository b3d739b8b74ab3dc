"""Load against capacity: a small chart for each source, over the hours of the day."""

from __future__ import annotations

from terrarium_core.log.tables import Tables
from terrarium_core.world.picture import Picture, Span
from terrarium_worlds.coordination.drawing import fitted, headline, muted, pad, ruler
from terrarium_worlds.smart_grid.grid import Grid

BLOCKS = " ▁▂▃▄▅▆▇█"
ROWS = 2
MARGIN = 12
LEGEND = [
    *(muted("░ spare "), Span("█", "good"), muted(" load ")),
    *(Span("█", "warn"), muted(" part over "), Span("▓", "bad"), muted(" over")),
]


def load_chart(db: Tables, width: int) -> Picture:
    grid = Grid(db)
    loads = grid.loads()
    overloads = {source: grid.overload(source, load) for source, load in loads.items()}
    room = max(1, min(width - MARGIN, 4 * grid.hours))
    hours = [((cell + 1) * grid.hours - 1) // room for cell in range(room)]
    placed, total = f"{len(grid.assigned)} of {len(grid.machines)} on", sum(overloads.values())
    lines = [headline("Grid", (placed, "muted"), (f"{total:.1f} over" * bool(total), "bad"))]
    for source, load in loads.items():
        capacity, over = grid.capacity[source], overloads[source]
        rows_per_unit = ROWS / (max(*load, *capacity) or 1)
        labels = [
            Span(source.removeprefix("src_"), "accent"),
            Span(f"{over:.1f} over", "bad") if over else muted(""),
        ]
        for level, label in zip(reversed(range(ROWS)), labels, strict=True):
            cells = (
                _cell(load[hour] * rows_per_unit - level, capacity[hour] * rows_per_unit - level)
                for hour in hours
            )
            lines.append([label._replace(text=pad(label.text, MARGIN - 1)), muted("│"), *cells])
        lines.append([muted(" " * (MARGIN - 1) + "└" + "─" * room)])
    lines[-1] = [muted(" " * MARGIN + ruler(grid.hours, room))]
    return fitted([*lines, LEGEND], width)


def _cell(load: float, capacity: float) -> Span:
    """Both are heights above the floor of this cell, in cells."""
    eighths = round(min(load, 1) * 8)
    if eighths <= 0:
        return muted("░" if capacity >= 0.3 else " ")
    if capacity < min(load, 1) / 2:
        return Span("▓" if eighths >= 7 else BLOCKS[eighths], "bad")
    return Span(BLOCKS[eighths], "warn" if capacity < min(load, 1) - 0.1 else "good")
