"""The floor plan, with each agent in its seat and how comfortable it is."""

from __future__ import annotations

from terrarium_core.errors import counted
from terrarium_core.log.tables import Tables
from terrarium_core.world.picture import Picture, Span, Tone
from terrarium_worlds.coordination.drawing import cells, fitted, headline, muted, named, pad, widest
from terrarium_worlds.is_this_seat_taken.records import Cabin
from terrarium_worlds.is_this_seat_taken.room import seat_name

MARK_CELLS = 4
"""A comfort, a tick for having settled, and a space."""
MOST_LISTED = 16


def seating_chart(db: Tables, width: int) -> Picture:
    cabin = Cabin(db)
    people, plan = cabin.people, cabin.room.plan
    settled = sum(row["settled"] for row in people.values())
    moves = db.value("SELECT sum(moves) FROM moods")
    counts: list[tuple[str, Tone]] = [
        (f"{settled} of {len(people)} settled ✓", "muted"),
        (counted(moves, "move") * bool(moves), "muted"),
    ]
    lines = [headline("Seats", *counts)]
    margin, cols = len(str(len(plan))) + 1, max(map(len, plan))
    wanted = max(widest(people, 10) + MARK_CELLS, widest(cabin.room.roles.values(), 10) + 2)
    cell = max(2, min(wanted + 1, (width - margin) // cols))
    lines.append([muted(" " * margin + "".join(pad(str(c + 1), cell) for c in range(cols)))])
    for row, roles in enumerate(plan):
        lines.append([muted(pad(str(row + 1), margin))])
        for col, role in enumerate(roles):
            agent = cabin.sitting.get(seat_name(row, col))
            lines[-1] += _person(cabin, agent, cell) if agent else [_empty(role, cell)]
    if standing := [agent for agent, seat in cabin.seats.items() if seat is None]:
        lines.append([muted("standing"), *(Span(f" {each}", agent=each) for each in standing)])
    if len(people) <= MOST_LISTED:
        column = widest(people, width // 4) + 1
        lines += [[], *(_wishes(cabin, agent, column) for agent in people)]
    return fitted(lines, width)


def _empty(role: str, cell: int) -> Span:
    return muted((f"·{role}" if cell > len(role) + 1 else f"·{role[0]}"[: cell - 1]).ljust(cell))


def _person(cabin: Cabin, agent: str, cell: int) -> list[Span]:
    if cell < MARK_CELLS + 4:
        return [named(agent, cell - 1), Span(" ")]
    name = pad(agent, cell - MARK_CELLS).rstrip()
    mark = _mark(cabin, agent)
    return [Span(name, agent=agent), mark._replace(text=pad(mark.text, cell - cells(name)))]


def _mark(cabin: Cabin, agent: str) -> Span:
    comfort = cabin.comfort(agent)
    tone: Tone = "good" if comfort > 0 else "bad" if comfort < 0 else "muted"
    return Span(
        f"{f'{comfort:+}' if comfort else ' 0'}{'✓' * cabin.people[agent]['settled']}", tone
    )


def _wishes(cabin: Cabin, agent: str, column: int) -> list[Span]:
    wishes, mark = cabin.wishes(agent), _mark(cabin, agent)
    words = [*wishes["likes"], *(f"not {role}" for role in wishes["dislikes"])]
    words += [*(f"near {a}" for a in wishes["near"]), *(f"far from {a}" for a in wishes["far"])]
    words += ["alone"] * wishes["alone"]
    return [named(agent, column), mark._replace(text=mark.text.ljust(4)), muted(", ".join(words))]
