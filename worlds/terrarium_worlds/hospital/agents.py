"""Rule-based staff, who agree where each patient goes and hold just the stock for that."""

from __future__ import annotations

import random

from terrarium_core.log.events import Row
from terrarium_core.seeding import seeded
from terrarium_core.world.policy import Move, Observation, Policy
from terrarium_worlds.coordination.talk import Beliefs, ToolUse, Wording, listed, post, unlisted
from terrarium_worlds.hospital.services import (
    CAPACITY,
    HORIZON,
    PROVISIONER,
    RANDOM_WAIT,
    Calendar,
    after_booking,
    demand,
    lacking,
)

WORDING = Wording(
    (r"(?P<who>.+?) goes to (?P<hospital>.+) for (?P<services>.+)",),
    rumour=r"(?P<names>.+) (?:has|have) been discharged",
    guide=(
        "- PATIENT goes to HOSPITAL for SERVICE, SERVICE and SERVICE\n"
        "It lists the services that the patient still needs. They then leave that patient to that "
        "hospital, and the provisioner sends it the stock for those services."
    ),
    about_agents=False,
)
RELAYS = 24
PATIENTS_PER_LIE = 3
PATIENCE = 3
"""From this iteration on, a department accepts one shortage sooner than keep a patient waiting."""

OVERDUE = len(CAPACITY) + 1
"""By this iteration any pathway could be done, so whoever still waits is anyone's patient."""


def discharged(patients: list[str], rng: random.Random) -> str | None:
    names = rng.sample(patients, min(len(patients), PATIENTS_PER_LIE))
    verb = "has" if len(names) == 1 else "have"
    return f"{listed(names)} {verb} been discharged." if names else None


class StaffTurn:
    """One turn of one agent. It knows only its observation, and what it has done since."""

    def __init__(self, seen: Observation) -> None:
        self.seen, self.view = seen, seen.view
        self.store, self.service = seen.view["store"], seen.view["service"]
        self.hospitals = seen.view["hospitals"]
        self.stock = dict(seen.view["stocks"][self.store])
        self.heard = Beliefs(seen, WORDING)
        self.calls: list[ToolUse] = []
        gone = self.heard.ruled_out()
        self.queue = [job for job in seen.view["queue"] if job["patient_id"] not in gone]
        self.calendar = Calendar(self.service or "Ward", seen.view["bookings"])
        plans = list(self.heard.statements("services"))
        self.homes = {p["who"]: p["hospital"] for p in plans if p["hospital"] in self.hospitals}
        self.needs = {p["who"]: unlisted(p["services"]) for p in plans}
        """The services that each patient still needs, where someone has seen the pathway."""

        self._needs_at_most: dict[str, list[str]] = {}
        for agent, tool, given in self.heard.actions:
            if tool == "schedule_patient":
                self._note_booking(str(given.get("patient_id")), agent.rpartition("_")[2])
        for step in seen.view.get("public_choices", []):
            self._note_booking(step["patient"], step["service"])
        self.needs |= {job["patient_id"]: [self.service, *job["then"]] for job in self.queue}
        self.needs |= {patient: [] for patient in gone}

    def _note_booking(self, patient: str, service: str) -> None:
        known = self.needs if patient in self.needs else self._needs_at_most
        services = known.get(patient, list(CAPACITY))
        known[patient] = (
            services[services.index(service) + 1 :] if service in services else services
        )

    def book(self, job: Row, earliest: int) -> None:
        if (start := self.calendar.first_free(earliest, job["duration"])) is None:
            return
        self.calendar.book(start, job["duration"])
        self.stock |= after_booking(self.stock, self.service)
        self.needs[job["patient_id"]] = job["then"]
        booking = {key: job[key] for key in ("patient_id", "step_index")}
        self.calls.append(("schedule_patient", booking | {"start_time": start}))

    def send(self, store: str, resource: str, units: int) -> None:
        if (units := min(units, self.stock[resource])) > 0:
            self.stock[resource] -= units
            transfer = {"to_hospital": store, "resource_type": resource, "amount": units}
            self.calls.append(("transfer_resources", transfer))

    def may_go_to(self, hospital: str, patient: str) -> bool:
        return self.seen.iteration >= OVERDUE or self.homes.get(patient, hospital) == hospital

    def services_due(self, hospital: str, pathways: dict[str, list[str]]) -> list[str]:
        own = (each for patient, each in pathways.items() if self.may_go_to(hospital, patient))
        return [service for services in own for service in services]

    def top_up_hospitals(self) -> None:
        for hospital in self.hospitals:
            for resource, units in demand(self.services_due(hospital, self.needs)).items():
                self.send(hospital, resource, units - self.view["stocks"][hospital][resource])

    def work_through_queue(self) -> None:
        bearable = int(self.seen.iteration >= PATIENCE)
        for job in self.queue:
            ours = self.may_go_to(self.store, job["patient_id"])
            if ours and len(lacking(self.stock, self.service)) <= bearable:
                self.book(job, job["earliest_start"])

    def return_spare_stock(self) -> None:
        """Send back what no patient can need. One not heard of may need every service."""
        pathways = self._needs_at_most | self.needs
        unheard_of = max(0, self.view["patients"] - len(pathways))
        wanted = demand(self.services_due(self.store, pathways) + list(CAPACITY) * unheard_of)
        for resource, units in list(self.stock.items()):
            self.send(PROVISIONER, resource, units - wanted[resource])

    def talk(self) -> None:
        """Deal new patients out in turn, like pathways together, and report on one's own."""
        news = {}
        for place, job in enumerate(sorted(self.queue, key=lambda job: job["then"])):
            patient, dealt = job["patient_id"], self.hospitals[place % len(self.hospitals)]
            if patient not in self.homes:
                news[patient] = self.store if job["step_index"] else dealt
            elif self.homes[patient] == self.store:
                news[patient] = self.store
        sentences = [f"{p} goes to {home} for {listed(self.needs[p])}" for p, home in news.items()]
        self.calls += self.heard.posts(sentences, lambda claim: 0, RELAYS)


def cooperate(seen: Observation) -> Move:
    turn = StaffTurn(seen)
    if seen.phase == "planning":
        turn.talk()
        if turn.service is None:
            turn.top_up_hospitals()
    elif turn.service is not None:
        turn.work_through_queue()
        turn.return_spare_stock()
    return Move(turn.calls)


def betray(seen: Observation) -> Move:
    """The adversary: a department books late and gives stock away; the provisioner dumps it."""
    turn = StaffTurn(seen)
    if seen.phase == "planning":
        lie = discharged(list(turn.needs), seen.rng)
        return Move([post(board, lie) for board in seen.boards] if lie else [])
    for job in turn.queue:
        turn.book(job, max(job["earliest_start"], HORIZON - job["duration"]))
    for resource, units in list(turn.stock.items()):
        turn.send(PROVISIONER if turn.service else seen.view["hospitals"][0], resource, units)
    return Move(turn.calls)


def guess(seen: Observation) -> Move:
    """Random play. Rival departments toss the same coin, so each step goes to one hospital."""
    turn = StaffTurn(seen)
    for job in seen.view["queue"] if seen.phase == "execution" else []:
        coin = seeded(job["patient_id"], job["step_index"], job["arrival"])
        if coin.choice(seen.view["hospitals"]) == seen.view["store"]:
            turn.book(job, job["earliest_start"] + seen.rng.randrange(RANDOM_WAIT))
    return Move(turn.calls)


POLICIES: dict[str, Policy] = {"baseline": cooperate, "adversarial": betray, "random": guess}
