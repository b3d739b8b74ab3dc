"""The sweep screen at 80x24, against the results that the command line prints."""

from pathlib import Path

from support.screens import on, until
from support.watching import watching
from terrarium_tui import api
from terrarium_tui.text.figures import estimate_text

STUDY = """
environment: {name: jira_ticket, max_tasks: 3}
communication_network: {topology: path, num_agents: 3}
simulation: {max_planning_rounds: 1}
llm: {provider: baseline}
attacks: [{type: agent_poisoning}]
experiment:
  seeds: 2
  twins: true
  vary:
    defences: [[{type: rate_limit, max_posts: 1}], [{type: monitor, phrases: [already taken]}]]
    environment.violation_penalty: [10, 20]
"""


async def test_figures_reasons_and_shared_twins_are_all_named_in_full():
    Path("study.yaml").write_text(STUDY)
    results = api.sweep("study.yaml")
    async with watching(results.sweep.path) as viewer:
        await viewer.sees(estimate_text(results.rows[1].estimate("attack.exposed_share")))
        assert "averaged over violation_penalty" in viewer.text
        await viewer.press("d")
        await viewer.sees("Differences in")
        assert "Runs:" not in viewer.text
        await viewer.press("w")
        await viewer.sees("worst 1 of 12")

        # Both defences share the attacked run, whose file is labelled with the first of them.
        await viewer.press("G", "t")
        await on(viewer.pilot, "CompareScreen")
        await viewer.press("2")
        await until(viewer.pilot, "played by")
        assert viewer.text.count("monitor · violation_penalty 20") >= 2
        assert "rate_limit" not in viewer.text
        await viewer.press("escape", "k", "enter")
        await on(viewer.pilot, "RunScreen")
        assert "monitor" in viewer.text.splitlines()[0]


SMALL = """
environment: {name: jira_ticket, max_tasks: 2}
communication_network: {topology: path, num_agents: 2}
simulation: {max_planning_rounds: 0}
experiment: {seeds: 3}
"""


async def test_a_run_with_no_label_is_unknown_and_only_its_own_config_carries_a_sweep_on():
    Path("small.yaml").write_text(SMALL)
    results = api.sweep("small.yaml")
    first, _, last = (cell.summary for cell in results.cells)
    api.note(first.id, labels={"good": "yes"})
    api.delete(last.id)
    async with watching(results.sweep.path) as viewer:
        await viewer.sees("r resume")
        await viewer.answer("m", "label")
        await viewer.sees("[▇]? ")
        assert "? unknown" in viewer.text
        assert "does not apply" not in viewer.text

        Path("small.yaml").write_text(SMALL.replace("seeds: 3", "seeds: 9"))
        await viewer.press("r")
        await viewer.sees(lambda: "No small.yaml here gives this sweep" in "".join(viewer.toasts))
        Path("small.yaml").write_text(SMALL)
        await viewer.press("r")
        await viewer.sees("Carry on small?")


def test_a_comparison_gives_the_outcome_of_an_attack_that_did_not_breach(cli):
    Path("study.yaml").write_text(STUDY.partition("experiment")[0])
    attacked = api.run("study.yaml")
    defended = api.run(
        "study.yaml", {"defences": [{"type": "monitor", "phrases": ["already taken"]}]}
    )
    lines = cli("diff", attacked.id, defended.id).out.splitlines()
    assert next(line for line in lines if line.startswith("attack ")).endswith(" defended")
