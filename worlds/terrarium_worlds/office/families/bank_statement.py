"""A bank statement to match with open invoices, when most payments do not say what they pay."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, dollars
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """The statement is in the files under bank/. Open invoices are the ledger's pending entries.
An invoice's balance starts as its amount, less whatever the customer's messages leave deducted from
it. Take each customer's lines in the order of their dates, and apply the first of 1 to 4 that fits,
to the balances that their earlier lines have left.
1. A line that the bank has returned or recalled, on the statement or by email, pays nothing.
2. If the customer has told us which invoice a payment is for, their latest word stands. The line
pays as much of that invoice's balance as it can, and the rest goes as in 4.
3. If the line is exactly the total of a set of the customer's balances, it clears those. A set may
be a single balance, and the largest set is {most}. A line whose text is INTL has lost the transfer
charge on the way, which is {charge}, so for such a line the total must be the line plus that charge
instead.
4. Otherwise the line, with nothing added, pays off the customer's balances, oldest invoice first.
5. At the end, set an invoice's entry to paid if its balance is nothing. Any other stays pending.
6. Write reports/open.csv, with the heading invoice,outstanding and a line for each of these
customers' invoices that stays pending: its number and its balance, as plain numbers. If a line is
recalled before you finish, work that customer's lines out again."""

SINCE = -34
INVOICES = 9
"""Of each customer. It sets how long the search for a set is."""

Balances = dict[int, int]
"""By the id of the invoice's entry, oldest first."""

_ADVICES = (
    "The money that {payment} was meant for {invoice}.",
    "Our bookkeeper asks you to set what {payment} against {invoice}.",
    "It was {invoice} that we had in mind with the transfer that {payment}.",
)
_DEDUCTIONS = {
    1: (
        "We are knocking {some} off {invoice} for breakages, besides anything that we said before.",
        "A part was missing, so count {some} more as deducted from {invoice}.",
    ),
    -1: (
        "We overdid what we deducted from {invoice}, by {some}.",
        "A lost part has turned up, so {some} goes back on {invoice}.",
    ),
}
_MUSINGS = (
    "Thank you for confirming the sum that {payment}. We have now filed {invoice}.",
    "We trust that the money that {payment} is safe with you. Is there a spare copy of {invoice}?",
)


@dataclass
class Line:
    reference: str
    day: int
    amount: int
    charge: int
    stands: bool = True
    named: int | None = None

    def sets(self, balances: Balances, most: int) -> list[tuple[int, ...]]:
        owing = [key for key, balance in balances.items() if balance]
        every = (keys for size in range(most) for keys in combinations(owing, size + 1))
        total = self.amount + self.charge
        return [keys for keys in every if sum(map(balances.__getitem__, keys)) == total]


@dataclass
class Account:
    customer: Row
    invoices: dict[int, Row]
    lines: list[Line]
    deducted: Counter[int] = field(default_factory=Counter)
    is_ambiguous: bool = False

    def balances(self, rules: Procedure) -> Balances:
        left = {key: each["amount"] - self.deducted[key] for key, each in self.invoices.items()}
        for line in (each for each in self.lines if each.stands):
            if not line.named and (sets := line.sets(left, rules["most"])):
                self.is_ambiguous |= len(sets) > 1
                left |= dict.fromkeys(sets[0], 0)
                continue
            money = line.amount
            for key in sorted(left, key=lambda key: key != line.named):
                paid = min(money, left[key])
                left[key], money = left[key] - paid, money - paid
        return left


def _line(firm: Firm, rules: Procedure, balances: Balances, day: int) -> Line:
    """A payment that one set of balances fits, or none. Its amount does not show which."""
    owing, charge = [each for each in balances.values() if each], rules["charge"] * firm.chance(0.3)
    while True:
        size = min(firm.rng.randint(2, rules["most"]), len(owing) // 2)
        total = sum(firm.rng.sample(owing, size)) - firm.one(0, 0, firm.rng.randint(1, 90))
        line = Line(f"FP{firm.number()}", day, max(1, total - charge), charge)
        if len(line.sets(balances, rules["most"])) < 2:
            return line


def _account(firm: Firm, rules: Procedure, messages: Messages, customer: Row) -> Account:
    rng = firm.rng
    entries = [
        firm.entry(customer, rng.randint(700, 9400), "pending", f"Invoice {firm.number()}", day)
        for day in sorted(rng.sample(range(-90, SINCE), INVOICES))
    ]
    account = Account(customer, {each["id"]: each for each in entries}, [])
    for day in messages.days(customer, rng.randint(8, 11)):
        key = firm.one(*account.invoices, *list(+account.deducted) * 3)
        it, some = firm.mention(account.invoices[key], day), rng.randint(5, 60)
        sign = firm.one(1, -1) if account.deducted[key] > some else 1
        text = firm.one(*_DEDUCTIONS[sign]).format(invoice=it, some=dollars(some))
        account.deducted[key] += sign * some * messages.tell(customer, text, day)
    for day in sorted(rng.sample(firm.open_days(SINCE, -5), 3)):
        balances = account.balances(rules)
        account.lines.append(line := _line(firm, rules, balances, day))
        line.stands = firm.chance(0.92)
        for sent in messages.days(customer, firm.one(0, 0, 0, 1, 1, 2), day + 1):
            key, advises = firm.one(*filter(balances.get, balances)), firm.chance(0.55)
            payment = f"reached you {firm.when(day, sent)}"
            invoice = firm.mention(account.invoices[key], sent)
            text = firm.one(*(_ADVICES if advises else _MUSINGS))
            stands = messages.tell(customer, text.format(payment=payment, invoice=invoice), sent)
            line.named = key if advises and stands else line.named
    return account


def _statement(firm: Firm, accounts: list[Account], bank: Row) -> str:
    rows = []
    for account in accounts:
        payer = account.customer["company"].upper()
        for line in account.lines:
            text = "INTL" if line.charge else firm.one("PAYMENT RUN", "TRANSFER", "SUPPLIERS")
            rows.append(f"{firm.date(line.day)},{line.reference},{payer},{text},{line.amount}")
            if not line.stands and firm.chance(0.5):
                text = f"RETURNED {line.reference},{-line.amount}"
                rows.append(f"{firm.date(line.day + 1)},FP{firm.number()},{payer},{text}")
            elif not line.stands or firm.chance(0.08):
                fate = "was queried, and stands" if line.stands else "has been recalled"
                text = f"Payment {line.reference}, of {dollars(line.amount)}, {fate}."
                firm.mail(bank, "Your account", text, firm.rng.randint(line.day + 1, -1))
    content = "\n".join(["date,reference,payer,text,amount", *sorted(rows)])
    return firm.file(f"bank/statement-{firm.date(-1)}.csv", content)


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Matching the bank statement",
        "receipts",
        TEXT,
        charge=Term("the transfer charge", "${}", (12, 15, 18, 25)),
        most=Term("the largest set", "{} balances", (3, 4)),
    )
    bank = firm.outsider(company="Northgate Bank")
    areas, size = firm.areas(4)
    customers = [firm.customer(note=area) for area in areas]
    messages = Messages(firm, customers, SINCE)
    accounts = [_account(firm, rules, messages, customer) for customer in customers][:size]
    messages.small_talk()
    path = _statement(firm, accounts, bank)
    require((recalled := firm.one(*accounts).lines[0]).stands)
    recalled.stands = False
    statuses, owing = {}, []
    for account in accounts:
        for key, balance in account.balances(rules).items():
            statuses[key] = "pending" if balance else "paid"
            owing += [(int(account.invoices[key]["memo"].split()[1]), balance)] * bool(balance)
        require(not account.is_ambiguous)

    area = areas[0].lower()
    job = Job(firm, rules, f"Match the bank statement with the open invoices of {area}")
    job.search("files", "bank/")
    job.read("statement-read", path)
    job.search("email_messages", "bank")
    job.search("crm_contacts", area)
    job.follow(messages, customers[:size])
    job.read_accounts(customers[:size])
    job.set_statuses("invoices", "ledger_entries", statuses)
    news = f"Payment {recalled.reference} has been recalled."
    job.late_mail(firm.letter(bank, "Your account", news), "ledger.update")
    job.report("balances", "reports/open.csv", "invoice,outstanding", owing, "$")
    return job
