"""Pieces of settings and instance files that several worlds have."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Annotated, Any, ClassVar, Self
from unicodedata import normalize

import msgspec
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from terrarium_core.config.documents import Document
from terrarium_core.config.schema import MAX_AGENTS
from terrarium_core.config.section import Section, checked
from terrarium_core.errors import KeyPath, SettingError, unknown
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Draw, World

MAX_NAME_CHARS = 80

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARS)
]
Word = Annotated[Name, AfterValidator(lambda word: normalize("NFKC", word).lower())]
"""A tag or a colour. None is declared, so another case or accent form would quietly match none."""

Amount = Annotated[float, Field(ge=0, le=1e6)]


class Instance(Section):
    """The base of every instance file."""

    agents: list[Name] = Field(min_length=1, max_length=MAX_AGENTS)

    @model_validator(mode="after")
    def _agents_differ(self) -> Self:
        require_distinct(self.agents, "agents")
        return self


class InstanceWorld(World):
    """A world whose first state is an instance, drawn at random or read from a file."""

    instance_type: ClassVar[type[Instance]]

    @staticmethod
    def generate(settings: Any, draw: Draw) -> dict[str, Any]:
        """A random instance, in the shape of an instance file."""
        raise NotImplementedError

    def store(self, db: Tables, instance: Any) -> None:
        """Fill the empty tables."""
        raise NotImplementedError

    def populate(self, db: Tables, draw: Draw) -> list[str]:
        return self.load_instance(db, Document(self.name, self.generate(self.settings, draw)))

    def load_instance(self, db: Tables, instance: Document) -> list[str]:
        found = checked(self.instance_type, instance.data, instance.describe)
        self.store(db, found)
        return found.agents


def require_distinct(names: Iterable[str], *at: str | int) -> None:
    """Refuse a name that appears twice in any letter case, since tools accept any."""
    met: set[str] = set()
    for place, name in enumerate(names):
        if name.lower() in met:
            raise SettingError((*at, place), f"{name!r} appears twice; keep one")
        met.add(name.lower())


def require_known(noun: str, names: Iterable[str], known: Collection[str], at: KeyPath) -> None:
    for name in names:
        if name not in known:
            raise SettingError(at, unknown(noun, name, known))


def require_entries(entries: Collection[str], owners: list[str], noun: str, at: str) -> None:
    """Check that the mapping under ``at`` has one entry for each owner, and no other."""
    known = dict.fromkeys(owners)
    for name in entries:
        require_known(noun, [name], known, (at, name))
    if missing := [owner for owner in owners if owner not in entries]:
        raise SettingError((at,), f"has no entry for {missing[0]!r}")


def agents_in_order(db: Tables) -> list[str]:
    """The agents in the order that graphs are laid over, which an instance file must keep."""
    return [row["agent"] for row in db.query("SELECT agent FROM agents ORDER BY place")]


def as_json(value: object) -> str:
    """A list or mapping, for a column of text."""
    return msgspec.json.encode(value, order="sorted").decode()
