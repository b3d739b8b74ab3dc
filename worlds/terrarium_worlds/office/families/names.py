"""The names by which colleagues know each caller, and the words that find them all.

Some names come from the CRM. Others turn up in a record that an earlier name finds, such as a
mobile number under an email. So a person's records are a trail, which takes no luck to follow.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from terrarium_core.log.events import Row
from terrarium_worlds.office.company import words
from terrarium_worlds.office.families.firm import EARLIEST_DAY, Firm

MOST_NEW_NAMES = 2
"""That turn up for one person."""

SELDOM, USUAL, NEW = 1, 4, 6
"""How often a name is used. One that has just turned up is the one that colleagues have to hand."""

_TOWN_STEMS = "Ash Brad Chel Dun Hal Kings Lang Mel Nor Stan Wel Win Amber Cran Hex Ox Sand Tad"
_TOWN_ENDINGS = "ford ton bury wick field by mouth stead minster bridge"
_JOBS = ("teacher", "nurse", "surveyor", "welder", "librarian", "chemist", "baker")
_ACCOUNTS = ("customer {}", "CRM contact {}", "account no. {}")


@dataclass(frozen=True)
class Name:
    kind: str
    word: str
    """The one word or number that all of its forms have."""

    forms: tuple[str, ...]
    use: int = USUAL
    first: int = EARLIEST_DAY
    last: int = 0


def _personal(name: str) -> list[Name]:
    given, surname = name.split()
    return [Name("short", surname, (form,), SELDOM) for form in (name, f"{given[0]}. {surname}")]


class Names:
    """A name that would fit two people is never used."""

    def __init__(self, firm: Firm, people: Sequence[Row]) -> None:
        self._firm = firm
        self._of: dict[str, list[Name]] = {}
        self.phones: dict[int, str] = {}
        """The digits of the number in each customer's note, by their id."""
        self.introductions: dict[str, str] = {}
        """What each person with no CRM record says of themselves, by their address."""
        self._detours: dict[str, list[Name]] = defaultdict(list)
        stems, endings = _TOWN_STEMS.split(), _TOWN_ENDINGS.split()
        towns = ["".join(each) for each in firm.shuffled(list(product(stems, endings)))]
        # Towns and trades are shared, so it takes both to tell one person from the rest.
        towns = towns[: math.ceil(len(people) / 3)]
        self._places = firm.shuffled(list(product(towns, range(len(_JOBS)))))
        for person in people:
            describe = self._described if "note" in person else self._introduced
            self._of[person["email"]] = describe(person)
        uses = Counter(f for names in self._of.values() for each in names for f in set(each.forms))
        for names in self._of.values():
            shared = [any(uses[form] > 1 for form in each.forms) for each in names]
            names[:] = [replace(n, use=0) if s else n for n, s in zip(names, shared, strict=True)]

    def _described(self, customer: Row) -> list[Name]:
        (town, trade), foreman, phone = self._places.pop(), self.new("person"), self.new("phone")
        crop, number = words()["crops"][trade], str(customer["id"])
        self.phones[customer["id"]] = phone.forms[-1]
        details = f"Foreman: {foreman.forms[0]}. Tel. {self._firm.one(*phone.forms)}."
        customer["note"] = f"Grows {crop} in {town}. {details} {customer['note']}".strip()
        stem, domain = customer["company"].split()[0], customer["email"].partition("@")[2]
        places = (f"the grower of {crop} in {town}", f"the {town} people who grow {crop}")
        return [
            Name("own", stem, (customer["company"],)),
            Name("place", town, places),
            foreman,
            phone,
            Name("short", stem, (f"{stem} (the {crop} people)", f"{stem}'s {crop} site"), SELDOM),
            Name("short", stem, (f"someone at {domain}",), SELDOM),
            *_personal(customer["name"]),
            Name("number", number, tuple(each.format(number) for each in _ACCOUNTS), SELDOM),
        ]

    def _introduced(self, person: Row) -> list[Name]:
        firm, (town, trade), phone = self._firm, self._places.pop(), self.new("phone")
        job, number = _JOBS[trade], str(firm.number())
        self.introductions[person["email"]] = (
            f"I am a {job} from {town}, on {firm.one(*phone.forms)} (your ref. {number})."
        )
        return [
            Name("place", town, (f"the {job} from {town}", f"our {town} {job}")),
            phone,
            *_personal(person["name"]),
            Name("number", number, (f"applicant {number}",), SELDOM),
        ]

    def new(self, kind: str) -> Name:
        firm = self._firm
        if kind == "case":
            number = str(firm.number())
            return Name(kind, number, (f"the caller in case {number}",))
        if kind == "phone":
            digits = firm.phone()
            return Name(kind, digits[-4:], firm.phone_forms(digits))
        given, surname = firm.one(*words()["first_names"]), firm.rare_surname()
        full = f"{given} {surname}"
        return Name(kind, surname, (full, full, full, f"{given[0]}. {surname}"))

    def learn(self, person: Row, kinds: Sequence[str], day: int) -> Name | None:
        """A further name for this person, which the caller must put in a record of this day."""
        names = self._of[person["email"]]
        if sum(each.use == NEW for each in names) >= MOST_NEW_NAMES:
            return None
        names.append(replace(self.new(self._firm.one(*kinds)), use=NEW, first=day + 1))
        return names[-1]

    def swap_foremen(self, one: Row, two: Row, day: int) -> tuple[Name, Name]:
        lists = self._of[one["email"]], self._of[two["email"]]
        first, second = (next(each for each in names if each.kind == "person") for names in lists)
        for names, old, new in zip(lists, (first, second), (second, first), strict=True):
            names[names.index(old)] = replace(old, last=day - 1)
            names.append(replace(new, first=day + 1))
        return first, second

    def on(self, person: Row, day: int, least_use: int = SELDOM) -> Name:
        """A name that fits this person, and nobody else, on a day."""
        every = self._of[person["email"]]
        names = [n for n in every if n.first <= day <= n.last and n.use >= least_use]
        return self._firm.rng.choices(names, [each.use for each in names])[0]

    def on_file(self, person: Row) -> str:
        """A name from which one search of the CRM leads to this person."""
        names = (each for each in self._of[person["email"]] if each.kind in ("own", "place"))
        return str(self._firm.one(*(form for each in names for form in each.forms)))

    def detour(self, person: Row, name: Name) -> None:
        """One of this person's messages was noted under somebody else's name."""
        self._detours[person["email"]].append(name)

    def words(self, person: Row) -> list[str]:
        """What to search for, in an order in which earlier results give every later word."""
        names = [*self._of[person["email"]], *self._detours[person["email"]]]
        return list(dict.fromkeys(each.word for each in names))
