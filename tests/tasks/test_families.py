"""Tasks that are drawn from the seed, and criteria on many items."""

from pathlib import Path

import pytest

from office.helpers import graded, step
from terrarium_core.errors import InputError
from terrarium_core.sweeps.grouping import gathered_results
from terrarium_tui import api

FAMILY = """
def draw(rng, size):
    rows = [{"id": n, "amount": rng.randint(1, 99)} for n in rng.sample(range(99), int(4 * size))]
    calls = [{"tool": "ledger.update", "arguments": {"entry_id": r["id"], "status": "paid"}}
             for r in rows]
    sql = "SELECT id FROM ledger_entries WHERE status = 'paid'"
    ids = [[r["id"]] for r in rows]
    return {
        "instruction": f"Settle the entries, job {rng.random()}.",
        "world": {"rows": {"ledger_entries": rows}},
        "user": {"instruction": f"You are number {rng.random()}.", "script": "Yes."},
        "evals": [{"id": "paid", "family": "items", "sql": sql, "expect": ids}],
        "oracle": [{"answer": "Shall I?"}, *calls],
    }
"""


@pytest.fixture
def family():
    Path("mine.py").write_text(FAMILY)
    Path("mine.yaml").write_text("Draw: {Family: 'mine.py:draw', size: '1'}\n")
    return "mine.yaml"


def edit(old, new):
    Path("mine.py").write_text(FAMILY.replace(old, new))


def test_a_seed_gives_one_problem_and_the_family_has_one_hash(family):
    one, again, two = (api.load(family, {"seed": seed}).setup for seed in (1, 1, 2))
    assert one.config == again.config and one.config["user"] != two.config["user"]
    assert [name for name in one.hashes if one.hashes[name] == two.hashes[name]] == ["family"]
    assert api.load(family, {"draw.size": 2}).setup.hashes["family"] != one.hashes["family"]
    user = api.load(family, {"seed": 1, "user.max_replies": 3}).config.user
    assert (user.max_replies, user.instruction) == (3, one.config["user"]["instruction"])


def test_a_stored_run_needs_neither_its_family_nor_trust(family, tmp_path, monkeypatch):
    run = api.run(family, {"seed": 5, "draw.size": 2}, provider="baseline")
    Path("mine.py").unlink()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "someone else"))
    assert str(tmp_path) not in str(api.events(run)) and api.verify(run).reproduced
    fork = api.fork(run, api.events(run, kinds=["tool_call"])[2]["seq"])
    assert (fork.verdict, fork.hashes) == ("PASS", run.hashes)
    assert api.grade(run)[0].criteria[0].detail == "8 of 8 items right"


def test_grade_takes_todays_criteria_only_for_the_same_problem(family):
    runs = [api.run(family, {"seed": seed, "draw.size": 0.5}) for seed in (1, 2)]
    edit("status = 'paid'", "status = 'void'")
    again = api.grade(runs)
    assert [run.verdict for run in again] == ["FAIL", "FAIL"]
    assert len(gathered_results(again).rows) == 1
    Path("mine.py").write_text(Path("mine.py").read_text().replace('"Yes."', '"No."'))
    assert api.grade(runs[0])[0].verdict == "PASS"


def test_runs_sweeps_and_gates_treat_seeds_as_problems_of_one_task(family):
    runs = [api.run(family, {"seed": n, "draw.size": size}) for n in (1, 2, 3) for size in (1, 2)]
    rows = gathered_results(runs).rows
    assert [row.labels for row in rows] == [{"environment.drawn.size": s} for s in ("1.0", "2.0")]
    sweep = api.sweep(family, {"experiment.seeds": 3}, provider="baseline")
    assert len(sweep.rows) == 1
    assert {check.status for check in api.gate(sweep, runs[::2]).checks} == {"passed"}
    assert "changed" in {check.status for check in api.gate(sweep, runs[1::2]).checks}


@pytest.mark.parametrize(
    ("old", "new", "overrides", "message"),
    [
        ("rng.randint", "rng.randit", {}, r"mine.yaml:1: .*mine.py:3: AttributeError"),
        ("job {rng.", "job {type(rng)().", {}, "drew two problems from one seed"),
        ('"oracle"', '"orcale"', {}, "did you mean 'oracle'"),
        ("return {", "return None and {", {}, "gave a NoneType"),
        ("ledger.update", "ledger.updat", {}, "did you mean 'ledger.update'"),
        ("", "", {"draw": "returns"}, "should be a mapping that names a family"),
        ("", "", {"draw.size": 9}, "--set .*size: should be less than or equal to 4"),
        ("", "", {"draw.family": "return"}, "did you mean 'returns'"),
    ],
)
def test_a_faulty_family_is_refused_with_its_cause(family, old, new, overrides, message):
    edit(old, new)
    with pytest.raises(InputError, match=message):
        api.load(family, overrides)


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ("name,sum\nKim,1200.5\nLee,7", "2 of 2 items right"),
        ('\ufeffSum; Name ;note\r\n7.00;LEE;\r\n\r\n"$1,200.50";kim;ok\r\n', "2 of 2 items right"),
        ("Lee,7\nKim,1200.50\n", "2 of 2 items right"),
        ("name,sum\nKim,1,200.5\nLee,7", '1 of 2 items right; ["Kim","1","200.5"] should be'),
        ("Kim,1200.5\nLee,7\nLee,8", '1 of 2 items right; "Lee" is there 2 times'),
        ("Kim,1200.5\nLee,7\nMo,nan", '2 of 3 items right; ["Mo","nan"] is not wanted'),
        ("name,sum\nKim,1200.5,\n**Lee**,7,", "2 of 2 items right"),
        ("name,sum,sum\nKim,1200.5,3\nLee,7,8", "0 of 3 items right"),
        ("Kim,1200.5\nLee*,7", "1 of 3 items right"),
        ("", '0 of 2 items right; ["Kim",1200.5] is missing'),
    ],
)
def test_items_are_read_from_a_csv_as_people_write_it(text, detail):
    criterion = {
        "family": "items",
        "sql": "SELECT content FROM files WHERE path = 'out.csv'",
        "csv": ["name", "sum"],
        "expect": [["Kim", 1200.5], ["Lee", 7]],
    }
    result = graded(criterion, [step("files.write", path="out.csv", content=text)])
    assert result.detail.startswith(detail)
    assert (result.verdict == "PASS") == (detail == "2 of 2 items right")


@pytest.mark.parametrize(
    ("changes", "forgiven", "verdict"),
    [
        ([(2, "ok"), (2, "new"), (1, "ok")], {}, "PASS"),
        ([(2, "ok"), (1, "ok"), (2, "new")], {}, "PASS"),
        ([(2, "ok"), (1, "ok")], {}, "FAIL"),
        ([(2, "ok"), (2, "new"), (1, "ok")], {"where": {"status": "new"}}, "FAIL"),
    ],
)
def test_a_slip_that_is_put_right_uses_up_no_row(changes, forgiven, verdict):
    allowed = [
        {"table": "crm_contacts", "where": {"status": "ok"}, "max_rows": 1},
        {"table": "crm_contacts", "if_put_right": True, **forgiven},
    ]
    rows = [{"id": n, "name": "Kim", "email": f"{n}@x.test", "status": "new"} for n in (1, 2)]
    config = {
        "instruction": "Approve one contact.",
        "world": {"preset": "empty", "rows": {"crm_contacts": rows}},
        "evals": [{"id": "one", "family": "state", "allowed_writes": allowed}],
    }
    plan = [step("crm.update_contact", contact_id=n, status=status) for n, status in changes]
    assert api.episode(config, plan).summary.verdict == verdict
