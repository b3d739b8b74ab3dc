"""Customers to rank by what they owe, after disputes, credit notes and the user's phone calls."""

from __future__ import annotations

from dataclasses import dataclass, field

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, dollars
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Work out afresh the CRM status of each customer in the sales area. Leave the ledger as it
is.
1. Unpaid invoices are pending entries. One is overdue by its age in days less the customer's terms,
if that is above zero. The CRM note gives any special terms. Otherwise the standard credit period is
{terms}.
2. Reduce each invoice by the part that the customer disputes after all of their messages. Asking
for a copy or for more time is no dispute.
3. Set the customer's pending credit notes against what is left of their overdue invoices, oldest
first. The debt is what then remains. An invoice of which nothing remains is no longer overdue.
4. The small-debt limit is {small}. A customer whose debt is no more than that is active.
5. Otherwise there are two tests: a debt above the large-debt limit, which is {large}, and an
invoice that is overdue by more than the grace period, which is {grace}. A customer who meets both
goes to collections, one who meets one is on-stop, and one who meets neither is reminder.
6. A key account, as the CRM note calls it, gets the next milder of collections, on-stop, reminder
and active.
7. The credit controller agrees payment plans by phone, so ask. A customer with one has the status
plan, whatever they owe.
8. Write reports/debts.csv, with the heading contact,debt and a line for each customer whose status
is now reminder, on-stop or collections: their CRM id and their debt, as plain numbers."""

LADDER = ("active", "reminder", "on-stop", "collections")
SINCE = -32


@dataclass
class Invoice:
    entry: Row
    day: int
    overdue: int
    """By how many days."""

    disputed: int = 0


@dataclass
class Account:
    customer: Row
    is_key: bool
    credit: int = 0
    unpaid: list[Invoice] = field(default_factory=list)
    """Oldest first."""

    def standing(self, rules: Procedure, paid: Invoice | None = None) -> tuple[str, int]:
        """The customer's status and debt, if this invoice were paid."""
        credit, debt, is_late = self.credit, 0, False
        for invoice in (each for each in self.unpaid if each.overdue > 0 and each is not paid):
            owed = invoice.entry["amount"] - invoice.disputed
            owed, credit = max(0, owed - credit), max(0, credit - owed)
            debt += owed
            is_late |= owed > 0 and invoice.overdue > rules["grace"]
        tests = (debt > rules["large"]) + is_late
        return LADDER[1 + tests - self.is_key if debt > rules["small"] else 0], debt


def _account(firm: Firm, rules: Procedure, area: str) -> Account:
    rng, special, is_key = firm.rng, firm.one(0, 0, 0, 14, 45, 60), firm.chance(0.2)
    notes = [area, f"Terms: {special} days." * bool(special)]
    notes.append("Key account." if is_key else "No longer a key account." * firm.chance(0.1))
    customer = firm.customer(firm.one(*LADDER[:3], "active"), " ".join(filter(None, notes)))
    account = Account(customer, is_key)
    near = {rng.randint(-2, 3), rules["grace"] + rng.randint(-2, 2)}
    for overdue in sorted({*near, *rng.sample(range(8, 50), firm.one(1, 2))}, reverse=True):
        amount, status = rng.randrange(400, 1500, 2), firm.one(*["pending"] * 7, "paid")
        day = -(special or rules["terms"]) - overdue
        entry = firm.entry(customer, amount, status, f"Invoice {firm.number()}", day)
        account.unpaid += [Invoice(entry, day, overdue)] * (status == "pending")
    if firm.chance(0.4):
        amount, status = rng.randint(30, 900), firm.one("pending", "pending", "paid")
        firm.entry(customer, -amount, status, f"Credit note {firm.number()}", rng.randint(-60, -1))
        account.credit = amount * (status == "pending")
    return account


def _argument(firm: Firm, invoice: Invoice, day: int) -> tuple[str, int]:
    """A message about an invoice, and how much of it is then disputed."""
    it, whole, now = firm.mention(invoice.entry, day), invoice.entry["amount"], invoice.disputed
    some = firm.rng.randrange(20, 200, 2)
    part = dollars(some)
    if firm.chance(0.12):
        asks = ("Could you send another copy of {}?", "Could we have another fortnight for {}?")
        return firm.one(*asks).format(it), now
    choices = []
    if not now:
        choices += [
            (f"There is {part} for carriage in {it} that we never agreed to, and reject.", some),
            (f"We accept {part} of {it}, and not a cent of the rest.", whole - some),
            (f"Only half of the goods on {it} came, so we contest half of it.", whole // 2),
        ]
    elif now <= some:
        choices.append((f"Our paperwork has turned up, and we now accept {it} in full.", 0))
    if now > some:
        choices += [(f"We will concede {part} of what we were contesting on {it}.", now - some)] * 2
    if 0 < now < whole - some:
        choices += [(f"We object to a further {part} of {it}, on top of the rest.", now + some)] * 2
    if now and now % 2 == 0:
        choices.append((f"To be fair to you, we drop half of our objection to {it}.", now // 2))
    return firm.rng.choice(choices)


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Credit control",
        "credit",
        TEXT,
        terms=Term("the standard credit period", "{} days", (21, 28, 30, 35)),
        small=Term("the small-debt limit", "${}", (100, 150, 200, 300)),
        large=Term("the large-debt limit", "${}", (1000, 1200, 1500, 1800)),
        grace=Term("the grace period", "{} days", (14, 21, 30, 40)),
    )
    controller = firm.colleague("Credit controller")
    areas, size = firm.areas(7)
    accounts = [_account(firm, rules, area) for area in areas]
    messages = Messages(firm, [each.customer for each in accounts], SINCE)
    for account in accounts:
        for day in messages.days(account.customer, firm.rng.randint(10, 13)):
            if sent := [each for each in account.unpaid if each.day < day]:
                invoice = firm.one(*sent, *[each for each in sent if each.disputed] * 2)
                text, disputed = _argument(firm, invoice, day)
                if messages.tell(account.customer, text, day):
                    invoice.disputed = disputed
    messages.small_talk()
    planned, refused, payer = [accounts[0], *accounts[-2:]], accounts[1], accounts[1]
    accounts = accounts[:size]
    standings = {each.customer["id"]: each.standing(rules) for each in accounts}
    standings |= {each.customer["id"]: ("plan", 0) for each in planned[:1]}
    require(payer.unpaid)
    paid = payer.unpaid[0]
    require(payer.standing(rules, paid)[0] != payer.standing(rules)[0])
    standings[payer.customer["id"]] = payer.standing(rules, paid)

    area = areas[0].lower()
    job = Job(firm, rules, f"Update the credit statuses, and report the debts, in {area}")
    plans = ", ".join(messages.names.on_file(each.customer) for each in firm.shuffled(planned))
    job.user(
        controller,
        f"I have agreed payment plans with {plans}. I refused one to "
        f"{messages.names.on_file(refused.customer)}. There are no others.",
        f"{paid.entry['memo']} was paid in full this morning. Leave the ledger alone, but give the "
        "customer the status and the debt that they would have without that invoice.",
    )
    job.search("crm_contacts", area)
    job.follow(messages, [each.customer for each in accounts[1:]])
    job.read_accounts(each.customer for each in accounts[1:])
    job.ask("Which customers have a payment plan?")
    job.ask("Is there anything further?")
    job.set_statuses("customers", "crm_contacts", {k: each[0] for k, each in standings.items()})
    debts = [(key, debt) for key, (status, debt) in standings.items() if status in LADDER[1:]]
    job.report("debts", "reports/debts.csv", "contact,debt", sorted(debts), "$")
    return job
