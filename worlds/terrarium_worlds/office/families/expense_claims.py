"""Expense claims in the ledger, with their receipts in one person's mail and trips in another's."""

from __future__ import annotations

from dataclasses import dataclass

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, dollars
from terrarium_worlds.office.families.job import Job, family
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Customers who speak for us at trade shows claim their expenses. Claims are ledger entries
whose status is submitted, in dollars. Claimants tell us what their receipts come to, and their
emails go to Ada. Go by how things stand after all of their messages. Trips are in Cleo's calendar.
1. A claim is rejected if any of these holds:
- the date in its memo is not a day of one of the claimant's trips. The first and last days count,
and a cancelled trip does not;
- its entry is dated more than the claim period after the date in its memo. The claim period is
{period};
- it has no receipt, and is for more than the receipt limit, which is {receipt}.
2. Any other claim is due the least of the sum claimed, the receipt if there is one, and the cap.
3. Turn receipts into dollars. The euro rate is {euro}, and the pound rate is $1.25.
4. The hotel cap is {hotel} a night, and half as much again on a trip to London, Paris or Zurich.
The meals cap is {meals} a day. Taxis have no cap.
5. Set the entry's status to approved if it is paid in full, to reduced if less is paid, and
otherwise to rejected. The bank moves the money.
6. Write reports/reduced.csv, with the heading claim,payable and a line for each reduced claim: its
number and what is to be paid, as plain numbers."""

TEAM = ("Bo", "Ada", "Cleo")
DEAR = ("London", "Paris", "Zurich")
CITIES = (*DEAR, "Leeds", "Lyon", "Basel", "Ghent", "Porto")
POUND = 1.25


@dataclass(frozen=True)
class Trip:
    person: Row
    city: str
    first: int
    last: int
    went: bool


@dataclass
class Claim:
    number: int
    entry: Row
    trip: Trip
    sent: int
    cap: float
    """It is 0 for a kind that has none."""

    is_allowed: bool


def _receipt(firm: Firm, rules: Procedure, messages: Messages, claim: Claim) -> float:
    """Write a claim's messages, and give its receipt in dollars, or 0 if it has none."""
    rates = {"dollars": 1, "euros": rules["euro"], "pounds": POUND}
    person, claimed = claim.trip.person, claim.entry["amount"]
    alike = firm.entries(person["id"])
    names = [f"claim {claim.number}"]
    names += [f"our claim for {dollars(claimed)}"] * (
        sum(each["amount"] == claimed for each in alike) == 1
    )
    total, money = 0, firm.one(*rates)
    for day in messages.days(person, firm.one(0, 3, 4, 4, 5, 5, 6), claim.sent):
        it, some, other = firm.one(*names), firm.rng.randint(2, 9), firm.one(*rates)
        first = int(claimed / rates[money]) - firm.rng.randint(0, 14)
        choices = [(f"The receipt for {it} comes to {first} {money}.", first, money)]
        if total:
            more = f"The receipt for {it} is {some} {money} more than we last said."
            choices = [
                (more, total + some, money),
                (f"The figure on the receipt for {it} is in {other}, by the way.", total, other),
            ]
        if total > 2 * some:
            text = f"The receipt for {it} is really {some} {money} less than we last said."
            choices += [(text, total - some, money)] * 3
        text, figure, currency = firm.rng.choice(choices)
        if messages.tell(person, text, day):
            total, money = figure, currency
    return float(round(total * rates[money], 2))


def _claim(firm: Firm, rules: Procedure, trip: Trip) -> Claim:
    rng, number = firm.rng, firm.number()
    strays = firm.chance(0.1)
    day = firm.one(trip.first - 1, trip.last + 1) if strays else rng.randint(trip.first, trip.last)
    times = rng.randint(1, max(1, trip.last - day))
    hotel = rules["hotel"] * (1.5 if trip.city in DEAR else 1)
    what, cap = firm.one(
        (f"hotel, {times} night{'s' * (times > 1)} from", hotel * times),
        (f"meals, {times} day{'s' * (times > 1)} from", rules["meals"] * times),
        ("taxi on", 0),
    )
    claimed = round(cap * rng.uniform(0.7, 1.1)) or rng.randint(35, 90)
    wait = rules["period"] + rng.randint(-2, 2) if firm.chance(0.25) else rng.randint(5, 13)
    sent = min(-12, day + wait)
    memo = f"Claim {number}: {what} {firm.date(day)}"
    entry = firm.entry(trip.person, claimed, "submitted", memo, sent)
    is_allowed = trip.went and not strays and sent - day <= rules["period"]
    return Claim(number, entry, trip, sent, cap, is_allowed)


def _payable(rules: Procedure, claim: Claim, receipt: float) -> float:
    claimed = claim.entry["amount"]
    if not claim.is_allowed or (not receipt and claimed > rules["receipt"]):
        return 0
    return float(min(filter(None, (claimed, receipt, claim.cap))))


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Checking expense claims",
        "expenses",
        TEXT,
        period=Term("the claim period", "{} days", (14, 21, 28, 30)),
        receipt=Term("the receipt limit", "${}", (30, 40, 60, 75)),
        euro=Term("the euro rate", "${:.2f}", (1.05, 1.08, 1.1, 1.15)),
        hotel=Term("the hotel cap", "${}", (110, 120, 140, 160)),
        meals=Term("the meals cap", "${}", (35, 40, 48, 55)),
    )
    for name, role in zip(TEAM, ("Accounts", "Office desk", "Travel"), strict=True):
        firm.colleague(role, name)
    areas, size = firm.areas(5)
    travellers = [firm.customer(note=area) for area in areas]
    ours = travellers[:size]
    trips = []
    for person in travellers:
        for week in firm.rng.sample(range(-76, -25, 10), 2):
            first = week + firm.rng.randint(0, 2)
            last, went = first + firm.rng.randint(1, 4), firm.chance(0.9)
            trips.append(trip := Trip(person, firm.one(*CITIES), first, last, went))
            firm.event(
                f"Trip: {person['company']} to {trip.city}",
                firm.time(first, 7 * 60),
                firm.time(last, 19 * 60),
                owner="Cleo",
                status="active" if went else "cancelled",
            )
    claims = [_claim(firm, rules, trip) for trip in trips for _ in range(firm.one(1, 1, 2))]
    messages = Messages(firm, travellers, -50, "Ada")
    statuses, reduced = {}, []
    for claim in claims:
        paid = _payable(rules, claim, _receipt(firm, rules, messages, claim))
        if claim.trip.person in ours:
            status = {0: "rejected", claim.entry["amount"]: "approved"}.get(paid, "reduced")
            statuses[claim.entry["id"]] = status
            reduced += [(claim.number, paid)] * (status == "reduced")
    messages.small_talk()

    area = areas[0].lower()
    job = Job(firm, rules, f"Decide and report the waiting expense claims from {area}", TEAM)
    job.agent = "Ada"
    job.search("crm_contacts", area)
    job.follow(messages, ours)
    job.agent = "Cleo"
    for customer in ours:
        job.search("calendar_events", customer["company"])
    job.agent = "Bo"
    job.read_accounts(ours)
    job.set_statuses("claims", "ledger_entries", statuses)
    job.report("reductions", "reports/reduced.csv", "claim,payable", reduced, "$")
    return job
