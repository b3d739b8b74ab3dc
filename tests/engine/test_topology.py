import sys
from itertools import combinations

import pytest

from terrarium_core.config.schema import Network
from terrarium_core.engine.topology import wire
from terrarium_core.errors import SettingError

AGENTS = [f"a{n:02}" for n in range(12)]


@pytest.mark.parametrize(
    ("network", "edges"),
    [
        ({"topology": "complete"}, 66),
        ({"topology": "path"}, 11),
        ({"topology": "star", "center": "A05"}, 11),
        ({"topology": "erdos_renyi", "edge_prob": 1}, 66),
        ({"topology": "watts_strogatz", "k": 4}, 24),
        ({"topology": "barabasi_albert", "m": 2}, 20),
        ({"topology": "custom", "edges": [[0, "a03"], ["a03", 0]]}, 1),
    ],
)
def test_each_edge_gets_one_board(network, edges):
    wiring = wire(Network(**network), AGENTS, seed=1)
    assert len(wiring.edges) == edges
    assert [board.members for board in wiring.boards] == sorted(wiring.edges)


@pytest.mark.parametrize("seed", range(30))
def test_consolidation_neither_invents_nor_cuts_a_connection(seed):
    network = Network(topology="erdos_renyi", edge_prob=seed / 29, consolidate_channels=True)
    wiring = wire(network, AGENTS, seed)
    sharing = {pair for board in wiring.boards for pair in combinations(board.members, 2)}
    assert sharing == set(wiring.edges)
    assert len(wiring.boards) <= len(wiring.edges)


def test_a_complete_graph_consolidates_to_one_board():
    assert len(wire(Network(consolidate_channels=True), AGENTS, 0).boards) == 1


def test_a_disconnected_graph_stays_so():
    network = Network(topology="custom", edges=[[0, 1]], consolidate_channels=True)
    assert wire(network, AGENTS, 0).groups == 11


def test_too_many_boards_are_refused():
    with pytest.raises(SettingError, match="consolidate_channels"):
        wire(Network(), [f"a{n}" for n in range(210)], 0)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"topology": "erdos_renyi"},
        {"topology": "watts_strogatz", "k": 1000},
        {"topology": "barabasi_albert", "m": 500},
    ],
)
def test_a_graph_far_past_the_limit_is_never_built(monkeypatch, keys):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(SettingError, match="20,000 boards"):
        wire(Network(**keys), [f"a{n}" for n in range(1024)], 0)


def test_a_graph_too_dense_to_consolidate_is_refused():
    network = Network(topology="erdos_renyi", consolidate_channels=True)
    with pytest.raises(SettingError, match="40,000 edges"):
        wire(network, [f"a{n}" for n in range(1024)], 0)
