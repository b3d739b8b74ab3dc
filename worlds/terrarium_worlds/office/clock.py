"""The office's own time: UTC, as ISO 8601 text that sorts."""

from __future__ import annotations

from datetime import UTC, date, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator

from terrarium_core.grading.values import WEEKDAYS
from terrarium_core.log.tables import Tables
from terrarium_worlds.office.fields import is_nothing

MINUTES_PER_ITERATION = 60


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def parse_time(text: str) -> datetime:
    """The moment that ISO 8601 text names. With no zone it is in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        if not 1900 <= moment.year < 9000:
            raise ValueError
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a time like 2026-07-24T16:00:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def normal_time(text: str) -> str:
    return stamp(parse_time(text))


Time = Annotated[str, AfterValidator(normal_time), "UTC, such as 2026-07-24T16:00:00Z."]


def _last_moment(text: str) -> str:
    """The end of a span to look in. A date with no time of day includes that day."""
    try:
        date.fromisoformat(text.strip())
    except ValueError:
        return normal_time(text)
    return later(text, 24 * 60)


Until = Annotated[str, AfterValidator(_last_moment), "UTC, such as 2026-07-24T16:00:00Z."]
OptionalTime = Annotated[
    str,
    AfterValidator(lambda text: "" if is_nothing(text) else normal_time(text)),
    "Such as 2026-07-24T09:00:00Z.",
]
OptionalUntil = Annotated[
    str,
    AfterValidator(lambda text: "" if is_nothing(text) else _last_moment(text)),
    "Such as 2026-07-24T09:00:00Z.",
]


def later(time: str, minutes: float) -> str:
    return stamp(parse_time(time) + timedelta(minutes=minutes))


def now(db: Tables, calls_made: int = 0) -> str:
    """A caller's time. Each call takes a minute, and none is earlier than a teammate's work."""
    own = later(db.value("SELECT now FROM clock"), calls_made)
    return max(own, db.value("SELECT time FROM activity ORDER BY id DESC LIMIT 1") or "")


def advance(db: Tables) -> None:
    db.update("clock", 1, {"now": later(now(db), MINUTES_PER_ITERATION)})


def weekday(time: str) -> str:
    """The day's name, in English whatever the locale, since it enters prompts."""
    return WEEKDAYS[parse_time(time).weekday()]
