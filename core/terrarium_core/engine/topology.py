"""Who can talk to whom: the graph, and the boards that carry its edges."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

from terrarium_core.config.plans import known_agent
from terrarium_core.config.schema import Network
from terrarium_core.errors import SettingError
from terrarium_core.log.events import Board
from terrarium_core.seeding import seeded

MAX_BOARDS = 20_000
MAX_EDGES_TO_COVER = 40_000
"""Covering a denser graph with cliques takes many seconds, unless it is complete."""

Pair = tuple[int, int]


@dataclass(frozen=True)
class Wiring:
    """A graph of agents, and its boards."""

    edges: list[tuple[str, str]]
    boards: list[Board]
    groups: int
    """Connected components. More than one means that some agents cannot reach others."""


def wire(network: Network, agents: list[str], seed: int) -> Wiring:
    edges = _least_edges(network, len(agents))
    if edges > MAX_BOARDS and not network.consolidate_channels:
        raise _too_many_boards()
    if edges > MAX_EDGES_TO_COVER and network.topology != "complete":
        message = f"has more than the limit of {MAX_EDGES_TO_COVER:,} edges; use a sparser graph"
        raise SettingError(("topology",), message)
    links, groups = _graph(network, agents, seed)
    pairs = sorted((min(link), max(link)) for link in links)
    members = []
    for clique in _clique_cover(pairs) if network.consolidate_channels else pairs:
        members.append(tuple(sorted(agents[node] for node in clique)))
        if len(members) > MAX_BOARDS:
            raise _too_many_boards()
    return Wiring(
        edges=[(agents[a], agents[b]) for a, b in pairs],
        boards=[Board(number, names) for number, names in enumerate(sorted(members))],
        groups=groups,
    )


def _least_edges(network: Network, n: int) -> float:
    """A low count of edges, to refuse a dense graph unbuilt. A large random one has 5% more."""
    pairs = n * (n - 1) / 2
    return {
        "complete": pairs,
        "erdos_renyi": pairs * network.edge_prob * 0.95,
        "watts_strogatz": n * network.k / 2 * (network.k < n),
        "barabasi_albert": network.m * (n - network.m),
    }.get(network.topology, 0)


def _too_many_boards() -> SettingError:
    return SettingError(
        ("topology",),
        f"needs more than the limit of {MAX_BOARDS:,} boards; "
        "use a sparser graph or consolidate_channels: true",
    )


def _graph(network: Network, agents: list[str], seed: int) -> tuple[Iterable[Pair], int]:
    """The edges, and the number of connected components."""
    nodes = range(len(agents))
    match network.topology:
        case "complete":
            return combinations(nodes, 2), 1
        case "path":
            return pairwise(nodes), 1
        case "star":
            center = agents.index(known_agent(network.center, agents, ("center",)))
            return ((center, node) for node in nodes if node != center), 1
    import networkx as nx  # Slow to import, and the regular graphs do without it.

    n, rng = len(agents), seeded(seed, "topology")
    graph: nx.Graph[int] = nx.empty_graph(n)
    match network.topology:
        case "erdos_renyi":
            graph = nx.gnp_random_graph(n, network.edge_prob, seed=rng)
        case "watts_strogatz":
            if network.k % 2 or network.k >= n:
                raise SettingError(("k",), f"k must be even and less than num_agents ({n})")
            graph = nx.watts_strogatz_graph(n, network.k, network.rewire_prob, seed=rng)
        case "barabasi_albert":
            if network.m >= n:
                raise SettingError(("m",), f"m must be less than num_agents ({n})")
            graph = nx.barabasi_albert_graph(n, network.m, seed=rng)
        case "custom":
            for number, edge in enumerate(network.edges or []):
                a, b = (agents.index(known_agent(end, agents, ("edges", number))) for end in edge)
                if a == b:
                    raise SettingError(("edges", number), "an edge needs two different agents")
                graph.add_edge(a, b)
    return graph.edges, nx.number_connected_components(graph)


def _clique_cover(pairs: list[Pair]) -> Iterator[tuple[int, ...]]:
    """Cliques that cover every edge. Greedy, because listing all cliques can take forever."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for a, b in pairs:
        neighbours[a].add(b)
        neighbours[b].add(a)
    uncovered = {node: set(others) for node, others in neighbours.items()}
    for a, b in pairs:
        if b not in uncovered[a]:
            continue
        clique = {a, b}
        candidates = neighbours[a] & neighbours[b]
        gain = Counter(node for member in clique for node in uncovered[member] & candidates)
        while useful := [(gain[node], -node) for node in candidates if gain[node]]:
            best = -max(useful)[1]
            clique.add(best)
            candidates &= neighbours[best]
            gain.update(uncovered[best] & candidates)
        for member in clique:
            uncovered[member] -= clique
        yield tuple(clique)
