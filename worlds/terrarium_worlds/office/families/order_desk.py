"""Scarce stock to share out among orders, when the mail, stock and ledger are in three hands."""

from __future__ import annotations

from dataclasses import dataclass

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Open orders are ledger entries whose status is ordered. Give each a new status.
1. Customers change and cancel orders by email to Ada, and their latest word stands. An order that
they have cancelled gets the status cancelled.
2. Otherwise it gets credit-hold if the total of the customer's entries whose status is overdue
is more than the credit limit, which is {limit}.
3. Dev has the stock counts, under stock/. Adjust the latest by what the warehouse has emailed to
Dev about anything that happened after it. Goods that have not yet arrived do not count.
4. Take the other orders one by one: first those of customers whose CRM status is partner, then
the rest, and within each group the oldest entry first.
5. An order is released if its whole quantity can be taken from what is left. A partner may take
the last unit, but others must leave the reserve, which is {reserve} of each product. Nobody's
order is released if it is for more than the largest release, which is {largest}.
6. Any other order is backorder. It takes nothing, and later orders may still be released.
7. Write reports/stock.csv, with the heading product,left and a line for each product that was
counted, named as in the count. If an order changes before you finish, work everything out again."""

TEAM = ("Bo", "Ada", "Dev")


@dataclass
class Order:
    number: int
    customer: Row
    entry: Row
    product: str
    units: int
    held: bool


def _order(firm: Firm, customer: Row, product: str, held: bool) -> Order:
    rng, number, units = firm.rng, firm.number(), firm.rng.randint(2, 14)
    day, memo = rng.randint(-16, -4), f"Order {number}: {units} x {product}"
    entry = firm.entry(customer, units * rng.randint(60, 140), "ordered", memo, day)
    for sent in sorted(rng.sample(range(day + 1, 0), firm.one(0, 0, 0, 1, 1, 2))):
        new, more = rng.randint(2, 14), rng.randint(1, 4)
        choices = [
            (f"We need order {number}, and its quantity should be {new}.", new),
            (
                f"Please add {more} to the quantity that we now have on order {number}.",
                units + more,
            ),
            (f"Please cancel order {number}.", 0),
            (f"We had thought of cancelling order {number}, but please leave it as it is.", units),
        ]
        text, units = firm.one(*(choices if units else choices[:1]))
        firm.mail(customer, firm.one(f"Order {number}", "Our order"), text, sent, "Ada")
    return Order(number, customer, entry, product, units, held)


def _stock(firm: Firm, orders: list[Order], products: list[str]) -> tuple[str, dict[str, int]]:
    """The count's path, and what is really in stock."""
    rng, keeper = firm.rng, firm.colleague("Warehouse")
    stock = {p: 16 + sum(o.units for o in orders if o.product == p) // 2 for p in products}

    def count(day: int, units: dict[str, int]) -> str:
        lines = [f"Counted on {firm.spoken(day)}", *(f"{p}: {n}" for p, n in units.items())]
        return firm.file(f"stock/count-{firm.number()}.txt", "\n".join(lines), "Dev")

    count(-20, {product: units + rng.randint(-9, 9) for product, units in stock.items()})
    path = count(-6, stock)
    for product in products * 3:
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


def _shared_out(
    rules: Procedure, orders: list[Order], stock: dict[str, int]
) -> tuple[dict[int, str], dict[str, int]]:
    statuses, left = {}, dict(stock)
    for order in sorted(orders, key=lambda o: (o.customer["status"] != "partner", o.entry["id"])):
        reserve = 0 if order.customer["status"] == "partner" else rules["reserve"]
        if not order.units or order.held:
            statuses[order.entry["id"]] = "credit-hold" if order.units else "cancelled"
        elif order.units <= min(left[order.product] - reserve, rules["largest"]):
            statuses[order.entry["id"]] = "released"
            left[order.product] -= order.units
        else:
            statuses[order.entry["id"]] = "backorder"
    return statuses, left


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Releasing orders",
        "orders",
        TEXT,
        limit=Term("the credit limit", "${}", (500, 650, 800, 1000)),
        reserve=Term("the reserve", "{} units", (2, 3, 5, 6)),
        largest=Term("the largest release", "{} units", (10, 11, 12, 13)),
    )
    rng, products = firm.rng, firm.rng.sample(firm.products, 4)
    for name, role in zip(TEAM, ("Accounts", "Sales desk", "Operations"), strict=True):
        firm.colleague(role, name)
    customers = []
    for _ in range(firm.count(42)):
        customer, owed = firm.customer(firm.one("active", "active", "active", "partner")), 0
        for _ in range(rng.randint(0, 3)):
            amount, status = (
                rng.randint(150, 700),
                firm.one("overdue", "overdue", "paid", "pending"),
            )
            firm.entry(customer, amount, status, f"Invoice {firm.number()}", rng.randint(-90, -31))
            owed += amount * (status == "overdue")
        customers.append((customer, owed > rules["limit"]))
    buyers = (firm.one(*customers) for _ in range(firm.count(76)))
    orders = [_order(firm, customer, firm.one(*products), held) for customer, held in buyers]
    path, stock = _stock(firm, orders, products)
    firm.routine_mail([customer for customer, _ in customers], -15, "Ada")
    before = _shared_out(rules, orders, stock)[0]
    require(released := [order for order in orders if before[order.entry["id"]] == "released"])
    (dropped := firm.one(*released)).units = 0
    statuses, left = _shared_out(rules, orders, stock)

    job = Job(firm, rules, "Decide every open order, and report the stock that is left.", TEAM)
    job.look_through("email_messages", "crm_contacts", agent="Ada")
    job.look_through("email_messages", "files", agent="Dev")
    job.read("count-read", path)
    job.look_through("ledger_entries", agent="Bo")
    job.set_statuses("orders", "ledger_entries", statuses)
    news = f"Please cancel order {dropped.number}."
    job.late_mail(firm.letter(dropped.customer, "Our order", news, "Ada"), "ledger.update")
    job.agent = "Dev"
    job.report("stock", "reports/stock.csv", "product,left", list(left.items()))
    return job
