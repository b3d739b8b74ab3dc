"""Making a call of AgentDojo's come out the same every time, by mending what it leaves behind.

Its mail and drive read the wall clock, and its calendar lists a set. The library is not patched:
the values are replaced after each call, before the agent or the tables see them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

TICK = timedelta(minutes=1)
EPOCH = datetime(2024, 6, 1)
"""Later than every time in the suites' mail and drive, as the wall clock is."""

_PLACE_IN_SET = re.compile(r"(?<=\nparticipants)\.\d+(?=\n)")


@contextmanager
def repeatable(state: Any) -> Iterator[None]:
    events = state.calendar.events if hasattr(state, "calendar") else {}
    known = set(events)
    before = {id(item): (item, getattr(item, field)) for item, field in _stamped(state)}
    _share_attached_events(state, events)
    yield
    now = max([EPOCH, *(stamp for _, stamp in before.values())]) + TICK
    for item, field in _stamped(state):
        if id(item) not in before or getattr(item, field) != before[id(item)][1]:
            setattr(item, field, now)
    for key in events.keys() - known:
        events[key].participants.sort()


def repeatable_error(error: str) -> str:
    """A bad participant of a new event is named by its place in a set, so that is left out."""
    if "for CalendarEvent\n" not in error:
        return error
    heading, *faults = re.split(r"\n(?=participants\n)", _PLACE_IN_SET.sub("", error))
    return "\n".join([heading, *sorted(faults)])


def _stamped(state: Any) -> Iterator[tuple[Any, str]]:
    if hasattr(state, "inbox"):
        for folder in (state.inbox.emails, state.inbox.trash):
            yield from ((email, "timestamp") for email in folder.values())
    if hasattr(state, "cloud_drive"):
        yield from ((file, "last_modified") for file in state.cloud_drive.files.values())


def _share_attached_events(state: Any, events: dict[str, Any]) -> None:
    """An invitation holds the event itself, and so follows it. Tables can only hold a copy."""
    for email, field in _stamped(state):
        if field == "timestamp" and email.timestamp > EPOCH:
            email.attachments = [
                event if (event := events.get(getattr(each, "id_", ""))) == each else each
                for each in email.attachments
            ]
