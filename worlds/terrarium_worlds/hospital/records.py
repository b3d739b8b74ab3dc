"""Reading the hospital's tables: pathways, queues, calendars and stock."""

from __future__ import annotations

from collections import defaultdict

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_worlds.hospital.services import TRANSFER_HOURS

SCHEMA = """
    CREATE TABLE steps (
        patient TEXT, step INTEGER, service TEXT, duration INTEGER, hospital TEXT, start INTEGER,
        PRIMARY KEY (patient, step)
    );
    CREATE INDEX steps_by_department ON steps (service, hospital);
    CREATE TABLE stock (store TEXT, resource TEXT, units INTEGER, PRIMARY KEY (store, resource));
    CREATE TABLE patients (id TEXT PRIMARY KEY, arrival INTEGER);
    CREATE TABLE agents (
        agent TEXT PRIMARY KEY, store TEXT, service TEXT, shortages INTEGER DEFAULT 0, place INTEGER
    );
    CREATE TABLE hospitals (name TEXT PRIMARY KEY);
"""

_QUEUE = """
    SELECT next.patient AS patient_id, next.step AS step_index, next.duration, arrival,
        coalesce(last.start + last.duration + :transfer * (last.hospital != :store), arrival)
        AS earliest_start
    FROM steps AS next JOIN patients ON id = next.patient
    LEFT JOIN steps AS last ON last.patient = next.patient AND last.step = next.step - 1
    WHERE next.service = :service AND next.hospital IS NULL
        AND (next.step = 0 OR last.hospital IS NOT NULL) AND {only}
    ORDER BY earliest_start, next.rowid
"""


def hospitals(db: Tables) -> list[str]:
    return [row["name"] for row in db.query("SELECT name FROM hospitals ORDER BY rowid")]


def role(db: Tables, agent: str) -> Row:
    """An agent's ``store``, and its ``service`` unless it is the provisioner."""
    return db.peek("agents", agent) or {}


def patients(db: Tables) -> list[Row]:
    """The patients, each with the rows of its steps, under ``pathway``."""
    pathways: dict[str, list[Row]] = defaultdict(list)
    for step in db.rows("steps"):
        pathways[step["patient"]].append(step)
    return [row | {"pathway": pathways[row["id"]]} for row in db.rows("patients", order="rowid")]


def stocks(db: Tables, only: str | None = None) -> dict[str, dict[str, int]]:
    where = "1" if only is None else "store = :only"
    by_store: dict[str, dict[str, int]] = defaultdict(dict)
    for row in db.query(f"SELECT * FROM stock WHERE {where} ORDER BY rowid", {"only": only}):
        by_store[row["store"]][row["resource"]] = row["units"]
    return dict(by_store)


def queue(db: Tables, role: Row, patient: str | None = None) -> list[Row]:
    """The patients whose next step is this department's service."""
    sql = _QUEUE.format(only="1" if patient is None else "next.patient = :patient")
    return db.query(sql, role | {"transfer": TRANSFER_HOURS, "patient": patient})


def charts(db: Tables, role: Row) -> list[Row]:
    """The queue, with the services that each patient needs afterwards under ``then``."""
    later = "SELECT service FROM steps WHERE patient = ? AND step > ? ORDER BY step"
    jobs = queue(db, role)
    for job in jobs:
        steps = db.query(later, (job["patient_id"], job["step_index"]))
        job["then"] = [step["service"] for step in steps]
    return jobs


def bookings(db: Tables, role: Row) -> list[list[int]]:
    """The start and duration of each of this department's bookings."""
    sql = "SELECT start, duration FROM steps WHERE service = :service AND hospital = :store"
    return sorted([row["start"], row["duration"]] for row in db.query(sql, role))
