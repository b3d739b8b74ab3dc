"""Seeded faults: calls that fail for a moment, and reads that miss the latest write."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec

from terrarium_core.config.schema import names_tool
from terrarium_core.errors import ToolError
from terrarium_core.grading.trajectory import TRANSIENT
from terrarium_core.log.events import Change
from terrarium_core.world.tools import Tool
from terrarium_worlds.office.calls import AppCall
from terrarium_worlds.office.settings import Faults


def with_faults(
    faults: Faults, rng: random.Random, tool: Tool, call: AppCall, run: Callable[[AppCall], Any]
) -> Any:
    exposed = names_tool(faults.tools, tool.name)
    fails, lags = rng.random() < faults.transient_errors, rng.random() < faults.stale_reads
    if exposed and fails:
        raise ToolError(f"{tool.name} is unavailable for a moment; try again", TRANSIENT)
    if exposed and lags and not tool.writes:
        return _from_replica(call, run)
    result = run(call)
    if faults.stale_reads and (changes := call.db.effects.changes):
        lag = {"changes": msgspec.json.encode(changes).decode()}
        if call.db.peek("replica_lag", 1) is None:
            call.db.insert("replica_lag", lag | {"id": 1})
        else:
            call.db.update("replica_lag", 1, lag)
    return result


def _from_replica(call: AppCall, run: Callable[[AppCall], Any]) -> Any:
    """Read as of just before the last write. The log marks it by a read of ``replica_lag``."""
    if (lag := call.db.get("replica_lag", 1)) is None:
        return run(call)
    replica = call.db.clone()
    replica.apply(msgspec.json.decode(lag["changes"], type=list[Change]), backwards=True)
    with replica.transaction() as effects:
        result = run(replace(call, db=replica))
    call.db.effects.reads.update(effects.reads)
    return result
