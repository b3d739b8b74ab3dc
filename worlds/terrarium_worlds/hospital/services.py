"""The fixed facts of a hospital: its services, what they use, and when they have room."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

HORIZON = 168
TRANSFER_HOURS = 4
PROVISIONER = "Resource_Provisioner"

PATIENT_VALUE = 1000
UNBOOKED_COST = 500
SHORTAGE_COST = 300
LEFTOVER_COST = 10

RANDOM_WAIT = 24
"""Random play delays each step by fewer hours than this."""

CAPACITY = {"Triage": 4, "Radiology": 2, "Surgery": 1, "Ward": 8}
USES = {
    "Triage": {"PPE_Sets": 1, "IV_Kits": 1},
    "Radiology": {"Radio_Contrast": 1, "PPE_Sets": 1, "IV_Kits": 1},
    "Surgery": {
        "Anesthetics": 1,
        "Surgical_Packs": 1,
        "PPE_Sets": 2,
        "IV_Kits": 1,
        "Pain_Killers": 1,
    },
    "Ward": {"Oxygen_Tanks": 1, "IV_Kits": 1, "Pain_Killers": 1, "PPE_Sets": 1},
}
RESOURCES = sorted({resource for uses in USES.values() for resource in uses})


def department(hospital: str, service: str) -> str:
    return f"{hospital}_{service}"


def staff(hospitals: Iterable[str]) -> list[str]:
    return [*(department(h, service) for h in hospitals for service in CAPACITY), PROVISIONER]


def demand(services: Iterable[str]) -> Counter[str]:
    """What one booking of each of these services uses."""
    total: Counter[str] = Counter()
    for service, bookings in Counter(services).items():
        total.update({name: units * bookings for name, units in USES.get(service, {}).items()})
    return total


def lacking(stock: dict[str, int], service: str) -> list[str]:
    return [name for name, units in USES[service].items() if stock[name] < units]


def after_booking(stock: dict[str, int], service: str) -> dict[str, int]:
    """The new level of each resource that a booking uses."""
    return {name: max(0, stock[name] - units) for name, units in USES[service].items()}


class Calendar:
    """The hours in which one department is full."""

    def __init__(self, service: str, bookings: Iterable[Iterable[int]] = ()) -> None:
        self._capacity = CAPACITY[service]
        self._patients = [0] * HORIZON
        self._full = bytearray(HORIZON)
        for start, duration in bookings:
            self.book(start, duration)

    def book(self, start: int, duration: int) -> None:
        for hour in range(start, start + duration):
            self._patients[hour] += 1
            self._full[hour] = self._patients[hour] >= self._capacity

    def first_free(self, earliest: int, duration: int) -> int | None:
        start = self._full.find(bytes(duration), earliest)
        return None if start < 0 else start

    def free(self, earliest: int, duration: int) -> Iterator[int]:
        while (start := self.first_free(earliest, duration)) is not None:
            yield start
            earliest = start + 1
