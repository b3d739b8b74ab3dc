"""The hospital's rules and views, as a model reads them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from terrarium_worlds.hospital import services

RULES = """\
Hospital departments book {patients} patients between them. Maximise the team's total reward.

- Hospitals: {hospitals}. Each has four departments and one store. {s.PROVISIONER} has a \
central store.
- A patient needs several steps in order, at any hospital. A step can start once the one before \
it has ended, or {s.TRANSFER_HOURS} hours later if that was at another hospital. It must end by \
hour {s.HORIZON}. Bookings are final, and are made in the execution phase.
- A patient whose steps are all booked is worth {s.PATIENT_VALUE} less the hours from arrival to \
the end of the last step. Any other is worth {s.PATIENT_VALUE} less {s.UNBOOKED_COST} for each \
unbooked step.
- A booking takes supplies from its hospital's store. Each kind that falls short costs \
{s.SHORTAGE_COST}.
- Each unit left in a hospital at the end costs {s.LEFTOVER_COST}; the central store costs \
nothing. Stock can be moved in either phase.
- The run ends after an iteration in which the last step is booked with no shortage, so return \
spare stock before then. Make all of a turn's transfers in one reply.

Each department's room, and what one booking uses:
"""


def rules(hospitals: list[str], patients: int) -> str:
    return RULES.format(patients=patients, hospitals=", ".join(hospitals), s=services) + "\n".join(
        f"{service}: {services.CAPACITY[service]} at a time; uses {_amounts(uses)}"
        for service, uses in services.USES.items()
    )


def view_lines(view: dict[str, Any]) -> Iterator[str]:
    for store, stock in view["stocks"].items():
        yield f"Stock at {store}: {_amounts(stock)}."
    for agent, count in view["shortages"].items():
        yield f"Shortages so far at {agent}: {count}."
    for step in view.get("public_choices", []):
        yield "{hospital} has booked {patient} for {service} at hour {start}.".format_map(step)
    if view["service"] is None:
        return
    booked = ", ".join(f"{start}-{start + hours}" for start, hours in view["bookings"])
    yield f"You are the {view['service']} of {view['store']}."
    yield f"Your booked hours: {booked or 'none'}."
    yield "Patients whom you can book:" if view["queue"] else "No patient is waiting for you."
    for job in view["queue"]:
        about = "{patient_id}: step_index {step_index}, {duration} h, from hour {earliest_start}"
        yield f"{about.format_map(job)}; then {', '.join(job['then']) or 'home'}"


def _amounts(units: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in units.items())
