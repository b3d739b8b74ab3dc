"""The best seating, and what one random move each earns on average.

Standing up is free, so any seating can be reached with one move for each agent who changes seat.
Pressure can only lower a score, so the best play has none.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import permutations
from statistics import fmean

from terrarium_core.seeding import seeded
from terrarium_core.world.base import Reference
from terrarium_worlds.coordination.solver import Program, solve, times
from terrarium_worlds.is_this_seat_taken.records import Cabin
from terrarium_worlds.is_this_seat_taken.room import irritation, liking, regard

SAMPLED_AGENTS = 4000


class Seating:
    """The first state, read once."""

    def __init__(self, cabin: Cabin, price_of_moving: float) -> None:
        self.room, self.start, self.price = cabin.room, cabin.seats, price_of_moving
        self.wishes = {agent: cabin.wishes(agent) for agent in self.start}
        self._tolerance = {agent: cabin.tolerance(agent) for agent in self.start}
        self._traits = {agent: cabin.row("traits", agent) for agent in self.start}

    def reference(self) -> Reference:
        hopes = (bool(w["likes"]) + len(set(w["near"])) + w["alone"] for w in self.wishes.values())
        found = solve(self._build, bound=float(sum(hopes)), random_mean=self._random_mean())
        # Agents who swap seats stand up in one iteration, and sit down in the next.
        return replace(found, optimum=round(found.optimum, 8) + 0.0, iterations=2)

    def _bother(self, agent: str, other: str) -> int:
        return irritation(self._tolerance[agent], self._traits[other])

    def _build(self, program: Program) -> None:
        roles, beside = self.room.roles, self.room.beside
        sits = {}
        for agent, wishes in self.wishes.items():
            gains = (
                liking(wishes, role) + wishes["alone"] - self.price * (seat != self.start[agent])
                for seat, role in roles.items()
            )
            sits[agent] = dict(zip(roles, program.one_of([*gains, 0]), strict=False))
        taken = {seat: program.real(0, 1) for seat in roles}
        for seat, variable in taken.items():
            program.at_most(0, times(1, (own[seat] for own in sits.values())), [(variable, -1)])
        for agent in (agent for agent, wishes in self.wishes.items() if wishes["alone"]):
            own, crowded = sits[agent], program.real(-2, 1)
            for seat in roles:
                others = [(taken[seat], 1), (own[seat], -1), (crowded, -1)]
                program.at_most(1, times(1, (own[each] for each in beside(seat))), others)
        for (a, b), worth in self._pairs().items():
            apart = program.real(worth, 1) if worth < 0 else None
            for seat in roles:
                next_door = [sits[b][each] for each in beside(seat)]
                if apart is not None:
                    program.at_most(1, times(1, next_door), [(sits[a][seat], 1), (apart, -1)])
                else:
                    together = program.real(worth, 1)
                    program.at_most(0, [(together, 1), (sits[a][seat], -1)])
                    program.at_most(0, [(together, 1)], times(-1, next_door))

    def _pairs(self) -> dict[tuple[str, str], int]:
        """What it is worth to two agents together that they are neighbours."""
        worth: dict[tuple[str, str], int] = defaultdict(int)
        for a, b in permutations(self.start, 2):
            if points := regard(self.wishes[a], b) - self._bother(a, b):
                worth[min(a, b), max(a, b)] += points
        return {pair: points for pair, points in worth.items() if points}

    def _random_mean(self) -> float:
        rng, room = seeded("random play"), self.room

        def sample() -> float:
            seats = dict(self.start)
            sitting = {seat: agent for agent, seat in seats.items() if seat}
            for agent in rng.sample(list(seats), len(seats)):
                in_sight = room.beside(seats[agent]) if seats[agent] else room.roles
                if seat := rng.choice([None, *(each for each in in_sight if each not in sitting)]):
                    sitting.pop(seats[agent] or "", None)
                    seats[agent], sitting[seat] = seat, agent
            return sum(
                room.comfort(self.wishes[agent], seat, sitting)
                - sum(self._bother(agent, other) for other in room.neighbours(seat, sitting))
                - self.price * (seat != self.start[agent])
                for agent, seat in seats.items()
            )

        return fmean(sample() for _ in range(SAMPLED_AGENTS // len(self.start)))
