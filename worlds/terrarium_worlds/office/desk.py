"""What every app knows of its caller: who they are, what they may see, and how lists are paged."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from terrarium_core.errors import ToolError
from terrarium_core.log.events import Row
from terrarium_core.world.tools import Call
from terrarium_worlds.office import clock

DOMAIN = "terrarium.local"
PAGE = 20
MAX_PAGE = 100
MAX_PEOPLE = 100
CANDIDATES_SHOWN = 8


def joined(value: Any) -> Any:
    """Lists of people or paths are kept as comma-separated text."""
    is_list = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return ", ".join(value) if is_list else value


def split(text: str) -> list[str]:
    return [part for part in map(str.strip, re.split("[,;]", text)) if part]


def _at_most(characters: int) -> AfterValidator:
    """Unlike ``max_length``, this stays out of the schemas that every prompt carries."""

    def check(text: str) -> str:
        if len(text) > characters:
            raise ValueError(f"may have at most {characters:,} characters")
        return text

    return AfterValidator(check)


Line = Annotated[str, _at_most(1000)]
Text = Annotated[str, _at_most(100_000)]
Several = Annotated[str, _at_most(10_000), BeforeValidator(joined)]
People = Annotated[Several, "Addresses or names, separated by commas."]
Query = Annotated[Line, "One word or exact phrase, in any letter case. Empty matches everything."]
Limit = Annotated[int, Field(ge=1), "Rows in a page, at most 100."]
Offset = Annotated[int, Field(ge=0), "Rows to skip. If more follow, a page ends with next_offset."]


class Where(NamedTuple):
    """A SQL condition with its values. ``&``, ``|`` and ``~`` combine them."""

    sql: str = "1"
    values: tuple[Any, ...] = ()

    def __and__(self, other: Where) -> Where:
        return Where(f"({self.sql}) AND ({other.sql})", self.values + other.values)

    def __or__(self, other: Where) -> Where:
        return Where(f"({self.sql}) OR ({other.sql})", self.values + other.values)

    def __invert__(self) -> Where:
        return Where(f"NOT ({self.sql})", self.values)


def equal(column: str, value: Any) -> Where:
    """No value is no condition."""
    return Where() if value in (None, "") else Where(f"{column} = ? COLLATE NOCASE", (value,))


def among(column: str, values: Sequence[str]) -> Where:
    return Where(f"{column} COLLATE NOCASE IN ({', '.join('?' * len(values))})", tuple(values))


def listing(column: str, names: Sequence[str]) -> Where:
    """Rows whose comma-separated column holds any of the names."""
    items = f"',' || replace(replace(lower({column}), ';', ','), ' ', '') || ','"
    sql = " OR ".join([f"instr({items}, ',' || lower(?) || ',')"] * len(names))
    return Where(sql or "0", tuple(name.replace(" ", "") for name in names))


@dataclass
class Desk(Call):
    """A call, made by someone who holds these ``seats`` in an office of these ``colleagues``."""

    seats: Sequence[str] = ()
    colleagues: Sequence[str] = ()

    @cached_property
    def now(self) -> str:
        return clock.now(self.db, self.number)

    @cached_property
    def directory(self) -> dict[str, str]:
        """The address of everyone who works here, by name."""
        found = {name: f"{name.lower().replace(' ', '.')}@{DOMAIN}" for name in self.colleagues}
        spelled = {name.lower(): name for name in self.colleagues}
        for name, email in self.db.connection.execute("SELECT name, email FROM staff"):
            name = spelled.get(name.lower(), name)
            found[name] = email or f"{name.lower().replace(' ', '.')}@{DOMAIN}"
        return found

    @property
    def address(self) -> str:
        return self.directory[self.agent]

    @cached_property
    def aliases(self) -> list[str]:
        """Every name and address that means the caller."""
        return [*self.seats, *(self.directory[seat] for seat in self.seats)]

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
        return list(dict.fromkeys(map(self._address_of, given)))

    def _address_of(self, person: str) -> str:
        """A name stands for an address, so long as only one person has it."""
        if bracketed := re.search(r"<([^<>]+)>$", person):
            return bracketed[1].strip()
        if "@" in person[1:]:
            return person
        if name := self.colleague(person):
            return self.directory[name]
        wanted = set(person.casefold().split())
        where = self.mentions(max(person.split(), key=len), "name")
        contacts = self.db.query(f"SELECT * FROM crm_contacts WHERE {where.sql}", where.values)
        people = [*self.directory.items(), *((row["name"], row["email"]) for row in contacts)]
        hits = {email: name for name, email in people if wanted <= set(name.casefold().split())}
        if len(hits) > 1:
            shown = [f"{name} <{email}>" for email, name in hits.items()][:CANDIDATES_SHOWN]
            raise ToolError(
                f"{person!r} could be {len(hits)} people: {', '.join(shown)}; give an address",
                "ambiguous",
            )
        return next(iter(hits), "") or person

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
        limit = min(limit, MAX_PAGE)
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


def extended(listed: str, more: Iterable[str]) -> str:
    """A comma-separated list with more items, none of them twice."""
    items: dict[str, str] = {}
    for item in (*split(listed), *more):
        items.setdefault(item.casefold(), item)
    return ", ".join(items.values())
