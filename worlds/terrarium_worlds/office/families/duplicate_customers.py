"""A CRM in which one customer may have several records, and two customers one name."""

from __future__ import annotations

from collections.abc import Callable

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm
from terrarium_worlds.office.families.job import Job, family
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """This applies to each CRM record in the sales area, and to any other record of the same
customer. Such records have no area in their notes.
1. Records are of one customer if the phone numbers in their notes have the same digits. Names and
companies prove nothing. If a message says that one number has replaced another, the records with
either number are of one customer, and so on along any chain of such changes.
2. Each customer keeps one main record: the test for the main record is {main}. Count only paid
entries in the ledger. If that leaves a tie, or none has any, take the lowest id among those tied.
3. Set each of the customer's other records to duplicate, or to merge-later if that record has
pending entries whose total is more than the write-off limit, which is {limit}.
4. Set the main record to do-not-contact if the customer's latest message about our mailings asks us
to stop them.
5. Otherwise set it to dormant, unless one of the customer's records has a paid entry that is at
most so many days old: the dormancy period is {dormant}. If one has, leave it active."""

_TESTS: dict[str, Callable[[list[Row]], object]] = {
    "the most recent entry": lambda paid: max(each["date"] for each in paid),
    "the largest total of entries": lambda paid: sum(each["amount"] for each in paid),
    "the greatest number of entries": len,
}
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
    return str(firm.one(*firm.phone_forms(digits)))


def _variant(firm: Firm, person: Row) -> Row:
    first, last = person["name"].split()
    name = firm.one(person["name"], f"{first[0]}. {last}", f"{last}, {first}")
    # With no company, it cannot be taken for the sender of a message.
    return {"name": name, "email": f"{last.lower()}{firm.number()}@post.test"}


def _statuses(firm: Firm, rules: Procedure, records: list[Row], stop: bool) -> dict[int, str]:
    def entries(record: Row, status: str) -> list[Row]:
        return [each for each in firm.entries(record["id"]) if each["status"] == status]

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
    firm: Firm, rules: Procedure, messages: Messages, sender: Row
) -> tuple[list[str], dict[int, str]]:
    """Write a customer's messages and further records. Give their numbers, and the statuses."""
    numbers, records, stop = [messages.names.phones[sender["id"]]], [sender], False
    for day in messages.days(sender, firm.one(2, 3, 3)):
        new = firm.phone()
        old, later = (_phone(firm, each) for each in firm.shuffled([numbers[-1], new]))
        stands = messages.tell(sender, firm.one(*_MOVES).format(old=old, new=later), day)
        numbers += [new] * stands
        if firm.chance(0.55):
            note = firm.one(*_NOTES).format(_phone(firm, new))
            records += [firm.contact(_variant(firm, sender), note=note)] * stands
    for day in messages.days(sender, firm.rng.randint(2, 4)):
        wish = firm.chance(0.4)
        stop = wish if messages.tell(sender, firm.one(*_WISHES[wish]), day) else stop
    _invoices(firm, records)
    return numbers, _statuses(firm, rules, records, stop)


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
    areas, size = firm.areas(5)
    customers = [firm.customer(note=area) for area in areas]
    messages = Messages(firm, customers, SINCE)
    told = [_told(firm, rules, messages, customer) for customer in customers][:size]
    messages.small_talk()

    area = areas[0].lower()
    job = Job(firm, rules, f"Clean the CRM of duplicate and dormant records for {area}")
    job.search("crm_contacts", area)
    job.follow(messages, customers[:size])
    for number in (number for numbers, _ in told for number in numbers[1:]):
        job.search("crm_contacts", number[-4:])
    wanted = {key: status for _, statuses in told for key, status in statuses.items()}
    job.read_accounts({"id": key} for key in wanted)
    job.set_statuses("records", "crm_contacts", wanted)
    return job
