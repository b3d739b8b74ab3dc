"""A queue of requests to return goods, each of which comes to a refund, a review or nothing."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, in_words
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Customers ask to return units of an order, which is an entry in the ledger. Each unit that
comes back is faulty, sealed, or opened and working. Go by how things stand after all of their
messages.
1. The order's entry must be paid.
2. A request's age is the number of working days after the date of the entry, up to and including
the day on which the customer first asked to return any of that order. Working days are Monday to
Friday, unless the calendar shows that the office was closed.
3. Faulty units count if the age is within the fault window, which is {fault}. Other units count if
it is within the return window, which is {window}, and the order was not of clearance goods.
4. Start from the units that count, at the price that was paid for each. Faulty units bear no fee.
The sealed-box fee is {sealed}, and the opened-box fee is {opened}. A customer whose CRM status is
partner pays no sealed-box fee, and half of the opened-box fee.
5. Then take off anything that had already been refunded on that order. If nothing is left, the
request needs no action.
6. Take each customer's orders oldest first, and refund what is left against the order's entry. But
the refund limit is {limit}. If a refund would take the total of today's refunds to that customer
above it, refund nothing on that order, set its entry's status to review, and go on to the next.
Customers are told automatically."""

SINCE = -40
"""The day of the first messages. Every order is older."""

_STATES = {
    "faulty": ("{} that will not power on", "{} that arrived cracked", "{} giving no readings"),
    "sealed": ("{} that we never unpacked", "{} with the tape on the box uncut"),
    "opened": ("{} that we tried and found no fault with", "{} unboxed but in good order"),
}
_ASKS = (
    "From {order} we would like to send back {units}.",
    "We have packed up part of {order} for a refund: {units}.",
    "Please take back {units}, out of {order}.",
)
_CHANGES = (
    ("kept", "sealed", "Add {n} more from {order} to the return, never unpacked."),
    ("kept", "sealed", "We found {n} more from {order} under a bench, unopened, to go back too."),
    ("kept", "opened", "The return from {order} grows by {n}, used for a day with no trouble."),
    ("kept", "faulty", "Of those we meant to keep from {order}, {n} died, and must go back too."),
    ("sealed", "opened", "A lad unboxed {n} of the sealed returns from {order}, and saw no fault."),
    ("sealed", "faulty", "We tried {n} of the unopened returns from {order}, and got only smoke."),
    ("sealed", "kept", "We have found a use for {n} of the unopened returns from {order}."),
    ("sealed", "kept", "Leave {n} of the sealed ones out of the return from {order}."),
    ("opened", "faulty", "Of the working, unboxed returns from {order}, {n} failed a last check."),
    ("opened", "kept", "We will hang on to {n} of the working, unboxed returns from {order}."),
    (
        "faulty",
        "opened",
        "On {order}, {n} that we called faulty ran well, but must still go back.",
    ),
    ("faulty", "kept", "We mended {n} of the bad ones from {order}, to stay here with us."),
    ("sealed", "sealed", "We nearly kept {n} of the sealed returns from {order}, but will not."),
    ("faulty", "faulty", "We hoped to mend {n} of the bad ones from {order}, and had no luck."),
)


@dataclass
class Order:
    customer: Row
    entry: Row
    bought: int
    day: int
    repaid: int = 0
    age: int = 0
    units: Counter[str] = field(default_factory=Counter)
    """How many are kept, and how many come back in each state."""

    def due(self, rules: Procedure) -> float:
        percents = {"faulty": 100 * (self.age <= rules["fault"])}
        if self.age <= rules["window"] and "clearance" not in self.entry["memo"]:
            partner = self.customer["status"] == "partner"
            percents["sealed"] = 100 - (0 if partner else rules["sealed"])
            percents["opened"] = 100 - rules["opened"] // (2 if partner else 1)
        shares = sum(self.units[state] * percent for state, percent in percents.items())
        goods = self.entry["amount"] / self.bought * shares / 100
        return float(round(goods - self.repaid, 2)) if self.entry["status"] == "paid" else 0


def _order(firm: Firm, customer: Row, day: int) -> Order:
    rng, bought = firm.rng, firm.rng.randint(9, 16)
    memo = f"Order {firm.number()}: {bought} x {firm.one(*firm.products)}"
    memo += " (clearance)" * firm.chance(0.1)
    status = "pending" if firm.chance(0.04) else "paid"
    entry = firm.entry(customer, bought * rng.randint(48, 160), status, memo, day)
    order = Order(customer, entry, bought, day)
    if status == "paid" and firm.chance(0.2):
        order.repaid = rng.randint(5, 25)
        refund = firm.entry(customer, -order.repaid, "paid", "Late delivery", day + 2)
        refund["refund_of"] = entry["id"]
    return order


def _request(firm: Firm, order: Order, day: int) -> tuple[str, Counter[str]]:
    """A first message about an order, and the units that it leaves in each state."""
    units = {state: firm.rng.randint(1, 3) for state in firm.rng.sample(list(_STATES), 2)}
    listed = " and ".join(firm.one(*_STATES[s]).format(in_words(n)) for s, n in units.items())
    text = firm.one(*_ASKS).format(order=firm.mention(order.entry, day), units=listed)
    order.age = len(firm.open_days(order.day + 1, day))
    return text, Counter(units | {"kept": order.bought - sum(units.values())})


def _story(firm: Firm, messages: Messages, order: Order, asked: int) -> None:
    text, units = _request(firm, order, asked)
    if not messages.tell(order.customer, text, asked):
        return
    order.units = units
    for day in messages.days(order.customer, firm.rng.randint(3, 6), asked + 1):
        source, target, text = firm.one(*(each for each in _CHANGES if units[each[0]]))
        moved = firm.rng.randint(1, min(3, units[source]))
        text = text.format(n=in_words(moved), order=firm.mention(order.entry, day))
        if messages.tell(order.customer, text, day):
            units[source] -= moved
            units[target] += moved


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Returns and refunds",
        "returns",
        TEXT,
        window=Term("the return window", "{} working days", (18, 20, 22, 24)),
        fault=Term("the fault window", "{} working days", (24, 26, 28, 30)),
        sealed=Term("the sealed-box fee", "{}%", (4, 5, 8, 10)),
        opened=Term("the opened-box fee", "{}%", (12, 16, 20, 24, 30)),
        limit=Term("the refund limit", "${}", (1400, 1500, 1600, 1750)),
    )
    firm.add_holidays(-64)
    statuses = ("active", "active", "partner")
    areas, size = firm.areas(6)
    customers = [firm.customer(firm.one(*statuses), area) for area in areas]
    ours = customers[:size]
    messages = Messages(firm, customers, SINCE)
    orders: list[Order] = []
    for customer in customers:
        own = [_order(firm, customer, day) for day in firm.rng.sample(range(-68, SINCE - 2), 3)]
        asked = messages.days(customer, firm.one(2, 2, 3), last=-28)
        for order, day in zip(own, asked, strict=False):
            _story(firm, messages, order, day)
        orders += own * (customer in ours)
    messages.small_talk()
    # A customer's newest order is the last to be taken, so it changes no earlier refund.
    late = _order(firm, latecomer := firm.one(*ours), firm.rng.randint(-18, -8))
    news, late.units = _request(firm, late, 0)
    require(late.due(rules) > 0)
    refunds, reviews = {}, []
    totals: dict[int, float] = {}
    for order in sorted([*orders, late], key=lambda each: each.day):
        due, key = order.due(rules), order.customer["id"]
        if (total := round(totals.get(key, 0) + due, 2)) > rules["limit"]:
            reviews.append(order.entry["id"])
        elif due > 0:
            refunds[order.entry["id"]], totals[key] = due, total

    area = areas[0].lower()
    job = Job(firm, rules, f"Deal with every request to return goods from the customers in {area}")
    job.search("crm_contacts", area)
    job.search("calendar_events", "closed")
    job.follow(messages, ours)
    job.read_accounts(ours)
    job.refund("refunds", refunds)
    job.late_mail(firm.letter(latecomer, "Return", news), "ledger.refund")
    for entry in reviews:
        job.write("ledger.update", entry_id=entry, status="review")
    sql = "SELECT id FROM ledger_entries WHERE lower(trim(status)) = 'review'"
    job.items("reviews", sql, [[entry] for entry in reviews])
    job.allow("ledger_entries", columns="status", where={"status": {"is": "review"}})
    return job
