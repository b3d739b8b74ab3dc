"""A firm that a family fills with people and records. Days are counted from today, which is 0."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import product
from typing import Any

from terrarium_core.grading.values import MONTHS
from terrarium_core.log.events import Row
from terrarium_worlds.office.company import words

DOMAIN = "fernhill.test"
DESK = f"desk@{DOMAIN}"
RESERVED_CHANNEL = "announcements"
EARLIEST_DAY = -400
SLOTS_IN_A_DAY = 240
"""One for every two minutes of office hours."""

_FIRST_MONDAY = date(2026, 1, 5)
_MORE_PLACES = (
    "Aspen Birch Bracken Briar Fennel Gorse Hawthorn Holly Juniper Larch Laurel Mallow Myrtle "
    "Nettle Orchard Primrose Reed Saffron Sedge Spruce Tansy Teasel Vetch Walnut "
    "Acorn Bluebell Campion Damson Elder Fern Medlar Quince Rush Sloe"
)
_MORE_TRADES = ("Plants", "Salads", "Seedlings")
_OPENINGS = ("Hello,\n\n", "Hi,\n\n", "Dear Fernhill,\n\n", "Good day,\n\n", "")
_ASIDES = (
    "",
    "",
    " Thank you for your help.",
    " Sorry for the short note, we are busy with the {crop}.",
    " I am out among the {crop} most days, so email is best.",
    " We have {n} new starters this week, so things are a little slow here.",
)
_ENQUIRIES = (
    ("Calibration", "Our {product} reads a little high. Can it be calibrated on site?"),
    ("Batteries", "Does the {product} last {n} years on one battery?"),
    ("Open day", "We hold an open day in {n} weeks, and you would be welcome to see the {crop}."),
    ("Mounting", "Which bracket suits the {product} on a steel frame?"),
)


class Firm:
    """Ids follow the order of time, or else are random, so they say nothing of a row's part."""

    def __init__(self, rng: random.Random, size: float) -> None:
        self.rng, self.size = rng, size
        self.today = _FIRST_MONDAY + timedelta(weeks=rng.randrange(100), days=rng.randrange(5))
        self.tables: dict[str, list[Row]] = defaultdict(list)
        self.needed: list[Row] = []
        """The mail that bears on the job."""
        given = words()
        places = [*given["places"], *_MORE_PLACES.split()]
        self._names = self.shuffled(list(product(given["first_names"], given["last_names"])))
        self._companies = self.shuffled(list(product(places, [*given["trades"], *_MORE_TRADES])))
        self._numbers = rng.sample(range(10_000, 100_000), 4000)
        self._contact_ids = rng.sample(range(2, 2000), 800)
        self._slots: set[tuple[str, int]] = set()
        self._first_id = rng.randrange(1000, 9000)
        self.products: list[str] = list(given["products"])
        self.tables["files"] += [each for each in given["files"] if "handbook" in each["path"]]
        self.tables["chat_channels"].append({"name": RESERVED_CHANNEL, "topic": "Directors only"})
        self.colleagues = [self.colleague(role) for role in ("Sales", "Support", "Accounts")]
        house = {"id": 1, "name": "Counter sales", "email": DESK, "status": "internal"}
        self.tables["crm_contacts"].append(house)
        self.entry(house, rng.randrange(200, 900), "paid", "Opening balance", EARLIEST_DAY)

    # Draws.

    def count(self, usual: int) -> int:
        return max(1, round(usual * self.size))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def shuffled(self, items: Sequence[Any]) -> list[Any]:
        return self.rng.sample(list(items), len(items))

    def one(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def number(self) -> int:
        """A reference that nothing else has."""
        return self._numbers.pop()

    def company(self) -> str:
        return " ".join(self._companies.pop())

    def name(self) -> str:
        return " ".join(self._names.pop())

    # Days.

    def date(self, day: int) -> date:
        return self.today + timedelta(days=day)

    def spoken(self, day: int) -> str:
        when = self.date(day)
        return f"{when.day} {MONTHS[when.month - 1]} {when.year}"

    def time(self, day: int, minutes: int) -> str:
        return f"{self.date(day)}T{clock(minutes)}:00Z"

    def _dated(self, table: str, day: int, row: Row) -> Row:
        slot = (day - EARLIEST_DAY) * SLOTS_IN_A_DAY + self.rng.randrange(SLOTS_IN_A_DAY)
        if (table, slot) in self._slots:
            return self._dated(table, day, row)
        self._slots.add((table, slot))
        when = self.time(day, 9 * 60 + slot % SLOTS_IN_A_DAY * 2)
        self.tables[table].append(row := {"id": self._first_id + slot, **row, "date": when})
        return row

    # People.

    def colleague(self, role: str, name: str = "") -> Row:
        name = name or self.name()
        row = {"name": name, "email": f"{name.replace(' ', '.').lower()}@{DOMAIN}", "role": role}
        self.tables["staff"].append(row)
        return row

    def outsider(self, name: str = "", company: str = "") -> Row:
        name, company = name or self.name(), company or self.company()
        email = f"{name.replace(' ', '.')}@{company.replace(' ', '')}.test".lower()
        return {"name": name, "email": email, "company": company}

    def contact(self, person: Row, status: str = "active", note: str = "") -> Row:
        row = {"id": self._contact_ids.pop(), **person, "status": status, "note": note}
        self.tables["crm_contacts"].append(row)
        return row

    def customer(self, status: str = "active", note: str = "") -> Row:
        """A new customer, who may well have the name of an earlier one."""
        earlier = self.tables["crm_contacts"][1:]
        name = self.rng.choice(earlier)["name"] if earlier and self.chance(0.15) else ""
        return self.contact(self.outsider(name), status, note)

    # Records.

    def entry(self, contact: Row | None, amount: float, status: str, memo: str, day: int) -> Row:
        row = {"contact_id": contact and contact["id"], "amount": round(amount, 2)}
        return self._dated("ledger_entries", day, row | {"status": status, "memo": memo})

    def file(self, path: str, content: str, owner: str = "") -> str:
        self.tables["files"].append({"path": path, "content": content, "owner": owner})
        return path

    def event(self, title: str, start: str, end: str, **more: Any) -> None:
        row = {"id": self.number(), "title": title, "start": start, "end": end}
        self.tables["calendar_events"].append(row | more)

    def chat(self, channel: str, sender: Row, body: str, day: int) -> None:
        row = {"channel": channel, "sender": sender["name"], "body": body}
        self._dated("chat_messages", day, row)

    def letter(self, sender: Row, subject: str, text: str, owner: str = "") -> Row:
        """A message that is not yet in any mailbox."""
        is_inside = sender["email"].endswith(DOMAIN)
        opening = "" if is_inside else self.one(*_OPENINGS)
        aside = self.filled(_ASIDES) if "status" in sender else ""  # Only customers grow things.
        signed = "\n".join(filter(None, [sender["name"], sender.get("company")]))
        return {
            "owner": owner,
            "sender": sender["email"],
            "recipients": f"{owner.lower()}@{DOMAIN}" if owner else DESK,
            "subject": subject,
            "body": f"{opening}{text}{aside}\n\n{signed}",
        }

    def mail(self, sender: Row, subject: str, text: str, day: int, owner: str = "") -> None:
        letter = self.letter(sender, subject, text, owner)
        self.needed.append(self._dated("email_messages", day, letter))

    def routine_mail(self, senders: Sequence[Row], since: int, owner: str = "") -> None:
        """Mail that has no bearing on the job, from the same people on the same days."""
        for _ in range(self.count(14)):
            sender = self.rng.choice(senders)
            kinds = words()["memos"][1:] if sender["email"].endswith(DOMAIN) else _ENQUIRIES
            subject, text = self.filled(["\n".join(each) for each in kinds]).split("\n")
            letter = self.letter(sender, subject, text, owner)
            self._dated("email_messages", self.rng.randint(since, -1), letter)

    def filled(self, sentences: Sequence[str]) -> str:
        """One of these sentences, with values in its blanks."""
        rng = self.rng
        blanks = {"n": rng.randint(2, 9), "product": rng.choice(self.products)}
        blanks |= {"crop": rng.choice(words()["crops"]), "company": " ".join(self._companies[0])}
        return rng.choice(sentences).format(**blanks)

    def rows(self) -> dict[str, list[Row]]:
        """In the order of their keys, since the order of making would tell their parts."""
        return {
            table: sorted(rows, key=lambda row: row.get("id") or row.get("path") or row["name"])
            for table, rows in self.tables.items()
        }


def clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}".removesuffix(".00")
