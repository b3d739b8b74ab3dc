"""A bank statement to match with open invoices, by way of customers' remittance advices."""

from __future__ import annotations

from dataclasses import dataclass, field

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, dollars
from terrarium_worlds.office.families.job import Job, family, require
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """The statement is in the files under bank/. Open invoices are the ledger's
pending entries.
1. A line of the statement pays the invoice that its text names. But if the customer has emailed us
about that line's reference, share it out as their latest such email says.
2. A line that the bank has returned or recalled, on the statement or by email, pays nothing.
3. Add up what each invoice has received, and give its entry the first status that fits:
- pending, if it has received nothing;
- overpaid, if it has received more than its amount;
- paid, if it is short by no more than the allowance for charges, which is {charges};
- paid, if it has received at least its amount less the prompt-payment discount, which is
{discount}, and the last line that pays it is dated at most so many days after its entry: the
discount period is {period}. The allowance for charges is not added to the discount;
- part-paid otherwise.
4. Write reports/part-paid.csv, with the heading invoice,outstanding and a line for each part-paid
invoice: its number, and its amount less what it has received, as plain numbers."""


@dataclass
class Invoice:
    number: int
    entry: Row
    day: int


@dataclass
class Line:
    """A line of the statement, and what it pays on each invoice."""

    customer: Row
    reference: str
    day: int
    shares: dict[int, float] = field(default_factory=dict)
    stands: bool = True

    @property
    def amount(self) -> float:
        return round(sum(self.shares.values()), 2)


def _payments(firm: Firm, rules: Procedure, invoice: Invoice) -> list[tuple[int, float]]:
    rng, amount = firm.rng, invoice.entry["amount"]
    discounted = amount * (100 - rules["discount"] - firm.one(0, 0, 0, 1)) / 100
    short = amount - rules["charges"] - rng.randint(-4, 4)
    part, over = amount * rng.randint(3, 8) / 10, amount + rng.randint(1, 40)
    total = firm.one(
        amount, amount, short, short, discounted, discounted, discounted, part, over, 0
    )
    day = min(-2, invoice.day + rules["period"] + rng.randint(-4, 3))
    if total and firm.chance(0.25):
        first = rng.randrange(50, int(total) - 20, 10)
        return [(rng.randint(invoice.day + 1, day), first), (day, round(total - first, 2))]
    return [(day, total)] if total else []


def _advise(firm: Firm, line: Line, shares: dict[int, float], day: int, lead: str) -> None:
    split = " and ".join(f"{dollars(sum)} for invoice {number}" for number, sum in shares.items())
    text = f"{lead}ur payment {line.reference} is {split}."
    firm.mail(line.customer, firm.one("Remittance", "Payment", line.reference), text, day)


def _text(firm: Firm, line: Line, numbers: list[int]) -> str:
    """The line's text on the statement, and any mail that it needs to be understood."""
    others = [number for number in numbers if number not in line.shares]
    wrong = {firm.one(*others): line.amount} if others and firm.chance(0.3) else None
    correction = firm.one("A correction: o", "We gave you the wrong details. O")
    if len(line.shares) == 1 and firm.chance(0.65):
        if wrong:
            _advise(firm, line, line.shares, firm.rng.randint(line.day, -1), correction)
        return f"{firm.one('INV', 'INVOICE ', 'inv-')}{next(iter(wrong or line.shares))}"
    _advise(firm, line, wrong or line.shares, line.day, firm.one("O", "For your records, o"))
    if wrong:
        _advise(firm, line, line.shares, firm.rng.randint(line.day + 1, -1), correction)
    return str(firm.one("SEE ADVICE", "PAYMENT RUN", "ON ACCOUNT"))


def _outcome(rules: Procedure, invoice: Invoice, lines: list[Line]) -> tuple[str, float]:
    paying = [line for line in lines if line.stands and invoice.number in line.shares]
    amount = invoice.entry["amount"]
    short = round(amount - sum(line.shares[invoice.number] for line in paying), 2)
    if not paying or short < 0:
        return "overpaid" if paying else "pending", short
    prompt = max(line.day for line in paying) - invoice.day <= rules["period"]
    allowed = max(rules["charges"], round(amount * rules["discount"] / 100, 2) * prompt)
    return "paid" if short <= allowed else "part-paid", short


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Matching the bank statement",
        "receipts",
        TEXT,
        charges=Term("the allowance for charges", "${}", (6, 10, 12, 15, 20)),
        discount=Term("the prompt-payment discount", "{}%", (2, 3, 4, 5)),
        period=Term("the discount period", "{} days", (7, 10, 14, 18)),
    )
    rng, bank = firm.rng, firm.outsider(company="Northgate Bank")
    customers = [firm.customer() for _ in range(firm.count(32))]
    invoices: list[Invoice] = []
    lines: list[Line] = []
    statement: list[tuple[int, str, str, str, float]] = []
    for customer in customers:
        own: list[Line] = []
        numbers = [firm.number() for _ in range(rng.randint(1, 4))]
        amount, latest = rng.randrange(400, 3000, 50), -60
        for number in numbers:
            amount, day = firm.one(amount, rng.randrange(400, 3000, 50)), rng.randint(-40, -12)
            entry = firm.entry(customer, amount, "pending", f"Invoice {number}", day)
            invoices.append(invoice := Invoice(number, entry, day))
            latest = max(latest, day)
            for paid_on, share in _payments(firm, rules, invoice):
                joins = own and number not in own[-1].shares and own[-1].day > day
                if not (joins and firm.chance(0.6)):
                    own.append(Line(customer, f"FP{firm.number()}", paid_on))
                own[-1].shares[number] = share
        firm.entry(customer, amount, "paid", f"Invoice {firm.number()}", rng.randint(-120, -60))
        for line in own:
            text = _text(firm, line, numbers if line.day > latest else [])
            payer = customer["company"].upper()
            statement.append((line.day, line.reference, payer, text, line.amount))
            if firm.chance(0.08):
                line.stands, returned = False, f"RETURNED {line.reference}"
                statement.append(
                    (line.day + 1, f"FP{firm.number()}", payer, returned, -line.amount)
                )
            elif firm.chance(0.06):
                line.stands = firm.chance(0.5)
                fate = "was queried, and stands" if line.stands else "has been recalled"
                firm.mail(bank, "Your account", f"Payment {line.reference} {fate}.", -1)
        lines += own
    firm.routine_mail(customers, -30)
    rows = (
        f"{firm.date(d)},{ref},{who},{t},{sum:.2f}" for d, ref, who, t, sum in sorted(statement)
    )
    content = "\n".join(["date,reference,payer,text,amount", *rows])
    path = firm.file(f"bank/statement-{firm.date(-1)}.csv", content)
    require(standing := [line for line in lines if line.stands])
    (recalled := firm.one(*standing)).stands = False
    outcomes = [(each, *_outcome(rules, each, lines)) for each in invoices]

    job = Job(firm, rules, "Match the bank statement with the open invoices, and report on it.")
    job.read("statement-read", path)
    job.look_through("email_messages", "ledger_entries")
    job.set_statuses("invoices", "ledger_entries", {i.entry["id"]: s for i, s, _ in outcomes})
    news = f"Payment {recalled.reference} has been recalled."
    job.late_mail(firm.letter(bank, "Your account", news), "ledger.update")
    owing = [(each.number, short) for each, status, short in outcomes if status == "part-paid"]
    job.report("balances", "reports/part-paid.csv", "invoice,outstanding", owing)
    return job
