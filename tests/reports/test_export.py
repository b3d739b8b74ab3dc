import csv
import io
import json
from pathlib import Path

import pytest

from support import HOSTILE, tally_config
from support.sweeping import TOPOLOGY, tally_sweep
from terrarium_tui import api

FORMULAS = ["=1+1", "+1", "-1+cmd", "@SUM(A1)", "\t=1", "\r=1", " =1", "\n=1", "＝1", "\u200b=1"]


def posting(*messages):
    plan = [{"agent": "0", "tool": "post_message", "arguments": {"message": m}} for m in messages]
    return api.run(tally_config(2), plan=plan)


def read_csv(path, **dialect):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


@pytest.mark.parametrize("table", ["runs", "events", "posts", "tool_calls", "conditions"])
def test_each_table_has_the_same_rows_in_every_form(cli, table):
    results = api.sweep(tally_sweep(2))
    rows = json.loads(json.dumps(api.rows(results, table)))
    assert rows and len({tuple(row) for row in rows}) == 1
    export = ("export", results.sweep.id, "--table", table)
    assert [json.loads(line) for line in cli(*export, "--format", "jsonl").out.splitlines()] == rows
    printed = list(csv.DictReader(io.StringIO(cli(*export).out)))
    assert [list(row) for row in printed] == [list(row) for row in rows]
    assert cli(*export, "-o", "table.csv", "--json").json["rows"] == len(rows)
    assert read_csv("table.csv") == printed


def test_rows_say_what_the_log_says():
    run = api.run(tally_config())
    assert [row["text"] for row in api.rows(run, "posts")] == [
        post["text"] for post in api.events(run, kinds=["post"])
    ]
    assert [row["seq"] for row in api.rows(run, "events")] == list(range(1, run.events + 1))
    assert api.rows(run)[0]["joint_reward"] == run.joint_reward


def test_a_run_that_never_started_is_still_a_row():
    vary = {TOPOLOGY: ["path", "watts_strogatz"], "communication_network.num_agents": [2, 4]}
    results = api.sweep(tally_sweep(1, vary=vary))
    [failed] = [row for row in api.rows(results) if row["status"] == "failed"]
    assert failed[f"label.{TOPOLOGY}"] == "watts_strogatz" and "k must be" in failed["reason"]
    assert {row["key"] for row in api.rows(results, "differences")} == set(vary)


def test_no_text_opens_as_a_formula_and_json_lines_keep_it_exact():
    texts = [*FORMULAS, 'plain, "quoted"\r\nand on;=1+1', HOSTILE]
    run = posting(*texts)
    api.export(run, "posts.csv", "posts")
    cells = [row["text"] for row in read_csv("posts.csv")]
    assert cells == [f"'{text}" for text in FORMULAS] + texts[len(FORMULAS) :]
    api.export(run, "posts.jsonl", "posts")
    assert [
        json.loads(line)["text"] for line in Path("posts.jsonl").read_text().splitlines()
    ] == texts


def test_negative_numbers_stay_numbers():
    api.export(api.run(tally_config(), {"simulation.seed": -3}), "runs.csv")
    assert read_csv("runs.csv")[0]["seed"] == "-3"


def test_a_failed_export_keeps_the_earlier_file(cli):
    Path("posts.csv").write_text("earlier")
    assert cli("export", posting("hi").id, "no-such-run", "-o", "posts.csv").status == 2
    assert Path("posts.csv").read_text() == "earlier"


def test_a_row_shows_the_faults_that_lowered_its_reward():
    run = api.run("outside/join-the-team", {"llm.outside.join_timeout": 0.01})
    assert api.rows(run)[0]["faults"] == {"outside_timeout": 3}


def test_runs_of_one_config_with_different_settings_share_no_mean():
    runs = [
        api.run(tally_config(), {TOPOLOGY: topology, "simulation.seed": seed})
        for topology in ("path", "complete")
        for seed in (1, 2)
    ]
    rows = [row for row in api.rows(runs, "conditions") if row["metric"] == "joint_reward"]
    assert [(row[TOPOLOGY], row["n"]) for row in rows] == [("complete", 2), ("path", 2)]
    assert {row["key"] for row in api.rows(runs, "differences")} == {TOPOLOGY}
