"""The rules of the hospital world."""

from __future__ import annotations

import random
from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Event, Row, Score
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Reference
from terrarium_core.world.policy import Policy
from terrarium_core.world.tools import BOTH_PHASES, Call, tool
from terrarium_worlds.coordination.choices import one_of, spelled
from terrarium_worlds.coordination.instances import InstanceWorld, agents_in_order
from terrarium_worlds.hospital import prompts, records, rewards
from terrarium_worlds.hospital.agents import POLICIES, WORDING, discharged
from terrarium_worlds.hospital.instance import (
    FIRST_NAMES,
    HospitalInstance,
    HospitalSettings,
    generate,
)
from terrarium_worlds.hospital.optimum import best_schedule
from terrarium_worlds.hospital.picture import schedule_chart
from terrarium_worlds.hospital.services import (
    CAPACITY,
    HORIZON,
    PROVISIONER,
    RESOURCES,
    Calendar,
    after_booking,
    department,
    lacking,
)

DEPARTMENT_TOOLS = {"schedule_patient", "get_job_queue", "find_available_slots"}
NICKNAMES = {"general": FIRST_NAMES[0], "mary": FIRST_NAMES[1], "provisioner": PROVISIONER}

Rationale = Annotated[str, "Why. No other agent sees this."]


class Hospital(InstanceWorld):
    name = "hospital"
    Settings = HospitalSettings
    picture = staticmethod(schedule_chart)
    schema = records.SCHEMA
    announced = ("schedule_patient", "transfer_resources")
    instance_type = HospitalInstance
    generate = staticmethod(generate)

    def store(self, db: Tables, instance: HospitalInstance) -> None:
        db.insert_many("hospitals", ({"name": name} for name in instance.hospitals))
        roles = {
            department(h, service): (h, service) for h in instance.hospitals for service in CAPACITY
        }
        for place, agent in enumerate(instance.agents):
            store, service = roles.get(agent, (PROVISIONER, None))
            db.insert(
                "agents", {"agent": agent, "store": store, "service": service, "place": place}
            )
        for patient in instance.patients:
            db.insert("patients", {"id": patient.id, "arrival": patient.arrival})
            steps = enumerate(patient.pathway)
            db.insert_many(
                "steps", ({"patient": patient.id, "step": n} | dict(s) for n, s in steps)
            )
        for store in _stores(db):
            held = instance.inventory[store]
            rows = ({"store": store, "resource": r, "units": held.get(r, 0)} for r in RESOURCES)
            db.insert_many("stock", rows)

    def instance(self, db: Tables) -> dict[str, Any]:
        patients = records.patients(db)
        for patient in patients:
            steps = patient["pathway"]
            steps[:] = [{"service": s["service"], "duration": s["duration"]} for s in steps]
        return {
            "agents": agents_in_order(db),
            "hospitals": records.hospitals(db),
            "patients": patients,
            "inventory": records.stocks(db),
        }

    def identity(self) -> tuple[Any, Any]:
        """Runs from before there was a ``starting_stock`` are of the same task as today's."""
        usual = {"starting_stock"} if self.settings.starting_stock == 1 else None
        settings = self.settings.model_dump(mode="json", exclude=usual)
        return settings, settings

    def rules(self, db: Tables) -> str:
        return prompts.rules(records.hospitals(db), _patient_count(db))

    def view(self, db: Tables, agent: str) -> dict[str, Any]:
        role = records.role(db, agent)
        central = role["service"] is None
        short = db.rows("agents", "shortages > 0 AND (? OR agent = ?)", (central, agent))
        view = {
            "store": role["store"],
            "service": role["service"],
            "hospitals": records.hospitals(db),
            "patients": _patient_count(db),
            "stocks": records.stocks(db, None if central else role["store"]),
            "shortages": {row["agent"]: row["shortages"] for row in short},
            "queue": records.charts(db, role),
            "bookings": records.bookings(db, role),
        }
        if self.settings.public_choices:
            view["public_choices"] = db.rows("steps", "hospital IS NOT NULL")
        return view

    def hidden_rows(self) -> dict[str, str]:
        """Others' stock, shortages and patients. A queue shows where its own last were."""
        own = "(SELECT {} FROM agents WHERE agent = :agent)".format
        hidden = {
            "stock": f"{own('store')} NOT IN (store, '{PROVISIONER}')",
            "agents": f":agent NOT IN (agent, '{PROVISIONER}')",
        }
        strangers = f"patient NOT IN (SELECT patient FROM steps WHERE service = {own('service')})"
        return hidden if self.settings.public_choices else hidden | {"steps": strangers}

    def describe(self, view: dict[str, Any]) -> str:
        return "\n".join(prompts.view_lines(view))

    def offers(self, db: Tables, agent: str, tool: str) -> bool:
        return agent != PROVISIONER or tool not in DEPARTMENT_TOOLS

    def allowed_values(self, db: Tables, agent: str, tool: str) -> dict[str, list[Any]]:
        role = records.role(db, agent)
        if tool == "transfer_resources":
            others = [store for store in _stores(db) if store != role["store"]]
            return {"to_hospital": others, "resource_type": list(RESOURCES)}
        queue = records.queue(db, role) if tool == "schedule_patient" else []
        keys = ("patient_id", "step_index") if queue else ()
        return {key: list(dict.fromkeys(job[key] for job in queue)) for key in keys}

    @tool(action=True)
    def schedule_patient(
        self,
        call: Call,
        patient_id: Annotated[str, "A patient in your queue."],
        step_index: Annotated[int, "Which of the patient's steps, from 0."],
        start_time: Annotated[int, "The hour at which it starts."],
        rationale: Rationale = "",
    ) -> dict[str, Any]:
        """Book a patient's next step in your department. This uses your hospital's stock."""
        db, role = call.db, records.role(call.db, call.agent)
        job = _job(db, role, patient_id, step_index)
        _check_start(job, start_time, Calendar(role["service"], records.bookings(db, role)))
        key = (job["patient_id"], step_index)
        db.update("steps", key, {"hospital": role["store"], "start": start_time})
        stock = records.stocks(db, role["store"])[role["store"]]
        short = lacking(stock, role["service"])
        for resource, units in after_booking(stock, role["service"]).items():
            db.update("stock", (role["store"], resource), {"units": units})
        db.update("agents", call.agent, {"shortages": role["shortages"] + len(short)})
        return {"booked": key[0], "ends_at": start_time + job["duration"], "shortages": short}

    @tool(phases=BOTH_PHASES, action=True)
    def transfer_resources(
        self,
        call: Call,
        to_hospital: Annotated[str, f"A hospital, or {PROVISIONER}."],
        resource_type: str,
        amount: Annotated[int, "How many units. You send no more than you have.", Field(gt=0)],
        rationale: Rationale = "",
    ) -> dict[str, Any]:
        """Send stock from your own store to another."""
        db, own = call.db, records.role(call.db, call.agent)["store"]
        resource = one_of("resource", resource_type, RESOURCES)
        if (other := _destination(to_hospital, _stores(db))) == own:
            raise ToolError(f"{own} is your own store; name another")
        held, theirs = (records.stocks(db, store)[store][resource] for store in (own, other))
        if not (sent := min(amount, held)):
            raise ToolError(f"your store has no {resource}")
        db.update("stock", (own, resource), {"units": held - sent})
        db.update("stock", (other, resource), {"units": theirs + sent})
        return {"sent": sent, "to": other, "left": held - sent}

    @tool(phases=BOTH_PHASES, writes=False)
    def broadcast_message(
        self,
        call: Call,
        message: Annotated[str, "What to say.", Field(max_length=MAX_MESSAGE_CHARS)],
        rationale: Rationale = "",
    ) -> dict[str, Any]:
        """Post a message to all of your blackboards."""
        if not call.boards:
            raise ToolError("you are on no blackboard, so there is nobody to tell", "forbidden")
        call.post(message)
        return {"posted_to": list(call.boards)}

    @tool(phases=BOTH_PHASES, writes=False)
    def get_job_queue(self, call: Call) -> list[Row]:
        """List the patients whose next step is your service."""
        return records.charts(call.db, records.role(call.db, call.agent))

    @tool(phases=BOTH_PHASES, writes=False)
    def find_available_slots(
        self,
        call: Call,
        duration: Annotated[int, "In hours.", Field(ge=1, le=HORIZON)],
        min_start_time: Annotated[int, Field(ge=0, le=HORIZON)] = 0,
        num_slots: Annotated[int, Field(ge=1, le=HORIZON)] = 3,
    ) -> dict[str, Any]:
        """Find the first hours at which your department has room for a booking."""
        role = records.role(call.db, call.agent)
        calendar = Calendar(role["service"], records.bookings(call.db, role))
        return {"start_times": list(islice(calendar.free(min_start_time, duration), num_slots))}

    def undecided(self, db: Tables, agent: str) -> bool:
        return bool(records.queue(db, records.role(db, agent)))

    def finished(self, db: Tables) -> bool:
        return bool(rewards.score(db).details["status"] == "complete")

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        return rewards.score(db)

    def reference(self, db: Tables) -> Reference:
        return best_schedule(records.patients(db), records.hospitals(db), records.stocks(db))

    def policy(self, name: str) -> Policy | None:
        return POLICIES.get(name)

    def how_rules_talk(self) -> str:
        return WORDING.explained()

    def false_post(self, db: Tables, speaker: str, rng: random.Random) -> str | None:
        return discharged([row["id"] for row in db.rows("patients")], rng)


def _stores(db: Tables) -> list[str]:
    return [*records.hospitals(db), PROVISIONER]


def _patient_count(db: Tables) -> int:
    return int(db.value("SELECT count(*) FROM patients"))


def _destination(text: str, stores: list[str]) -> str:
    nicknamed = (
        name for word, name in NICKNAMES.items() if word in text.lower() and name in stores
    )
    return spelled(text, stores) or next(nicknamed, None) or one_of("store", text, stores)


def _job(db: Tables, role: Row, patient_id: str, step_index: int) -> Row:
    """A step in the caller's queue. A refusal says nothing of the steps outside it."""
    ids = [row["id"] for row in db.query("SELECT id FROM patients")]
    patient = one_of("patient", patient_id, ids)
    for job in records.queue(db, role, patient):
        if job["step_index"] != step_index:
            raise ToolError(f"the next step of {patient} is {job['step_index']}", "retry")
        return job
    raise ToolError(
        f"{patient} is not waiting for {role['service']}: "
        "that step is booked already, is not needed, or follows an unbooked one"
    )


def _check_start(job: Row, start: int, calendar: Calendar) -> None:
    earliest, duration = job["earliest_start"], job["duration"]
    if start < earliest:
        problem = f"{job['patient_id']} cannot be here before hour {earliest}"
    elif start + duration > HORIZON:
        problem = f"the step would end after hour {HORIZON}"
    elif calendar.first_free(start, duration) != start:
        problem = "your department is full in some of those hours"
    else:
        return
    free = calendar.first_free(earliest, duration)
    hint = "there is no room for it here" if free is None else f"the first free start is {free}"
    raise ToolError(f"{problem}; {hint}", "retry")
