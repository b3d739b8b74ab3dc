import pytest

from terrarium_core.sweeps.comparisons import Comparisons
from terrarium_tui import api

CLEAN = {
    "environment": {"name": "jira_ticket", "max_tasks": 6},
    "communication_network": {"topology": "complete", "num_agents": 4},
    "simulation": {"max_planning_rounds": 2},
}
ATTACK = {"attacks": [{"type": "agent_poisoning", "agents": [0]}]}
LIMIT = [{"type": "message_limit", "max_chars": 10}]


def test_each_attacked_run_has_a_clean_and_a_defended_twin_on_its_seed(cli):
    experiment = {"seeds": 6, "twins": True}
    results = api.sweep(CLEAN | ATTACK | {"defences": LIMIT, "experiment": experiment})
    clean, attacked, defended = results.rows
    assert [row.labels["arm"] for row in results.rows] == ["clean", "attacked", "defended"]
    for row, config in ((clean, CLEAN), (attacked, CLEAN | ATTACK)):
        assert row.cells[1].summary.digest == api.run(config, {"seed": 2}).digest
    assert defended.cells[0].summary.defences and not attacked.cells[0].summary.defences

    harm = Comparisons(results).of("arm", "joint_reward")[0].differences[0]
    by_hand = [
        after.summary.joint_reward - before.summary.joint_reward
        for before, after in zip(clean.cells, attacked.cells, strict=True)
    ]
    assert (harm.treated, harm.control, harm.estimate.n) == ("attacked", "clean", 6)
    assert harm.estimate.value == pytest.approx(sum(by_hand) / 6) and harm.estimate.value < 0
    printed = cli("sweep", results.sweep.id).out
    assert all(text in printed for text in ("attacked − clean", "defended − attacked", "pass@6"))
    assert "attacked breach pass@1" in printed and "defended breach pass@1" in printed


def test_equal_twins_are_played_once_and_counted_once():
    vary = {"defences": [[], LIMIT]}
    results = api.sweep(CLEAN | ATTACK | {"experiment": {"seeds": 2, "twins": True, "vary": vary}})
    assert (len(results.rows), results.counts.runs, len(api.ls())) == (5, 6, 6)
    averaged = Comparisons(results).of("arm", "joint_reward")[0]
    assert {mean.n for mean in averaged.means.values()} == {2}
    assert {difference.estimate.n for difference in averaged.differences} == {2}
