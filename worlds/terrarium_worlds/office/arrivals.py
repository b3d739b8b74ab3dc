"""Mail that arrives in mid-task.

It comes with a write, and never with the clock. So it finds a fast agent and a slow one at the
same point of the job, and the cycle that it comes in is never an idle one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from terrarium_core.config.schema import names_tool, tools_like
from terrarium_core.errors import SettingError, unknown
from terrarium_core.log.tables import Tables
from terrarium_core.world.tools import Tool
from terrarium_worlds.office.calls import AppCall
from terrarium_worlds.office.settings import LateMail

NOTICE = "You have new mail."


def verify(letters: Sequence[LateMail], tools: Mapping[str, Tool], parts: Sequence[str]) -> None:
    for place, letter in enumerate(letters):
        at = ("world", "late_mail", place)
        named = tools_like(letter.of, tools, (*at, "of"))
        if not any(tools[name].writes for name in named):
            raise SettingError((*at, "of"), "should name a tool that writes; reads are not counted")
        if letter.owner and letter.owner.lower() not in map(str.lower, parts):
            raise SettingError((*at, "owner"), unknown("agent", letter.owner, parts))


def deliver(letters: Sequence[LateMail], call: AppCall, tool: str, result: Any) -> Any:
    """Add the mail that this write brings. The result tells the caller of any that is theirs."""
    for letter in letters:
        if names_tool(letter.of, tool) and _calls(letter, call.db) == letter.after_calls:
            to = call.directory.get(call.colleague(letter.owner) or "", "")
            row = letter.content | {"recipients": letter.recipients or to, "date": call.now}
            call.db.insert("email_messages", row)
            if _is_for(letter, call):
                result = result | {"notice": NOTICE}
    return result


def arrived(letters: Sequence[LateMail], call: AppCall) -> int:
    """How many have come for the caller so far."""
    mine = (letter for letter in letters if _is_for(letter, call))
    return sum(_calls(letter, call.db) >= letter.after_calls for letter in mine)


def _is_for(letter: LateMail, call: AppCall) -> bool:
    return letter.owner.lower() in ("", *map(str.lower, call.parts))


def _calls(letter: LateMail, db: Tables) -> int:
    counts = db.connection.execute("SELECT tool, count(*) FROM activity GROUP BY tool")
    return sum(count for tool, count in counts if names_tool(letter.of, tool))
