"""State in Python objects comes back as it was, and changes only the rows that it should."""

import copy
import enum
import random
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal

import pytest
from pydantic import BaseModel, model_validator

from terrarium_core import Objects
from terrarium_core.errors import RunError
from terrarium_core.log.tables import Tables


class Mood(enum.Enum):
    CALM = "calm"
    CROSS = "cross"


@dataclass(frozen=True)
class Order:
    id: int
    total: Decimal
    paid: bool = False


@dataclass
class Note:
    text: str
    mood: Mood | None = None
    replies: list["Note"] = field(default_factory=list)
    about: Order | str = ""


class Diary(BaseModel):
    days: dict[date, list[Note]] = {}
    opened: datetime = datetime(2030, 1, 2, 3, 4, 5, 6, UTC)
    kind: Literal["desk", "pocket"] = "desk"

    @model_validator(mode="after")
    def _starts_empty(self):
        self.days = {}
        return self


@dataclass
class Shop:
    orders: list[Order] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    stock: dict[int, float] = field(default_factory=dict)
    diary: Diary = field(default_factory=Diary)
    seen: set[tuple[int, str]] = field(default_factory=set)
    other: Any = None


OBJECTS = Objects(Shop)


def holding(state, objects=OBJECTS):
    objects.save(db := Tables.create(objects.schema), state)
    return db


def changes_of(db, edit):
    with db.transaction() as effects, OBJECTS.editing(db) as shop:
        edit(shop)
    kinds = {(True, True): "changed", (False, True): "added", (True, False): "removed"}
    return [(c.table, *c.key, kinds[bool(c.before), bool(c.after)]) for c in effects.changes]


def test_any_series_of_edits_comes_back_exactly():
    rng, shop = random.Random(1), Shop()
    db = holding(shop)

    def edit(shop, rng):
        n = rng.randrange(5)
        order = Order(n, Decimal("1.50"))
        note = Note(str(n), rng.choice([*Mood, None]), [Note("é")], rng.choice([order, "7"]))
        items, item = rng.choice([(shop.orders, order), (shop.notes, note), (shop.tags, str(n))])
        rng.choice(
            [
                lambda: items.insert(rng.randint(0, len(items)), item),
                lambda: items.insert(min(1, len(items)), item),
                lambda: items and items.pop(rng.randrange(len(items))),
                lambda: rng.shuffle(items),
                lambda: shop.stock.pop(n, None) or shop.stock.update({n: n / 3}),
                lambda: shop.diary.days.setdefault(date(2030, 1, 5 - n), []).append(note),
                lambda: shop.seen.add((n, "x")),
                lambda: setattr(shop, "other", rng.choice([None, "1", 1, {"a": [0.5]}])),
            ]
        )()

    for _ in range(300):
        edit(shop, copy.copy(rng))
        changes_of(db, lambda loaded: edit(loaded, rng))
        again = OBJECTS.load(db)
        assert (again, list(again.stock), list(again.diary.days)) == (
            shop,
            list(shop.stock),
            list(shop.diary.days),
        )


def test_an_edit_touches_only_its_own_rows():
    orders = [Order(n, Decimal(n)) for n in (10, 20, 30)]
    db = holding(Shop(orders, [Note("a"), Note("b")], ["x", "y"]))

    def pay_and_remove(shop):
        shop.orders = [shop.orders[0], replace(shop.orders[2], paid=True)]

    assert changes_of(db, lambda shop: None) == []
    assert changes_of(db, pay_and_remove) == [("orders", 2, "removed"), ("orders", 3, "changed")]
    assert changes_of(db, lambda shop: shop.tags.insert(0, "w")) == [("tags", 3, "added")]
    assert changes_of(db, lambda shop: shop.tags.insert(2, "z")) == [("tags", 4, "added")]
    assert changes_of(db, lambda s: setattr(s.notes[1], "text", "c")) == [("notes", 2, "changed")]
    assert db.query("SELECT id, total, paid FROM orders")[1] == {"id": 30, "total": 30, "paid": 1}


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda shop: setattr(shop, "other", date(2030, 1, 1)), r"state\.other holds a date"),
        (lambda shop: setattr(shop, "till", 5), r"Shop\.till is not a declared field"),
        (lambda shop: shop.tags.append(5), r"tags\.value holds a int"),
        (lambda shop: shop.notes.append("text"), "notes.value holds a str"),
        (lambda shop: setattr(shop, "other", object()), "cannot be kept"),
    ],
)
def test_what_would_not_come_back_is_an_error(edit, said):
    with pytest.raises(RunError, match=said):
        changes_of(holding(Shop()), edit)


def test_a_plain_class_needs_only_annotations():
    class Till:
        coins: dict[str, int]
        client: object

        def __init__(self, euros):
            self.coins, self.client = {"euro": euros}, object()

    objects = Objects(Till, skip=["client"])
    till = objects.load(holding(Till(3), objects))
    assert (type(till), vars(till)) == (Till, {"coins": {"euro": 3}, "client": None})
