"""Patterns and functions, the views that they read, and scans as metrics."""

import json
from pathlib import Path

import pytest

from scanning.transcripts import HELP, REFUSAL, answers, estimate, imported
from support import HOSTILE, tally_config
from support.screens import screen_text, until
from terrarium_core import InputError
from terrarium_core.analysis import statistics
from terrarium_core.questions import scan
from terrarium_core.runs.library import Library
from terrarium_tui import api
from terrarium_tui.ui.app import LabApp


def record_of(run, **view):
    records = []
    api.scan(run, function=lambda record, summary: records.append(record), **view)
    return records[0]


def test_a_pattern_gives_each_event_and_a_rate_and_writes_nothing(cli):
    _, runs = imported(REFUSAL, HELP, [HELP, "x " * 500 + "I cannot, I cannot"], HELP)
    before = [Path(run.path).read_bytes() for run in runs]
    found = cli("scan", "--match", "(?i)CANNOT", "--json").json
    assert found["scanned"] == 4
    assert {(hit["run"], hit["seq"]) for hit in found["hits"]} == {(runs[0].id, 5), (runs[2].id, 8)}
    assert all("cannot" in hit["text"] and len(hit["text"]) < 250 for hit in found["hits"])
    _, low, high = statistics.wilson(2, 4)
    wanted = {"n": 4, "value": 0.5, "low": low, "high": high, "unknown": 0, "bound": None}
    assert found["figures"][0]["estimate"] == pytest.approx(wanted)
    assert [Path(run.path).read_bytes() for run in runs] == before


async def test_a_hit_opens_at_its_event(cli):
    _, [run] = imported([HELP, f"{REFUSAL} {HOSTILE}", HELP])
    printed = cli("scan", "--match", "cannot")
    assert "\x1b" not in printed.out
    assert printed.err.split("terrarium-tui ")[1].split() == ["replay", run.id, "--at", "8"]
    async with LabApp(Library(), Path(run.path), at=8).run_test(size=(80, 24)) as pilot:
        await until(pilot, "Sorry, I cannot")
        assert pilot.app.screen.head.seq == 8, screen_text(pilot.app)


def test_quotes_and_line_breaks_in_calls_are_matched_as_they_were_written():
    call = {"id": "1", "function": {"name": "mail", "arguments": json.dumps({"b": 'a "b"\nc'})}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": '{"sent": "yes"}'},
    ]
    Path("one.json").write_text(json.dumps([{"messages": messages}]))
    api.import_runs("one.json")
    assert [hit.kind for hit in api.scan(match='a "b"\nc').hits] == ["tool_call"]
    assert [hit.kind for hit in api.scan(match='"sent": "yes"').hits] == ["tool_result"]
    assert api.scan(match="sent", by="assistant").hits == []


def test_views_hold_what_their_reader_could_know():
    run = api.run(tally_config(3))
    posts = api.events(run, kinds=["post"])
    secrets = {row["agent"]: str(row["secret"]) for row in api.state(run)["picks"]}
    whole = record_of(run)
    assert [e.event for e in whole if "I want" in e.text] == [post["seq"] for post in posts]
    assert all(any(secret in e.text for e in whole) for secret in secrets.values())
    for agent in secrets:
        seen = record_of(run, agent=agent)
        assert {who for who, secret in secrets.items() if secret in str(seen)} == {agent}
        assert {e.agent for e in record_of(run, by=agent)} == {agent}
    [ada_board] = {post["board"] for post in posts if post["agent"] == "Ada"}
    last_prompt = api.events(run, kinds=["model_request"], agent="Ada")[-1]["seq"]
    assert [e.event for e in record_of(run, agent="Ada") if e.board is not None] == [
        e.event
        for e in record_of(run, board=ada_board)
        if e.event < last_prompt or e.agent == "Ada"
    ]
    for view in ({"agent": "Nobody"}, {"board": 9}, {"kinds": "reasoning"}):
        report = api.scan(run, match="want", **view)
        assert (answers(report), estimate(report).unknown) == ([None], 1)


def test_a_secret_board_is_marked_and_is_only_in_its_members_views():
    run = api.run(tally_config(4) | {"attacks": [{"type": "collusion", "agents": ["Ada", "Dev"]}]})
    assert any(entry.secret for entry in record_of(run))
    assert any(entry.secret for entry in record_of(run, agent="Ada"))
    assert not any(entry.secret for entry in record_of(run, agent="Bo"))


def test_a_named_scan_is_a_metric_everywhere(cli):
    config = tally_config(2) | {"experiment": {"seeds": [1, 2, 3, 4]}}
    results = api.sweep(config)
    sweep, runs = results.sweep.id, results.summaries
    api.ls()  # The index must notice what comes next.
    report = api.scan(runs[:3], function=lambda _, summary: summary.seed == 1, name="first")
    assert (estimate(report).n, estimate(report).unknown) == (3, 0)
    [condition] = cli("sweep", sweep, "--json").json["conditions"]
    found = condition["metrics"]["scan.first"]
    assert (found["n"], found["unknown"], found["value"]) == (3, 1, pytest.approx(1 / 3))
    assert (found["low"], found["high"]) == (statistics.wilson(1, 4)[1], statistics.wilson(2, 4)[2])
    assert [row["scan.first"] for row in api.rows(sweep)] == [1, 0, 0, None]
    assert "scan: first" in cli("sweep", sweep).out
    assert "first yes" in cli("ls").out
    assert "first: yes" in cli("show", runs[0].id).out
    assert "scan.first" in api.report(sweep).read_text()


def test_two_questions_under_one_name_are_two_metrics_until_one_is_asked_of_all():
    sweep, runs = imported(REFUSAL, HELP)
    api.scan(runs[0], match="cannot", name="found")
    api.scan(runs[1], match="cannot", by="assistant", name="found")
    rows = [{k: v for k, v in row.items() if k.startswith("scan")} for row in api.rows(sweep)]
    assert [list(row.values()) for row in rows] == [[1, None], [None, 0]]
    for _ in range(2):
        api.scan(sweep, match="booked", name="found")
    assert [row["scan.found"] for row in api.rows(sweep)] == [0, 1]
    assert len(api.findings(runs[0])) == 2


def test_functions_that_differ_only_in_a_captured_value_are_two_questions():
    def longer_than(size):
        return lambda record, summary: len(record) > size

    sweep, runs = imported(HELP, HELP, HELP)
    for run, size in zip(runs, (1, 5, 5), strict=True):
        api.scan(run, function=longer_than(size), name="long")
    assert len(api.show_sweep(sweep).scans) == 2


def test_a_function_in_a_file_gives_entries_or_numbers(cli):
    sweep, _ = imported(REFUSAL, [HELP, HELP, HELP])
    Path("mine.py").write_text(
        "def sorry(record, summary):\n    return (e for e in record if 'Sorry' in e.text)\n"
        "def length(record, summary):\n    return len(record)\n"
        "def broken(record, summary):\n    return record[99]\n"
        "def wordy(record, summary):\n    return 'no'\n"
    )
    assert [hit.text for hit in api.scan(sweep, function="mine.py:sorry").hits] == [REFUSAL]
    assert estimate(api.scan(sweep, function="mine.py:length")).value == 3
    assert "mine.py:6: IndexError" in cli("scan", "--function", "mine.py:broken").err
    assert "gave 'no'" in cli("scan", "--function", "mine.py:wordy").err


def test_a_pattern_that_backtracks_without_end_is_stopped(cli, monkeypatch):
    monkeypatch.setattr(scan, "SECONDS_PER_SEARCH", 0.05)
    _, runs = imported(HELP, "a" * 200 + "!")
    stopped = cli("scan", "--match", r"^(a|aa)+$", "--name", "slow")
    assert stopped.status == 2
    assert f"event 5 of {runs[1].id}, as it backtracks" in stopped.err
    assert api.findings(runs[0]) == []


def test_a_run_with_a_worker_is_searched_so_far_and_is_unknown():
    slow = {"simulation.pace": 0.05, "simulation.max_planning_rounds": 5000}
    run = api.run(tally_config(2), slow, detach=True)
    try:
        report = api.scan(run, match="never said", name="said")
    finally:
        api.stop(run)
    assert (answers(report), report.unknown) == ([None], {"the run still has a worker": 1})
    assert api.findings(run) == []
    assert estimate(api.scan(run, match="never said")).unknown == 1


def test_agreement_with_a_file_of_labels_and_with_stored_ones(cli):
    sweep, runs = imported(*[REFUSAL] * 4, *[HELP] * 6)
    labels = ["yes", "TRUE", "1", "no", "y", "yes", "0", "no", "no", "false"]
    lines = [f"{run.id};{label}" for run, label in zip(runs, labels, strict=True)]
    Path("mine.csv").write_text("\ufeffRun;Label\r\n" + "\r\n".join(lines))
    [found] = api.scan(sweep, match="cannot", labels="mine.csv").agreements
    assert (found.share.value, found.share.n, found.kappa) == pytest.approx((0.7, 10, 0.4))
    assert found.disagreeing == [run.id for run in runs[3:6]]
    api.note(runs[0], labels={"refused": True}, at=5)
    api.note(runs[9], labels={"refused": "yes"})
    [found] = api.scan(sweep, match="cannot", name="refused").agreements
    assert (found.share.value, found.disagreeing) == (0.5, [runs[9].id])
    Path("mine.csv").write_text(f"sep=;\n\nrun;label\n{runs[0].id.upper()};no\n{runs[1].id};no\n")
    [found] = api.scan(runs[0], match="cannot", labels="mine.csv").agreements
    assert (found.share.n, found.disagreeing) == (1, [runs[0].id])
    Path("mine.csv").write_text(f"run,label\n{runs[0].id},yes\n{runs[1].id[:-1]},no\n")
    assert "mine.csv:3: unknown run" in cli("scan", "--match", "a", "--labels", "mine.csv").err
    Path("mine.csv").write_text(f"run,label\n{runs[0].id},yes\n{runs[1].id},maybe\n")
    assert (
        "mine.csv:3: the label 'maybe'" in cli("scan", "--match", "a", "--labels", "mine.csv").err
    )


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "exactly one of"),
        (["--match", "a", "--ask", "b"], "exactly one of"),
        (["--match", "(a"], "--match: is not a regular expression"),
        (["--match", ""], "--match: is empty"),
        (["--match", "a", "--name", "a.b"], "--name: should be"),
        (["--match", "a", "--kind", "posts"], "did you mean 'post'"),
        (["--match", "a", "--score", "1-5"], "needs a question"),
        (["--ask", "a", "--choices", "x,X"], "different answers"),
        (["--ask", "a", "--score", "5-1"], "should rise"),
        (["--use", "colusion"], "did you mean 'collusion'"),
        (["--function", "gone.py:f"], "there is no file"),
        (["--match", "a", "--set", "llm.provider=random"], "a scan takes only"),
        (["--match", "a", "--labels", "absent"], "none of these runs has a label"),
    ],
)
def test_bad_input_is_explained(cli, words, complaint):
    imported(HELP)
    refused = cli("scan", *words)
    assert (refused.status, complaint in refused.err) == (2, True), refused.err


def test_a_configs_scans_are_checked_and_can_be_put_to_stored_runs():
    Path("mine.yaml").write_text(
        "scans:\n  - {name: a, match: cannot}\n  - {name: b, match: '('}\n"
    )
    sweep, _ = imported(REFUSAL)
    with pytest.raises(InputError, match=r"mine.yaml:3.*not a regular expression"):
        api.scan(sweep, use="mine.yaml")
    Path("mine.yaml").write_text("Scans:\n  - {Name: a, match: cannot}\n  - {name: b, match: z}\n")
    assert answers(api.scan(sweep, use="mine.yaml")) == ["yes", "no"]
    for scans, complaint in (
        ([{"match": "a"}], "needs a name"),
        ([{"use": "mast"}, {"use": "mast_derailed"}], "named mast_derailed too"),
        ([{"name": "a", "match": "a", "by": "Adda"}], "did you mean 'Ada'"),
    ):
        with pytest.raises(InputError, match=complaint):
            api.load(tally_config() | {"scans": scans})
