"""The topology as text: a graph where it fits, then a matrix, then a summary."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import combinations
from typing import Literal

from rich.cells import cell_len

from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bar,
    bold,
    clip,
    merged,
    muted,
    nickname,
    padded,
)
from terrarium_tui.ui.run.placement import Cell, is_dense, place, steps

Form = Literal["graph", "matrix", "summary"]

LABEL_WIDTHS = (12, 8, 6, 5, 4, 3)
MAX_DRAWN_AGENTS = 48
MAX_SPOKES = 14
CELLS_PER_EDGE = 15
CELLS_PER_AGENT = 14
"""A few agents spread over a very large pane are harder to read, so drawings have a size."""

_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))


@dataclass(frozen=True)
class Highlight:
    """Who speaks, the members of the board in use, and a mark to put after some names."""

    speaker: str | None = None
    board: tuple[str, ...] = ()
    marks: Mapping[str, Fragment] = field(default_factory=dict)

    def joins(self, a: str, b: str) -> bool:
        on_board = a in self.board and b in self.board
        return self.speaker in (a, b) and (on_board or not self.board)

    def label(self, agent: str, text: str) -> Line:
        speaking = agent == self.speaker
        effect = "bold reverse" if speaking else "bold underline" * (agent in self.board)
        before = Fragment("▶" if speaking else " ", agent=agent)
        mark = self.marks.get(agent, Fragment(" "))
        return [before, Fragment(text, agent=agent, effect=effect), mark]


class Graph:
    """Agents and their links. Making one is slow, so do it off the interface's thread."""

    def __init__(self, agents: Sequence[str], edges: Iterable[tuple[str, str]]) -> None:
        self.agents = list(agents)
        index = {agent: number for number, agent in enumerate(agents)}
        self._linked = [bytearray(len(agents)) for _ in agents]
        for a, b in edges:
            if a != b and a in index and b in index:
                self._linked[index[a]][index[b]] = self._linked[index[b]][index[a]] = 1
        self._degrees = [row.count(1) for row in self._linked]
        self._size = sum(self._degrees) // 2
        self._complete = 0 < self._size == math.comb(len(agents), 2)
        if len(agents) <= MAX_DRAWN_AGENTS:  # In networkx, 1,024 agents could take 100 MB.
            import networkx as nx

            self._links: nx.Graph[int] = nx.empty_graph(len(agents))
            pairs = combinations(range(len(agents)), 2)
            self._links.add_edges_from((a, b) for a, b in pairs if self._linked[a][b])
            self._place = cache(partial(place, self._links))
        self.partial = False
        """Whether the last drawing shows only the speaker's edges."""

        self.cramped = False
        """Whether the last drawing would have been a graph, given more room."""

    def lines(self, width: int, height: int, lit: Highlight, form: Form = "graph") -> list[Line]:
        wanted = form == "graph" and len(self.agents) <= MAX_DRAWN_AGENTS
        self.partial = False
        drawn = self._graph(width, height, lit) if wanted else None
        self.cramped = wanted and drawn is None
        if drawn is None and form != "summary":
            drawn = self._matrix(width, height, lit)
        return (drawn or self._summary(width, height, lit))[:height]

    def _graph(self, width: int, height: int, lit: Highlight) -> list[Line] | None:
        count = len(self.agents)
        across = min(width, max(44, CELLS_PER_AGENT * count))
        down = min(height, max(9, CELLS_PER_AGENT * count // 5))
        longest = max((cell_len(clip(agent, 12)) for agent in self.agents), default=1)
        for size in LABEL_WIDTHS:
            size = min(size, longest)
            if size > 5 and count * (size + 2) * 5 > across * down and count > 8:
                continue
            if cells := self._place(size + 2, across, down):
                shift = (width - across) // 2, (height - down) // 2
                cells = [(x + shift[0], y + shift[1]) for x, y in cells]
                return self._paint(cells, size, _Drawing(width, height), lit)
        return None

    def _paint(self, cells: list[Cell], size: int, drawing: _Drawing, lit: Highlight) -> list[Line]:
        agents, links = self.agents, self._size
        dense, tree = is_dense(len(agents), links), links < len(agents)
        crowded = not tree and links * CELLS_PER_EDGE > drawing.width * drawing.height
        # Where all the edges would hide one another, the speaker's alone are drawn.
        self.partial = dense or (crowded and lit.speaker is not None)
        spokes = not (self._complete and len(agents) > MAX_SPOKES)
        for a, b in self._links.edges if spokes else ():
            if not self.partial or lit.speaker in (agents[a], agents[b]):
                hot = lit.joins(agents[a], agents[b])
                drawing.edge(cells[a], cells[b], lit.speaker if hot else None, ruled=tree)
        if dense and (lit.speaker is None or not spokes):
            note = "all linked" if self._complete else f"{links} links"
            drawing.put((drawing.width // 2, drawing.height // 2), [muted(note)])
            self.partial = False
        for agent, cell in zip(agents, cells, strict=True):
            drawing.put(cell, lit.label(agent, nickname(agent, size)))
        return drawing.lines()

    def _matrix(self, width: int, height: int, lit: Highlight) -> list[Line] | None:
        """A row for each agent; where rows are short, two agents share each line."""
        agents, count = self.agents, len(self.agents)
        size = min(8, width - count - 2)
        if size < 3 or count > 2 * (height - 1):
            return None
        roomy = count < height
        cell = 2 if roomy and width >= 2 * count + size + 2 else 1
        initials = (Fragment(padded(nickname(a, 1), cell), agent=a) for a in agents)
        lines: list[Line] = [[Fragment(" " * (size + 2)), *initials]]
        for row in range(0, count, 1 if roomy else 2):
            rows = [row] if roomy else list(range(row, min(row + 2, count)))
            owner = next((agents[r] for r in rows if agents[r] == lit.speaker), agents[row])
            line = lit.label(owner, padded(nickname(owner, size), size))
            for column in range(count):
                top, low = (r < count and self._linked[r][column] for r in (row, row + 1))
                glyph = "·■"[top] if roomy else " ▀▄█"[top + 2 * low]
                hot = glyph != "·" and lit.joins(owner, agents[column])
                line.append(Fragment(glyph.ljust(cell), "muted", owner if hot else None))
            lines.append(line)
        return lines

    def _summary(self, width: int, height: int, lit: Highlight) -> list[Line]:
        degrees = self._degrees or [0]
        most = max(degrees)
        each = f"{min(degrees)} to {most}" if min(degrees) < most else str(most)
        lines: list[Line] = [
            [bold(f"{len(self.agents):,} agents, {self._size:,} links")],
            [muted(f"links for each agent: {each}")],
        ]
        if lit.marks:
            tally = Counter(lit.marks.values())
            lines.append([mark._replace(text=f"{mark.text} {n}  ") for mark, n in tally.items()])
        first = sorted(
            range(len(self.agents)), key=lambda n: (self.agents[n] != lit.speaker, -degrees[n])
        )
        for node in first[: max(height - len(lines), 0)]:
            agent, links = self.agents[node], degrees[node]
            share = bar(links / (most or 1), max(min(width - 18, 30), 0), agent=agent)
            name = lit.label(agent, padded(nickname(agent, 10), 10))
            lines.append([*name, Fragment(f"{links:>4} "), *share])
        return lines


class _Drawing:
    """The cells of a drawing. Slanted edges are braille dots, two across and four down in each."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._dots: dict[bool, dict[Cell, int]] = {False: {}, True: {}}
        self._cells: dict[Cell, Fragment] = {}
        self._speaker: str | None = None

    def edge(self, a: Cell, b: Cell, speaker: str | None, *, ruled: bool) -> None:
        hot = speaker is not None
        self._speaker = speaker or self._speaker
        if ruled and (a[0] == b[0] or a[1] == b[1]):
            glyph = ("─━" if a[1] == b[1] else "│┃")[hot]
            for cell in steps(a, b):
                if hot or cell not in self._cells:
                    self._cells[cell] = Fragment(glyph, "muted", speaker)
            return
        dots = self._dots[hot]
        for x, y in steps((2 * a[0], 4 * a[1] + 2), (2 * b[0], 4 * b[1] + 2)):
            cell = x // 2, y // 4
            dots[cell] = dots.get(cell, 0) | _DOTS[y % 4][x % 2]

    def put(self, centre: Cell, line: Line) -> None:
        x = centre[0] - sum(cell_len(fragment.text) for fragment in line) // 2
        for fragment in line:
            for offset in range(cell_len(fragment.text)):
                cell = x + offset, centre[1]
                self._dots[True].pop(cell, None)
                self._cells[cell] = fragment._replace(text="") if offset else fragment
            x += cell_len(fragment.text)

    def lines(self) -> list[Line]:
        cold, hot = self._dots[False], self._dots[True]
        cells = {at: muted(chr(0x2800 + dots)) for at, dots in cold.items()} | self._cells
        cells |= {
            at: Fragment(chr(0x2800 + dots), "muted", self._speaker) for at, dots in hot.items()
        }
        blank = muted(" ")
        rows = [[blank] * self.width for _ in range(self.height)]
        for (x, y), fragment in cells.items():
            if 0 <= x < self.width and 0 <= y < self.height:
                rows[y][x] = fragment
        return list(map(merged, rows))
