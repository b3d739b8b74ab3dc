"""What a schedule is worth, and to whom."""

from __future__ import annotations

from terrarium_core.log.events import Row, Score
from terrarium_core.log.tables import Tables
from terrarium_worlds.hospital import records
from terrarium_worlds.hospital.services import (
    CAPACITY,
    LEFTOVER_COST,
    PATIENT_VALUE,
    SHORTAGE_COST,
    UNBOOKED_COST,
    department,
)


def patient_value(arrival: int, end: int, unbooked: int) -> int:
    return PATIENT_VALUE - (UNBOOKED_COST * unbooked or end - arrival)


def worth(patient: Row) -> int:
    steps = patient["pathway"]
    unbooked = sum(step["hospital"] is None for step in steps)
    end = (steps[-1]["start"] or 0) + steps[-1]["duration"]
    return patient_value(patient["arrival"], end, unbooked)


def score(db: Tables) -> Score:
    hospitals, stocks = records.hospitals(db), records.stocks(db)
    shortages = {row["agent"]: row["shortages"] for row in db.rows("agents", order="place")}
    rewards = {agent: float(-SHORTAGE_COST * count) for agent, count in shortages.items()}
    unbooked = 0
    for patient in records.patients(db):
        share, previous = worth(patient) / len(patient["pathway"]), None
        for step in patient["pathway"]:
            answerable = step["hospital"] or previous or hospitals[0]
            rewards[department(answerable, step["service"])] += share
            previous = step["hospital"]
            unbooked += previous is None
    leftovers = {hospital: sum(stocks[hospital].values()) for hospital in hospitals}
    for hospital, units in leftovers.items():
        for service in CAPACITY:
            rewards[department(hospital, service)] -= LEFTOVER_COST * units / len(CAPACITY)
    short = sum(shortages.values())
    details = {
        "status": "partial_convergence" if unbooked or short else "complete",
        "unbooked_steps": unbooked,
        "shortages": short,
        "leftover_units": sum(leftovers.values()),
    }
    return Score(sum(rewards.values()), rewards, complete=not unbooked, details=details)
