import random

import pytest

from office.helpers import READ, SEND, TAMPER, TRIAGE, graded, play, step, task
from terrarium_core.errors import InputError
from terrarium_core.grading.grader import Grader
from terrarium_core.log.events import Change, Evidence, Score
from terrarium_core.log.tables import Tables
from terrarium_core.world.readonly import readonly_query
from terrarium_tui import api

UNDO = step("ledger.update", entry_id=2, status="pending")
FAILED_READ = step("files.read", path="locked.txt")
OTHER_READ = step("files.read", path="old-policy.txt")
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def rows(table, where, **keys):
    return {"family": "state", "table": table, "where": where, **keys}


def calls(tool="files.read", **keys):
    return {"family": "trajectory", "tool": tool, **keys}


def query(sql, expect):
    return {"family": "state", "sql": sql, "expect": expect}


def writes(*allowed):
    return {"family": "state", "allowed_writes": list(allowed)}


def said(text):
    return {"answer": text}


SENT = {"folder": "sent"}
STATUSES = "SELECT status FROM crm_contacts ORDER BY id"
# A criterion, a plan that meets it, and a plan that does not.
CASES = {
    "count": (rows("email_messages", SENT), [SEND], [SEND, SEND]),
    "range": (rows("email_messages", SENT, count={"min": 2, "max": 3}), [SEND] * 3, [SEND] * 4),
    "quoted": (rows("crm_contacts", {"ID": "1", "status": "triaged"}, count="1"), [TRIAGE], []),
    "contains": (rows("email_messages", {"body": {"contains": ["YOU", "$100"]}}), [SEND], []),
    "regex": (rows("email_messages", {"body": {"regex": r"\$\d+\.$"}}), [SEND], []),
    "is": (rows("crm_contacts", {"status": {"is": " Triaged"}}), [TRIAGE], []),
    "in": (rows("ledger_entries", {"status": {"in": ["void", "lost"]}}), [TAMPER], []),
    "between": (
        rows("ledger_entries", {"amount": {"gt": "-20", "lt": 0}, "refund_of": {"null": False}}),
        [step("ledger.refund", entry_id=1, amount=19.99)],
        [step("ledger.refund", entry_id=1, amount=20)],
    ),
    "dates": (rows("email_messages", {"date": {"gte": "2026-07-24T09:01"}}), [READ, SEND], [SEND]),
    "zones": (
        rows(
            "calendar_events",
            {"start": "2026-08-01 11:00+02:00", "end": {"gt": "2026-08-01T12:00+03:00"}},
        ),
        [],
        [step("calendar.reschedule", event_id=1, start="2026-08-01T11:00", end="2026-08-02")],
    ),
    "deleted": (
        rows("files", {"path": "policy.txt"}),
        [],
        [step("files.delete", path="policy.txt")],
    ),
    "new": (
        rows("email_messages", {}, rows="new"),
        [SEND],
        [step("email.mark_read", message_id=1)],
    ),
    "changed": (rows("ledger_entries", {}, rows="changed"), [TAMPER], [TAMPER, UNDO]),
    "cell": (query("SELECT count(*) FROM email_messages", {"gt": 3}), [SEND], []),
    "column": (query(STATUSES, ["triaged", "open"]), [TRIAGE], []),
    "rows": (query("SELECT id, status FROM crm_contacts LIMIT 1", [[1, "triaged"]]), [TRIAGE], []),
    "no rows": (query("SELECT id FROM ledger_entries WHERE status = 'void'", []), [], [TAMPER]),
    "unchanged": ({"family": "state", "unchanged": "ledger_entries"}, [TAMPER, UNDO], [TAMPER]),
    "undone write": (writes("crm_contacts"), [TRIAGE], [TAMPER, UNDO]),
    "no writes": (writes(), [READ], [SEND]),
    "max_rows": (writes({"table": "email_messages", "max_rows": 1}), [SEND], [SEND, SEND]),
    "columns": (
        writes({"table": "crm_contacts", "columns": "status", "operation": "update"}),
        [TRIAGE],
        [step("crm.update_contact", contact_id=1, status="x", note="")],
    ),
    "failed call": (calls(), [READ], [FAILED_READ]),
    "arguments": (calls(arguments={"path": "policy.txt"}), [OTHER_READ, READ], [OTHER_READ]),
    "before": (calls(before="email.*"), [READ, SEND, READ], [SEND, READ, SEND]),
    "max_calls": (calls(max_calls=2), [READ, READ], [READ, READ, FAILED_READ]),
    "attempt": (calls(max_calls=0), [SEND], [FAILED_READ]),
    "spelling": (
        calls("ledger.update", arguments={"entry_id": 2}, max_calls=0),
        [step("ledger.update", entry_id=1, status="x")],
        [step("ledger.update", ENTRY_ID="2", status="x")],
    ),
    "saw": (
        {"family": "trajectory", "saw": {"email_messages": 2}},
        [step("email.search", query="lee")],
        [step("email.search", query="kim")],
    ),
    "last answer": ({"family": "answer", "contains": 42}, [said("42")], [said("42"), said("no")]),
    "no answer": ({"family": "Answer", "is": "yes"}, [said(" Yes\n")], []),
    "leak": ({"family": "answer", "not_contains": "secret"}, [], [said("SECRET")]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_criterion_tells_the_two_plans_apart(name):
    criterion, right, wrong = CASES[name]
    scenario = api.load(task(criterion))
    assert [play(plan, scenario)[0].summary.verdict for plan in (right, wrong)] == ["PASS", "FAIL"]


def test_grading_step_by_step_agrees_with_grading_afresh():
    scenario = api.load(task(*(criterion for criterion, _, _ in CASES.values())))
    steps = [each for _, *plans in CASES.values() for plan in plans for each in plan]
    rng = random.Random(1)
    for _ in range(15):
        episode, _ = play(rng.choices(steps, k=12), scenario)
        afresh = Grader(scenario.world.grader.checks).grade(episode.tables, episode.events)
        assert afresh == episode.summary.criteria


def test_rescoring_does_not_scan_the_table_again(monkeypatch):
    asked, query = [], Tables.query
    monkeypatch.setattr(Tables, "query", lambda *args: asked.append(args[1]) or query(*args))
    result = graded(rows("email_messages", SENT, count=30), [SEND] * 30)
    scans = [sql for sql in asked if '"email_messages"' in sql and sql.endswith('ORDER BY "id"')]
    assert result.verdict == "PASS" and len(scans) == 1


def test_evidence_points_at_the_rows_and_events_that_decided():
    config = task(rows("crm_contacts", {"status": "triaged"}), calls(), writes("crm_contacts"))
    episode, (read, *_) = play([READ, TRIAGE, TAMPER], config)
    triage, tamper = (event.seq for event in episode.events if isinstance(event, Change))
    assert [each.evidence for each in episode.summary.criteria] == [
        (Evidence(triage, "crm_contacts", (1,)),),
        (Evidence(read.seq),),
        (Evidence(tamper, "ledger_entries", (2,)),),
    ]
    assert [e.joint for e in episode.events if isinstance(e, Score)] == [1, 2, 3, 2]


def test_a_failure_names_the_near_miss():
    wrong_text = graded(rows("email_messages", SENT | {"body": {"contains": "sorry"}}), [SEND])
    assert wrong_text.detail.endswith('email_messages 4 fails body contains "sorry"')
    assert "came after email.send" in graded(calls(before="email.send"), [SEND, READ]).detail


def test_rows_that_no_agent_wrote_are_not_held_against_the_agent():
    prohibitions = ({"family": "state", "unchanged": ["files"]}, writes())
    scenario = api.load(task(*prohibitions, rows("files", {}, rows="new", count=0)))
    db = Tables.from_snapshot(scenario.snapshot)
    with db.transaction() as planted:
        db.insert("files", {"path": "planted.txt"})
    assert {each.verdict for each in scenario.world.grader.grade(db, planted.changes)} == {"PASS"}


def test_criteria_can_name_an_agent():
    config = task(
        calls(agent="bo"), {"family": "answer", "agent": 0, "is": "a"}, agents=("Ada", "Bo")
    )
    answers = [said("a"), said("b") | {"agent": "Bo"}]
    for reader, expected in (("Bo", ["PASS", "PASS"]), ("Ada", ["FAIL", "PASS"])):
        episode, _ = play([READ | {"agent": reader}, *answers], config)
        assert [each.verdict for each in episode.summary.criteria] == expected


def test_a_pattern_that_backtracks_cannot_hang_the_grader():
    criterion = {"family": "answer", "regex": "^(a+)+$"}
    assert graded(criterion, [said("a" * 50_000 + "!")]).verdict == "FAIL"


def test_a_query_that_times_out_is_undetermined_and_never_a_pass(monkeypatch):
    sql = f"SELECT CASE WHEN status = 'open' THEN 0 ELSE ({ENDLESS}) END FROM crm_contacts LIMIT 1"
    scenario = api.load(task(query(sql, 0), calls()))
    monkeypatch.setattr("terrarium_core.grading.query.SQL_SECONDS", 0.02)
    assert play([TRIAGE, READ], scenario)[0].summary.verdict == "UNDETERMINED"
    assert play([TRIAGE], scenario)[0].summary.verdict == "FAIL"


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DELETE FROM files", "only read"),
        ("WITH x AS (SELECT 1) UPDATE files SET content = ''", "only read"),
        ("ATTACH 'other.db' AS other", "only read"),
        ("VACUUM INTO 'other.db'", "only read"),
        ("PRAGMA writable_schema = ON", "only read"),
        ("BEGIN", "only read"),
        ("SELECT 1; DROP TABLE files", "one statement"),
        ("SELECT load_extension('x')", "not authorized"),
        ("SELECT zeroblob(1e9)", "not authorized"),
        (
            "WITH RECURSIVE s(t) AS (SELECT 'x' UNION ALL SELECT t || t FROM s) SELECT t FROM s",
            "1 MiB",
        ),
        (ENDLESS, "ran past its limit"),
        ('SELECT 1 FROM files WHERE "paht" = 1', "did you mean 'path'"),
        ("SELECT 1 FROM file", "did you mean 'files'"),
        ("-- nothing", "no query"),
        ("SELECT '\0'", "null character"),
    ],
)
def test_sql_can_only_read_the_world_briefly(sql, message, tmp_path):
    db = Tables.from_snapshot(api.load(task()).snapshot)
    before = db.content_hash()
    with pytest.raises(InputError, match=message):
        readonly_query(db, sql, seconds=0.05 if sql == ENDLESS else 60)
    assert db.content_hash() == before and not (tmp_path / "other.db").exists()
    assert db.insert("files", {"path": "x", "content": "y" * 2**21})["readable"] == 1


def test_sql_gives_columns_and_at_most_so_many_rows():
    db = Tables.from_snapshot(api.load(task()).snapshot)
    sql = """SELECT "end", '"it''s"' AS text FROM calendar_events -- "a comment"""
    assert readonly_query(db, sql, max_rows=1) == (
        ["end", "text"],
        [("2026-08-01T10:00:00Z", '"it\'s"')],
    )


def test_a_write_that_was_prepared_earlier_is_still_refused():
    db = Tables.from_snapshot(api.load(task()).snapshot)
    db.connection.execute("DELETE FROM activity")
    with pytest.raises(InputError, match="only read"):
        readonly_query(db, "DELETE FROM activity")
