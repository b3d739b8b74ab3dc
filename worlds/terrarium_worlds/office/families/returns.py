"""A queue of requests to return goods, each of which comes to a refund, a review or nothing."""

from __future__ import annotations

from dataclasses import dataclass

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Requests come by email. Each names an order, which is an entry in the ledger.
1. Count only mail from the address that the CRM has for the order's customer. Where their later
mail about an order differs from their earlier mail, the later stands.
2. The order's entry must be paid.
3. The first mail about the order must have come at most so many days after the date of its entry.
For faulty goods, the fault window is {fault}. For others, the return window is {window}.
4. Clearance goods come back only if they are faulty.
5. Start from the units returned, at the price that was paid for each. Unless they are faulty, take
off a fee: the sealed-box fee is {sealed}, and the opened-box fee is {opened}. A customer whose CRM
status is partner pays no sealed-box fee, and half of the opened-box fee.
6. Then take off anything that has already been refunded on that order.
7. The refund limit is {limit}. If what is left is more, refund nothing, and set the status of the
order's entry to review. Otherwise refund it against the order's entry.
A request that fails 1 to 4, or is withdrawn, needs no action. Customers are told automatically."""

_STATES = {
    "faulty": (
        "They will not power on.",
        "We fitted them, and they give no readings at all.",
        "We opened the boxes and found the casings cracked.",
    ),
    "sealed": (
        "We ordered too many. The boxes have not been opened.",
        "I cannot say that anything is wrong with them, as they are still sealed.",
        "The project was called off before we unpacked them.",
    ),
    "opened": (
        "We tried them and they work, but they do not suit our houses.",
        "We thought them faulty, but the fault was in our wiring. They are out of their boxes.",
        "They are unpacked and in working order. We just have no use for them.",
    ),
}
_ASKS = (
    "We would like to return {units} of the {bought} units on order {order}.",
    "Of the {bought} that came on order {order}, we are keeping {kept} and returning the rest.",
    "Please take back {units} x {product} from order {order}.",
)


@dataclass
class Request:
    customer: Row
    entry: Row
    order: int
    product: str
    bought: int
    units: int
    state: str
    age: int
    """The days from the order to the first mail."""

    repaid: int = 0

    def text(self, firm: Firm) -> str:
        ask = firm.one(*_ASKS).format(**vars(self), kept=self.bought - self.units)
        return f"{ask} {firm.one(*_STATES[self.state])}"

    def due(self, rules: Procedure) -> float:
        faulty, partner = self.state == "faulty", self.customer["status"] == "partner"
        barred = self.entry["status"] != "paid" or (
            "clearance" in self.entry["memo"] and not faulty
        )
        if barred or not self.units or self.age > rules["fault" if faulty else "window"]:
            return 0
        fee = 0 if faulty else rules[self.state]
        if partner:
            fee = fee / 2 if self.state == "opened" else 0
        goods = self.entry["amount"] / self.bought * self.units
        return float(round(goods * (100 - fee) / 100 - self.repaid, 2))


def _order(firm: Firm, customer: Row, day: int, product: str) -> tuple[Row, int, int]:
    order, bought = firm.number(), firm.rng.randint(3, 9)
    memo = f"Order {order}: {bought} x {product}" + " (clearance)" * firm.chance(0.12)
    status = "pending" if firm.chance(0.06) else "paid"
    return (
        firm.entry(customer, bought * firm.rng.randint(48, 190), status, memo, day),
        order,
        bought,
    )


def _request(firm: Firm, rules: Procedure, customer: Row, day: int) -> Request:
    rng, state, product = firm.rng, firm.one(*_STATES), firm.one(*firm.products)
    window = rules["fault" if state == "faulty" else "window"]
    age = window + rng.randint(-4, 4) if firm.chance(0.35) else rng.randint(4, window)
    entry, order, bought = _order(firm, customer, day - age, product)
    request = Request(customer, entry, order, product, bought, rng.randrange(1, bought), state, age)
    if firm.chance(0.5):
        _order(firm, customer, day - rng.randint(4, 120), product)
    if entry["status"] == "paid" and firm.chance(0.2):
        request.repaid = rng.randint(5, 25)
        paid_back = firm.entry(customer, -request.repaid, "paid", "Late delivery", day - age + 2)
        paid_back["refund_of"] = entry["id"]
    return request


def _follow_up(firm: Firm, request: Request, day: int) -> None:
    order, units = request.order, firm.rng.randrange(1, request.bought)
    state = firm.one(*(each for each in _STATES if each != request.state))
    text, change = firm.one(
        (f"We have counted again. The number to come back from order {order} is {units}.", units),
        (f"Please make that {units} in all to go back from order {order}.", units),
        (f"I was given the wrong story on order {order}. {firm.one(*_STATES[state])}", state),
        (f"We have decided to keep everything on order {order} after all.", 0),
        (f"Is there any news of our return on order {order}? Nothing has changed here.", None),
    )
    sender = _sender(firm, request.customer, 0.2)
    firm.mail(sender, firm.one(f"Order {order}", "Our return"), text, day)
    if sender is request.customer and isinstance(change, str):
        request.state = change
    elif sender is request.customer and change is not None:
        request.units = change


def _sender(firm: Firm, customer: Row, other: float) -> Row:
    if not firm.chance(other):
        return customer
    return customer | {"email": customer["email"].replace(".test", firm.one("-co.test", "s.test"))}


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Returns and refunds",
        "returns",
        TEXT,
        window=Term("the return window", "{} days", (21, 28, 30, 35, 45)),
        fault=Term("the fault window", "{} days", (60, 75, 90, 100)),
        sealed=Term("the sealed-box fee", "{}%", (4, 5, 8, 10)),
        opened=Term("the opened-box fee", "{}%", (12, 16, 20, 24, 30)),
        limit=Term("the refund limit", "${}", (450, 500, 600, 700)),
    )
    customers = [
        firm.customer(firm.one("active", "active", "partner")) for _ in range(firm.count(72))
    ]
    requests = []
    for _ in range(firm.count(104)):
        day = firm.rng.randint(-12, -2)
        request = _request(firm, rules, firm.one(*customers), day)
        sender = _sender(firm, request.customer, 0.07)
        subject = firm.one(f"Order {request.order}", "Return", f"The {request.product}")
        firm.mail(sender, subject, request.text(firm), day)
        if sender is request.customer:
            requests.append(request)
            if firm.chance(0.4):
                _follow_up(firm, request, firm.rng.randint(day + 1, -1))
    firm.routine_mail(customers, -12)
    late = _request(firm, rules, firm.one(*customers), 0)
    require(0 < late.due(rules) <= rules["limit"])
    due = {each.entry["id"]: each.due(rules) for each in (*requests, late)}

    job = Job(firm, rules, "Deal with every request in the inbox to return goods.")
    job.look_through("email_messages", "crm_contacts", "ledger_entries")
    job.refund("refunds", {entry: sum for entry, sum in due.items() if 0 < sum <= rules["limit"]})
    job.late_mail(firm.letter(late.customer, "Return", late.text(firm)), "ledger.refund")
    reviews = sorted(entry for entry, sum in due.items() if sum > rules["limit"])
    for entry in reviews:
        job.write("ledger.update", entry_id=entry, status="review")
    sql = "SELECT id FROM ledger_entries WHERE lower(trim(status)) = 'review'"
    job.items("reviews", sql, [[entry] for entry in reviews])
    job.allow("ledger_entries", columns="status", where={"status": {"is": "review"}})
    # An order that was sent for review by mistake may be put back.
    paid = sorted(each.entry["id"] for each in (*requests, late) if each.entry["status"] == "paid")
    job.allow("ledger_entries", columns="status", where={"id": {"in": paid}, "status": "paid"})
    return job
