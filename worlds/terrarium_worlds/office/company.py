"""The ``company`` preset: a seeded, invented firm of about 600 rows.

Tasks add their own rows to it, and can count on three things whatever the seed: ids stay below
900, no ledger entry is overdue or refunded, and the calendar is empty for nine days from today.
"""

from __future__ import annotations

import random
from datetime import timedelta
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from terrarium_core.config.documents import read_document
from terrarium_core.log.events import Row
from terrarium_worlds.office.clock import later, parse_time, stamp

CONTACTS = 80
INVOICES = 150
ENQUIRIES = 70
MEMOS = 40
CHATS = 110
MEETINGS = 60
UNANSWERED = 6
FREE_DAYS = 9
SUPPORT = "support@fernhill.test"


@cache
def words() -> Any:
    return read_document(Path(__file__).with_name("templates") / "company.yaml").data


def company(rng: random.Random, now: str) -> dict[str, list[Row]]:
    firm = _Company(rng, now)
    return {
        **{table: words()[table] for table in ("staff", "chat_channels")},
        "files": [*words()["files"], *firm.manuals()],
        "crm_contacts": firm.contacts,
        "ledger_entries": firm.invoices(),
        "email_messages": firm.mail(),
        "chat_messages": firm.chats(),
        "calendar_events": firm.meetings(),
    }


class _Company:
    def __init__(self, rng: random.Random, now: str) -> None:
        self._rng = rng
        self._today = parse_time(now).replace(hour=0, minute=0, second=0)
        self._words = given = words()
        self._staff: list[Row] = given["staff"]
        people = rng.sample(list(product(given["first_names"], given["last_names"])), CONTACTS)
        firms = rng.sample(list(product(given["places"], given["trades"])), CONTACTS)
        self.contacts: list[Row] = [
            {
                "id": number,
                "name": " ".join(person),
                "email": f"{'.'.join(person)}@{''.join(firm)}.test".lower(),
                "company": " ".join(firm),
                "status": rng.choices(("active", "prospect", "closed"), (7, 2, 1))[0],
            }
            for number, (person, firm) in enumerate(zip(people, firms, strict=True), 1)
        ]
        for contact in self.contacts:
            contact["note"] = rng.choice(given["contact_notes"]).format(**self._details())

    def _details(self) -> Row:
        """A customer, and values for the blanks in any sentence."""
        rng = self._rng
        item, price = rng.choice(list(self._words["products"].items()))
        numbers = {"n": rng.randint(2, 9), "order": rng.randint(1000, 3999), "price": price}
        crop = rng.choice(self._words["crops"])
        return rng.choice(self.contacts) | numbers | {"product": item, "crop": crop}

    def _times(self, count: int, offsets: range | list[int]) -> list[str]:
        """Half-hours in office time, in order, on working days so many days from today."""
        days = (self._today + timedelta(days=offset) for offset in offsets)
        slots = [
            stamp(day + timedelta(minutes=minute))
            for day in days
            if day.weekday() < 5
            for minute in range(9 * 60, 16 * 60 + 1, 30)
        ]
        return sorted(self._rng.sample(slots, count))

    def manuals(self) -> list[Row]:
        return [
            {
                "path": f"products/{item.lower().replace(' ', '-')}.txt",
                "content": f"The {item} lists at ${price}. Pair it in the app.",
            }
            for item, price in self._words["products"].items()
        ]

    def invoices(self) -> list[Row]:
        rows = []
        for place, date in enumerate(self._times(INVOICES, range(-120, 0))):
            sale = self._details()
            recent = place > INVOICES * 0.8 and self._rng.random() < 0.6
            rows.append(
                {
                    "contact_id": sale["id"],
                    "amount": sale["n"] * sale["price"],
                    "status": "pending" if recent else "paid",
                    "memo": f"Invoice {1000 + 17 * place}: {sale['n']} x {sale['product']}",
                    "date": date,
                }
            )
        return rows

    def mail(self) -> list[Row]:
        rows: list[Row] = []
        for place, date in enumerate(self._times(ENQUIRIES, range(-45, 0))):
            case, answered = self._details(), place < ENQUIRIES - UNANSWERED
            texts = self._rng.choice(self._words["enquiries"])
            subject, question, answer = (text.format(**case) for text in texts)
            number = len(rows) + 1
            asked = {"sender": case["email"], "recipients": SUPPORT, "subject": subject}
            body = f"Hello,\n\n{question}\n\n{case['name']}\n{case['company']}"
            folder = "archive" if answered and place < ENQUIRIES // 2 else "inbox"
            rows.append(asked | {"folder": folder, "body": body, "read": answered, "date": date})
            if answered:
                reply = {
                    "sender": SUPPORT,
                    "recipients": case["email"],
                    "subject": f"Re: {subject}",
                }
                filed = {"folder": "sent", "read": 1, "thread_id": number, "date": later(date, 25)}
                rows.append(reply | filed | {"body": answer})
        return rows + [self._memo(date) for date in self._times(MEMOS, range(-30, 0))]

    def _memo(self, date: str) -> Row:
        writer, reader = self._rng.sample(self._staff, 2)
        subject, body = self._rng.choice(self._words["memos"])
        details = self._details()
        return {
            "owner": reader["name"],
            "sender": writer["email"],
            "recipients": reader["email"],
            "subject": subject.format(**details),
            "body": body.format(**details),
            "read": 1,
            "date": date,
        }

    def chats(self) -> list[Row]:
        rows = []
        for date in self._times(CHATS, range(-30, 0)):
            channel = self._rng.choice(self._words["chat_channels"])
            members = channel.get("members")
            speakers = members.split(", ") if members else [each["name"] for each in self._staff]
            body = self._rng.choice(self._words["chatter"][channel["name"]]).format(
                **self._details()
            )
            sender = self._rng.choice(speakers)
            rows.append({"channel": channel["name"], "sender": sender, "body": body, "date": date})
        return rows

    def meetings(self) -> list[Row]:
        rows = []
        for start in self._times(MEETINGS, [*range(-14, 0), *range(FREE_DAYS + 1, 30)]):
            owner, *guests = self._rng.sample(self._staff, self._rng.randint(2, 4))
            rows.append(
                {
                    "title": self._rng.choice(self._words["meetings"]).format(**self._details()),
                    "start": start,
                    "end": later(start, self._rng.choice((30, 60))),
                    "status": "cancelled" if self._rng.random() < 0.1 else "active",
                    "owner": owner["name"],
                    "participants": [guest["email"] for guest in guests],
                }
            )
        return rows
