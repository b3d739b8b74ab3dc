"""Who the agents are, what plays them, and who is connected to whom."""

from support import tally_config
from terrarium_tui import api


def test_an_entry_by_index_keeps_the_permissions_of_the_entry_by_name():
    config = tally_config() | {"agents": {"Ada": {"persona": "Shy.", "permissions": ["pick"]}}}
    role = api.load(config, ["agents.0.llm.provider=silent"]).stages[0].roles["Ada"]
    assert (role.llm.provider, role.persona) == ("silent", "Shy.")
    assert not role.permissions.permits("post_message")
