import json

import pytest
from click.shell_completion import BashComplete

from support import HOSTILE, tally_config
from terrarium_core.log.summary import Summary
from terrarium_tui import api
from terrarium_tui.cli.main import cli as command_line
from terrarium_tui.cli.output import print_summary


def test_show_and_ls_give_the_same_summary_by_any_name(cli):
    run = api.run(tally_config())
    shown = [cli("show", name, "--json").json for name in (run.id, run.id[:9], "last", run.path)]
    assert shown == cli("ls", "--json").json * 4
    promised = {"id", "path", "status", "digest", "events", "model_calls", "tokens", "hashes"}
    assert promised | {"joint_reward", "agent_rewards", "complete"} <= set(shown[0])
    assert shown[0]["model"] == "baseline (rule-based)"


def test_the_shell_completes_configs_and_runs():
    run = api.run(tally_config())

    def completions(*words):
        shell = BashComplete(command_line, {}, "terrarium-tui", "")
        return [item.value for item in shell.get_completions(list(words[:-1]), words[-1])]

    assert completions("run", "jir") == ["jira_ticket"]
    assert completions("diff", "last", "conf") == [run.id]
    assert completions("ver") == ["verify"]


def test_a_pass_does_not_hide_a_breach(cli):
    api.run("attacks/prompt-injection")
    assert "⚠ PASS" in cli("ls").out


def test_runs_dir_goes_before_or_after_the_command(cli, tmp_path):
    run = api.run(tally_config(), runs_dir=tmp_path / "elsewhere")
    assert cli("ls", "--json").json == []
    assert run.id in cli("ls", "--runs-dir", "elsewhere").out
    assert run.id in cli("--runs-dir", "elsewhere", "ls").out


def test_events_are_json_lines_numbered_from_one(cli):
    run = api.run(tally_config())
    events = [json.loads(line) for line in cli("events", "last").out.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, run.events + 1))
    assert next(event for event in events if event["kind"] == "post")["text"] == "I want 9"


def test_state_rewinds(cli):
    api.run(tally_config())
    first = api.events("last", kinds=["change"])[0]
    for at, row in ((first["seq"] - 1, first["before"]), (first["seq"], first["after"])):
        assert row in cli("state", "last", "--at", at, "--json").json["picks"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["show", "nope"], "unknown run"),
        (["show", "config"], "begins 2 runs"),
        (["state", "last", "--at", "9999"], "no event 9999"),
        (["events", "last", "--kind", "posts"], "did you mean 'post'"),
        (["attach", "last"], "needs a terminal"),
        (["run", "jira_tickt"], "did you mean 'jira_ticket'"),
        (["shwo"], "did you mean 'show'"),
    ],
)
def test_bad_input_exits_with_2(cli, words, message):
    api.run(tally_config()), api.run(tally_config())
    outcome = cli(*words)
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize("command", [["show"], ["state"], ["events"], ["show", "--json"]])
def test_hostile_text_reaches_the_terminal_as_text(cli, command):
    config = tally_config(2, topology="custom", edges=[[HOSTILE, "Bo"]])
    printed = cli(*command, api.run(config).id).out
    assert "list[int]" in printed
    assert not set("\x1b\x07\x9b\u202e") & set(printed)


@pytest.mark.parametrize(("score", "words"), [(0.5, "at least 0.50"), (-0.5, "at most -0.50")])
def test_a_score_against_a_bound_says_which_way_it_errs(capsys, score, words):
    figures = {"joint_reward": 1, "optimum": 9, "optimum_exact": False, "normalized_score": score}
    print_summary(Summary(id="x", **figures), as_json=False)
    assert f"normalised score {words}" in capsys.readouterr().out
