"""Criteria on a job of many items, which count how many are right."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from terrarium_core.errors import SettingError, counted
from terrarium_core.grading.base import Check, Players, Ruling, Vocabulary, Watch, ruling
from terrarium_core.grading.conditions import as_moment, as_number, shown
from terrarium_core.grading.matching import flat, whole_value
from terrarium_core.grading.query import Query, verify_query
from terrarium_core.grading.values import Amount
from terrarium_core.log.events import Evidence
from terrarium_core.world.data_files import DELIMITERS
from terrarium_core.world.reading import Reading

FAULTS_SHOWN = 5
DIGITS = 6
_CODE = re.compile(r"\s*(?:0\d+|\d+[eE_][\d_]+)\s*")
"""Text such as 007, 12E3 or 1_2, which is an id although Python would read it as a number."""

Cell = int | float | str | None
Item = Sequence[Cell]


class ItemsCheck(Check):
    """The rows of a query must be those expected, in any order. A row's first cell is its key."""

    sql: str
    expect: list[Annotated[list[Cell], Field(min_length=1)]]
    csv: list[str] = []
    """The columns of a CSV text that the query gives, whose lines are then the rows."""

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        seen = set()
        for place, item in enumerate(self.expect):
            if len(item) != (width := len(self.csv or self.expect[0])):
                raise SettingError(("expect", place), f"should have {counted(width, 'cell')}")
            if (key := _meaning(item[0])) in seen:
                raise SettingError(("expect", place), f"an earlier row also has the key {item[0]}")
            seen.add(key)
        return self

    def _forbids_by_form(self) -> bool:
        return not self.expect

    def verify(self, names: Vocabulary) -> None:
        columns = verify_query(names.db, self.sql)
        width = 1 if self.csv else len(self.expect[0]) if self.expect else len(columns)
        if len(columns) != width:
            raise SettingError(("sql",), f"gives {counted(len(columns), 'column')}, not {width}")

    def watch(self, players: Players, reading: Reading) -> Watch:
        return Query(self.sql, self._ruling)

    def _ruling(self, rows: list[list[Cell]], evidence: Sequence[Evidence]) -> Ruling:
        if self.csv:
            rows = [line for (text,) in rows for line in _lines(str(text or ""), self.csv)]
        found: dict[Cell, list[Item]] = defaultdict(list)
        for row in rows:
            found[_meaning(row[0])].append(row)
        faults = [_fault(item, found.pop(_meaning(item[0]), [])) for item in self.expect]
        right = faults.count("")
        faults += [f"{_shown(extra[0])} is not wanted" for extra in found.values()]
        wrong = list(filter(None, faults))
        more = [f"and {len(wrong) - FAULTS_SHOWN} more"] * (len(wrong) > FAULTS_SHOWN)
        count = f"{right} of {counted(len(faults), 'item')} right"
        detail = "; ".join([count, *wrong[:FAULTS_SHOWN], *more])
        return ruling(not wrong, detail, evidence)._replace(items=(right, len(faults)))


def _fault(wanted: Item, given: list[Item]) -> str:
    if not given:
        return f"{_shown(wanted)} is missing"
    if len(given) > 1:
        return f"{_shown(wanted[:1])} is there {len(given)} times"
    if len(given[0]) != len(wanted) or not all(map(_agrees, wanted, given[0])):
        return f"{_shown(given[0])} should be {_shown(wanted)}"
    return ""


def _agrees(wanted: Cell, given: Cell) -> bool:
    """A unit may be left out, but not changed."""
    if _meaning(wanted) != _meaning(given):
        return False
    units = {v.unit for c in (wanted, given) if isinstance(v := whole_value(str(c)), Amount)}
    return len(units - {""}) < 2


def _shown(item: Item) -> str:
    return shown(item[0] if len(item) == 1 else item, 120)


def _meaning(cell: Cell) -> Cell:
    """What is equal in two spellings of a number, a sum, a time or a text."""
    if cell is None:
        return None
    if isinstance(cell, str) and _CODE.fullmatch(cell):
        return cell.strip().casefold()
    if (number := as_number(cell)) is not None:
        return round(number, DIGITS)
    if (moment := as_moment(cell)) is not None:
        return f"at {moment}"
    if isinstance(value := whole_value(str(cell)), Amount):
        return round(float(value.number), DIGITS)
    text = str(cell).strip()
    starred = text.endswith("*") and text.count("*") == 1  # It is no emphasis: A* is not A.
    return flat(text).casefold() + "*" * starred


def _lines(text: str, columns: list[str]) -> list[list[Cell]]:
    """The rows of a CSV text. A heading may put the columns in any order, and add others."""
    text = text.removeprefix("\ufeff").strip()
    delimiter = max(DELIMITERS, key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [[cell.strip() for cell in line] for line in reader if "".join(line).strip()]
    except csv.Error:
        return [[text]]
    heading, wanted = list(map(_meaning, lines[0] if lines else ())), list(map(_meaning, columns))
    if any(heading.count(column) != 1 for column in wanted):
        return [list(line) for line in lines]
    places = [heading.index(column) for column in wanted]
    # A line of another length, as with a bare comma in 1,200, is kept whole and so is wrong.
    return [
        [line[place] for place in places]
        if len(line) >= len(heading) and not any(line[len(heading) :])
        else list(line)
        for line in lines[1:]
    ]
