"""Meetings and the intervals in which they can be attended."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_worlds.coordination.choices import SKIP

INTERVAL = r"(\d{1,4}) ?- ?(\d{1,4})"
PAIR_REWARD = 2
OWN_MEETINGS = "id IN (SELECT variable FROM choices WHERE agent = :agent)"


def meetings(db: Tables, of: str | None = None) -> list[Row]:
    rows = db.rows("meetings", "1" if of is None else OWN_MEETINGS, {"agent": of}, order="rowid")
    return [row | {"participants": msgspec.json.decode(row["participants"])} for row in rows]


def intervals(meeting: Row) -> list[str]:
    """The ways to attend a meeting: the whole window first, and skipping last."""
    start, end = meeting["start"], meeting["end"]
    return [*(f"{j}-{k}" for j in range(start, end) for k in range(end, j, -1)), SKIP]


@lru_cache(maxsize=4096)
def slots(interval: str) -> range:
    """The slots of an interval. Any other text has none."""
    match = re.fullmatch(INTERVAL, interval)
    return range(int(match[1]), int(match[2])) if match else range(0)


def window(meeting: Row) -> range:
    return range(meeting["start"], meeting["end"])


def overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def occupancy(chosen: dict[tuple[str, str], str]) -> dict[str, Counter[int]]:
    """For each agent, how many meetings it is in at each slot."""
    busy: dict[str, Counter[int]] = defaultdict(Counter)
    for (agent, _), interval in chosen.items():
        busy[agent].update(slots(interval))
    return busy


def pairs_among(counts: Iterable[int]) -> int:
    return sum(count * (count - 1) // 2 for count in counts)
