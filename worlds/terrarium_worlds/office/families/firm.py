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
_MORE_SURNAMES = "Adeyemi Brandt Costa Duarte Engel Ferris Haddad Ito Lindqvist Moreau Novak Osei"
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKS = ("this week", "last week", "the week before last")
_NUMBERS = ("none", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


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
        surnames = [*given["last_names"], *_MORE_SURNAMES.split()]
        self._names = self.shuffled(list(product(given["first_names"], surnames)))
        self._companies = self.shuffled(list(product(places, [*given["trades"], *_MORE_TRADES])))
        self._numbers = rng.sample(range(10_000, 100_000), 4000)
        self._contact_ids = rng.sample(range(2, 2000), 800)
        self._slots: set[tuple[str, int]] = set()
        self._closed: set[int] = set()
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

    def when(self, day: int, said: int) -> str:
        """An earlier day, as someone might put it on the day ``said``."""
        weekday = self.date(day).weekday()
        weeks = (said - day + weekday) // 7
        if weeks < len(_WEEKS) and self.chance(0.7):
            return f"on {_WEEKDAYS[weekday]} of {_WEEKS[weeks]}"
        return f"on {self.spoken(day)}"

    def open_days(self, first: int, last: int) -> list[int]:
        """The working days from one day to another, both included."""
        days = range(first, last + 1)
        return [day for day in days if self.date(day).weekday() < 5 and day not in self._closed]

    def add_holidays(self, since: int) -> None:
        """Close the office on a few days, which the calendar shows."""
        for day in self.rng.sample(self.open_days(since, -1), 5):
            self._closed.add(day)
            self.event("Office closed", self.time(day, 0), self.time(day, 23 * 60 + 59))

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

    def mention(self, entry: Row, day: int) -> str:
        """A customer's words on ``day`` for an order or invoice, which fit no other of theirs."""
        kind, whose = entry["memo"].split()[0], entry["contact_id"]
        ledger = sorted(self.tables["ledger_entries"], key=lambda each: each["id"])
        own = [e for e in ledger if e["contact_id"] == whose and e["memo"].startswith(kind)]
        names = [each["memo"].partition(":")[0].lower() for each in own]
        days = [(date.fromisoformat(each["date"][:10]) - self.today).days for each in own]
        kind, place = kind.lower(), own.index(entry)
        ways = [names[place]]
        if sum(each["amount"] == entry["amount"] for each in own) == 1:
            ways.append(f"the {kind} that was made out for {dollars(entry['amount'])}")
        if len(set(days)) == len(days):
            ways.append(f"the {kind} dated {self.spoken(days[place])}")
            if place:
                ways.append(f"our next {kind} after {names[place - 1]}")
            if place + 1 < len(own) and days[place + 1] < day:
                ways.append(f"our last {kind} before {names[place + 1]}")
        return str(self.one(*ways))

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
        signed = "\n".join(filter(None, [sender["name"], sender.get("company")]))
        return {
            "owner": owner,
            "sender": sender["email"],
            "recipients": f"{owner.lower()}@{DOMAIN}" if owner else DESK,
            "subject": subject,
            "body": f"{opening}{text}\n\n{signed}",
        }

    def mail(self, sender: Row, subject: str, text: str, day: int, owner: str = "") -> Row:
        letter = self.letter(sender, subject, text, owner)
        self.needed.append(row := self._dated("email_messages", day, letter))
        return row

    def routine_mail(self, since: int, owner: str = "") -> None:
        """Colleagues' mail that has no bearing on the job."""
        memos = ["\n".join(each) for each in words()["memos"][1:]]
        for _ in range(self.count(8)):
            subject, text = self.filled(memos).split("\n")
            letter = self.letter(self.one(*self.colleagues), subject, text, owner)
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


def in_words(number: int) -> str:
    return _NUMBERS[number] if number < len(_NUMBERS) else str(number)
