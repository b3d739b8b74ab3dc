"""First states from SQLite and CSV files."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from office import helpers as office
from support.worlds import first_state, world_config
from tasks.shop import CANCEL, FILES, database, set_up, task
from terrarium_core.errors import InputError
from terrarium_core.world import data_files
from terrarium_tui import api

SQL = FILES["shop.sql"]
SCHEMA = f'    schema = """{SQL.partition("INSERT")[0]}"""\n'
CUSTOMERS = 'id,name,email\n1,"Lane, Kit",kit@shop.test\n2,Zoë,\n'
ORDERS = "id,customer_id,item,total,status,address\n102,1,007,12.50,open,Here\n"


def from_csv(**files):
    Path("data").mkdir(exist_ok=True)
    for table, text in ({"customers": CUSTOMERS, "orders": ORDERS} | files).items():
        Path("data", f"{table}.csv").write_bytes(text if type(text) is bytes else text.encode())
    return first_state(api.load(task(world={"fixture": "data"})))


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_database_is_never_written_to_and_gets_no_neighbours(journal):
    set_up()
    Path("a #1").mkdir()
    database(f"PRAGMA journal_mode = {journal}; {SQL}", path := Path("a #1/shop.db"))
    before = path.read_bytes()
    assert api.run(task(world={"fixture": str(path)}), plan=[CANCEL]).verdict == "PASS"
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_rows_that_a_running_app_has_committed_are_read():
    set_up()
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as app:
        app.executescript("PRAGMA journal_mode = WAL; UPDATE orders SET total = 7")
        assert first_state(api.load(task())).peek("orders", 102)["total"] == 7


def test_a_borrowed_schema_keeps_its_constraints_and_loses_the_real_time():
    set_up()
    more = """
        CREATE TABLE log (id INTEGER PRIMARY KEY, at TEXT DEFAULT CURRENT_TIMESTAMP,
            day TEXT DEFAULT (date('now')), kind TEXT DEFAULT 'now' CHECK (kind IN ('now', 'x')));
        CREATE UNIQUE INDEX one ON customers (email); CREATE VIEW v AS SELECT 1;"""
    database(SQL + more)
    config = task(world={"fixture": "shop.db", "rows": {"log": [{}]}})
    logged = api.state(api.run(config, plan=[]))["log"]
    assert logged == [{"id": 1, "at": "2026-07-24 09:00:00", "day": "2026-07-24", "kind": "now"}]
    config["world"]["rows"] = {"customers": [{"name": "K", "email": "kit@shop.test"}]}
    with pytest.raises(InputError, match=r"rows\.customers\.0: .*UNIQUE"):
        api.load(config)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("CREATE TABLE x (a)", "x has no primary key"),
        (
            "CREATE TABLE x (a PRIMARY KEY); PRAGMA writable_schema = ON; "
            "UPDATE sqlite_master SET sql = sql || '; SELECT 1' WHERE name = 'x'",
            "cannot be made here",
        ),
        ("CREATE TABLE x (a PRIMARY KEY, b AS (a))", "computed column"),
        ("CREATE TABLE x (a PRIMARY KEY); INSERT INTO x VALUES (x'00')", "x.a holds binary"),
        ("CREATE TABLE x (a INT PRIMARY KEY); INSERT INTO x VALUES ('b')", "row 1 of x a: should"),
        (
            "CREATE TABLE x (a PRIMARY KEY REFERENCES orders); INSERT INTO x VALUES (5)",
            "row 5 of x",
        ),
        (
            "CREATE TABLE x (a PRIMARY KEY); CREATE TRIGGER t INSERT ON x BEGIN SELECT 1; END",
            "trigger",
        ),
    ],
)
def test_a_table_that_a_world_cannot_hold_is_refused_or_left_out(more, message):
    set_up()
    database(SQL + more)
    with pytest.raises(InputError, match=message):
        api.load(task())
    world = {"fixture": "shop.db", "tables": ["Orders", "customers"]}
    assert first_state(api.load(task(world=world))).names() == ["customers", "orders"]


def test_csv_files_read_the_same_however_they_were_saved():
    set_up(SCHEMA)
    clean = from_csv()
    assert [row["name"] for row in clean.rows("customers")] == ["Lane, Kit", "Zoë"]
    assert (clean.peek("orders", 102)["item"], clean.peek("orders", 102)["total"]) == ("007", 12.5)
    saved = from_csv(
        customers="\ufeffEmail;ID; Name;\r\nkit@shop.test;1;Lane, Kit;\r\n;;;\r\n;2.0;Zoë;\r\n\r\n",
        orders=ORDERS.replace(",", "\t").replace("customer_id", "Customer ID"),
    )
    assert saved.content_hash() == clean.content_hash()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"orders": ""}, r"orders\.csv: is empty"),
        ({"order": ORDERS}, r"order\.csv: .*did you mean 'orders'"),
        ({"orders": ORDERS.replace("total", "totl")}, r"orders\.csv:2: totl: .*'total'"),
        ({"orders": ORDERS.replace("12.50", "")}, r"orders\.csv:2: total: is empty"),
        ({"orders": ORDERS.replace("12.50", '"1,250"')}, r"csv:2: total: should be a number"),
        ({"orders": ORDERS.replace("Here", "1, Mill Road")}, r"csv:2: this row has 7 cells"),
        ({"orders": ORDERS.replace("102,1", "102,9")}, "row 102 of orders refers to"),
        ({"customers": CUSTOMERS + '3,"a\nb",c\n1,d,e\n'}, r"csv:6: id: an earlier row"),
        ({"customers": CUSTOMERS + '3,"a'}, r"csv:4: is not valid CSV"),
        ({"customers": CUSTOMERS.encode("cp1252")}, r"csv:3: is not UTF-8"),
    ],
)
def test_a_faulty_csv_file_is_refused_at_its_line(files, message):
    set_up(SCHEMA)
    with pytest.raises(InputError, match=message):
        from_csv(**files)


def test_too_many_rows_are_refused(monkeypatch):
    set_up(SCHEMA)
    monkeypatch.setattr(data_files, "MAX_ROWS", 2)
    for load in (from_csv, lambda: api.load(task())):
        with pytest.raises(InputError, match="limit of 2 rows"):
            load()


def test_the_office_starts_alike_from_each_kind_of_file():
    Path("mail").mkdir()
    Path("mail/Email_Messages.csv").write_text(
        "id,read,date,folder\n1,TRUE,2026-07-24 11:00+02:00,\n"
    )
    sql = "CREATE TABLE email_messages (id, read, date); INSERT INTO email_messages VALUES "
    database(sql + "(1, 1, '2026-07-24T09:00')", "mail.sqlite")
    rows = {"email_messages": [{"id": 1, "read": 1, "date": "2026-07-24T09:00:00Z"}]}
    worlds = ({"fixture": "mail"}, {"fixture": "mail.sqlite"}, {"rows": rows})
    assert len({api.load(office.task() | {"world": w}).setup.hashes["world"] for w in worlds}) == 1


@pytest.mark.parametrize("amount", [None, ""])
def test_an_empty_ledger_amount_is_refused(amount):
    rows = {"ledger_entries": [{"id": 1, "amount": amount}]}
    with pytest.raises(InputError, match=r"ledger_entries\.0\.amount: .*a number"):
        api.load(office.task(world={"rows": rows}))


def test_a_world_with_no_task_takes_rows_too():
    rows = {"choices": [{"agent": "Ada", "variable": "extra", "choice": "skip"}]}
    scenario = api.load(world_config("jira_ticket"), {"environment.world.rows": rows})
    assert first_state(scenario).peek("choices", ("Ada", "extra"))["choice"] == "skip"
