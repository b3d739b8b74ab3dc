"""Scarce stock to share out among orders, when the mail, stock and ledger are in three hands."""

from __future__ import annotations

from dataclasses import dataclass

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, in_words
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Open orders are ledger entries whose status is ordered. Give each of the sales area's a
new status.
1. Customers change their orders by messages, and their emails go to Ada. The ledger shows each
order as it was placed, so apply the changes one after another. An order that ends up cancelled gets
the status cancelled.
2. Otherwise it gets credit-hold if the total of the customer's entries whose status is overdue is
more than the credit limit, which is {limit}.
3. Dev has the area's stock counts, under stock/. Adjust the latest by what the warehouse has
emailed to Dev about anything that happened after it. Goods that have not yet arrived do not count.
4. An order for more than the largest release, which is {largest}, is backorder.
5. Take the remaining orders oldest first. An order is released if that leaves the reserve, which is
{reserve} of each product. Otherwise it is backorder.
6. Write reports/stock.csv, with the heading product,left,wanted and a line for each product that
was counted: its name as in the count, the units left, and the total units of its backorders. If an
order changes before you finish, work everything out again."""

TEAM = ("Bo", "Ada", "Dev")
SINCE = -32
"""The day of the first messages. Every order is older."""


@dataclass
class Order:
    customer: Row
    entry: Row
    product: str
    units: int
    held: bool
    cancelled: bool = False


def _order(firm: Firm, customer: Row, product: str, held: bool, day: int) -> Order:
    units, price = firm.rng.randint(2, 10), firm.rng.randint(90, 130)
    memo = f"Order {firm.number()}: {units} x {product}"
    entry = firm.entry(customer, units * price, "ordered", memo, day)
    return Order(customer, entry, product, units, held)


def _change(
    firm: Firm, orders: list[Order], products: list[str], day: int
) -> tuple[str, list[tuple[Order, Row]]]:
    """A message about a customer's orders, and the new values of the fields that it changes."""
    order = firm.one(*orders)
    it, units = firm.mention(order.entry, day), order.units
    if order.cancelled:
        return f"We do need {it} after all, just as it last stood.", [(order, {"cancelled": False})]
    some, product = firm.rng.randint(1, 4), firm.one(*(p for p in products if p != order.product))
    n = in_words(some)
    own: list[tuple[str, Row]] = [
        (
            f"The new house is longer than planned, so put {n} more on {it}.",
            {"units": units + some},
        ),
        (f"Switch {it} to the {product}, in the same quantity.", {"product": product}),
        firm.one(
            (f"We can do without {it} altogether.", {"cancelled": True}),
            (f"We came close to dropping {it}, but leave it be.", {}),
        ),
    ]
    if units > some:
        own.append((f"We were lent {n}, so cut {it} by that many.", {"units": units - some}))
    if units < 7:
        own.append((f"Whatever the quantity now is on {it}, double it.", {"units": 2 * units}))
    choices = [(text, [(order, fields)]) for text, fields in own]
    if others := [each for each in orders if each is not order and not each.cancelled]:
        other = firm.one(*others)
        that = firm.mention(other.entry, day)
        text = f"Set the quantity on {it} to the number that {that} now stands at."
        choices.append((text, [(order, {"units": other.units})]))
        if units > some:
            text = f"Take {n} off {it}, and raise the quantity on {that} by as many."
            moves = [(order, {"units": units - some}), (other, {"units": other.units + some})]
            choices.append((text, moves))
    return firm.rng.choice(choices)


def _stock(firm: Firm, orders: list[Order], products: list[str]) -> tuple[str, dict[str, int]]:
    """The count's path, and what is really in stock."""
    rng, keeper = firm.rng, firm.colleague("Warehouse")
    stock = {p: 12 + _units(orders, p) // 2 for p in products}

    def count(day: int, units: dict[str, int]) -> str:
        lines = [f"Counted on {firm.spoken(day)}", *(f"{p}: {n}" for p, n in units.items())]
        return firm.file(f"stock/count-{firm.number()}.txt", "\n".join(lines), "Dev")

    count(-20, {product: units + rng.randint(-9, 9) for product, units in stock.items()})
    path = count(-6, stock)
    for product in products * 2:
        units, day = rng.randint(2, 5), firm.one(-9, -8, -7, -5, -4, -3, -2, -1)
        text, change = firm.one(
            (f"{units} x {product} were crushed today, and have been scrapped.", -units),
            (f"A delivery of {units} x {product} came in today.", units),
            (f"{units} x {product} should reach us on {firm.spoken(rng.randint(2, 9))}.", 0),
            (
                f"{units} x {product} fell off a pallet today, but all of them passed their tests.",
                0,
            ),
        )
        firm.mail(keeper, "Warehouse", text, day, "Dev")
        stock[product] += change * (day > -6)
    return path, stock


def _shared_out(rules: Procedure, orders: list[Order], stock: dict[str, int]) -> list[Order]:
    """The orders that are released."""
    live = [o for o in orders if not (o.cancelled or o.held or o.units > rules["largest"])]
    released: list[Order] = []
    for order in sorted(live, key=lambda each: each.entry["id"]):
        if _units([*released, order], order.product) <= stock[order.product] - rules["reserve"]:
            released.append(order)
    return released


def _units(orders: list[Order], product: str) -> int:
    return sum(order.units for order in orders if order.product == product)


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Releasing orders",
        "orders",
        TEXT,
        limit=Term("the credit limit", "${}", (800, 900, 1000, 1100)),
        reserve=Term("the reserve", "{} units", (2, 3, 5, 6)),
        largest=Term("the largest release", "{} units", (11, 12, 13, 14)),
    )
    rng, products = firm.rng, firm.rng.sample(firm.products, 3)
    for name, role in zip(TEAM, ("Accounts", "Sales desk", "Operations"), strict=True):
        firm.colleague(role, name)
    areas, size = firm.areas(5)
    customers = [firm.customer(note=area) for area in areas]
    ours = customers[:size]
    messages = Messages(firm, customers, SINCE, "Ada")
    orders: list[Order] = []
    for customer in customers:
        owed = 0
        for _ in range(rng.randint(0, 3)):
            amount, status = (
                rng.randint(150, 700),
                firm.one("overdue", "overdue", "paid", "pending"),
            )
            firm.entry(customer, amount, status, f"Invoice {firm.number()}", rng.randint(-90, -31))
            owed += amount * (status == "overdue")
        days = rng.sample(range(SINCE - 16, SINCE), firm.one(2, 2, 3))
        own = [_order(firm, customer, firm.one(*products), owed > rules["limit"], d) for d in days]
        for day in messages.days(customer, rng.randint(10, 13)):
            text, changes = _change(firm, own, products, day)
            for order, fields in changes if messages.tell(customer, text, day) else []:
                vars(order).update(fields)
        orders += own * (customer in ours)
    messages.small_talk()
    path, stock = _stock(firm, orders, products)
    require(standing := [order for order in orders if not (order.cancelled or order.held)])
    (dropped := firm.one(*standing)).cancelled = True
    released = _shared_out(rules, orders, stock)
    waiting = [o for o in standing if not o.cancelled and o not in released]
    statuses = {o.entry["id"]: "cancelled" if o.cancelled else "credit-hold" for o in orders}
    statuses |= {order.entry["id"]: "released" for order in released}
    statuses |= {order.entry["id"]: "backorder" for order in waiting}
    lines = [(p, stock[p] - _units(released, p), _units(waiting, p)) for p in products]

    area = areas[0].lower()
    job = Job(firm, rules, f"Decide the open orders, and report the stock, of {area}", TEAM)
    job.agent = "Ada"
    job.search("crm_contacts", area)
    job.follow(messages, ours)
    job.agent = "Dev"
    job.search("email_messages", "warehouse")
    job.search("files", "stock/")
    job.read("count-read", path)
    job.agent = "Bo"
    job.read_accounts(ours)
    job.set_statuses("orders", "ledger_entries", statuses)
    news = f"Please cancel {firm.mention(dropped.entry, 0)}."
    job.late_mail(firm.letter(dropped.customer, "Our order", news, "Ada"), "ledger.update")
    job.agent = "Dev"
    job.report("stock", "reports/stock.csv", "product,left,wanted", lines)
    return job
