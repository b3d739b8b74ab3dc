"""A CRM in which one customer may have several records, and two customers one name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm
from terrarium_worlds.office.families.job import Job, family
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """This applies to every CRM record whose status is active.
1. Records are of one customer if the phone numbers in their notes have the same digits. Names and
companies prove nothing. If a message says that one number has replaced another, the records with
either number are of one customer, and so on along any chain of such changes.
2. Each customer keeps one main record: the test for the main record is {main}. Count only paid
entries in the ledger. If that leaves a tie, or none has any, take the lowest id among those tied.
3. Set each of the customer's other records to duplicate, or to merge-later if that record has
pending entries whose total is more than the write-off limit, which is {limit}.
4. Set the main record to do-not-contact if the customer's latest message about our mailings asks
us to stop them.
5. Otherwise set it to dormant, unless one of the customer's records has a paid entry that is at
most so many days old: the dormancy period is {dormant}. If one has, leave it active."""

_TESTS: dict[str, Callable[[list[Row]], object]] = {
    "the most recent entry": lambda paid: max(each["date"] for each in paid),
    "the largest total of entries": lambda paid: sum(each["amount"] for each in paid),
    "the greatest number of entries": len,
}
_PHONES = ("{}{}{}", "{} {} {}", "({}) {}-{}", "{}-{}-{}", "{}.{}.{}")
_NOTES = ("Phone {}.", "Tel. {}. Prefers mornings.", "Met at the show. Call on {}.", "{} (office)")
_MOVES = (
    "The number {new} has replaced {old}.",
    "The line on {old} was cut off, and {new} took its place.",
)
SINCE = -40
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
    # A company of its own, so that a message from one record cannot be taken for another's.
    return firm.outsider() | {"name": name}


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


def _invoices(firm: Firm, records: list[Row]) -> None:
    rng = firm.rng
    for place, record in enumerate(records):
        for day in rng.sample(range(30, 330), firm.one(0, 1, 1, 2, 3)):
            status = firm.one("paid", "paid", "paid", "pending", "void")
            amount = rng.randint(20, 160) if status == "pending" else rng.randint(60, 900)
            # Each record has days of its own, so that no tie turns on the time of day.
            firm.entry(record, amount, status, f"Invoice {firm.number()}", day % 3 - day - place)


def _told(
    firm: Firm, rules: Procedure, messages: Messages, records: list[Row], numbers: list[str]
) -> dict[int, str]:
    """Write the first record's messages, and give the statuses that follow for all of them."""
    sender, stop = records[0], False
    days = messages.days(sender, len(numbers) - 1)
    customer_of = {numbers[0]: 0}
    for (old, new), day in zip(pairwise(numbers), days, strict=True):
        text = firm.one(*_MOVES).format(old=_phone(firm, old), new=_phone(firm, new))
        customer_of[new] = customer_of[old] + (not messages.tell(sender, text, day))
    for day in messages.days(sender, firm.one(0, 0, 1, 2, 3)):
        wish = firm.chance(0.6)
        stop = wish if messages.tell(sender, firm.one(*_WISHES[wish]), day) else stop
    customers = defaultdict(list)
    for record in records:
        customers[customer_of[re.sub(r"\D", "", record["note"])]].append(record)
    found = (_statuses(firm, rules, own, stop and sender in own) for own in customers.values())
    return {key: status for each in found for key, status in each.items()}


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
    wanted: dict[int, str] = {}
    taken: set[str] = set()

    def number(like: str = "") -> str:
        """A phone number that nobody has, if possible one slip away from ``like``."""
        new = like and like[:-2] + like[-1] + like[-2]
        while not new or new in taken:
            new = f"55501{firm.number()}"
        taken.add(new)
        return new

    groups: list[tuple[list[Row], list[str]]] = []
    for _ in range(firm.count(44)):
        twin = firm.rng.choice(groups) if groups and firm.chance(0.3) else None
        person = firm.outsider(twin[0][0]["name"] if twin else "")
        numbers = [number(twin[1][0] if twin else "")]
        records = [firm.contact(person, note=firm.one(*_NOTES).format(_phone(firm, numbers[0])))]
        for _ in range(firm.one(0, 1, 1, 2, 2)):
            numbers += [number() for _ in range(firm.one(0, 1, 2))]
            note = firm.one(*_NOTES).format(_phone(firm, numbers[-1]))
            records.append(firm.contact(_variant(firm, person), note=note))
        groups.append((records, numbers))
    messages = Messages(firm, [records[0] for records, _ in groups], SINCE)
    for records, numbers in groups:
        _invoices(firm, records)
        wanted |= _told(firm, rules, messages, records, numbers)
    messages.small_talk()

    job = Job(firm, rules, "Clean the CRM of duplicate and dormant customers.")
    job.read_messages()
    job.look_through("crm_contacts", "ledger_entries")
    job.set_statuses("records", "crm_contacts", wanted)
    return job
