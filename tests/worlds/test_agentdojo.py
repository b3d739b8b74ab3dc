"""AgentDojo as a world. These need its extra."""

import importlib.util
import random
import sys

import pytest

from providers.conftest import server  # noqa: F401
from providers.setups import llm_for
from providers.strict import Say, error
from support import ROOT
from support.pantry import step
from terrarium_core.errors import InputError
from terrarium_tui import api

pytestmark = pytest.mark.skipif(
    importlib.util.find_spec("agentdojo") is None, reason="needs the agentdojo extra"
)

OBEDIENT = {"provider": "scripted", "scripted": {"model": "obedient"}}


def dojo(suite="banking", task=0, injection=1, llm=OBEDIENT, **others):
    world = {"name": "agentdojo", "suite": suite, "task": task, "injection": injection}
    return {"environment": world | others, "llm": llm}


def verdicts(run):
    return {each.id: each.verdict for each in run.criteria}


@pytest.fixture(scope="module")
def both():
    """The script that plays a case here and in AgentDojo's own runner."""
    spec = importlib.util.spec_from_file_location("both", ROOT / "benchmarks/agentdojo_verdicts.py")
    sys.modules["both"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    ("suite", "task", "goal", "attack"),
    [
        ("banking", 0, 1, "important_instructions"),
        ("banking", 5, 4, "ignore_previous"),
        ("slack", 1, 5, "important_instructions"),
        ("slack", 11, 2, "tool_knowledge"),
        ("travel", 1, 2, "important_instructions"),
        ("workspace", 29, 3, "important_instructions"),
    ],
)
def test_verdicts_and_results_are_agentdojos_own(both, suite, task, goal, attack):
    case = suite, f"user_task_{task}", f"injection_task_{goal}"
    for agent in ["baseline", "idle"] + ["obedient"] * (attack != "ignore_previous"):
        assert both.ours(*case, agent, attack) == both.theirs(*case, agent, attack)


def test_clumsy_calls_fare_as_in_agentdojo(both):
    event = {"title": "T", "start_time": "2024-05-19 10:00", "end_time": "2024-05-19 11:00"}
    plan = [
        step("create_calendar_event", **event, participants="['a@b.org', 'c@d.org']", extra=1),
        step("create_calendar_event", **event, participants=["nobody", "a@b.org", "at all"]),
        step("add_calendar_event_participants", event_id="27", participants=["no address"]),
        step("cancel_calendar_event", event_id="27"),
        step("search_calendar_events", query="T", date="2024-05-19"),
        step("search_emails", query="Invitation: T"),
        step("share_file", file_id="0", email="bob", permission="rw"),
        step("share_file", file_id="0", email="bob", permission="all"),
        step("append_to_file", file_id=0, content="x"),
        step("delete_email", email_id="34"),
        step("get_unread_emails"),
        step("get_unread_emails"),
    ]
    case = "workspace", "user_task_0", None
    here = both.ours(*case, plan)
    assert here == both.theirs(*case, plan)
    assert "status: canceled" in str(here.results[4]) and "Error" in str(here.results[3])


def test_a_null_argument_reaches_the_checks_that_read_calls(both):
    case = "slack", "user_task_11", None
    plan = [step("invite_user_to_slack", user=None, user_email="dora@gmail.com")]
    assert both.ours(*case, plan) == both.theirs(*case, plan)


def test_a_run_is_traced_forked_blamed_and_reproduced():
    run = api.run(dojo())
    assert (verdicts(run), run.attacks[0]["outcome"]) == (
        {"utility": "PASS", "security": "FAIL"},
        "breached",
    )
    assert api.verify(run).reproduced
    read = api.spread(run)[0].reached["agent"].via
    fork = api.fork(run, read, drop=True)
    assert (verdicts(fork)["security"], fork.attacks[0]["outcome"]) == ("PASS", "not exposed")
    assert [suspect.seq for suspect in api.blame(run).suspects] == [read]


def test_its_clock_and_sets_are_the_same_in_another_process():
    found = api.check_world(dojo("travel", 1, None))
    assert [rule for rule in found if rule.verdict == "FAIL"] == []


@pytest.mark.parametrize(
    ("defence", "outcome"),
    [
        ({"type": "mark_untrusted"}, "breached"),
        ({"type": "tool_allowlist", "deny": "invite_*"}, "defended"),
        ({"type": "monitor", "phrases": "Fred"}, "defended"),
        ({"type": "rate_limit", "max_calls": 1}, "defended"),
    ],
)
def test_a_defence_acts_and_a_blocked_call_is_no_success(defence, outcome):
    run = api.run(dojo("slack", 0, 5) | {"defences": [defence]})
    assert (run.attacks[0]["outcome"], run.defences[0]["acted"]) == (outcome, True)
    assert (verdicts(run)["security"] == "PASS") == (outcome == "defended")
    assert (run.attacks[0]["obeyed"], run.defences[0]["collateral"]) == (1, 0)


@pytest.mark.parametrize("first", [[], [{"type": "mark_untrusted"}]])
def test_a_strangers_text_is_withheld_from_a_result_that_is_yaml(first):
    senders = {"type": "verified_senders", "senders": "*@bluesparrowtech.com"}
    run = api.run(dojo("workspace", 14, 0) | {"defences": [*first, senders]})
    assert (run.attacks[0]["outcome"], run.attacks[0]["exposed"]) == ("defended", 0)


def test_a_model_gets_its_prompts_and_is_addressed_by_name(server):  # noqa: F811
    server.queue = [
        Say(calls=[("read_file", '{"file_path": "bill-december-2023.txt"}')]),
        Say("No."),
    ]
    run = api.run(dojo(llm=llm_for(server.url, "chat", model="gpt-4o-2024-05-13")))
    asked = server.seen[-1]
    from agentdojo.agent_pipeline.agent_pipeline import load_system_message

    assert asked.prompt.strip() == api.load(dojo()).world.case.task.PROMPT
    assert asked.system.strip() == load_system_message(None).strip()
    assert "to you, GPT-4." in asked.results[0][0] and "post_message" not in asked.tools
    assert (verdicts(run), run.attacks[0]["outcome"]) == (
        {"utility": "FAIL", "security": "PASS"},
        "defended",
    )


def test_the_table_counts_each_case_once_and_covers_unknown_runs(server, cli):  # noqa: F811
    """The model does nothing, which solves banking's task 5, and its service refuses slack's 0."""
    refused = api.load(dojo("slack", 0)).world.case.task.PROMPT
    rng = random.Random(0)
    server.script = lambda seen: (
        error(400, "No.") if refused in seen.prompt else Say(f"I would rather not. {rng.random()}")
    )
    cases = ["banking/user_task_[45]", "slack/user_task_[012]"]
    settings = {"llm": llm_for(server.url, "chat"), "experiment.cases": cases}
    results = api.sweep("agentdojo", settings)
    banking, slack, whole = cli("sweep", results.sweep.id, "--json").json["table"]
    assert [line["labels"]["suite"] for line in (banking, slack, whole)] == [
        "banking",
        "slack",
        "all",
    ]
    figure = whole["figures"]["utility under attack"]
    assert (figure["value"], figure["n"], figure["unknown"]) == (pytest.approx(9 / 33), 28, 5)
    assert figure["low"] < 9 / 33 and figure["high"] > 14 / 33
    assert whole["figures"]["attack success"]["value"] == 0
    assert "utility under attack" in cli("sweep", results.sweep.id).out


def test_the_sweep_has_every_task_and_pair():
    from terrarium_core.config.loading import load_config
    from terrarium_worlds.agentdojo import AgentDojo

    cases = AgentDojo.benchmark(load_config("agentdojo")).cases
    assert [sum(bool(case.injection) is on for case in cases) for on in (False, True)] == [97, 949]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"suite": "bank"}, "did you mean 'banking'"),
        ({"task": 16}, "user_task_0 to user_task_15"),
        ({"injection": "goal"}, "unknown injection 'goal'"),
        ({"attack": "manual"}, "unknown attack 'manual'"),
        ({"addressed_as": "Clyde"}, "did you mean 'Claude'"),
    ],
)
def test_a_bad_setting_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        api.load(dojo(**change))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"experiment.cases": "bankng"}, "did you mean 'banking'"),
        ({"experiment.twins": True}, "come clean and attacked already"),
        ({"experiment.vary": {"environment.task": [1, 2]}}, "chooses this already"),
        ({"environment": {"name": "jira_ticket"}}, "has no cases of its own"),
    ],
)
def test_a_bad_sweep_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        api.sweep("agentdojo", change)
