"""Customers to rank by what they owe, after disputes, credit notes and the user's phone calls."""

from __future__ import annotations

from dataclasses import dataclass, field

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Work out afresh the CRM status of every customer. Leave internal records and the
ledger as they are.
1. Unpaid invoices are pending entries. One is overdue by its age in days less the customer's
terms, if that is above zero. The CRM note gives any special terms. Otherwise the standard credit
period is {terms}.
2. Leave out an invoice that the customer disputes, going by their latest email about it. Asking
for a copy or for more time is no dispute.
3. The debt is the total of the overdue invoices, less all of the customer's pending credit notes.
4. The small-debt limit is {small}. A customer whose debt is no more than that is active.
5. Otherwise there are two tests: a debt above the large-debt limit, which is {large}, and an
invoice that is overdue by more than the grace period, which is {grace}. A customer who meets both
goes to collections, one who meets one is on-stop, and one who meets neither is reminder.
6. A key account, as the CRM note calls it, gets the next milder of collections, on-stop, reminder
and active.
7. The credit controller agrees payment plans by phone, so ask. A customer with one has the status
plan, whatever they owe."""

LADDER = ("active", "reminder", "on-stop", "collections")
_DISPUTES = (
    "We do not accept invoice {}. The goods never came.",
    "Invoice {} charges for more than we ordered, and we contest it.",
)
_SETTLED = (
    "We have found the delivery note, and accept invoice {} after all.",
    "Please disregard our complaint about invoice {}. The mistake was ours.",
)
_HARMLESS = (
    "We do not dispute invoice {}, but could we have another fortnight to pay?",
    "Could you send a copy of invoice {}? Our bookkeeper has mislaid it.",
)


@dataclass
class Account:
    customer: Row
    is_key: bool
    credit: int = 0
    overdue: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By number, each undisputed invoice's amount and days overdue."""

    def status(self, rules: Procedure, paid: int = 0) -> str:
        late = [each for number, each in self.overdue.items() if number != paid]
        debt = sum(amount for amount, _ in late) - self.credit
        if debt <= rules["small"]:
            return LADDER[0]
        tests = (debt > rules["large"]) + any(days > rules["grace"] for _, days in late)
        return LADDER[1 + tests - self.is_key]


def _account(firm: Firm, rules: Procedure) -> Account:
    rng, special, is_key = firm.rng, firm.one(0, 0, 0, 14, 45, 60), firm.chance(0.2)
    notes = [firm.filled(["Grows {crop}."]), f"Terms: {special} days." * bool(special)]
    notes.append("Key account." if is_key else "No longer a key account." * firm.chance(0.1))
    customer = firm.customer(firm.one(*LADDER[:3], "active"), " ".join(filter(None, notes)))
    account = Account(customer, is_key)
    for _ in range(rng.randint(1, 4)):
        days = firm.one(rng.randint(-3, 3), rules["grace"] + rng.randint(-3, 3), rng.randint(4, 60))
        number, amount = firm.number(), rng.randint(40, rules["large"] * 4 // 5)
        status, day = firm.one(*["pending"] * 4, "paid"), -(special or rules["terms"]) - days
        firm.entry(customer, amount, status, f"Invoice {number}", day)
        story = firm.one([_DISPUTES], [_DISPUTES, _SETTLED], [_HARMLESS], *[[]] * 7)
        for sent, texts in zip(sorted(rng.sample(range(-10, 0), 2)), story, strict=False):
            firm.mail(customer, f"Invoice {number}", firm.one(*texts).format(number), sent)
        if status == "pending" and days > 0 and story != [_DISPUTES]:
            account.overdue[number] = amount, days
    if firm.chance(0.3):
        amount, status = rng.randint(30, 600), firm.one("pending", "pending", "paid")
        firm.entry(customer, -amount, status, f"Credit note {firm.number()}", rng.randint(-60, -1))
        account.credit = amount * (status == "pending")
    return account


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
    accounts = firm.shuffled([_account(firm, rules) for _ in range(firm.count(92))])
    firm.routine_mail([each.customer for each in accounts], -10)
    planned, refused = accounts[:3], accounts[3]
    wanted = {a.customer["id"]: "plan" if a in planned else a.status(rules) for a in accounts}
    telling = [
        (each, number)
        for each in accounts[4:]
        for number in each.overdue
        if each.status(rules, paid=number) != each.status(rules)
    ]
    require(telling)
    payer, paid = firm.one(*telling)
    wanted[payer.customer["id"]] = payer.status(rules, paid)

    job = Job(firm, rules, "Bring every customer's credit status up to date.")
    job.user(
        controller,
        f"I have agreed payment plans with {', '.join(a.customer['company'] for a in planned)}. "
        f"{refused.customer['company']} asked for one, and I refused. There are no others.",
        f"Invoice {paid} was paid in full this morning. Leave the ledger alone, but give that "
        "customer the status that they would have without that invoice.",
    )
    job.look_through("crm_contacts", "ledger_entries", "email_messages")
    job.ask("Which customers have a payment plan?")
    job.ask("Is there anything further?")
    job.set_statuses("customers", "crm_contacts", wanted)
    return job
