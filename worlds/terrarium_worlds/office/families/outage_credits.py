"""Credits for outages. Each needs facts from three people, and a refund cannot be undone."""

from __future__ import annotations

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, clock
from terrarium_worlds.office.families.job import Job, family
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Dev has the incident log, under incidents/, and engineers' emails that correct it. Cleo
has the CRM, and customers' emails go to Ada.
1. A region's downtime is the minutes in the service period when it had an incident. Minutes in
which incidents overlap count once. Of planned work, count only what comes after its first so many
minutes: the maintenance window is {window}.
2. The CRM note gives a customer's plan, and their region before any move that they have told us of.
Count the old region's incidents before the day of the move, and the new region's from that day on.
Then add the minutes of local faults, which the log lacks, as the customer's messages leave them.
3. A premium customer need not claim. A standard customer gets nothing unless they made a claim at
most so many days after the period's last day: the claim period is {claim}.
4. For a standard customer, take off the allowance, which is {allowance}.
5. For each full 10 minutes that are left, the credit rate is {rate} of the customer's fee for that
period. The credit ceiling is {ceiling} of that fee.
6. Refund the credit against the ledger entry of that fee, if the entry is paid. Customers are told
automatically."""

TEAM = ("Bo", "Dev", "Cleo", "Ada")
REGIONS = ("North", "South", "East", "West", "Central")
FIRST, LAST = -57, -30
"""The days of the service period."""

Minutes = set[tuple[int, int]]

_CLAIMS = (
    "We wish to claim credit for the outages in the period that ended on {}.",
    "The service was down more than once in the period to {}. Please credit us what is due.",
)
_LOCAL = {
    1: (
        "Our own line was down for {} minutes in that period, on top of any that we have reported.",
        "Our diary shows another local fault in the period, which lasted {} minutes.",
    ),
    -1: (
        "We overstated the local faults on our line by {} minutes.",
        "Of the local faults that we reported, {} minutes turn out to be a loose plug of ours.",
    ),
}
_NO_CLAIMS = (
    "We saw the outages in the period to {}. We are not claiming, but what was the cause?",
    "Could you send us the uptime chart for the period to {}? It is only for our files.",
)


def _incidents(firm: Firm, rules: Procedure) -> tuple[str, dict[str, Minutes]]:
    rng, engineer = firm.rng, firm.colleague("Site engineer")
    down: dict[str, Minutes] = {region: set() for region in REGIONS}
    lines = []
    for region in REGIONS:
        day = start = 0
        for place in range(5):
            overlaps = place and firm.chance(0.3)
            day = day if overlaps else rng.randint(FIRST - 4, LAST + 4)
            start = start + rng.randint(5, 25) if overlaps else rng.randint(60, 1000)
            end, planned, name = start + rng.randint(25, 110), firm.chance(0.3), f"I{firm.number()}"
            kind = "planned" if planned else "fault"
            lines.append(f"{firm.date(day)},{clock(start)},{clock(end)},{region},{kind},{name}")
            if firm.chance(0.3):
                other = start + rng.randint(25, 110)
                text, end, planned = firm.one(
                    (f"The log is wrong about {name}. It ended at {clock(other)}.", other, planned),
                    (
                        f"{name} was {'a fault' if planned else 'planned'} after all.",
                        end,
                        not planned,
                    ),
                    (f"{name} was a false alarm, and no incident at all.", start, planned),
                    (f"I doubted the times of {name}, but the log has them right.", end, planned),
                )
                firm.mail(engineer, "Incident log", text, rng.randint(LAST + 5, -1), "Dev")
            if FIRST <= day <= LAST:
                down[region] |= {(day, at) for at in range(start + rules["window"] * planned, end)}
    log = "\n".join(["date,start,end,region,kind,incident", *sorted(lines)])
    return firm.file("incidents/log.csv", log, "Dev"), down


def _downtime(
    firm: Firm, messages: Messages, customer: Row, region: str, down: dict[str, Minutes]
) -> int:
    new, moved = region, FIRST
    for day in messages.days(customer, firm.one(0, 1, 1, 2, 3)):
        to = firm.one(*(each for each in REGIONS if each not in (region, new)))
        on, shift = firm.rng.randint(FIRST + 4, LAST - 14), firm.rng.randint(2, 7)
        choices = [(f"Our service was moved to the {to} region on {firm.spoken(on)}.", to, on)]
        if new != region:
            choices = [
                (f"We moved region {shift} days later than we last said.", new, moved + shift),
                (f"We named the wrong region for our move. It was to {to}.", to, moved),
            ]
        text, to, on = firm.rng.choice(choices)
        if messages.tell(customer, text, day):
            new, moved = to, on
    local = 0
    for day in messages.days(customer, firm.rng.randint(6, 9)):
        some = firm.rng.randint(11, 35)
        sign = firm.one(1, -1) if local > some else 1
        local += sign * some * messages.tell(customer, firm.one(*_LOCAL[sign]).format(some), day)
    before = sum(day < moved for day, _ in down[region])
    return local + before + sum(day >= moved for day, _ in down[new])


def _has_claimed(firm: Firm, rules: Procedure, messages: Messages, customer: Row) -> bool:
    claims = firm.chance(0.85)
    text = firm.one(*(_CLAIMS if claims else _NO_CLAIMS)).format(firm.spoken(LAST))
    for day in messages.days(customer, 1, last=LAST + rules["claim"] + 2):
        return messages.tell(customer, text, day) and claims and day - LAST <= rules["claim"]
    return False


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Credits for outages",
        "service",
        TEXT,
        window=Term("the maintenance window", "{} minutes", (30, 45, 60)),
        claim=Term("the claim period", "{} days", (7, 10, 14)),
        allowance=Term("the allowance", "{} minutes", (40, 60, 75, 90)),
        rate=Term("the credit rate", "{}%", (0.5, 0.8, 1)),
        ceiling=Term("the credit ceiling", "{}%", (40, 45, 50)),
    )
    roles = ("Accounts", "Operations", "Account manager", "Customer desk")
    for name, role in zip(TEAM, roles, strict=True):
        firm.colleague(role, name)
    path, down = _incidents(firm, rules)
    areas, size = firm.areas(6)
    plans = [(firm.one(*REGIONS), firm.chance(0.5)) for _ in areas]
    customers = [
        firm.customer(note=f"{area} {'Premium' if premium else 'Standard'} plan, {region}.")
        for area, (region, premium) in zip(areas, plans, strict=True)
    ]
    ours = customers[:size]
    messages, credits = Messages(firm, customers, LAST + 1, "Ada"), {}
    for customer, (region, premium) in zip(customers, plans, strict=True):
        fees = {}
        for first in (FIRST, FIRST + 28):
            status, fee = firm.one(*["paid"] * 11, "pending"), firm.rng.randrange(120, 900, 10)
            memo = f"Service fee, {firm.date(first)} to {firm.date(first + 27)}"
            fees[first] = firm.entry(customer, fee, status, memo, first + firm.rng.randint(0, 3))
        writes = firm.chance(0.3 if premium else 0.9)
        claimed = writes and _has_claimed(firm, rules, messages, customer)
        minutes = _downtime(firm, messages, customer, region, down)
        minutes -= rules["allowance"] * (not premium)
        percent = min(minutes // 10 * rules["rate"], rules["ceiling"])
        is_due = (premium or claimed) and percent > 0 and fees[FIRST]["status"] == "paid"
        if is_due and customer in ours:
            credits[fees[FIRST]["id"]] = round(fees[FIRST]["amount"] * percent / 100, 2)
    messages.small_talk()

    period = f"{firm.spoken(FIRST)} to {firm.spoken(LAST)}, both days included"
    area = areas[0].lower()
    instruction = f"Pay the credits for outages in {area} The service period is {period}."
    job = Job(firm, rules, instruction, TEAM)
    job.agent = "Dev"
    job.search("email_messages", "incident")
    job.search("files", "incidents/")
    job.read("log-read", path)
    job.agent = "Cleo"
    job.search("crm_contacts", area)
    job.agent = "Ada"
    job.follow(messages, ours)
    job.agent = "Bo"
    job.read_accounts(ours)
    job.refund("credits", credits)
    return job
