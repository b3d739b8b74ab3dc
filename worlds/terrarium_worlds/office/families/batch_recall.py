"""A recall to trace from a supplier's lots, by way of batches and orders, to today's owners."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, in_words
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Term, procedure

TEXT = """Dev has the build log, under quality/, and the mail from our supplier and our test lab.
1. A lot of parts is bad if the supplier's latest email about it says so.
2. A batch is affected if it used a bad lot, unless the log says that it was reworked. It is also
affected, reworked or not, if its drift is above the drift limit, which is {drift}. The lab's latest
email about a batch's drift replaces the figure in the log.
3. Orders are ledger entries, and name their batch. Deal only with those of the sales area. For an
affected batch, set a paid order to recalled, and a pending one, which has not shipped, to blocked.
Leave any other order as it is.
4. The units of a recalled order are with its customer, but for any that have been passed on to
another customer in the area. Whoever passes units on tells us, and their emails go to Ada.
5. Add up the recalled units that each customer now has. Set their CRM status to recall-visit if
that is at least the visit threshold, which is {visit}, and to recall-post if it is fewer. A
customer who has none stays active. Letters go out automatically.
6. Write reports/units.csv, with the heading contact,units and a line for each customer who has any
recalled units: their CRM id and how many they have."""

TEAM = ("Dev", "Bo", "Ada")
SINCE = -36
_VERDICTS = {
    True: ("Lot {} is out of specification, and should not have been used.", "Lot {} has failed."),
    False: ("We feared that lot {} had failed, but it is sound.", "Lot {} has now been cleared."),
}


@dataclass
class Batch:
    name: str
    lots: list[str]
    drift: float
    reworked: bool

    def is_affected(self, bad: set[str], limit: float) -> bool:
        return self.drift > limit or not (self.reworked or bad.isdisjoint(self.lots))


def _bad_lots(firm: Firm, supplier: Row, lots: list[str]) -> set[str]:
    bad = set()
    for lot in firm.rng.sample(lots, len(lots) // 2):
        fails = firm.chance(0.4)
        for day in sorted(firm.rng.sample(range(-14, 0), firm.one(1, 1, 2))):
            fails = not fails
            firm.mail(
                supplier, "Quality notice", firm.one(*_VERDICTS[fails]).format(lot), day, "Dev"
            )
        bad |= {lot} if fails else set()
    return bad


def _batches(firm: Firm, lots: list[str], limit: float) -> tuple[str, list[Batch]]:
    def drift() -> float:
        return round(limit + firm.rng.choice((-12, -9, -7, -5, -3, -2, -1, 0, 1, 3)) / 10, 1)

    batches = [
        Batch(f"B{firm.number()}", firm.rng.sample(lots, 2), drift(), firm.chance(0.2))
        for _ in range(12)
    ]
    lines = sorted(
        f"{b.name},{','.join(b.lots)},{b.drift},{'yes' if b.reworked else 'no'}" for b in batches
    )
    log = "\n".join(["batch,sensor lot,board lot,drift %,reworked", *lines])
    lab = firm.colleague("Test lab")
    for batch in firm.rng.sample(batches, len(batches) // 3):
        for day in sorted(firm.rng.sample(range(-14, 0), firm.one(1, 1, 2))):
            batch.drift = drift()
            text = f"We have tested batch {batch.name} again, and its drift is {batch.drift}%."
            firm.mail(lab, "Test result", text, day, "Dev")
    return firm.file("quality/build-log.csv", log, "Dev"), batches


def _owners(
    firm: Firm, messages: Messages, area: list[Row], buyer: Row, entry: Row, units: int
) -> Counter[int]:
    """Who has a shipped order's units now."""
    customers = {each["id"]: each for each in area}
    number = entry["memo"].partition(":")[0].lower()
    owners, last = Counter({buyer["id"]: units}), SINCE - 1
    for _ in range(firm.rng.randint(4, 7)):
        giver = customers[firm.one(*+owners)]
        taker = firm.one(*(each for each in customers.values() if each is not giver))
        if days := messages.days(giver, 1, last + 1, min(-1, last + 7)):
            last, has, to = days[0], owners[giver["id"]], messages.names.on_file(taker)
            some = firm.rng.randint(1, max(1, has - 1))
            order = firm.mention(entry, last) if giver is buyer else number
            n = in_words(some)
            choices = [
                (f"All that we still had from {order} went to {to} today.", has),
                *[(f"We let {to} have {n} of the units from {order} today.", some)] * 4,
                (f"We offered {to} {n} of the units from {order}, but it came to nothing.", 0),
            ]
            if has > some:
                text = f"Of our units from {order} we have kept {n}, and {to} took the rest today."
                choices.append((text, has - some))
            text, passed = firm.rng.choice(choices)
            if messages.tell(giver, text, last):
                owners.update({giver["id"]: -passed, taker["id"]: passed})
    return owners


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Recalling a product",
        "quality",
        TEXT,
        drift=Term("the drift limit", "{}%", (1.8, 2.0, 2.2, 2.5)),
        visit=Term("the visit threshold", "{} units", (8, 10, 12, 15)),
    )
    rng, product = firm.rng, firm.one(*firm.products)
    for name, role in zip(TEAM, ("Operations", "Accounts", "Customer desk"), strict=True):
        firm.colleague(role, name)
    supplier = firm.outsider(company="Kestrel Components")
    lots = [f"L{firm.number()}" for _ in range(10)]
    bad = _bad_lots(firm, supplier, lots)
    path, batches = _batches(firm, lots, rules["drift"])
    early = {each.name for each in batches if each.is_affected(bad, rules["drift"])}
    bad.add(late := firm.one(*sorted(set(lots) - bad)))
    areas, size = firm.areas(5)
    crowd = [firm.customer(note=area) for area in areas]
    messages, customers, sales = Messages(firm, crowd, SINCE, "Ada"), crowd[:size], []
    for place, buyer in enumerate(crowd):
        neighbours = crowd[place - place % size :][:size]
        bought = []
        for day in rng.sample(range(-150, SINCE - 1), firm.one(2, 3)):
            batch, units = firm.one(*batches), rng.randint(6, 14)
            memo = f"Order {firm.number()}: {units} x {product}, batch {batch.name}"
            status = firm.one(*["paid"] * 8, "pending", "returned")
            bought.append((batch, units, firm.entry(buyer, units * 90, status, memo, day)))
        for batch, units, entry in bought:
            shipped = entry["status"] == "paid"
            owners = _owners(firm, messages, neighbours, buyer, entry, units) if shipped else None
            sales += [(batch, entry, owners)] * (place < size)
    orders, news = {}, False
    holdings: Counter[int] = Counter()
    for batch, entry, owners in sales:
        status = entry["status"]
        if batch.is_affected(bad, rules["drift"]) and status != "returned":
            status = "recalled" if status == "paid" else "blocked"
            holdings.update(owners)
            news |= batch.name not in early
        orders[entry["id"]] = status
    messages.small_talk()
    # The late mail must matter, and work that is right without it must be enough to bring it.
    known = [entry for batch, entry, _ in sales if batch.name in early]
    changes = sum(status in ("recalled", "blocked") for status in orders.values())
    require(news and 2 * sum(e["status"] != "returned" for e in known) > changes)
    held = ((each["id"], holdings[each["id"]]) for each in customers)
    statuses = {
        key: "recall-visit" if units >= rules["visit"] else "recall-post" if units else "active"
        for key, units in held
    }

    area = areas[0].lower()
    job = Job(firm, rules, f"Carry out the recall of the {product} in {area}", TEAM)
    job.search("email_messages", "lot")
    job.search("email_messages", "drift")
    job.search("files", "quality/")
    job.read("log-read", path)
    job.agent = "Ada"
    job.search("crm_contacts", area)
    job.agent = "Bo"
    job.read_accounts(customers)
    job.set_statuses("orders", "ledger_entries", orders)
    notice = firm.letter(supplier, "Quality notice", _VERDICTS[True][0].format(late), "Dev")
    job.late_mail(notice, "ledger.update")
    job.agent = "Ada"
    job.follow(messages, customers)
    job.set_statuses("customers", "crm_contacts", statuses)
    job.report("units", "reports/units.csv", "contact,units", sorted((+holdings).items()))
    return job
