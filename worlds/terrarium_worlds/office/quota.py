"""A limit on look-ups, which makes agents search an office that they cannot read whole.

Writes are never refused, so an agent that runs out can still act on what it has found.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from terrarium_core.errors import SPENT, SettingError, ToolError, unknown
from terrarium_core.log.events import Row
from terrarium_core.world.tools import Tool
from terrarium_worlds.office import arrivals
from terrarium_worlds.office.calls import AppCall
from terrarium_worlds.office.settings import Workplace

FOR_NEW_MAIL = 5
"""Look-ups that each late email brings, so that it can always be read and acted on."""


def verify(world: Workplace, parts: Sequence[str]) -> None:
    if not isinstance(given := world.lookups, dict):
        return
    for name in given:
        if name not in parts:
            raise SettingError(("world", "lookups", name), unknown("agent", name, parts))
    if not given:
        raise SettingError(("world", "lookups"), "names no agent")


def rule(world: Workplace) -> str:
    return (
        "Your look-ups are limited. Each call that reads or searches the office's apps uses one, "
        "and once none are left you can only write. Each email that comes in while you work "
        f"brings {FOR_NEW_MAIL} more. A page has at most {world.page} rows."
    )


def left(world: Workplace, call: AppCall, tools: Mapping[str, Tool]) -> int:
    """How many look-ups the caller has before this call."""
    given = world.lookups or 0
    own, least = (given, min(given.values())) if isinstance(given, dict) else ({}, given)
    quota = sum(own.get(part, least) for part in call.parts)
    quota += FOR_NEW_MAIL * arrivals.arrived(world.late_mail, call)
    used = (n for name, n in call.succeeded.items() if name in tools and not tools[name].writes)
    return max(0, quota - sum(used))


def look_up(count: int, read: Callable[[], Any]) -> Row:
    if not count:
        raise ToolError("you have no look-ups left, but can still write", SPENT)
    return {"found": read(), "lookups_left": count - 1}
