"""Which panes have a place of their own at each size, and which share one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from textual.geometry import Region

BOARDS, WORLD, TIMELINE, NETWORK, CHARTS, PICTURE, SCORE, STATUS, INSPECTOR = range(1, 10)


Column = tuple[int, list[tuple[int, ...]]]
"""A weight, and slots from the top. A slot is a weight and its panes, of which the first shows."""


def _for_teams(width: int, height: int) -> list[Column]:
    if width >= 150 and height >= 40:
        return [
            (36, [(62, BOARDS), (38, TIMELINE)]),
            (35, [(44, PICTURE), (26, WORLD), (30, INSPECTOR)]),
            (29, [(33, NETWORK), (24, CHARTS), (24, SCORE), (19, STATUS)]),
        ]
    if width >= 100 and height >= 30:
        return [
            (52, [(62, BOARDS), (38, TIMELINE, STATUS)]),
            (48, [(36, WORLD, PICTURE), (34, NETWORK), (30, CHARTS, SCORE)]),
        ]
    return [
        (52, [(62, BOARDS), (38, TIMELINE)]),
        (48, [(52, WORLD, NETWORK, PICTURE), (48, CHARTS, SCORE, STATUS)]),
    ]


def _for_one_agent(width: int, height: int) -> list[Column]:
    if width >= 150 and height >= 40:
        return [
            (33, [(62, BOARDS), (38, TIMELINE)]),
            (39, [(28, PICTURE, NETWORK), (34, WORLD), (38, INSPECTOR)]),
            (28, [(55, SCORE), (27, CHARTS), (18, STATUS)]),
        ]
    return [
        (48, [(62, BOARDS), (38, TIMELINE)]),
        (52, [(52, WORLD, NETWORK, PICTURE), (48, SCORE, CHARTS, STATUS)]),
    ]


def _for_a_transcript(width: int, height: int) -> list[Column]:
    if width >= 150 and height >= 40:
        return [
            (42, [(1, BOARDS)]),
            (33, [(1, INSPECTOR)]),
            (25, [(50, TIMELINE), (30, WORLD, NETWORK, PICTURE), (20, SCORE, CHARTS, STATUS)]),
        ]
    return [
        (62, [(1, BOARDS)]),
        (38, [(70, TIMELINE, WORLD, NETWORK, PICTURE), (30, SCORE, CHARTS, STATUS)]),
    ]


def _shares(total: int, weights: Sequence[int]) -> Iterator[tuple[int, int]]:
    start = 0
    for count in range(1, len(weights) + 1):
        stop = round(total * sum(weights[:count]) / sum(weights))
        yield start, stop - start
        start = stop


def arrange(
    area: Region, *, team: bool, recent: Sequence[int], imported: bool = False
) -> dict[int, tuple[Region, tuple[int, ...]]]:
    """Each pane on show, with its region and the panes behind it. ``recent`` is latest first."""
    plan = _for_a_transcript if imported else _for_teams if team else _for_one_agent
    columns = plan(area.width, area.height)
    placeless = not any(INSPECTOR in slot[1:] for _, slots in columns for slot in slots)
    if placeless and recent and recent[0] == INSPECTOR:
        # It borrows the right of the screen, which leaves the timeline in sight while stepping.
        columns = [(42, columns[0][1]), (58, [(1, INSPECTOR)])]
    placed = {}
    across = _shares(area.width, [weight for weight, _ in columns])
    for (_, slots), (x, width) in zip(columns, across, strict=True):
        down = _shares(area.height, [slot[0] for slot in slots])
        for (_, *panes), (y, height) in zip(slots, down, strict=True):
            front = next((pane for pane in recent if pane in panes), panes[0])
            behind = tuple(pane for pane in panes if pane != front)
            if placeless and front == TIMELINE and INSPECTOR not in recent[:1]:
                behind += (INSPECTOR,)
            placed[front] = Region(area.x + x, area.y + y, width, height), behind
    return placed
