"""Rows and columns of a table, with the first column pinned and the others scrolling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.cells import cell_len

from terrarium_core.numerals import fixed
from terrarium_tui.text.display import decimals_for
from terrarium_tui.text.events import cell_text
from terrarium_tui.text.lines import Fragment, Line, bold, clip, muted, padded

MAX_COLUMN = 40
PLAIN = Fragment("")


@dataclass
class MarkedRow:
    """``looks`` gives the tone and effect of marked cells, by their place."""

    values: Sequence[Any]
    mark: Fragment = PLAIN
    looks: dict[int, Fragment] = field(default_factory=dict)


def _cell(value: Any, decimals: int) -> str:
    """A number has its column's decimals, unless it is too large or too small for them."""
    if type(value) in (int, float) and decimals and (not value or 1e-6 <= abs(value) < 1e15):
        return fixed(value, decimals)
    return clip(cell_text(value), MAX_COLUMN)


class Columns:
    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self.column = 0
        self._wanted = [cell_len(clip(name, MAX_COLUMN)) for name in columns]
        self._numeric: set[int] = set()
        self._decimals = [0] * len(columns)
        self._first = 1
        self._shown: list[tuple[int, int]] = []
        """The place and width of each column on show."""

    def shift(self, columns: int) -> None:
        self.column = min(max(self.column + columns, 0), len(self.columns) - 1)

    def scroll(self, columns: int) -> None:
        """Bring one more column into sight, where no cell is selected."""
        self.column = self._shown[-1][0] if columns > 0 and self._shown else self._first
        self.shift(columns)

    def column_at(self, x: int) -> int:
        for place, width in self._shown:
            if (x := x - width - 1) < 1:
                return place
        return self.column

    def lines(self, rows: Sequence[MarkedRow], width: int, selected: int | None) -> list[Line]:
        for place, values in enumerate(zip(*(row.values for row in rows), strict=True)):
            needed = decimals_for(value for value in values if isinstance(value, float))
            self._decimals[place] = max(self._decimals[place], needed)
        texts = [list(map(_cell, row.values, self._decimals)) for row in rows]
        # Columns only ever widen, so that they hold still as rows pass.
        for cells in texts:
            self._wanted = [
                max(pair) for pair in zip(self._wanted, map(cell_len, cells), strict=True)
            ]
        for row in rows:
            self._numeric.update(n for n, v in enumerate(row.values) if isinstance(v, int | float))
        self._fit(width - 2)
        header: Line = [muted("‹" if self._first > 1 else " ")]
        for place, size in self._shown:
            header.append(bold(f" {padded(self.columns[place], size)}", "heading"))
        if self._shown[-1][0] < len(self.columns) - 1:
            header.append(muted("›"))
        body = enumerate(zip(rows, texts, strict=True))
        return [header, *(self._line(row, cells, n == selected) for n, (row, cells) in body)]

    def _fit(self, room: int) -> None:
        cap = MAX_COLUMN
        while cap > max(room // 4, 10) and sum(min(w, cap) + 1 for w in self._wanted) > room:
            cap -= 1
        sizes = [min(size, cap) for size in self._wanted]
        self._first = min(self._first, max(self.column, 1))
        while self._first < self.column and self._span(sizes, self._first, self.column) > room:
            self._first += 1
        while self._first > 1 and self._span(sizes, self._first - 1, len(sizes) - 1) <= room:
            self._first -= 1
        self._shown = []
        for place in (0, *range(self._first, len(sizes))):
            if self._shown and room <= min(sizes[place], 5):
                break
            self._shown.append((place, max(min(sizes[place], room - 1), 1)))
            room -= sizes[place] + 1

    @staticmethod
    def _span(sizes: list[int], first: int, last: int) -> int:
        return sizes[0] + 1 + sum(size + 1 for size in sizes[first : last + 1])

    def _line(self, row: MarkedRow, texts: list[str], selected: bool) -> Line:
        line = [row.mark._replace(text=row.mark.text or " ")]
        for place, size in self._shown:
            value = row.values[place]
            look = row.looks.get(place) or (muted("") if value is None else PLAIN)
            here = selected and place == self.column
            text = padded(texts[place], size, right=place in self._numeric)
            line.append(Fragment("▶" if here else " ", "accent"))
            cell = Fragment(text, look.tone, None, f"{look.effect}{' bold' * here}")
            if look.effect in ("underline", "strike"):  # The rule stops where the text does.
                before, _, after = text.partition(texts[place] or " ")
                if before != text:
                    line += [Fragment(before), cell._replace(text=texts[place] or " ")]
                    cell = Fragment(after)
            line.append(cell)
        return line
