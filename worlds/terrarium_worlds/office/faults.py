"""Seeded faults: calls that fail for a moment, and reads that miss the latest write."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec

from terrarium_core.analysis.grading.trajectory import TRANSIENT, names_tool
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Change
from terrarium_core.world.tools import Tool
from terrarium_worlds.office.desk import Desk
from terrarium_worlds.office.settings import Faults


def unreliably(
    faults: Faults, rng: random.Random, tool: Tool, desk: Desk, run: Callable[[Desk], Any]
) -> Any:
    exposed = names_tool(faults.tools, tool.name)
    fails, lags = rng.random() < faults.transient_errors, rng.random() < faults.stale_reads
    if exposed and fails:
        raise ToolError(f"{tool.name} is unavailable for a moment; try again", TRANSIENT)
    if exposed and lags and not tool.writes:
        return _from_replica(desk, run)
    result = run(desk)
    if faults.stale_reads and (changes := desk.db.effects.changes):
        lag = {"changes": msgspec.json.encode(changes).decode()}
        if desk.db.peek("replica_lag", 1) is None:
            desk.db.insert("replica_lag", lag | {"id": 1})
        else:
            desk.db.update("replica_lag", 1, lag)
    return result


def _from_replica(desk: Desk, run: Callable[[Desk], Any]) -> Any:
    """Read as of just before the last write. The log marks it by a read of ``replica_lag``."""
    if (lag := desk.db.get("replica_lag", 1)) is None:
        return run(desk)
    replica = desk.db.clone()
    replica.apply(msgspec.json.decode(lag["changes"], type=list[Change]), backwards=True)
    with replica.transaction() as effects:
        result = run(replace(desk, db=replica))
    desk.db.effects.reads.update(effects.reads)
    return result
