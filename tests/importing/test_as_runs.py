"""An imported run among the commands and in the lab, and exported messages."""

import json
from pathlib import Path

import pytest

from support.screens import lab, screen_text, until
from support.transcripts import chat, saved, trials
from terrarium_tui import api


@pytest.fixture
def runs():
    records = trials({"a": [1, 0]}, info={"hard": True}, tools=[{"function": {"name": "look"}}])
    records[1]["messages"] = chat("It is wet.")
    return api.import_runs(saved(records)).summaries


def test_a_prompt_is_every_message_before_it(runs):
    *_, last = api.events(runs[0], kinds="model_request", prompts=True)
    assert [(each["role"], each["text"]) for each in last["prompt"]["exchanges"]] == [
        ("system", "Be brief."),
        ("user", "Weather in Zürich?"),
        ("reply", 'look({"at": "ZRH"})'),
        ("result", '{"sky": "clear"}'),
    ]
    assert last["prompt"]["tools"] == [{"name": "look"}]
    assert json.dumps(api.events(runs[0])).count("It is sunny.") == 1


def test_what_is_not_known_is_not_zero(runs, cli):
    shown = cli("show", runs[0].id, "--json").json
    assert [shown[name] for name in ("tokens", "usage", "cost", "seconds")] == [None] * 4
    assert "tokens unknown, cost unknown, time unknown" in cli("show", runs[0].id).out
    assert {(e["time"], e.get("latency")) for e in api.events(runs[0])} == {(None, None)}
    assert [row["tokens"] for row in api.rows(runs)] == [None, None]


def test_the_reading_commands_work(runs, cli):
    a, b = (run.id for run in runs)
    verified = cli("verify", a, "--json").json
    assert (verified["ok"], verified["intact"], verified["reproduced"]) == (True, True, None)
    assert api.state(a)["metadata"] == [{"field": "info", "value": '{"hard":true}'}]
    assert cli("diff", a, b, "--json").json["first_divergence"]["b"]["text"] == "It is wet."
    assert "It is wet." in cli("diff", a, b).out
    assert (api.diff(a, b).rows, api.diff(a, b).different_hashes) == ([], [])
    assert "It is wet." in api.report([a, b]).read_text()
    assert "pass^2" in api.report("t-sweep").read_text()
    assert "user" in cli("context", a, "--at", 7).out


@pytest.mark.parametrize("words", [("fork", "--at", 3, "--drop"), ("resume",)])
def test_it_cannot_be_played_on(runs, cli, words):
    done = cli(words[0], runs[0].id, *words[1:])
    assert done.status == 2 and "is imported" in done.err


def test_importing_again_keeps_findings_and_adds_only_what_is_new(runs):
    api.note(runs[0], "Look here")
    grown = [*map(json.loads, Path("t.jsonl").read_text().splitlines()), *trials({"b": [1]})]
    assert len(api.import_runs(saved(grown)).summaries) == len(api.ls()) == 3
    assert [finding.value for finding in api.findings(runs[0])] == ["Look here"]


def test_an_export_imports_as_the_same_runs(runs, cli):
    Path("out").write_text(cli("export", "t-sweep", "--table", "messages").out)
    assert [run.id for run in api.import_runs("out").summaries] == [run.id for run in runs]


@pytest.mark.parametrize("config", ["jira_ticket", "office/book-review"])
def test_our_own_runs_import_again_as_one_trial_each(config, cli):
    run = api.run(config)
    api.export(run, "own.jsonl", "messages")
    sent = api.rows(run, "messages")
    back = api.rows(api.import_runs("own.jsonl"), "messages")

    def facts(rows):
        return sorted(
            json.dumps([r[k] for k in ("messages", "task", "trial", "score")]) for r in rows
        )

    assert sent and facts(back) == facts(sent)
    [overall] = cli("sweep", "own-sweep", "--json").json["overall"]
    assert overall["metrics"]["joint_reward"]["n"] == 1


def test_our_own_messages_are_the_prompts_that_were_sent():
    run = api.run("jira_ticket")
    last = {e["turn"]: e["prompt"] for e in api.events(run, kinds="model_request", prompts=True)}
    rows = api.rows(run, "messages")
    assert [row["turn"] for row in rows] == list(last)
    for row in rows:
        prompt, (system, user, *rest) = last[row["turn"]], row["messages"]
        assert system["content"] == prompt["system"]
        assert user["content"] == "".join(each["text"] for each in prompt["opening"])
        told = [each["text"] for each in prompt["exchanges"] if each["role"] == "result"]
        assert [m["content"] for m in rest if m["role"] == "tool"][: len(told)] == told


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_the_lab_shows_the_conversation(runs, size):
    async with lab(runs[0].path, follow=True).run_test(size=size) as pilot:
        await until(pilot, "It is sunny.")
        for text in (
            "imported",
            "task a, trial 0",
            "Weather in Zürich?",
            '{"sky": "clear"}',
            "PASS",
        ):
            assert text in screen_text(pilot.app)
        await pilot.press("8")
        await until(pilot, "tokens  unknown")
        await pilot.press("b")
        await until(
            pilot, lambda: any("is imported" in n.message for n in pilot.app._notifications)
        )
