"""A CRM in which one customer may have several records, and two customers one name."""

from __future__ import annotations

from collections.abc import Callable

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm
from terrarium_worlds.office.families.job import Job, family
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """This applies to every CRM record whose status is active.
1. Records are of one customer if the phone numbers in their notes have the same digits. Names and
companies prove nothing. If an email says that one number has replaced another, the records with
either number are of one customer.
2. Each customer keeps one main record: the test for the main record is {main}. Count only paid
entries in the ledger. If that leaves a tie, or none has any, take the lowest id among those tied.
3. Set each of the customer's other records to duplicate, or to merge-later if that record has
pending entries whose total is more than the write-off limit, which is {limit}.
4. Set the main record to do-not-contact if the customer's latest email about our mailings, from
the address of any of their records, asks us to stop them.
5. Otherwise set it to dormant, unless one of the customer's records has a paid entry that is at
most so many days old: the dormancy period is {dormant}. If one has, leave it active."""

_TESTS: dict[str, Callable[[list[Row]], object]] = {
    "the most recent entry": lambda paid: max(each["date"] for each in paid),
    "the largest total of entries": lambda paid: sum(each["amount"] for each in paid),
    "the greatest number of entries": len,
}
_PHONES = ("{}{}{}", "{} {} {}", "({}) {}-{}", "{}-{}-{}", "{}.{}.{}")
_NOTES = ("Phone {}.", "Tel. {}. Prefers mornings.", "Met at the show. Call on {}.", "{} (office)")
_WISHES = {
    True: (
        "Please take me off your mailing list.",
        "I said that I liked the newsletter, but please do not send it any more.",
        "No more mailings, please.",
    ),
    False: (
        "Please do send me your mailings from now on.",
        "Do not take me off your mailing list. I read every issue.",
        "A colleague may have asked you to stop the newsletter, but I would like to get it.",
    ),
}


def _phone(firm: Firm, digits: str) -> str:
    return str(firm.one(*_PHONES).format(digits[:3], digits[3:6], digits[6:]))


def _variant(firm: Firm, person: Row) -> Row:
    first, last = person["name"].split()
    name = firm.one(person["name"], f"{first[0]}. {last}", f"{last}, {first}", firm.name())
    company = firm.one(person["company"], person["company"], f"{person['company']} Ltd")
    box = firm.one(first, last, f"{first[0]}{last}", "office").lower()
    email = f"{box}{firm.number() % 90 + 10}@{person['email'].partition('@')[2]}"
    return {"name": name, "company": company, "email": email}


def _statuses(firm: Firm, rules: Procedure, records: list[Row], stop: bool) -> dict[int, str]:
    def entries(record: Row, status: str) -> list[Row]:
        ledger = firm.tables["ledger_entries"]
        return [e for e in ledger if (e["contact_id"], e["status"]) == (record["id"], status)]

    def rank(record: Row) -> tuple[bool, object, int]:
        paid = entries(record, "paid")
        return bool(paid), paid and _TESTS[rules["main"]](paid), -record["id"]

    owed = {r["id"]: sum(each["amount"] for each in entries(r, "pending")) for r in records}
    found = {
        key: "merge-later" if due > rules["limit"] else "duplicate" for key, due in owed.items()
    }
    since = str(firm.date(-rules["dormant"]))
    buys = any(each["date"] >= since for record in records for each in entries(record, "paid"))
    main = "do-not-contact" if stop else "active" if buys else "dormant"
    return found | {max(records, key=rank)["id"]: main}


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Cleaning the CRM",
        "crm",
        TEXT,
        main=Term("the test for the main record", "{}", list(_TESTS)),
        limit=Term("the write-off limit", "${}", (50, 80, 100, 150)),
        dormant=Term("the dormancy period", "{} days", (90, 120, 150, 180)),
    )
    rng = firm.rng
    wanted: dict[int, str] = {}
    people: list[tuple[Row, str]] = []
    taken: set[str] = set()

    def number(like: str = "") -> str:
        """A phone number that nobody has, if possible one slip away from ``like``."""
        new = like and like[:-2] + like[-1] + like[-2]
        while not new or new in taken:
            new = f"55501{firm.number()}"
        taken.add(new)
        return new

    for _ in range(firm.count(43)):
        twin, like = firm.one(*people) if people and firm.chance(0.25) else (None, "")
        person, digits = firm.outsider(twin["name"] if twin else ""), number(like)
        people.append((person, digits))
        records = []
        for place in range(firm.one(1, 2, 2, 2, 3, 3)):
            old, who = digits, _variant(firm, person)
            digits = number() if place == 1 and firm.chance(0.25) else digits
            note = firm.one(*_NOTES).format(_phone(firm, digits))
            records.append(record := firm.contact(who, note=note))
            if digits != old:
                text = f"Our number is now {_phone(firm, digits)}, in place of {_phone(firm, old)}."
                firm.mail(record, "Our details", text, rng.randint(-40, -1))
            for day in rng.sample(range(30, 330), firm.one(0, 1, 1, 2, 3)):
                status = firm.one("paid", "paid", "paid", "pending", "void")
                amount = rng.randint(20, 160) if status == "pending" else rng.randint(60, 900)
                # Each record has days of its own, so that no tie turns on the time of day.
                when = -(day - day % 3 + place)
                firm.entry(record, amount, status, f"Invoice {firm.number()}", when)
        stop = False
        for day in sorted(rng.sample(range(-40, 0), firm.one(0, 0, 0, 1, 2))):
            stop = firm.chance(0.6)
            firm.mail(firm.one(*records), "Newsletter", firm.one(*_WISHES[stop]), day)
        wanted |= _statuses(firm, rules, records, stop)
    firm.routine_mail(firm.tables["crm_contacts"][1:], -40)

    job = Job(firm, rules, "Clean the CRM of duplicate and dormant customers.")
    job.look_through("crm_contacts", "ledger_entries", "email_messages")
    job.set_statuses("records", "crm_contacts", wanted)
    return job
