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
SLOTS_IN_A_DAY = 480
"""One for every minute of office hours."""

AREAS, MAX_CROWD = 30, 480
"""A job is about one sales area. The rest make the records too many to read."""

_FIRST_MONDAY = date(2026, 1, 5)
_MORE_PLACES = (
    "Aspen Birch Bracken Briar Fennel Gorse Hawthorn Holly Juniper Larch Laurel Mallow Myrtle "
    "Nettle Orchard Primrose Privet Saffron Sedge Spruce Tansy Teasel Vetch Walnut "
    "Acorn Bluebell Campion Damson Elder Fern Medlar Quince Tulip Sloe"
)
_MORE_TRADES = ("Plants", "Salads", "Seedlings", "Produce", "Acres", "Greens", "Organics", "Blooms")
_SURNAME_STEMS = (
    "Ack Bal Bex Cor Dal Ded Ever Fair Gar Gold Hard Holm Ing Jes Kemp Kirk Lock Lum Mar Mold Nash "
    "Og Pem Pick Quar Rad Rus Sel Shep Tal Thack Under Van Wad Whit Yard Zel Brom Crad Dray Farn "
    "Gil Hol Kit Mott Nel Pren Ram Stod Tre"
)
_SURNAME_ENDINGS = (
    "acre berg combe dale enny fitch gate hurst idge kins lake more nell orth ridge shaw thorpe "
    "ward well wood worth yatt zick stone"
)
_PHONES = ("{} {} {}", "({}) {}-{}", "{}-{}-{}", "{}.{}.{}", "{}{}{}")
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
        given = words()
        # A search for a very short word would also find it inside others.
        places = [each for each in (*given["places"], *_MORE_PLACES.split()) if len(each) > 3]
        surnames = [*given["last_names"], *_MORE_SURNAMES.split()]
        self._names = self.shuffled(list(product(given["first_names"], surnames)))
        self._companies = self.shuffled(list(product(places, [*given["trades"], *_MORE_TRADES])))
        surnames = list(map("".join, product(_SURNAME_STEMS.split(), _SURNAME_ENDINGS.split())))
        self._surnames: list[str] = self.shuffled(surnames)
        self._used: set[int] = set()
        self._contact_ids = rng.sample(range(1000, 5000), 2000)
        self._used |= set(self._contact_ids)
        self._ledger: dict[int | None, list[Row]] = defaultdict(list)
        self._weekday = self.today.weekday()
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

    def number(self, digits: int = 5) -> int:
        """A reference that nothing else has."""
        while (number := self.rng.randrange(10 ** (digits - 1), 10**digits)) in self._used:
            pass
        self._used.add(number)
        return number

    def phone(self) -> str:
        """The digits of a phone number, whose last four no other has."""
        return f"555{self.rng.randrange(200, 1000)}{self.number(4)}"

    def phone_forms(self, digits: str) -> tuple[str, ...]:
        return tuple(each.format(digits[:3], digits[3:6], digits[6:]) for each in _PHONES)

    def rare_surname(self) -> str:
        """A surname that nobody else has."""
        return self._surnames.pop()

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
        return [day for day in days if (self._weekday + day) % 7 < 5 and day not in self._closed]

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
        when = self.time(day, 9 * 60 + slot % SLOTS_IN_A_DAY)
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

    def areas(self, usual: int) -> tuple[list[str], int]:
        """The sales area of each of many customers, and how many of them are in the first."""
        each = max(3, self.count(usual))
        numbers = self.rng.sample(range(10, 100), min(AREAS, MAX_CROWD // each))
        return [f"Area {number}." for number in numbers for _ in range(each)], each

    # Records.

    def entry(self, contact: Row | None, amount: float, status: str, memo: str, day: int) -> Row:
        row = {"contact_id": contact and contact["id"], "amount": round(amount, 2)}
        row = self._dated("ledger_entries", day, row | {"status": status, "memo": memo})
        self._ledger[row["contact_id"]].append(row)
        return row

    def entries(self, contact_id: int) -> list[Row]:
        """A customer's part of the ledger, oldest first."""
        return sorted(self._ledger[contact_id], key=lambda each: each["id"])

    def mention(self, entry: Row, day: int) -> str:
        """A customer's words on ``day`` for an order or invoice, which fit no other of theirs."""
        kind = entry["memo"].split()[0]
        own = [each for each in self.entries(entry["contact_id"]) if each["memo"].startswith(kind)]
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
        return self._dated("email_messages", day, self.letter(sender, subject, text, owner))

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
