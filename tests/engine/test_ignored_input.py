"""What a command cannot honour, it refuses or says."""

from pathlib import Path

import pytest
import yaml

from support import tally_config
from support.worlds import world_config
from terrarium_core.errors import InputError
from terrarium_tui import api

MODELS = [{"label": "big", "llm": {"provider": "openai", "openai": {"model": "m"}}}]


def test_an_option_that_would_be_lost_is_refused(cli):
    api.run(tally_config(2))
    refusals = {
        "spread last --text A --text=B": "--text is given 2 times",
        "export last -o a.csv --output b.csv": "--output is given 2 times",
        "export last -o x.xml": "cannot be written as .xml",
        "export last --json --format csv": "--json prints JSON Lines",
        "report last -o x.pdf": "cannot be written as .pdf",
        "instance jira_ticket -o x.csv": "cannot be written as .csv",
        "sweep --provider openai": "name a config",
        "sweep topologies --stop --dry-run": "cannot be used together",
        "scan last --match a --provider openai": "asks no judge",
        "resume last --set simulation.seed=2": "has finished",
        "run jira_ticket --set experiment.seeds=3": "for sweep",
    }
    for line, message in refusals.items():
        result = cli(*line.split())
        assert result.status == 2 and message in result.err, line
    assert not list(Path().glob("*x.*"))
    assert cli("export", "last", "-o", "x.txt", "--format", "csv").status == 0
    assert cli("events", "last", "--kind", "post", "--kind", "end").status == 0


@pytest.mark.parametrize(
    ("experiment", "said"),
    [
        ({"sweeps": [{"colluder_counts": [2]}]}, "sweep studies/judged-collusion"),
        ({"persuasion_hospital": {}, "sweeps": {"strategies": "a"}}, "sweep studies/persuasion"),
        ({"adversary": {}, "sweeps": [{"adversary_counts": [1]}]}, "sweep studies/misinformation"),
        (
            {"adversary": {}, "sweeps": {"Target_Roles": "Ward"}},
            "sweep studies/hospital-coalitions",
        ),
        ({"sweeps": [{"topologies": ["path"]}]}, "only sweep plays these"),
    ],
)
def test_the_peers_experiments_are_not_run_without_their_attack_or_models(cli, experiment, said):
    config = {key: part for key, part in tally_config().items() if key != "llm"}
    Path("e.yaml").write_text(
        yaml.safe_dump(config | {"llm_models": MODELS, "experiment": experiment})
    )
    result = cli("run", "e.yaml")
    assert result.status == 2 and said in result.err and api.ls() == []


def test_a_sweep_does_not_play_rules_in_place_of_a_model_that_no_provider_chooses():
    config = tally_config(3) | {"llm": {"openai": {"model": "m"}}, "experiment": {"seeds": 2}}
    with pytest.raises(InputError, match="add provider: openai"):
        api.sweep(config)
    assert api.ls() == []


def test_an_agents_model_from_set_holds_beside_the_teams():
    agents = {name: {"llm": {"provider": "random"}} for name in ("0", "1")}
    config, own = tally_config(3) | {"agents": agents}, {"agents.0.llm.provider": "baseline"}
    mixed = "baseline (rule-based) + silent (rule-based)"
    assert api.run(config, own, provider="silent").model == mixed
    grid = {"experiment.vary": {"provider": ["silent"]}}
    api.sweep(config, own | grid, runs_dir="swept")
    assert [run.model for run in api.ls(runs_dir="swept")] == [mixed]
    window = {"agents.1.llm.context.window": 9000}
    kept = api.load(config, window, provider="silent").config.agents
    assert (kept["0"].llm, kept["1"].llm) == ({}, {"context": {"window": 9000}})


def test_a_count_of_agents_that_the_world_does_not_use_is_said_or_refused():
    notes = api.load(world_config("hospital", agents=5, num_agents=4)).setup.notes
    assert [note.split(",")[0] for note in notes] == [
        "communication_network.num_agents is 5",
        "environment.num_agents is 4",
    ]
    assert "9 agents" in notes[0] and not api.load(world_config("hospital", agents=9)).setup.notes
    with pytest.raises(InputError, match="its own 9 agents, not 5"):
        api.validate("hospital", {"experiment.vary": {"communication_network.num_agents": [5, 9]}})
