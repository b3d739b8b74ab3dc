"""Which panes have a place of their own at each size, and which share one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textual.geometry import Region

BOARDS, WORLD, TIMELINE, NETWORK, CHARTS, PICTURE, SCORE, STATUS, INSPECTOR = range(1, 10)


class Slot(NamedTuple):
    """The first of ``panes`` shows until another is asked for."""

    weight: int
    panes: tuple[int, ...]


class Column(NamedTuple):
    weight: int
    slots: list[Slot]


def _column(weight: int, *slots: tuple[int, ...]) -> Column:
    return Column(weight, [Slot(slot[0], slot[1:]) for slot in slots])


def _for_teams(width: int, height: int) -> list[Column]:
    if width >= 150 and height >= 40:
        return [
            _column(36, (62, BOARDS), (38, TIMELINE)),
            _column(35, (44, PICTURE), (26, WORLD), (30, INSPECTOR)),
            _column(29, (33, NETWORK), (24, CHARTS), (24, SCORE), (19, STATUS)),
        ]
    if width >= 100 and height >= 30:
        return [
            _column(52, (62, BOARDS), (38, TIMELINE, STATUS)),
            _column(48, (36, WORLD, PICTURE), (34, NETWORK), (30, CHARTS, SCORE)),
        ]
    return [
        _column(52, (62, BOARDS), (38, TIMELINE)),
        _column(48, (52, WORLD, NETWORK, PICTURE), (48, CHARTS, SCORE, STATUS)),
    ]


def _for_one_agent(width: int, height: int) -> list[Column]:
    if width >= 150 and height >= 40:
        return [
            _column(33, (62, BOARDS), (38, TIMELINE)),
            _column(39, (28, PICTURE, NETWORK), (34, WORLD), (38, INSPECTOR)),
            _column(28, (55, SCORE), (27, CHARTS), (18, STATUS)),
        ]
    return [
        _column(48, (62, BOARDS), (38, TIMELINE)),
        _column(52, (52, WORLD, NETWORK, PICTURE), (48, SCORE, CHARTS, STATUS)),
    ]


def _shares(total: int, weights: Sequence[int]) -> Iterator[tuple[int, int]]:
    start = 0
    for count in range(1, len(weights) + 1):
        stop = round(total * sum(weights[:count]) / sum(weights))
        yield start, stop - start
        start = stop


def arrange(
    area: Region, *, team: bool, recent: Sequence[int]
) -> dict[int, tuple[Region, tuple[int, ...]]]:
    """Each pane on show, with its region and the panes behind it. ``recent`` is latest first."""
    columns = (_for_teams if team else _for_one_agent)(area.width, area.height)
    placeless = not any(INSPECTOR in slot.panes for column in columns for slot in column.slots)
    if placeless and recent and recent[0] == INSPECTOR:
        # It borrows the right of the screen, which leaves the timeline in sight while stepping.
        columns = [columns[0]._replace(weight=42), _column(58, (1, INSPECTOR))]
    placed = {}
    across = _shares(area.width, [column.weight for column in columns])
    for column, (x, width) in zip(columns, across, strict=True):
        down = _shares(area.height, [slot.weight for slot in column.slots])
        for slot, (y, height) in zip(column.slots, down, strict=True):
            front = next((pane for pane in recent if pane in slot.panes), slot.panes[0])
            behind = tuple(pane for pane in slot.panes if pane != front)
            if placeless and front == TIMELINE and INSPECTOR not in recent[:1]:
                behind += (INSPECTOR,)
            placed[front] = Region(area.x + x, area.y + y, width, height), behind
    return placed
