"""Where each agent's label goes, so that labels never overlap and edges seldom cross them."""

from __future__ import annotations

import cmath
import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx as nx

Cell = tuple[int, int]

STARTS = 4


def is_dense(nodes: int, edges: int) -> bool:
    """Whether drawing every edge would give a grey smudge."""
    return edges > max(21, 3 * nodes)


def steps(a: Cell, b: Cell) -> Iterator[Cell]:
    """The points of a straight line between two points."""
    count = max(abs(b[0] - a[0]), abs(b[1] - a[1]), 1)
    for step in range(count + 1):
        yield round(a[0] + (b[0] - a[0]) * step / count), round(a[1] + (b[1] - a[1]) * step / count)


def place(graph: nx.Graph[int], label: int, width: int, height: int) -> list[Cell] | None:
    """The centre of each label, ``label`` cells wide, or ``None`` where they cannot all fit."""
    import networkx as nx

    if not (nodes := len(graph)) or width < label or height < 1:
        return None
    area, tree = _Area(label, width, height), nx.is_tree(graph)
    end, hub = (pick(graph, key=lambda node: len(graph[node])) for pick in (min, max))
    if tree and len(graph[hub]) <= 2:
        return area.snake(list(nx.dfs_preorder_nodes(graph, end)))
    if tree and len(graph[hub]) == nodes - 1:
        ring = area.ring(nodes - 1, around_hub=True)
        return ring and [*ring[:hub], area.at(0.5, 0.5), *ring[hub:]]
    if is_dense(nodes, graph.number_of_edges()) or nx.density(graph) == 1:
        return area.ring(nodes)
    if nodes * (label + 2) * 2 > width * (height + 1):
        return None
    springs = (nx.spring_layout(graph, iterations=100, seed=seed) for seed in range(STARTS))
    layouts = (area.settle(_level([complex(*at) for at in s.values()]), graph) for s in springs)
    return min(filter(None, layouts), key=lambda cells: area.clutter(cells, graph), default=None)


def _level(points: list[complex]) -> list[complex]:
    """The points turned so that their long axis runs across, as a pane's does."""
    centre = sum(points) / len(points)
    long_axis = cmath.exp(-0.5j * cmath.phase(sum((point - centre) ** 2 for point in points)))
    return [(point - centre) * long_axis for point in points]


def _spread(values: list[float]) -> list[float]:
    """Shares from 0 to 1, halfway between the values and their ranks, which opens up crowds."""
    low, span, order = min(values), max(values) - min(values) or 1, sorted(values)
    return [((v - low) / span + order.index(v) / (len(values) - 1)) / 2 for v in values]


class _Area:
    def __init__(self, label: int, width: int, height: int) -> None:
        self.label, self.width, self.height = label, width, height
        self.left = label // 2
        self.right = width - label + self.left

    def at(self, across: float, down: float) -> Cell:
        return round(self.left + across * (self.right - self.left)), round(down * (self.height - 1))

    def clash(self, a: Cell, b: Cell, gap: int = 0) -> bool:
        return a[1] == b[1] and abs(a[0] - b[0]) < self.label + gap

    def covered(self, cell: Cell) -> list[Cell]:
        return [(cell[0] - self.left + x, cell[1]) for x in range(self.label)]

    def snake(self, order: list[int]) -> list[Cell] | None:
        most = min(len(order), (self.width + 2) // (self.label + 2))
        rows = -(-len(order) // most)
        if 2 * rows - 1 > self.height:
            return None
        columns = -(-len(order) // rows)
        pitch = min(4, (self.height - 1) // max(rows - 1, 1))
        top = (self.height - 1 - pitch * (rows - 1)) // 2
        cells = [(0, 0)] * len(order)
        for position, node in enumerate(order):
            row, column = divmod(position, columns)
            across = column / (columns - 1) if columns > 1 else 0.5
            cells[node] = self.at(1 - across if row % 2 else across, 0)[0], top + row * pitch
        return cells

    def ring(self, count: int, *, around_hub: bool = False) -> list[Cell] | None:
        """An ellipse, or where labels would touch on it, the sides of a box."""
        turns = (2 * math.pi * node / count for node in range(count))
        ellipse = [(math.sin(turn), -math.cos(turn)) for turn in turns]
        lowest = max(y for _, y in ellipse)
        round_cells = [self.at((1 + x) / 2, (1 + y) / (1 + lowest or 1)) for x, y in ellipse]
        for cells in (round_cells, *(self._box(count, most) for most in range(1, count // 2 + 1))):
            everyone = [*cells, self.at(0.5, 0.5)] if around_hub else cells
            if not any(self.clash(a, b) for a, b in combinations(everyone, 2)):
                return cells if self.height >= 3 else None
        return None

    def _box(self, count: int, per_edge: int) -> list[Cell]:
        """``per_edge`` labels along the top and the bottom, and the others down bowed sides."""
        across = [(n + 0.5) / per_edge for n in range(per_edge)]
        sides = count - 2 * per_edge

        def side(many: int) -> list[tuple[float, float]]:
            downs = ((n + 1) / (many + 1) for n in range(many))
            return [(0.12 * (2 * down - 1) ** 2, down) for down in downs]

        shares = [
            *((x, 0.0) for x in across),
            *((1 - x, y) for x, y in side(sides - sides // 2)),
            *((1 - x, 1.0) for x in across),
            *((x, 1 - y) for x, y in side(sides // 2)),
        ]
        return [self.at(x, y) for x, y in shares]

    def settle(self, points: list[complex], graph: nx.Graph[int]) -> list[Cell] | None:
        """Put each label near its point, the best connected first, clear of what is drawn."""
        xs, ys = _spread([p.real for p in points]), _spread([p.imag for p in points])
        cells: dict[int, Cell] = {}
        labels: dict[Cell, int] = {}
        lines: Counter[Cell] = Counter()
        for node in sorted(graph, key=lambda node: -len(graph[node])):
            wanted = self.at(xs[node], ys[node])
            mates = [other for other in graph[node] if other in cells]
            best: tuple[float, Cell] | None = None
            for cost, cell in self._around(wanted):
                if best is not None and cost >= best[0]:
                    break
                covered = self.covered(cell)
                if any(each in labels for each in covered):
                    continue
                # Labels on touching rows leave no room to see whether an edge joins them.
                cost += 3 * sum((x, y + dy) in labels for x, y in covered[1:-1] for dy in (-1, 1))
                cost += 4 * sum(lines[each] for each in covered)
                for mate in mates:
                    cost += 4 * sum(labels.get(at, mate) != mate for at in steps(cell, cells[mate]))
                    cost += 20 * self.clash(cell, cells[mate], gap=2)
                best = min(best or (cost, cell), (cost, cell))
            if best is None:
                return None
            cells[node] = best[1]
            labels.update(dict.fromkeys(self.covered(best[1]), node))
            lines.update(at for mate in mates for at in steps(best[1], cells[mate]))
        return [cells[node] for node in graph]

    def _around(self, cell: Cell) -> Iterator[tuple[float, Cell]]:
        for cost, dx, dy in _OFFSETS:
            x, y = cell[0] + dx, cell[1] + dy
            if self.left <= x <= self.right and 0 <= y < self.height:
                yield cost, (x, y)

    def clutter(self, cells: list[Cell], graph: nx.Graph[int]) -> int:
        labels = {at: node for node, cell in enumerate(cells) for at in self.covered(cell)}
        drawn = [(at, pair) for pair in graph.edges for at in steps(cells[pair[0]], cells[pair[1]])]
        return len(drawn) + 8 * sum(labels.get(at, pair[0]) not in pair for at, pair in drawn)


_OFFSETS = sorted(
    (math.hypot(dx, 2 * dy), dx, dy) for dx in range(-18, 19, 2) for dy in range(-6, 7)
)
