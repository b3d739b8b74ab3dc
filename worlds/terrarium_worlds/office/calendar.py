"""The calendar. Only an event's owner may change it; anyone may see when others are busy."""

from __future__ import annotations

from typing import Annotated

from terrarium_core.errors import ToolError
from terrarium_core.log.events import Row
from terrarium_core.world.tools import BOTH_PHASES, tool
from terrarium_worlds.office.calls import AppCall, only
from terrarium_worlds.office.clock import OptionalTime, OptionalUntil, Time, Until, later
from terrarium_worlds.office.fields import (
    MAX_PAGE,
    PAGE,
    Limit,
    Line,
    Offset,
    People,
    Query,
    Text,
    extended,
)
from terrarium_worlds.office.where import Where, among, equal, listing

TABLE = "calendar_events"


def visible(call: AppCall) -> Where:
    return call.owned | listing("participants", call.aliases)


def _overlapping(start: str, end: str) -> Where:
    """Events between two times. From a midnight to the same midnight means that day."""
    if start and start == end and start.endswith("T00:00:00Z"):
        end = later(start, 24 * 60)
    if end and end < start:
        raise ToolError("the end must come after the start", "invalid_arguments")
    after = Where('"end" > ?', (start,)) if start else Where()
    return after & (Where("start < ?", (end,)) if end else Where())


def _span(start: str, end: str) -> Row:
    if end <= start:
        raise ToolError("the end must come after the start", "invalid_arguments")
    return {"start": start, "end": end}


def _active_event(call: AppCall, event_id: int) -> Row:
    event = call.one(TABLE, event_id, "event", call.owned)
    if event["status"].lower() == "cancelled":
        raise ToolError(f"event {event_id} is cancelled", "conflict")
    return event


class CalendarApp:
    @tool("calendar.list", phases=BOTH_PHASES, writes=False)
    def calendar_list(
        self,
        call: AppCall,
        status: Annotated[Line, "active or cancelled."] = "active",
        query: Query = "",
        start: OptionalTime = "",
        end: OptionalUntil = "",
        limit: Limit = PAGE,
        offset: Offset = 0,
    ) -> list[Row]:
        """List your events in order of time, optionally by text or between two times."""
        where = visible(call) & equal("status", status) & _overlapping(start, end)
        where &= call.mentions(query, "title", "description", "participants")
        return call.page(TABLE, where, limit, offset, order="start, id")

    @tool("calendar.free_busy", phases=BOTH_PHASES, writes=False)
    def calendar_free_busy(self, call: AppCall, people: People, start: Time, end: Until) -> Row:
        """When each of these people is busy between two times."""
        during = equal("status", "active") & _overlapping(start, end)
        busy = {}
        for address in call.addresses(people):
            if (name := call.colleague(address)) is None:
                raise ToolError(f"{address} has no calendar here; only staff do", "not_found")
            aliases = [name, address]
            theirs = among("trim(owner)", aliases) | listing("participants", aliases)
            rows = call.db.rows(TABLE, *(during & theirs), order="start, id", limit=MAX_PAGE + 1)
            if len(rows) > MAX_PAGE:
                raise ToolError(f"{name} has too many events then; ask about less time", "too_long")
            busy[name] = only(rows, "start", "end")
        return {"busy": busy}

    @tool("calendar.create")
    def calendar_create(
        self,
        call: AppCall,
        title: Line,
        start: Time,
        end: Time,
        participants: People = "",
        description: Text = "",
    ) -> Row:
        """Add an event that you own. It does not check for clashes."""
        event = {"title": title, **_span(start, end)}
        invited = ", ".join(call.addresses(participants))
        details = {"owner": call.agent, "participants": invited, "description": description}
        return {"id": call.db.insert(TABLE, event | details)["id"], **event}

    @tool("calendar.reschedule")
    def calendar_reschedule(self, call: AppCall, event_id: int, start: Time, end: Time) -> Row:
        """Move an event to another time."""
        _active_event(call, event_id)
        call.db.update(TABLE, event_id, _span(start, end))
        return {"id": event_id, "start": start, "end": end}

    @tool("calendar.invite")
    def calendar_invite(self, call: AppCall, event_id: int, people: People) -> Row:
        """Add participants to an event."""
        invited = extended(_active_event(call, event_id)["participants"], call.addresses(people))
        call.db.update(TABLE, event_id, {"participants": invited})
        return {"id": event_id, "participants": invited}

    @tool("calendar.cancel")
    def calendar_cancel(self, call: AppCall, event_id: int) -> Row:
        """Cancel an event."""
        call.one(TABLE, event_id, "event", call.owned)
        call.db.update(TABLE, event_id, {"status": "cancelled"})
        return {"id": event_id, "status": "cancelled"}
