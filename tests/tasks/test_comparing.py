"""Criteria compare an app's values as they are meant, and refuse those that cannot occur."""

import pytest

from tasks.shop import FILES, database, set_up, task
from terrarium_core.errors import InputError
from terrarium_tui import api

VISITS = """
CREATE TABLE visits (
    id BIGINT PRIMARY KEY, at DATETIME, fee DECIMAL(8, 2), paid BOOLEAN, code TEXT
);
INSERT INTO visits VALUES
    (1234567890123456789, '2026-08-05 10:00:00', 0.1, 1, '007'),
    (1234567890123456788, '2026-08-06T00:00:00Z', 0.2, 0, 'Nan');
"""
REMIND = """
    @tool(writes=False)
    def remind(self, call: Call, id: int, tags: list[str] = [], loud: bool = True):
        return "done"
"""
PLAN = [{"tool": "remind", "arguments": {"id": 1}}]


@pytest.fixture(autouse=True)
def _shop():
    set_up(REMIND)
    database(FILES["shop.sql"] + VISITS)


def rows(count=1, **where):
    return {"family": "state", "table": "visits", "where": where, "count": count}


def query(cells, expect, family="state"):
    return {"family": family, "sql": f"SELECT {cells} FROM visits", "expect": expect}


def never(**arguments):
    return {"family": "trajectory", "tool": "remind", "arguments": arguments, "max_calls": 0}


def assert_verdicts(*cases):
    found = api.episode(task(*(check for _, check in cases)), PLAN).summary.criteria
    assert [each.verdict for each in found] == [verdict for verdict, _ in cases]


def test_a_date_stands_for_its_whole_day():
    assert_verdicts(
        ("FAIL", rows(0, at="2026-08-05")),
        ("PASS", rows(at="2026-08-06")),
        ("PASS", rows(at={"lte": "2026-08-05"})),
        ("PASS", rows(at={"gt": "2026-08-05"})),
        ("PASS", rows(at={"lt": "2026-08-06"})),
        ("PASS", rows(0, at="2026-08-05 10:01")),
    )


def test_sums_lose_their_binary_noise_and_long_ids_keep_their_digits():
    assert_verdicts(
        ("PASS", query("sum(fee)", 0.3)),
        ("PASS", query("sum(fee)", {"lte": 0.3})),
        ("PASS", query("sum(fee) - 0.3", 0)),
        ("FAIL", query("sum(fee)", 0.300001)),
        ("PASS", rows(id="1234567890123456789")),
        ("FAIL", query("max(id) || ''", [["1234567890123456788"]], "items")),
    )


def test_an_items_code_or_name_is_no_number():
    assert_verdicts(
        ("PASS", query("code", [["007"], ["nan"]], "items")),
        ("FAIL", query("min(code)", [["7"]], "items")),
    )


def test_an_argument_that_is_left_out_has_its_default():
    assert_verdicts(
        ("FAIL", never(loud=True)),
        ("PASS", never(loud={"ne": True})),
        ("PASS", never(loud={"null": False})),
    )


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (never(id=[1, 2]), r"is one value; for a choice write \{in"),
        (never(id={"in": [1, "two"]}), 'is a number, so never "two"'),
        (never(loud="yes"), 'is true or false, so never "yes"'),
        (never(tags="urgent"), r'is a list; write \["urgent"\]'),
        (rows(0, paid="yes"), 'holds true or false, so never "yes"'),
        (rows(0, fee={"gt": "$10"}), r'holds numbers, so never "\$10"'),
        (rows(0, id={"in": ["one"]}), 'holds numbers, so never "one"'),
    ],
)
def test_a_prohibition_that_nothing_could_break_is_refused(check, message):
    with pytest.raises(InputError, match=message):
        api.load(task(check))
