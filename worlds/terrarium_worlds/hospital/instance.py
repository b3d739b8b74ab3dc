"""The settings of the hospital world, its instance files and its generator."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from terrarium_core.config.ignored import IgnoredInHospital
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.errors import SettingError
from terrarium_core.world.base import Draw
from terrarium_worlds.coordination.instances import (
    Instance,
    Name,
    require_distinct,
    require_entries,
    require_known,
)
from terrarium_worlds.hospital.services import HORIZON, PROVISIONER, RESOURCES, demand, staff

MAX_HOSPITALS = 64
MAX_PATIENTS = 1000
MAX_STEPS = 8
LAST_ARRIVAL = 24
FIRST_NAMES = ("General_Hospital", "St_Marys_Center")
PATHWAYS = (
    {"Triage": 1, "Radiology": 1, "Surgery": 4, "Ward": 48},
    {"Triage": 1, "Ward": 24},
    {"Triage": 1, "Radiology": 2, "Ward": 12},
)

HospitalName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]


class HospitalSettings(IgnoredInHospital):
    num_patients: int = Field(8, ge=1, le=MAX_PATIENTS)
    num_hospitals: int = Field(2, ge=1, le=MAX_HOSPITALS)
    hospital_names: OneOrMany[HospitalName] = Field([], max_length=MAX_HOSPITALS)
    public_choices: bool = False
    starting_stock: float = Field(1.0, ge=0, le=100)

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        names = self.hospital_names
        _require_store_names(names, "hospital_names")
        if names and "num_hospitals" in self.model_fields_set and len(names) != self.num_hospitals:
            raise SettingError(("num_hospitals",), f"hospital_names has {len(names)}; keep one key")
        return self


class PathwayStep(Section):
    service: Literal["Triage", "Radiology", "Surgery", "Ward"]
    duration: int = Field(ge=1, le=HORIZON)


class Patient(Section):
    id: Name
    arrival: int = Field(ge=0, lt=HORIZON)
    pathway: list[PathwayStep] = Field(min_length=1, max_length=MAX_STEPS)


class HospitalInstance(Instance):
    hospitals: list[HospitalName] = Field(min_length=1, max_length=MAX_HOSPITALS)
    patients: list[Patient] = Field(min_length=1, max_length=MAX_PATIENTS)
    inventory: dict[Name, dict[Name, Annotated[int, Field(ge=0, le=10**6)]]]

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        _require_store_names(self.hospitals, "hospitals")
        require_distinct((patient.id for patient in self.patients), "patients")
        require_entries(self.agents, staff(self.hospitals), "department", "agents")
        require_entries(self.inventory, [*self.hospitals, PROVISIONER], "store", "inventory")
        for store, stock in self.inventory.items():
            require_known("resource", stock, RESOURCES, ("inventory", store))
        return self


def _require_store_names(hospitals: list[str], key: str) -> None:
    require_distinct(hospitals, key)
    if PROVISIONER.lower() in map(str.lower, hospitals):
        raise SettingError((key,), f"{PROVISIONER} cannot also be a hospital")


def generate(settings: HospitalSettings, draw: Draw) -> dict[str, Any]:
    numbered = (f"Hospital_{n}" for n in range(len(FIRST_NAMES), settings.num_hospitals))
    hospitals = settings.hospital_names or [*FIRST_NAMES, *numbered][: settings.num_hospitals]
    patients = [
        {
            "id": f"Patient_{number}",
            "arrival": draw.rng.randint(0, LAST_ARRIVAL),
            "pathway": [
                {"service": s, "duration": d} for s, d in draw.rng.choice(PATHWAYS).items()
            ],
        }
        for number in range(settings.num_patients)
    ]
    one_of_each = demand(service for pathway in PATHWAYS for service in pathway)

    def stock(percent: int, spare: int) -> dict[str, int]:
        return {
            name: math.ceil(percent * units * len(patients) / (100 * len(PATHWAYS))) + spare
            for name, units in one_of_each.items()
        }

    own = {
        name: int(settings.starting_stock * units + 1e-9) for name, units in stock(60, 5).items()
    }
    return {
        "agents": staff(hospitals),
        "hospitals": hospitals,
        "patients": patients,
        "inventory": dict.fromkeys(hospitals, own) | {PROVISIONER: stock(250, 10)},
    }
