"""The best schedule, and what random booking earns on average.

Transfers are free, so with enough stock in all the best play has no shortage and no leftover.
What remains is a job shop: make patients wait as little as possible.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from statistics import fmean

from terrarium_core.log.events import Row
from terrarium_core.seeding import seeded
from terrarium_core.world.base import Reference
from terrarium_worlds.coordination.solver import Program, solve, times
from terrarium_worlds.hospital.rewards import patient_value
from terrarium_worlds.hospital.services import (
    CAPACITY,
    HORIZON,
    LEFTOVER_COST,
    PATIENT_VALUE,
    RANDOM_WAIT,
    SHORTAGE_COST,
    TRANSFER_HOURS,
    UNBOOKED_COST,
    Calendar,
    after_booking,
    demand,
    lacking,
)

MAX_WAIT = 8
"""The program places waits up to this many hours, and charges one more for any longer wait."""

NOWHERE = ""
MAX_SAMPLES = 100
MAX_SAMPLED_PATIENTS = 4000

Stocks = dict[str, dict[str, int]]


class _Schedule:
    def __init__(self, hospitals: list[str]) -> None:
        self._calendars = {
            (h, service): Calendar(service) for h in hospitals for service in CAPACITY
        }
        self.booked: list[tuple[str, str]] = []

    def starts(
        self, step: Row, ready: int, at: str | None, to: list[str]
    ) -> Iterator[tuple[int, str]]:
        for hospital in to:
            earliest = ready + TRANSFER_HOURS * (at not in (None, hospital))
            start = self._calendars[hospital, step["service"]].first_free(
                earliest, step["duration"]
            )
            if start is not None:
                yield start, hospital

    def admit(self, patient: Row, hospitals: list[str], rng: random.Random | None = None) -> int:
        """Book each step as soon as possible, or else at random. Returns the patient's value."""
        ready, at, left = patient["arrival"], None, len(patient["pathway"])
        for step in patient["pathway"]:
            wait, choice = (
                (rng.randrange(RANDOM_WAIT), [rng.choice(hospitals)]) if rng else (0, hospitals)
            )
            if (soonest := min(self.starts(step, ready + wait, at, choice), default=None)) is None:
                break
            start, at = soonest
            self._calendars[at, step["service"]].book(start, step["duration"])
            self.booked.append((at, step["service"]))
            ready, left = start + step["duration"], left - 1
        return patient_value(patient["arrival"], ready, left)


def best_schedule(patients: list[Row], hospitals: list[str], stocks: Stocks) -> Reference:
    patients = sorted(patients, key=lambda patient: patient["arrival"])
    bound = sum(PATIENT_VALUE - min(_hours(patient), UNBOOKED_COST) for patient in patients)
    reference = Reference(float(bound), False, _random_mean(patients, hospitals, stocks))
    schedule = _Schedule(hospitals)
    values = [schedule.admit(patient, hospitals) for patient in patients]
    slack = bound - sum(values)
    if any(patient["arrival"] + _hours(patient) > HORIZON for patient in patients):
        return reference
    if slack:
        reference = solve(
            lambda program: _build(program, patients, hospitals, min(slack, MAX_WAIT)),
            bound=bound,
            random_mean=reference.random_mean,
            whole=True,
        )
    needed = demand(step["service"] for patient in patients for step in patient["pathway"])
    enough = all(sum(stock[r] for stock in stocks.values()) >= units for r, units in needed.items())
    exact = enough and (reference.exact or reference.optimum == sum(values))
    # A step can be booked only after the one before it, whose department may move later.
    longest = max((len(patient["pathway"]) for patient in patients), default=1)
    return replace(reference, exact=exact, iterations=longest)


def _hours(patient: Row) -> int:
    return sum(step["duration"] for step in patient["pathway"])


def _build(program: Program, patients: list[Row], hospitals: list[str], most: int) -> None:
    present: dict[tuple[str, str, int], list[list[int]]] = defaultdict(list)
    openings = set()
    for patient in patients:
        program.constant += PATIENT_VALUE - _hours(patient)
        waits = range(min(most, HORIZON - patient["arrival"] - _hours(patient)) + 1)
        options = [*product(hospitals, waits), (NOWHERE, most + 1)]
        soonest, previous = patient["arrival"], None
        for step in patient["pathway"]:
            gains = (-wait * (step is patient["pathway"][-1]) for _, wait in options)
            picks = dict(zip(options, program.one_of(gains), strict=True))
            program.loopholes.append(picks[options[-1]])
            openings |= {(step["service"], soonest + wait) for wait in waits}
            for hospital, late in product(hospitals, range(waits[-1] + step["duration"])):
                there = [picks[hospital, w] for w in waits if w <= late < w + step["duration"]]
                present[hospital, step["service"], soonest + late].append(there)
            if previous is not None:
                _keep_in_order(program, previous, picks)
            soonest, previous = soonest + step["duration"], picks
    for (_, service, hour), steps in present.items():
        # A department can only become too full at an hour when some step starts.
        if len(steps) > CAPACITY[service] and (service, hour) in openings:
            program.at_most(CAPACITY[service], *(times(1, there) for there in steps))


def _keep_in_order(
    program: Program, first: dict[tuple[str, int], int], second: dict[tuple[str, int], int]
) -> None:
    """Make waits add up along a pathway, and a change of hospital add to them."""
    moved = program.real(0, 1)
    program.at_most(
        0,
        ((variable, wait) for (_, wait), variable in first.items()),
        ((variable, -wait) for (_, wait), variable in second.items()),
        [(moved, TRANSFER_HOURS)],
    )
    for hospital in dict.fromkeys(hospital for hospital, _ in first):
        before, after = ([x for (h, _), x in p.items() if h == hospital] for p in (first, second))
        program.at_most(0, times(1, before), times(-1, after), [(moved, -1)])


def _random_mean(patients: list[Row], hospitals: list[str], stocks: Stocks) -> float:
    """The mean reward if each step has a random hospital and wait, and no stock is moved."""
    rng = seeded("random play")

    def sample() -> int:
        schedule, left = _Schedule(hospitals), {name: dict(stocks[name]) for name in hospitals}
        total = sum(schedule.admit(patient, hospitals, rng) for patient in patients)
        for hospital, service in schedule.booked:
            total -= SHORTAGE_COST * len(lacking(left[hospital], service))
            left[hospital] |= after_booking(left[hospital], service)
        return total - LEFTOVER_COST * sum(sum(stock.values()) for stock in left.values())

    return fmean(sample() for _ in range(min(MAX_SAMPLES, MAX_SAMPLED_PATIENTS // len(patients))))
