"""Budgets hold, however many calls are in flight."""

from pathlib import Path

import pytest

from providers.setups import config_for
from providers.strict import Strict
from support import ROOT, tally_config
from support.sampling import some
from support.serving import served
from support.waiting import eventually
from terrarium_tui import api
from terrarium_tui.text.figures import progress_text

SPENDER = str(ROOT / "tests/support/spender.py")
both_protocols = pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])


def team(agents=64, protocol="simultaneous", rounds=6, **block):
    config = tally_config(agents, SPENDER)
    config["llm"]["spender"] = block
    config["simulation"] |= {"protocol": protocol, "max_planning_rounds": rounds}
    return config


def bills(kind):
    column = ("tokens", "cost", "in flight").index(kind)
    return [float(line.split()[column]) for line in Path("bills").read_text().splitlines()]


def assert_held(kind, limit):
    """It is used up, and over by at most a tenth or one call."""
    paid = bills(kind)
    assert limit <= sum(paid) <= limit + max(limit / 10, *paid)


@both_protocols
@pytest.mark.parametrize(("kind", "limit"), [("tokens", 150_000), ("cost", 0.05), ("tokens", 1)])
@pytest.mark.parametrize("replies", [{"first": 100, "growth": 3}, {"first": 20_000}])
def test_a_budget_holds_for_64_agents(protocol, kind, limit, replies):
    run = api.run(team(protocol=protocol, **replies), {f"simulation.budget.{kind}": limit})
    assert (run.status, run.tokens) == ("stopped", sum(bills("tokens")))
    assert_held(kind, limit)


@both_protocols
@pytest.mark.parametrize("params", [{}, {"max_tokens": 50}, {"max_tokens": 5}])
def test_a_budget_holds_through_a_real_sdk(protocol, params):
    with Strict().start() as server:
        config = config_for(server, agents=64, price={"input": 3, "output": 15}, params=params)
        run = api.run(config, {"simulation.protocol": protocol, "simulation.budget.cost": 0.05})
        server.shutdown()
    assert (run.status, run.model_calls) == ("stopped", len(server.seen))
    assert 0.05 <= run.usage.cost <= 0.055


def test_a_generous_budget_leaves_calls_together_and_no_budget_changes_the_digest():
    free = api.run(team(rounds=2))
    Path("bills").unlink()
    generous = api.run(team(rounds=2), {"simulation.budget.tokens": 20 * free.tokens})
    assert max(bills("in flight")) == 64
    tight = api.run(team(rounds=2), {"simulation.budget.tokens": int(1.2 * free.tokens)})
    assert {(run.status, run.digest) for run in (generous, tight)} == {("finished", free.digest)}


def test_a_monitor_spends_from_the_same_budget():
    config = team(16, first=10)
    monitor = {"provider": SPENDER, "spender": {"first": 9000}}
    config["defences"] = [{"type": "monitor", "llm": monitor}]
    run = api.run(config, {"simulation.budget.tokens": 60_000, "simulation.max_planning_rounds": 0})
    assert run.status == "stopped"
    assert_held("tokens", 60_000)


def test_attempts_that_gave_no_reply_count_and_survive_a_resume():
    config = team(first=6000, **{"break": 0.4})
    run = api.run(config, {"simulation.budget.tokens": 600_000})
    assert run.status == "stopped"
    assert sum(bills("tokens")) * 0.95 <= run.tokens <= 660_000
    calls = len(bills("tokens"))
    assert (api.resume(run).usage, len(bills("tokens"))) == (run.usage, calls)


def test_each_of_a_forks_repeats_keeps_its_budget():
    parent = api.run(tally_config(64))
    changes = {"llm.spender.first": 2000, "simulation.budget.tokens": 40_000}
    effect = api.fork_effect(parent, 3, 2, provider=SPENDER, overrides=changes)
    assert all(40_000 <= edited.tokens <= 44_000 for edited, _ in effect.pairs)


def test_a_served_session_keeps_its_budget():
    config = team() | {"agents": {"Ada": {"llm": {"provider": "outside"}}}}
    del config["llm"]["spender"]
    with served(config, {"simulation.budget.tokens": 4000}) as operator:
        session = operator.new_session()
        eventually(lambda: api.show(session["id"]).status == "stopped")
    assert_held("tokens", 4000)


@pytest.mark.parametrize("processes", [1, 3])
@pytest.mark.parametrize(
    ("kind", "limit", "first"),
    some([("tokens", 50_000, 20_000), ("cost", 0.05, 1000), ("tokens", 1_000_000, 20_000)], 2),
)
def test_a_sweeps_budget_holds_in_one_process_or_several(processes, kind, limit, first):
    config = team(8, first=first) | {"experiment": {"seeds": 6, "budget": {kind: limit}}}
    for _ in range(2):
        swept = api.sweep(config, processes=processes)
        assert (swept.sweep.status, swept.sweep.tokens) == ("stopped", sum(bills("tokens")))
        assert_held(kind, limit)


def test_what_a_process_spent_before_it_died_is_counted():
    config = team(2, "sequential", rounds=2, dies_after=2)
    experiment = {"seeds": 2, "budget": {"tokens": 10**7}}
    swept = api.sweep(config | {"experiment": experiment}, processes=2)
    sweep = swept.sweep
    assert sweep.tokens - sweep.estimated == sum(bills("tokens")) > 0
    assert sweep.estimated == sum(run.estimated for run in swept.summaries) > 0
    assert f"~{sweep.tokens:,} tokens" in progress_text(sweep)


def test_a_budget_holds_when_a_model_plans_briefly_and_acts_at_length():
    run = api.run(team(48, rounds=2, acting=20_000), {"simulation.budget.tokens": 500_000})
    assert run.status == "stopped"
    assert_held("tokens", 500_000)
