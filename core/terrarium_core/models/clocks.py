"""Whether two times in a text were read off the clock, each when its own start was playing."""

from __future__ import annotations

import re
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

SLACK_SECONDS = 2.0
LONGEST_DAYS = 400

_ZONES = range(-12 * 3600, 14 * 3600 + 1, 900)
_CLOCK = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?: ?([AaPp])[Mm])?(?:Z|[+-]\d\d:?\d\d)?"
)
_IN_A_NAME = re.compile(
    r"(?<!\d)(20\d\d)[_-]?(\d\d)[_-]?(\d\d)(?:[T_-]?(\d\d)[_-]?(\d\d)(?:[_-]?(\d\d))?)?(?!\d)"
)
_UNIX = re.compile(r"(?<![\d.])(\d{10})(?:\d{3}){0,3}(?:\.\d+)?(?!\d)")
_NAMES = "mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905


class Span(NamedTuple):
    """From the start of a program until it said something, in Unix seconds."""

    began: float
    ended: float

    def holds(self, moment: float, precision: float = 1) -> bool:
        return self.began - precision - SLACK_SECONDS <= moment <= self.ended + SLACK_SECONDS


def are_clock_times(old: str, new: str, then: Span, now: Span) -> bool:
    """For dates, weekdays and times of day. Any time zone will do, if it is the same for both."""
    local = (time.localtime(then.ended).tm_gmtoff, time.localtime(now.ended).tm_gmtoff)
    zones = [local, *zip(_ZONES, _ZONES, strict=True)]
    return any(_shows(old, then, before) and _shows(new, now, after) for before, after in zones)


def is_local_time(text: str, span: Span) -> bool:
    """Whether a date or a time is what the clock showed, in this machine's zone or in UTC."""
    return any(_shows(text, span, zone) for zone in {0, time.localtime(span.ended).tm_gmtoff})


def are_stamps(old: str, new: str, then: Span, now: Span) -> bool:
    """For words that are the same but for a Unix time, or for a time as file names have it."""
    for shape in (_UNIX, _IN_A_NAME):
        a, b = shape.search(old), shape.search(new)
        if a and b and shape.sub("", old, 1) == shape.sub("", new, 1):
            if shape is _UNIX:
                return then.holds(int(a[1])) and now.holds(int(b[1]))
            return are_clock_times(_spelled(a), _spelled(b), then, now)
    return False


def is_to_the_second(text: str) -> bool:
    """Whether a time is so exact that nothing else in a world is likely to have it."""
    clock, named = _CLOCK.search(text), _IN_A_NAME.search(text)
    return bool(_UNIX.search(text) or (clock and clock[3]) or (named and named[6]))


def _spelled(stamp: re.Match[str]) -> str:
    return f"{'-'.join(stamp.groups()[:3])} {':'.join(filter(None, stamp.groups()[3:]))}"


def _shows(text: str, span: Span, zone: int) -> bool:
    clock, date = _CLOCK.search(text), _CLOCK.sub(" ", text, 1)
    numbers = Counter(int(number) for number in re.findall(r"\d+", date))
    names = {word[:3].lower() for word in re.findall(r"[A-Za-z]{3,}", date)}
    seconds, precision = 0, 86_400
    if clock is not None:
        hour = int(clock[1]) % 12 + 12 * (clock[4] in "Pp") if clock[4] else int(clock[1])
        seconds, precision = hour * 3600 + int(clock[2]) * 60 + int(clock[3] or 0), 60
        precision = 1 if clock[3] else precision
    last = datetime.fromtimestamp(span.ended + zone + SLACK_SECONDS, UTC)
    for back in range(min(LONGEST_DAYS, int((span.ended - span.began) // 86_400) + 2)):
        day = last.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=back)
        if (
            span.holds(day.timestamp() - zone + seconds, precision)
            and numbers <= Counter([day.year, day.year % 100, day.month, day.day])
            and names <= {_NAMES[day.weekday()], _NAMES[6 + day.month]}
        ):
            return True
    return False
