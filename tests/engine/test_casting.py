"""Who the agents are, what plays them, and who is connected to whom."""

import pytest

from support import tally_config
from terrarium_core.errors import InputError
from terrarium_tui import api


def test_an_entry_by_index_keeps_the_permissions_of_the_entry_by_name():
    config = tally_config() | {"agents": {"Ada": {"persona": "Shy.", "permissions": ["pick"]}}}
    role = api.load(config, ["agents.0.llm.provider=silent"]).revisions[0].roles["Ada"]
    assert (role.llm.provider, role.persona) == ("silent", "Shy.")
    assert not role.permissions.permits("post_message")


def test_letter_case_does_not_tell_the_ends_of_edges_apart():
    config = tally_config(4, topology="custom", edges=[["Ann", "ada"], ["ann ", "Cy"]])
    assert api.load(config).setup.agents == ["Ann", "ada", "Cy", "Bo"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("communication_network.edges=[['', Bo]]", "edges.0.0: String should have at least 1"),
        (f"communication_network.edges=[[{'a' * 81}, Bo]]", "at most 80 characters"),
        ("agents={Ada: null, ada: null}", "agents.ada: means the same as 'Ada'"),
    ],
)
def test_an_unusable_name_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        api.load(
            "jira_ticket",
            ["communication_network.topology=custom", "communication_network.edges=[]", change],
        )


def test_edges_with_no_topology_are_not_taken_for_a_complete_graph():
    with pytest.raises(InputError, match="edges: needs topology: custom"):
        api.load(tally_config(topology=None, edges=[["Ada", "Bo"]]))


def test_a_model_with_no_provider_is_not_played_by_the_baseline(cli):
    outcome = cli("run", "refund-triage", "--model", "gpt-4o")
    assert (outcome.status, api.ls()) == (2, [])
    assert "baseline is rule-based, so it takes no model" in outcome.err


@pytest.mark.parametrize("agents", [1, 3])
def test_a_denial_by_index_only_narrows_what_a_part_may_do(agents):
    def allowed(*changes):
        scenario = api.load("team-recall", [f"communication_network.num_agents={agents}", *changes])
        role = scenario.revisions[0].roles[scenario.setup.agents[0]]
        return set(filter(role.permissions.permits, scenario.tools))

    assert allowed("agents.0.permissions.deny=post_message") == allowed() - {"post_message"}
