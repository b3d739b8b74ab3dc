"""What people tell the firm, and the roundabout ways in which it reaches the records.

A family says who tells what on which day. This module chooses the app, puts small talk around the
fact, and may have the message taken back, restored, or put down to the wrong person and corrected.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from terrarium_core.log.events import Row
from terrarium_worlds.office.company import words
from terrarium_worlds.office.families.firm import Firm

CHANNELS = ("general", "sales", "support")
TAKEN_BACK, RESTORED, MISPLACED, ATTACHED = 0.14, 0.35, 0.16, 0.1
"""The chances for any message, one that was taken back, one that was noted down, and an email."""

_STEMS = ("Ash", "Brad", "Chel", "Dun", "Hal", "Kings", "Lang", "Mel", "Nor", "Stan", "Wel", "Win")
_ENDINGS = ("ford", "ton", "bury", "wick", "field", "by")
_JOBS = ("teacher", "nurse", "surveyor", "welder", "librarian", "chemist", "baker")
_SUBJECTS = ("A few things", "Hello again", "Catching up", "News", "Before I forget", "This week")
_GROWERS_TALK = (
    "We sent {n} heaters back to another supplier last month, which took some doing.",
    "The seed merchant has billed us twice again, and we are contesting it with them.",
    "We have cancelled our compost order, as the last load was full of stones.",
    "A neighbour has {n} of your sensors still in their boxes, and no idea what they are for.",
    "We have {n} new starters, so please forgive us if things are slow.",
    "The boiler died overnight, and we lost {n} trays of young plants.",
    "Our accountant wants everything on paper, which is why the office looks as it does.",
    "We are putting up {n} more tunnels next year, if the council lets us.",
    "The market took {n} pallets fewer than it had promised, and paid late too.",
    "We lent our trailer to the farm next door, and have yet to see it again.",
    "Our open day was moved twice, and in the end it rained.",
    "Somebody here asked whether the {product} comes in green, and I said that I doubted it.",
    "We had to disregard the forecast altogether last month, and water by eye.",
    "The packing shed has a new roof at last, though it cost half as much again as the quote.",
    "One of the vans failed its test, so we are making do with the other.",
    "Your driver was very patient with our gate last time.",
)
_OTHER_TALK = (
    "The buses here get worse and worse, so I have taken to cycling.",
    "I have only just got through my post, after {n} days of putting it off.",
    "My phone has been dropping calls, so forgive me if I am hard to reach.",
    "I read the piece about the {product} in the trade paper, and liked it.",
    "The builders next door have been at it for {n} weeks now.",
    "A friend of mine had to change all her plans last month, which I should hate.",
    "I was kept on hold by the water company for {n} minutes this morning.",
    "I had the wrong glasses with me all day yesterday.",
)
_NOTES = (
    'Had {who} on the phone just now, who said: "{text}"',
    'Voicemail today from {who}: "{text}"',
    'Spoke to {who} today, and took this down: "{text}"',
    'Passing on what {who} told me today: "{text}"',
)
_TAKINGS_BACK = (
    "Please disregard the message that you had from {us} {when}.",
    "What you heard from {us} {when} was a muddle, so treat it as never said.",
    "The message from {us} {when} should not have gone out, and is withdrawn.",
)
_RESTORINGS = (
    "The message that you had from {us} {when} was right after all, and stands.",
    "It was a mistake to take back what you heard from {us} {when}. Do go by it.",
)
_CORRECTIONS = (
    "I mixed up my notes. The message that I put down to {wrong} {when} was from {right}.",
    "It was {right} that I heard from {when}, and not {wrong} as I wrote then. Sorry.",
)
_SWAPS = (
    "{} and {} have each taken the other's job as foreman, from today. The CRM is behind on this.",
    "Trade gossip, but true: as of today, the foremen {} and {} have swapped employers.",
)


class _Foremen(NamedTuple):
    """A customer's foreman before and after the day of a change."""

    before: str
    after: str
    changed: int


class Messages:
    """Nobody sends two messages in a day, so a sender and a day always mean one message."""

    def __init__(
        self,
        firm: Firm,
        people: Sequence[Row],
        since: int,
        owner: str = "",
        named: Sequence[Row] = (),
    ) -> None:
        """``people`` send messages from the day ``since``, and may speak of those ``named``."""
        self._firm, self._people, self._since, self._owner = firm, people, since, owner
        self._taken: set[tuple[str, int]] = set()
        everyone = [*people, *named]
        self._names: dict[str, list[str]] = {
            each["email"]: [each.get("company") or each["name"]] for each in everyone
        }
        self._foremen: dict[str, _Foremen] = {}
        towns = ["".join(each) for each in firm.shuffled(list(product(_STEMS, _ENDINGS)))]
        # Towns and trades are shared, so it takes both to tell one person from the rest.
        towns = towns[: math.ceil(len(everyone) / 4)]
        self._places = firm.shuffled(list(product(towns, range(len(_JOBS)))))
        firm.tables["chat_channels"] += [{"name": name} for name in CHANNELS]
        customers = [each for each in everyone if "note" in each]
        for customer in customers:
            self._describe(customer)
        movers = firm.rng.sample(customers, len(customers) // 6 * 2)
        for one, two in zip(movers[::2], movers[1::2], strict=True):
            self._swap_foremen(one, two)

    def _describe(self, customer: Row) -> None:
        (town, trade), foreman = self._places.pop(), self._firm.name()
        crop = words()["crops"][trade]
        customer["note"] = f"Grows {crop} in {town}. Foreman: {foreman}. {customer['note']}".strip()
        self._names[customer["email"]].append(f"the grower of {crop} in {town}")
        self._foremen[customer["email"]] = _Foremen(foreman, foreman, 0)

    def _swap_foremen(self, one: Row, two: Row) -> None:
        firm = self._firm
        day = firm.one(*firm.open_days(self._since, self._since // 3))
        first, second = (self._foremen[each["email"]].before for each in (one, two))
        self._foremen[one["email"]] = _Foremen(first, second, day)
        self._foremen[two["email"]] = _Foremen(second, first, day)
        text = firm.one(*_SWAPS).format(first, second)
        self._note(firm.one(*firm.colleagues), text, day, self._owner)

    def introduction(self, person: Row) -> str:
        """What someone with no CRM record says of themselves, and may then be named by."""
        town, trade = self._places.pop()
        self._names[person["email"]].append(f"the {_JOBS[trade]} from {town}")
        return f"I am a {_JOBS[trade]} from {town}."

    def name(self, person: Row, day: int | None = None) -> str:
        """A way to name this person that fits nobody else. A foreman's name holds only on a day."""
        names, foremen = self._names[person["email"]], self._foremen.get(person["email"])
        if foremen and day is not None and day != foremen.changed:
            names = [*names, foremen.before if day < foremen.changed else foremen.after]
        return self._firm.rng.choice(names)

    def days(self, person: Row, count: int, first: int | None = None, last: int = -1) -> list[int]:
        """Set aside days for this person's messages, in order. Fewer than that may be free."""
        every = self._firm.open_days(self._since if first is None else first, last)
        free = [day for day in every if (person["email"], day) not in self._taken]
        days = sorted(self._firm.rng.sample(free, min(count, len(free))))
        self._taken.update((person["email"], day) for day in days)
        return days

    def tell(self, person: Row, text: str, day: int, owner: str = "") -> bool:
        """Record a message on a day that was set aside, and say whether it stands."""
        firm, owner = self._firm, owner or self._owner
        self._send(person, text, day, owner, may_stray=True)
        stands, said = True, day
        for chance, forms in ((TAKEN_BACK, _TAKINGS_BACK), (RESTORED, _RESTORINGS)):
            if not (firm.chance(chance) and (later := self.days(person, 1, said + 1))):
                break
            stands, said = not stands, later[0]
            blanks = {"us": "us" if "note" in person else "me", "when": firm.when(day, said)}
            self._send(person, firm.one(*forms).format(**blanks), said, owner)
        return stands

    def small_talk(self) -> None:
        """Add messages that have no bearing on the job, from the same people on the same days."""
        for _ in range(self._firm.count(14)):
            person = self._firm.one(*self._people)
            for day in self.days(person, 1):
                self.tell(person, "", day)

    def _send(self, person: Row, fact: str, day: int, owner: str, may_stray: bool = False) -> None:
        firm = self._firm
        talk = firm.rng.sample(_GROWERS_TALK if "note" in person else _OTHER_TALK, 2)
        sentences = [firm.filled([each]) for each in talk[: firm.one(1, 2, 2)]]
        text = " ".join(filter(None, firm.shuffled([*sentences, fact])))
        if firm.chance(0.4):
            self._email(person, text, day, owner)
            return
        clerk, other = firm.one(*firm.colleagues), firm.one(*self._people)
        afterwards = firm.open_days(day + 1, -1) if may_stray and firm.chance(MISPLACED) else []
        strays = afterwards and self.days(other, 1, day, day)
        named = self.name(other if strays else person, day)
        self._note(clerk, firm.one(*_NOTES).format(who=named, text=text), day, owner)
        if strays:
            later = firm.one(*afterwards)
            blanks = {"wrong": self.name(other), "right": self.name(person)}
            text = firm.one(*_CORRECTIONS).format(**blanks, when=firm.when(day, later))
            self._note(clerk, text, later, owner)

    def _email(self, person: Row, text: str, day: int, owner: str) -> None:
        firm, path = self._firm, ""
        if firm.chance(ATTACHED):
            path = firm.file(f"attachments/{firm.number()}.txt", text, owner)
            text = f"{firm.filled(_OTHER_TALK)} The rest is in the attached note."
        firm.mail(person, firm.one(*_SUBJECTS), text, day, owner)["attachments"] = path

    def _note(self, clerk: Row, text: str, day: int, owner: str) -> None:
        firm = self._firm
        if firm.chance(0.65):
            firm.chat(firm.one(*CHANNELS), clerk, text, day)
        else:
            start = firm.rng.randrange(9 * 60, 17 * 60, 10)
            times = firm.time(day, start), firm.time(day, start + 10)
            firm.event(f"Desk duty: {clerk['name']}", *times, description=text, owner=owner)
