import json
import shutil
from pathlib import Path

import pytest

from support import tally_config
from support.sweeping import TOPOLOGY, saved, tally_sweep
from terrarium_core.config.loading import load_config, source_from_data
from terrarium_core.errors import InputError
from terrarium_core.log.tables import Tables
from terrarium_core.sweeps.plan import check_experiment, plan_sweep
from terrarium_tui import api

HEAD = f"""\
environment: {{name: {tally_config()["environment"]["name"]}}}
communication_network: {{num_agents: 4}}
"""


def planned(config, overrides=(), **options):
    return plan_sweep(source_from_data(config).override(overrides), **options)


def from_text(text):
    Path("study.yaml").write_text(HEAD + text)
    return plan_sweep(load_config("study.yaml"))


def labels(plan):
    return [tuple(each.labels.values()) for each in plan.sweep.conditions]


def test_seeds_are_crossed_with_every_varied_key():
    plan = from_text("""\
Experiment:
  Seeds: "2"
  vary:
    communication_network: {topology: [path, star]}
    simulation.max_planning_rounds: [0, {label: chatty, value: 3}]
""")
    assert labels(plan) == [("path", "0"), ("path", "chatty"), ("star", "0"), ("star", "chatty")]
    assert (plan.sweep.seeds, plan.sweep.total) == ([1, 2], 8)
    config = plan.recipes[plan.sweep.conditions[3].stem].scenario(2).config
    assert (config.simulation.seed, config.simulation.max_planning_rounds) == (2, 3)
    assert (config.communication_network.topology, config.experiment) == ("star", {})


PEER = """\
llm_models:
  - {label: careful, llm: {provider: baseline}}
  - {llm: {provider: silent}}
experiment:
  tag: peer
  output_dir: out
  seeds: [7, 8]
  max_concurrent_runs: 3
  sweeps:
"""


@pytest.mark.parametrize(
    "sweeps",
    [
        "    {topologies: [path, star], num_agents: [3]}",
        "    - {name: a, topologies: path, num_agents: 3}\n    - {topologies: star, num_agents: 3}",
    ],
)
def test_the_peers_experiment_files_load(sweeps):
    plan = from_text(PEER + sweeps)
    assert labels(plan) == [(t, "3", m) for t in ("path", "star") for m in ("careful", "silent")]
    assert (plan.sweep.name, plan.sweep.total, plan.max_runs_at_once) == ("peer", 8, 3)


def test_an_override_takes_the_place_of_its_axis_so_no_label_lies():
    models = {"llm_models": [{"label": "big", "llm": {"provider": "openai"}}]}
    assert labels(planned(tally_sweep() | models, provider="baseline")) == [
        ("path",),
        ("complete",),
    ]
    assert labels(planned(tally_sweep(), {TOPOLOGY: "star"})) == [()]


def test_set_can_replace_the_values_of_an_axis():
    assert labels(planned(tally_sweep(), [f"experiment.vary.{TOPOLOGY}=[star]"])) == [("star",)]


def test_a_varied_tasks_own_budget_is_not_the_whole_sweeps():
    task = saved(tally_config() | {"simulation": {"budget": {"tokens": 5}}})
    config = {"experiment": {"vary": {"task": [task]}}}
    assert planned(config).budget.tokens is None
    assert planned(config, {"simulation.budget.tokens": 9}).budget.tokens == 9


def test_an_override_inside_a_varied_section_holds_for_each_value():
    config = tally_sweep(
        vary={"communication_network": [{"topology": "path"}, {"topology": "star"}]}
    )
    plan = planned(config, {"communication_network.num_agents": 3})
    assert [len(recipe.scenario(1).setup.agents) for recipe in plan.recipes.values()] == [3, 3]


def test_whole_tasks_vary_with_the_sweeps_sections_laid_over_them():
    Path("tasks").mkdir()
    for agents in (2, 3):
        saved(tally_config(agents), f"tasks/team{agents}.yaml")
    experiment = {"seeds": 2, "vary": {"task": ["tasks/*.yaml", "jira_ticket"]}}
    plan = plan_sweep(load_config(saved({"llm": {"provider": "silent"}, "experiment": experiment})))
    assert labels(plan) == [("team2",), ("team3",), ("jira_ticket",)]
    scenarios = [recipe.scenario(1) for recipe in plan.recipes.values()]
    assert [each.setup.world for each in scenarios] == ["tally", "tally", "jira_ticket"]
    assert {each.config.llm.provider for each in scenarios} == {"silent"}


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        ("seed: 3", "study.yaml:4: experiment.seed: unknown key 'seed'; did you mean 'seeds'"),
        ("seeds: [1, 2, 1]", "study.yaml:4: experiment.seeds: the seed 1 is listed twice"),
        ("seeds: 0", "a count from 1"),
        ("seeds: true", "a count from 1"),
        ("seeds: 1000000000000", "limit of 100,000"),
        (f"vary: {{{TOPOLOGY}: path}}", "should be a list"),
        (f"vary: {{{TOPOLOGY}: [path, path]}}", "listed twice"),
        (
            f"vary:\n    {TOPOLOGY}:\n      - path\n      - stra",
            "study.yaml:7: .*did you mean 'star'",
        ),
        ("vary:\n    comunication_network.k: [2]", "study.yaml:5: .*'communication_network'"),
        ("vary: {environment.name.x: [1]}", "study.yaml:4: .*is a single value"),
        ("vary: {seed: [1, 2]}", "under experiment.seeds"),
        ("vary: {task: [nowhere.yaml]}", "study.yaml:4: .*no such file"),
        ("sweeps: {colluder_counts: [2]}", "vary it there"),
        (f"sweeps: {{topologies: [path]}}\n  vary: {{{TOPOLOGY}: [star]}}", "varied twice"),
        ("twins: true", "study.yaml:4: experiment.twins: needs an attack"),
        (f"seeds: 60000\n  vary: {{{TOPOLOGY}: [path, star]}}", "120,000 runs, past the limit"),
        ("vary: " + str({f"k{n}": [1, 2, 3] for n in range(40)}), "conditions, past the limit"),
    ],
)
def test_a_bad_experiment_is_refused_at_its_line(experiment, message):
    with pytest.raises(InputError, match=message):
        from_text(f"experiment:\n  {experiment}\n")


def test_one_impossible_combination_fails_alone_but_does_not_validate():
    vary = {TOPOLOGY: ["path", "watts_strogatz"], "communication_network.num_agents": [2, 4]}
    config = tally_sweep(2, vary=vary)
    results = api.sweep(config)
    assert (results.counts.finished, results.counts.failed) == (6, 2)
    assert "k must be even and less than" in results.reasons()[0][0]
    with pytest.raises(InputError, match="k must be even"):
        check_experiment(source_from_data(config))


def ids_of(sweep):
    return {each.run_id(*place) for each in sweep.conditions for place in sweep.places}


def run_ids(config, overrides=()):
    return ids_of(planned(config, overrides).sweep)


def test_run_ids_ignore_pace_budgets_spelling_and_the_rest_of_the_grid():
    ids = run_ids(tally_sweep())
    same = {"simulation.pace": 1, "simulation.budget.tokens": 5, "description": "new"}
    assert run_ids(tally_sweep(), same | {"communication_network.num_agents": "4"}) == ids
    assert run_ids(tally_sweep([9, 3, 2, 1], vary={TOPOLOGY: ["star", "Complete", "path"]})) > ids
    assert not run_ids(tally_sweep(), {"simulation.max_planning_rounds": 1}) & ids


def test_varied_budgets_are_separate_runs():
    plan = planned(tally_sweep(1, vary={"simulation.budget.tokens": [100, 200]}))
    assert (plan.sweep.total, plan.budget.tokens) == (2, None)


def test_an_edited_fixture_gets_new_runs():
    def ids_with(subject):
        email = {"id": 950, "sender": "a@b.test", "recipients": "c@d.test", "subject": subject}
        Path("extra.json").write_text(json.dumps({"email_messages": [email]}))
        fixture = {"world.fixture": str(Path("extra.json").absolute()), "experiment.seeds": 2}
        return set(ids_of(plan_sweep(load_config("office/refund-triage").override(fixture)).sweep))

    assert ids_with("Hello") == ids_with("Hello")
    assert not ids_with("Hello") & ids_with("Goodbye")


def test_an_edited_plugin_gets_new_runs():
    config = tally_sweep()
    config["environment"]["name"] = shutil.copy(config["environment"]["name"], "world.py")
    before = run_ids(config)
    with Path("world.py").open("a") as world:
        world.write("# edited\n")
    assert not run_ids(config) & before


def test_an_edited_instance_file_gets_new_runs():
    drawn = api.load("jira_ticket")
    instance = drawn.world.instance(Tables.from_snapshot(drawn.snapshot))
    config = {
        "environment": {"name": "jira_ticket", "instance": "drawn.json"},
        "experiment": {"seeds": 2},
    }
    Path("drawn.json").write_text(json.dumps(instance))
    before = run_ids(config)
    instance["tasks"][0]["effort"] += 1
    Path("drawn.json").write_text(json.dumps(instance))
    assert not run_ids(config) & before
