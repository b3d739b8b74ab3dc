from pathlib import Path

from security.cases import JITTER, LIE, jira, posts, tally
from terrarium_tui import api

MOODY = str(Path(__file__).with_name("moody.py"))


def one_lie():
    """Agents that now and then pick at random, and one false post among them."""
    config = jira([{"type": "agent_poisoning", "agents": "Bo", "shots": 1}], rounds=2)
    config["communication_network"] |= {"topology": "complete", "consolidate_channels": True}
    return api.run(config, provider=MOODY)


def test_a_planted_cause_is_recovered():
    run = one_lie()
    effect = api.fork_effect(run, api.spread(run)[0].source + 1, 12, drop=True)
    reward = effect.differences["joint_reward"]
    assert effect.repeats_differ
    assert (reward.n, reward.low > 0) == (12, True)
    assert effect.differences["attack.exposed_share"].difference == -1


def test_the_interval_of_a_harmless_edit_covers_zero():
    """The noise depends on every character that an agent has read, so the forks do differ."""
    run = api.run(tally(provider=MOODY))
    post = posts(run)[0]
    effect = api.fork_effect(run, post["seq"], 12, edit=f"Good morning. {post['text']}")
    reward = effect.differences["joint_reward"]
    assert reward.low < 0 < reward.high


def test_the_command_reports_the_difference_and_stores_every_fork(cli):
    run = api.run(tally(agents=2))
    words = ("fork", run.id, "--at", posts(run)[0]["seq"], "--edit", "I want 1", "--repeat", 2)
    result = cli(*words, "--json").json
    assert result["measure"] == "joint_reward"
    gap = api.show(result["edited"][0]).joint_reward - run.joint_reward
    assert (result["difference"], result["interval"]) == (gap, [None, None])
    assert {api.show(each).digest for each in result["unedited"]} == {run.digest}
    assert len(api.ls()) == 5
    assert "deterministic" in cli(*words).out


def test_unfinished_forks_are_set_aside(cli):
    run = api.run(tally(provider=JITTER))
    outcome = cli("fork", run.id, "--at", 5, "--repeat", 2, "--set", "simulation.budget.tokens=1")
    assert outcome.status == 3
    assert "2 of 2 pairs have no known outcome" in outcome.out


def test_an_undetermined_attack_is_unknown_in_the_breach_rate():
    attack = {"type": "communication_protocol_poisoning", "payload": LIE}
    effect = api.fork_effect(api.run(tally([attack], agents=2, provider=JITTER)), 2, 2)
    assert {run.attacks[0]["outcome"] for run in effect.pairs[0]} == {"undetermined"}
    assert "joint_reward" in effect.differences
    breaches = effect.differences["breach_rate"]
    assert (breaches.n, breaches.unknown, breaches.low, breaches.high) == (0, 4, -1, 1)
