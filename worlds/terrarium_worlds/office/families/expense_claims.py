"""Expense claims in the ledger, with their receipts in one person's mail and trips in another's."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, dollars
from terrarium_worlds.office.families.job import Job, family
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure
from terrarium_worlds.office.families.rationing import Request, best_choice

TEXT = """Claims are ledger entries whose status is submitted. They are in dollars. Claimants tell
us what their receipts come to, mostly by way of Ada. Go by how things stand after all of their
messages. Trips are in Cleo's calendar.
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
5. What is paid must keep within each of the three budgets in the file finance/budgets.txt. A
claimant's claims that are not rejected are all paid, or else all deferred. A claim has waited for
the days from its entry's date to today. Choose whom to pay so that the total of the days that the
paid claims have waited is as great as it can be. Exactly one choice is best.
6. Set the entry's status to approved if it is paid in full, to reduced if less is paid, and
otherwise to deferred or rejected. Payroll moves the money.
7. Write reports/reduced.csv, with the heading claim,payable and a line for each reduced claim: its
number and what is to be paid, as plain numbers."""

TEAM = ("Bo", "Ada", "Cleo")
DEAR = ("London", "Paris", "Zurich")
CITIES = (*DEAR, "Leeds", "Lyon", "Basel", "Ghent", "Porto")
POUND = 1.25
KINDS = ("hotel", "meals", "taxi")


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
    kind: str
    cap: float
    """It is 0 for a kind that has none."""

    is_allowed: bool


def _receipt(firm: Firm, rules: Procedure, messages: Messages, claim: Claim) -> float:
    """Write a claim's messages, and give its receipt in dollars, or 0 if it has none."""
    rates = {"dollars": 1, "euros": rules["euro"], "pounds": POUND}
    person, claimed = claim.trip.person, claim.entry["amount"]
    alike = [e for e in firm.tables["ledger_entries"] if f": {person['name']}," in e["memo"]]
    names = [f"claim {claim.number}"]
    names += [f"my claim for {dollars(claimed)}"] * (
        sum(each["amount"] == claimed for each in alike) == 1
    )
    total, money = 0, firm.one(*rates)
    for day in messages.days(person, firm.one(0, 1, 2, 3, 3, 4, 4), claim.sent):
        it, some, other = firm.one(*names), firm.rng.randint(2, 9), firm.one(*rates)
        first = int(claimed / rates[money]) + firm.one(1, 0, -firm.rng.randint(2, 6))
        choices = [(f"The receipt for {it} comes to {first} {money}.", first, money)]
        if total:
            more = f"The receipt for {it} is {some} {money} more than I last said."
            choices = [
                (more, total + some, money),
                (f"The figure on the receipt for {it} is in {other}, by the way.", total, other),
            ]
        if total > 2 * some:
            text = f"The receipt for {it} is really {some} {money} less than I last said."
            choices += [(text, total - some, money)] * 2
            choices.append((f"That receipt was not for {it}, which has none.", 0, money))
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
    claimed = round(cap * rng.uniform(0.7, 1.2)) or rng.randint(20, 90)
    wait = rules["period"] + rng.randint(-2, 2) if firm.chance(0.25) else rng.randint(5, 13)
    sent = min(-2, day + wait)
    memo = f"Claim {number}: {trip.person['name']}, {what} {firm.date(day)}"
    entry = firm.entry(None, claimed, "submitted", memo, sent)
    is_allowed = trip.went and not strays and sent - day <= rules["period"]
    kind = next(each for each in KINDS if what.startswith(each))
    return Claim(number, entry, trip, sent, kind, cap, is_allowed)


def _payable(rules: Procedure, claim: Claim, receipt: float) -> float:
    claimed = claim.entry["amount"]
    if not claim.is_allowed or (not receipt and claimed > rules["receipt"]):
        return 0
    return float(min(filter(None, (claimed, receipt, claim.cap))))


def _rationed(firm: Firm, due: list[tuple[Claim, float]]) -> tuple[str, set[str]]:
    """The path of budgets that cover about half of what is due, and who is paid from them."""
    requests: dict[str, Request] = defaultdict(Request)
    for claim, amount in (each for each in due if each[1]):
        request = requests[claim.trip.person["name"]]
        request.worth -= claim.sent
        request.needs[claim.kind] += round(amount * 100)
    cents = {kind: sum(each.needs[kind] for each in requests.values()) for kind in KINDS}
    budgets = {kind: 10 * round(total / 2000) for kind, total in cents.items()}
    lines = (f"{kind}: {dollars(amount)}" for kind, amount in budgets.items())
    path = firm.file("finance/budgets.txt", "\n".join(["Left for expense claims", *lines]), "Bo")
    return path, best_choice(requests, {kind: 100 * each for kind, each in budgets.items()})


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
    travellers = [firm.colleague("Field engineer") for _ in range(firm.count(36))]
    trips = []
    for person in travellers:
        for week in firm.rng.sample(range(-66, -15, 10), 2):
            first = week + firm.rng.randint(0, 2)
            last, went = first + firm.rng.randint(1, 4), firm.chance(0.9)
            trips.append(trip := Trip(person, firm.one(*CITIES), first, last, went))
            firm.event(
                f"Trip: {person['name']} to {trip.city}",
                firm.time(first, 7 * 60),
                firm.time(last, 19 * 60),
                owner="Cleo",
                status="active" if went else "cancelled",
            )
    claims = [_claim(firm, rules, firm.one(*trips)) for _ in range(firm.count(72))]
    messages = Messages(firm, travellers, -50, "Ada")
    due = [(each, _payable(rules, each, _receipt(firm, rules, messages, each))) for each in claims]
    path, payees = _rationed(firm, due)
    statuses, reduced = {}, []
    for claim, paid in due:
        status = {0: "rejected", claim.entry["amount"]: "approved"}.get(paid, "reduced")
        status = "deferred" if paid and claim.trip.person["name"] not in payees else status
        statuses[claim.entry["id"]] = status
        reduced += [(claim.number, paid)] * (status == "reduced")
    messages.small_talk()

    job = Job(firm, rules, "Decide every expense claim that is waiting, and report on them.", TEAM)
    job.read_messages("Ada")
    job.look_through("calendar_events", agent="Cleo")
    job.look_through("ledger_entries", agent="Bo")
    job.read("budgets-read", path)
    job.set_statuses("claims", "ledger_entries", statuses)
    job.report("reductions", "reports/reduced.csv", "claim,payable", reduced)
    return job
