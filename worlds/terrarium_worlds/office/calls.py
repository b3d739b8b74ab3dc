"""A call to one of the office's apps: who makes it, what they may see, and how lists are paged."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

from terrarium_core.errors import ToolError
from terrarium_core.log.events import Row
from terrarium_core.world.tools import Call
from terrarium_worlds.office import clock
from terrarium_worlds.office.fields import MAX_PAGE, split
from terrarium_worlds.office.where import Where, among

DOMAIN = "terrarium.local"
MAX_PEOPLE = 100
CANDIDATES_SHOWN = 8
_ADDRESS = re.compile(r'(?<![^\s<>()\[\]"])[^\s<>()\[\]"@]+@[^\s<>()\[\]"]+')


@dataclass
class AppCall(Call):
    """A call, made by someone who plays these ``parts`` in an office of these ``colleagues``."""

    parts: Sequence[str] = ()
    colleagues: Sequence[str] = ()
    longest_page: int = MAX_PAGE

    @cached_property
    def now(self) -> str:
        return clock.now(self.db, self.number)

    @cached_property
    def directory(self) -> dict[str, str]:
        """The address of everyone who works here, by name."""
        given = dict.fromkeys(self.colleagues, "")
        spelled = {name.lower(): name for name in self.colleagues}
        for name, email in self.db.connection.execute("SELECT name, email FROM staff"):
            given[spelled.get(name.lower(), name)] = email
        return {n: email or f"{n.lower().replace(' ', '.')}@{DOMAIN}" for n, email in given.items()}

    @property
    def address(self) -> str:
        return self.directory[self.agent]

    @cached_property
    def aliases(self) -> list[str]:
        """Every name and address that means the caller."""
        return [*self.parts, *(self.directory[part] for part in self.parts)]

    @property
    def owned(self) -> Where:
        """Rows of the caller's, or of nobody's, which everyone shares."""
        return among("trim(owner)", ["", *self.aliases])

    def colleague(self, person: str) -> str | None:
        """The name of whoever here has this name or address."""
        wanted = person.strip().removeprefix("@").casefold()
        names = self.directory.items()
        return next((n for n, email in names if wanted in (n.casefold(), email.casefold())), None)

    def addresses(self, people: str) -> list[str]:
        if len(given := split(people)) > MAX_PEOPLE:
            raise ToolError(f"name at most {MAX_PEOPLE} people at once", "too_long")
        found = list(map(self._address_of, given))
        # In Lane, Kit <kit@shop.test> with no quotes, the surname is not a person of its own.
        kept = [
            address
            for address, following in zip_longest(found, given[1:], fillvalue="")
            if "@" in address or not re.fullmatch(r"[^<>\"]+<[^<>]+>", following)
        ]
        return list(dict.fromkeys(kept))

    def _address_of(self, person: str) -> str:
        """A person's address. A name will do, so long as only one person has it."""
        if bracketed := re.fullmatch(r'(?:"[^"]*"|[^<>"])*<([^<>]+)>', person):
            return bracketed[1].strip()
        person = person.strip("\"' ").removeprefix("mailto:") or person
        if "@" in person[1:]:
            if len(inside := _ADDRESS.findall(person)) > 1:
                raise ToolError(
                    f"put commas between the addresses in {person[:80]!r}", "invalid_arguments"
                )
            return inside[0] if inside else person
        if name := self.colleague(person):
            return self.directory[name]
        words = person.replace(",", " ").split() or [person]
        wanted = set(map(str.casefold, words))
        where = self.mentions(max(words, key=len), "name")
        contacts = self.db.query(f"SELECT * FROM crm_contacts WHERE {where.sql}", where.values)
        people = [*self.directory.items(), *((row["name"], row["email"]) for row in contacts)]
        hits = {email: name for name, email in people if wanted <= set(name.casefold().split())}
        if len(hits) > 1:
            shown = [f"{name} <{email}>" for email, name in hits.items()][:CANDIDATES_SHOWN]
            raise ToolError(
                f"{person!r} could be {len(hits)} people: {', '.join(shown)}; give an address",
                "ambiguous",
            )
        return next(iter(hits), "") or " ".join(words)

    def mentions(self, query: str, *columns: str) -> Where:
        """Rows with the query in any of the columns. ``%`` and ``_`` are plain text."""
        if query.isascii() and query.isprintable():
            test, value = "{} LIKE ? ESCAPE '\\'", "%" + re.sub(r"[\\%_]", r"\\\g<0>", query) + "%"
        else:  # LIKE is fast, but it folds only ASCII letters.
            self.db.connection.create_function("mentions", 2, _mentions, deterministic=True)
            test, value = "mentions({}, ?)", query.casefold()
        return Where(" OR ".join(map(test.format, columns)), (value,) * len(columns))

    def page(
        self, table: str, where: Where, limit: int, offset: int, order: str | None = None
    ) -> list[Row]:
        """One page of rows. If more follow, the last row says where they start."""
        limit = min(limit, self.longest_page)
        rows = self.db.rows(table, *where, order=order, limit=limit, offset=min(offset, 2**40))
        beyond = f"SELECT 1 FROM {table} WHERE {where.sql} LIMIT 1 OFFSET {offset + limit}"
        if len(rows) == limit and self.db.value(beyond, where.values):
            rows[-1]["next_offset"] = offset + limit
        return rows

    def one(self, table: str, key: Any, noun: str, allowed: Where | None = None) -> Row:
        """A row that exists, and that the caller may use. It is not logged as read."""
        if (row := self.db.peek(table, key)) is None:
            raise ToolError(f"there is no {noun} {key!r}", "not_found")
        if allowed is not None and not self.satisfies(table, key, allowed):
            raise ToolError(f"you do not have permission for {noun} {key!r}", "forbidden")
        return row

    def read(self, table: str, key: Any, noun: str, allowed: Where | None = None) -> Row:
        self.one(table, key, noun, allowed)
        return self.db.get(table, key) or {}

    def satisfies(self, table: str, key: Any, where: Where) -> bool:
        where = Where(self.db.layout(table).key_match, (key,)) & where
        return bool(self.db.value(f"SELECT 1 FROM {table} WHERE {where.sql}", where.values))


def _mentions(text: str, folded_query: str) -> bool:
    return folded_query in text.casefold()


def only(rows: Iterable[Row], *columns: str) -> list[Row]:
    kept = (*columns, "next_offset")
    return [{column: row[column] for column in kept if column in row} for row in rows]
