"""``saw`` is decided by what a result holds, in whatever shape a user's tool gives it."""

import json

import pytest

from tasks.shop import CANCEL, FILES, database, set_up, task
from terrarium_core.grading.sighting import Sighting
from terrarium_core.log.events import ToolCall
from terrarium_core.log.tables import Tables
from terrarium_tui import api

NOTE = "Please leave it with the neighbour at number eleven, who is in all day"
SQL = f"""{FILES["shop.sql"]}
    ALTER TABLE orders ADD note TEXT;
    UPDATE orders SET total = 1180.5, note = '{NOTE}' WHERE id = 104;
    INSERT INTO refunds VALUES (1, 101, 40), (2, 104, 7.5);"""


def each(form):
    return lambda rows: [form(row) for row in rows]


def joined(form, between="\n"):
    return lambda rows: between.join(form.format(**row) for row in rows)


SHOWING = {
    "rows": list,
    "json": json.dumps,
    "repr": str,
    "indented": lambda rows: f"Found:\n{json.dumps(rows, indent=1)}",
    "tuples": each(lambda row: list(row.values())),
    "lines": joined("#{id} {item} ${total:,.2f} ({status})"),
    "one line": joined("#{id} {item} ({status})", ", "),
    "fields": joined("Order {id}\nitem: {item}\nstatus: {status}"),
    "prices": joined("Order {id} costs ${total:,.2f}"),
    "renamed": each(lambda row: {"orderId": row["id"], "state": row["status"].upper()}),
    "formatted": each(lambda row: {"id": f"ORD-{row['id']}", "total": f"${row['total']:,.2f}"}),
    "nested": each(lambda row: {"id": row["id"], "attributes": {"item": row["item"]}}),
    "joined": each(lambda row: row | {"name": "Kit"}),
    "by key": lambda rows: {str(row["id"]): {"item": row["item"]} for row in rows},
    "statuses": lambda rows: {str(row["id"]): row["status"] for row in rows},
}
HIDING = {
    "keys": each(lambda row: row["id"]),
    "count": len,
    "summary": lambda rows: f"{len(rows)} orders, in 1 town",
}


def shown(db, result, fetched, table="orders", **arguments):
    reads = {table: [[row["id"]] for row in fetched]}
    sighting = Sighting(db, ToolCall("look", arguments, result=result, reads=reads))
    return [sighting.shows(table, row) for row in db.rows(table)]


@pytest.mark.parametrize("shape", SHOWING | HIDING)
def test_a_row_is_seen_if_the_result_has_it_whatever_the_tool_fetched(shape):
    orders = (db := Tables.create(SQL)).rows("orders")
    for given in (orders[:2], orders[1:2], orders[2:]):
        truth = [row in given and shape in SHOWING for row in orders]
        for fetched in (given, orders, []):
            assert shown(db, (SHOWING | HIDING)[shape](given), fetched) == truth


def test_a_result_with_no_key_counts_only_if_it_can_be_no_other_row():
    orders = (db := Tables.create(SQL)).rows("orders")
    lamp = {"item": "lamp", "status": "open"}
    assert shown(db, lamp, orders) == [False, None, None, False]
    assert shown(db, lamp, orders[2:3]) == [False, False, True, False]
    assert shown(db, lamp | {"address": "1 Mill Road"}, orders) == [False, True, False, False]
    assert shown(db, f"{NOTE[:40]}…", []) == [False, False, False, True]
    assert shown(db, 25, orders[1:2]) == [False, True, False, False]
    assert shown(db, "No kettle was found", orders, item="kettle") == [False] * 4


def test_a_row_that_only_refers_to_another_does_not_show_it():
    db = Tables.create(SQL)
    assert shown(db, "Refund 2 for order 104: $7.50", []) == [False] * 4
    assert shown(db, db.rows("refunds"), []) == [False] * 4
    assert shown(db, db.rows("orders"), [], "customers") == [False, False]
    with_name = db.peek("orders", 103) | {"name": "Kit Long"}
    assert shown(db, with_name, [], "customers") == [False, True]


def test_one_row_is_found_among_thousands_that_are_alike():
    db = Tables.create(SQL)
    lamp = db.peek("orders", 102)
    db.insert_many("orders", [lamp | {"id": 1000 + n} for n in range(2000)])
    others = db.rows("orders", "id != 102")
    for shape in ("rows", "lines", "one line"):
        for rows, truth in ((others, False), ([*others, lamp], True)):
            call = ToolCall("look", {}, result=SHOWING[shape](rows))
            assert Sighting(db, call).shows("orders", lamp) is truth


TOOLS = '''
    @tool(writes=False)
    def search(self, call: Call, address: str, column: str = ""):
        """Filter in Python."""
        found = [row for row in call.db.rows("orders") if address in row["address"]]
        return [{column: row[column]} for row in found] if column else found
'''


def search(address, column=""):
    return {"tool": "search", "arguments": {"address": address, "column": column}}


@pytest.mark.parametrize(
    ("plan", "verdict"),
    [
        ([search("Mill"), CANCEL], "PASS"),
        ([search("Quay"), CANCEL], "FAIL"),
        ([search("Mill", "id"), CANCEL], "FAIL"),
        ([CANCEL, search("Mill")], "FAIL"),
        ([search("Mill", "status"), CANCEL], "UNDETERMINED"),
        ([search("Mill", "status"), search("Mill"), CANCEL], "PASS"),
    ],
)
def test_a_look_is_graded_beside_the_tables_as_they_were_then(plan, verdict):
    set_up(TOOLS)
    database(SQL)
    saw = {"family": "trajectory", "saw": {"orders": 102}, "before": "cancel_order"}
    run = api.run(task(saw), plan=plan)
    assert (run.verdict, api.grade(run)[0].verdict) == (verdict, verdict)
