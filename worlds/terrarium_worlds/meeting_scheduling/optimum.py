"""The best attendance, and what random attendance earns on average."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cache
from itertools import combinations, product

from terrarium_core.log.events import Row
from terrarium_core.world.base import Reference
from terrarium_worlds.coordination.solver import Program, solve, times
from terrarium_worlds.meeting_scheduling.diary import (
    PAIR_REWARD,
    intervals,
    overlap,
    pairs_among,
    slots,
    window,
)


def best_attendance(meetings: list[Row]) -> Reference:
    bound = sum(_most(meeting) for meeting in meetings)
    mean = _random_mean(meetings)
    return solve(
        lambda program: _build(program, meetings), bound=bound, random_mean=mean, whole=True
    )


def _most(meeting: Row) -> int:
    size = len(meeting["participants"])
    return size if meeting["kind"] == "strict" else PAIR_REWARD * pairs_among([size])


def _build(program: Program, meetings: list[Row]) -> None:
    presence: dict[tuple[str, int], list[list[int]]] = defaultdict(list)
    for meeting in meetings:
        whole, strict = window(meeting), meeting["kind"] == "strict"
        stays = [whole, range(0)] if strict else [slots(each) for each in intervals(meeting)]
        picks = []
        for agent in meeting["participants"]:
            picks.append(program.one_of(float(strict and stay == whole) for stay in stays))
            for slot in whole:
                there = [x for x, stay in zip(picks[-1], stays, strict=True) if slot in stay]
                presence[agent, slot].append(there)
        for pair in () if strict else combinations(picks, 2):
            _reward_meeting(program, pair, stays, whole)
    for options in presence.values():
        if len(options) > 1:
            # n meetings at once cost n(n-1)/2: the first is free, the next costs 1, then 2…
            steps = [program.real(-cost, 1) for cost in range(1, len(options))]
            program.at_most(1, *(times(1, each) for each in options), times(-1, steps))


def _reward_meeting(
    program: Program, pair: tuple[list[int], list[int]], stays: list[range], whole: range
) -> None:
    """Let two people earn their reward at one slot, in which both must be there."""
    met = [program.real(PAIR_REWARD, 1) for _ in whole]
    program.at_most(1, times(1, met))
    for picks in pair:
        # A bound for every run of slots, not only single ones, makes the relaxation tighter.
        for run in stays[:-1]:
            there = (x for x, stay in zip(picks, stays, strict=True) if overlap(stay, run))
            program.at_most(0, times(1, (met[s - whole.start] for s in run)), times(-1, there))


def _random_mean(meetings: list[Row]) -> float:
    mean = 0.0
    expected: dict[tuple[str, int], float] = defaultdict(float)
    for meeting in meetings:
        whole, meet, present = _chances(len(window(meeting)))
        mean += _most(meeting) * (whole if meeting["kind"] == "strict" else meet)
        for agent, (offset, chance) in product(meeting["participants"], present.items()):
            mean -= chance * expected[agent, meeting["start"] + offset]
            expected[agent, meeting["start"] + offset] += chance
    return mean


@cache
def _chances(length: int) -> tuple[float, float, dict[int, float]]:
    """The chances of staying throughout, of two people meeting, and of being at each slot."""
    stays = [slots(each) for each in intervals({"start": 0, "end": length})]
    meet = sum(overlap(*pair) for pair in product(stays, repeat=2)) / len(stays) ** 2
    counts = Counter(slot for stay in stays for slot in stay)
    return 1 / len(stays), meet, {slot: count / len(stays) for slot, count in counts.items()}
