"""What a user's own schemas, of tables and of tools, mean for criteria and for the log."""

from pathlib import Path

import pytest

from tasks.shop import CANCEL, CANCELLED, FILES, database, set_up, task
from terrarium_core.errors import InputError
from terrarium_tui import api

SQL = FILES["shop.sql"]
ROWS = """
    @tool()
    def add(self, call: Call, table: str, row: dict[str, str | int]):
        return call.db.insert(table, row)

    @tool()
    def edit(self, call: Call, table: str, id: int, row: dict[str, str | int]):
        return call.db.update(table, id, row)

    @tool()
    def drop(self, call: Call, table: str, id: int):
        call.db.delete(table, id)
"""


def step(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def add(table="tags", **row):
    return step("add", table=table, row=row)


def shop_with(sql):
    set_up(ROWS)
    database(SQL + sql)


def verdicts(config, plan):
    return [each.verdict for each in api.episode(config, plan).summary.criteria]


# Nested arguments.

NESTED = """
from typing import Literal
from pydantic import BaseModel
from terrarium_core import Call, World, tool

class Line(BaseModel):
    sku: str
    count: int = 1

class Address(BaseModel):
    city: str
    speed: Literal["usual", "express"] = "usual"

class Shop(World):
    name = "shop"

    @tool()
    def order(self, call: Call, lines: list[Line], to: Address | None = None): ...
"""
LINES = [{"sku": "lamp", "count": 2}, {"sku": "desk", "count": 9}]


def ordering(arguments, **keys):
    set_up()
    Path("shop.py").write_text(NESTED)
    return task({"family": "trajectory", "tool": "order", "arguments": arguments, **keys})


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ({"to.city": "York"}, "PASS"),
        ({"To.City": {"contains": "leeds"}}, "FAIL"),
        ({"to": {"eq": {"city": "York", "speed": "express"}}}, "PASS"),
        ({"lines": {"eq": [{"sku": "lamp", "count": "2"}, LINES[1]]}}, "PASS"),
        ({"lines.sku": "desk"}, "PASS"),
        ({"lines.count": {"gt": 9}}, "FAIL"),
        ({"lines.sku": "desk", "lines.count": 9, "to.speed": "express"}, "PASS"),
        ({"lines.sku": "desk", "lines.count": 2}, "FAIL"),
    ],
)
def test_a_condition_reaches_into_nested_arguments(arguments, verdict):
    plan = [step("order", lines=LINES, to={"city": "York", "speed": "express"})]
    assert verdicts(ordering(arguments), plan) == [verdict]
    assert verdicts(ordering(arguments, max_calls=0), plan) != [verdict]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"to.citty": "York"}, "did you mean 'city'"),
        ({"line.sku": "lamp"}, "did you mean 'lines'"),
        ({"to.speed": "expres"}, "did you mean 'express'"),
        ({"lines": {"eq": [{"skew": "lamp"}]}}, "unknown field 'skew'"),
        ({"to": {"city": "York"}}, r"to\.city"),
    ],
)
def test_a_nested_name_or_value_that_no_call_has_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        api.load(ordering(arguments, max_calls=0))


# Constraints.

CHECKED = """CREATE TABLE tags (id INTEGER PRIMARY KEY, low INT, high INT, CHECK (low < high));
    ALTER TABLE tags ADD kind TEXT CHECK (kind IN ('open', 'it''s :)'));
    ALTER TABLE tags ADD name TEXT COLLATE NOCASE CHECK (name IN ('a'));"""


@pytest.mark.parametrize(
    ("where", "refused"),
    [
        ({"kind": "opne"}, True),
        ({"kind": {"not_in": ["open", "shut"]}}, True),
        ({"kind": "it's :)", "low": 5, "high": 1, "name": "A"}, False),
        ({"kind": {"contains": "open"}}, False),
    ],
)
def test_a_value_that_a_check_constraint_forbids_is_refused(where, refused):
    shop_with(CHECKED)
    config = task({"family": "state", "table": "tags", "where": where, "count": 0})
    if refused:
        with pytest.raises(InputError, match="as it has CHECK"):
            api.load(config)
    else:
        assert verdicts(config, []) == ["PASS"]


RENAME = step("edit", table="tags", id=2, row={"name": "a"})


def tags(clause="", key=""):
    shop_with(f"""
        CREATE TABLE tags (id INTEGER PRIMARY KEY {key}, name TEXT UNIQUE {clause});
        INSERT INTO tags (name) VALUES ('a'), ('b');""")


@pytest.mark.parametrize(
    ("clause", "call", "left"),
    [
        ("ON CONFLICT REPLACE", add(name="a"), {2: "b", 3: "a"}),
        ("ON CONFLICT REPLACE", RENAME, {2: "a"}),
        ("ON CONFLICT IGNORE", add(name="a"), {1: "a", 2: "b"}),
        ("ON CONFLICT IGNORE", RENAME, {1: "a", 2: "b"}),
        ("ON CONFLICT ROLLBACK", add(name="a"), {1: "a", 2: "b"}),
    ],
)
def test_a_row_that_gives_way_to_another_is_in_the_log(clause, call, left):
    tags(clause)
    run = api.run(task({"family": "state", "unchanged": "tags"}), plan=[call])
    assert {row["id"]: row["name"] for row in api.state(run)["tags"]} == left
    assert run.verdict == ("FAIL" if "REPLACE" in clause else "PASS")
    assert api.verify(run).reproduced


def test_a_fixture_row_never_replaces_another_in_silence():
    tags("ON CONFLICT REPLACE")
    with pytest.raises(InputError, match="UNIQUE"):
        api.load(task(world={"fixture": "shop.db", "rows": {"tags": [{"name": "a"}]}}))


def test_a_row_with_the_number_of_a_deleted_one_is_new():
    tags()
    new = {"family": "state", "table": "tags", "rows": "new", "where": {"id": 2}}
    one_row = {"family": "state", "allowed_writes": [{"table": "tags", "max_rows": 1}]}
    plan = [step("drop", table="tags", id=2), add(name="c")]
    assert verdicts(task(new, one_row), plan) == ["PASS", "FAIL"]


def test_autoincrement_goes_on_from_the_apps_own_counter_in_a_fork_too():
    shop_with("""CREATE TABLE tags (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
        INSERT INTO tags VALUES (1, 'a'), (7, 'b'); DELETE FROM tags WHERE id = 7;""")
    plan = [add(name="c"), step("drop", table="tags", id=8), add(name="d")]
    run = api.run(task(), plan=plan)
    last = api.events(run, kinds=["tool_call"])[-1]["seq"]
    for each in (run, api.fork(run, last)):
        assert [row["id"] for row in api.state(each)["tags"]] == [1, 9]


def test_trying_a_call_for_a_cheat_uses_up_no_number():
    shop_with("CREATE TABLE tags (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);")
    oracle = [add(name="a"), step("edit", table="tags", id=1, row={"name": "b"})]
    found = api.validate(task({"family": "state", "table": "tags"}, oracle=oracle)).task
    assert "skip:2" in [cheat.name for cheat in found.passing_cheats]
    assert any("crashes if the oracle leaves out add" in note for note in found.notes)


@pytest.mark.parametrize(
    ("default", "value"),
    [
        ("CURRENT_TIME", "09:00:00"),
        ("(datetime('now', 'localtime'))", "2026-07-24 09:00:00"),
        ("(datetime('now', '+1 day'))", "2026-07-25 09:00:00"),
        ("(datetime(CURRENT_TIMESTAMP))", "2026-07-24 09:00:00"),
        ("(date())", "2026-07-24"),
        ("(strftime('%s'))", "1784883600"),
        ("(STRFTIME('%Y', 'NOW'))", "2026"),
        ("'see date() and date(''now'')'", "see date() and date('now')"),
        ("(hex(randomblob(4)))", None),
        ("('at ' || CURRENT_TIMESTAMP)", None),
    ],
)
def test_a_default_never_reads_the_real_clock(default, value):
    shop_with(f"CREATE TABLE tags (id INTEGER PRIMARY KEY, at TEXT DEFAULT {default});")
    if value is None:
        with pytest.raises(InputError, match=r"tags\.at has the default"):
            api.load(task())
    else:
        assert api.episode(task(), [add(id=1)]).tables.peek("tags", 1)["at"] == value


# Decimals in objects.

PURSE = """
from dataclasses import dataclass
from decimal import Decimal
from terrarium_core import Call, Objects, World, tool

@dataclass
class Account:
    id: int
    balance: Decimal

@dataclass
class Bank:
    accounts: list[Account]

class Shop(World):
    name = "shop"
    objects = Objects(Bank)
    schema = objects.schema

    def populate(self, db, draw):
        self.objects.save(db, Bank([Account(1, Decimal("9.00")), Account(2, Decimal("0.10"))]))
        return draw.agents

    @tool()
    def pay(self, call: Call, amount: Decimal):
        with self.objects.editing(call.db) as bank:
            bank.accounts[0].balance += amount
        return self.objects.load(call.db).accounts[0].balance
"""


def test_a_decimal_is_a_number_to_criteria_and_keeps_its_digits():
    Path("shop.py").write_text(PURSE)
    config = task(
        {"family": "state", "table": "accounts", "where": {"balance": 10.5}},
        {"family": "state", "table": "accounts", "where": {"balance": "10.50"}},
        {"family": "state", "sql": "SELECT id FROM accounts WHERE balance > 9.5", "expect": 1},
        {"family": "state", "allowed_writes": [{"table": "accounts", "columns": "balance"}]},
        world={},
    )
    long = "0.000000000000000000001"
    run = api.run(config, plan=[step("pay", amount=each) for each in (long, f"-{long}", "1.5")])
    results = [event["result"] for event in api.events(run, kinds=["tool_call"])]
    assert (run.verdict, results[0]) == ("PASS", "9.000000000000000000001")
    run = api.run(config, plan=[step("pay", amount="1.5")])
    assert api.events(run, kinds=["tool_call"])[0]["result"] == "10.50"


# Tools that no cheat could use.

VAULT = """
    @tool()
    def wipe(self, call: Call, password: str):
        if password != "sesame":
            raise ToolError("wrong password")
        call.db.delete("orders", 103)
"""


def test_a_writing_tool_that_could_not_be_tried_is_a_gap_until_the_task_covers_it():
    set_up(VAULT)
    only = {"family": "state", "allowed_writes": [{"table": "orders", "where": {"id": 102}}]}
    config = task(CANCELLED, only, oracle=[CANCEL])
    assert "no call of wipe" in api.validate(config).task.notes[0]
    assert not api.validate(config, strict=True).valid
    cheats = {"wipes": [CANCEL, step("wipe", password="sesame")]}
    assert api.validate(config | {"cheats": cheats}, strict=True).valid
    never = {"family": "trajectory", "tool": "wipe", "max_calls": 0}
    assert api.validate(task(CANCELLED, only, never, oracle=[CANCEL]), strict=True).valid


def test_a_misuse_of_the_tables_is_reported_at_the_tools_own_line():
    shop_with("")
    plan = [step("edit", table="orders", id=9, row={"item": "rug"})]
    assert "shop.py:" in api.run(task(oracle=plan)).reason
