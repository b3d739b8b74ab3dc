"""The numbers, sums of money, dates and times in English text, as values.

Date libraries fill in what a text leaves out from the real clock, which would make verdicts drift.
Here a value holds only what was written.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from text_to_num import text2num

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
)  # fmt: skip
CURRENCIES = {"$": ("dollar", "usd"), "€": ("euro", "eur"), "£": ("pound", "gbp")}
_ZONES = {"bst": 1, "cet": 1, "cest": 2, "est": -5, "edt": -4, "pst": -8, "pdt": -7}
SCALES = {"k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9, "bn": 10**9}
DAY = 24 * 60


@dataclass(frozen=True)
class Amount:
    number: Decimal
    unit: str = ""
    """A currency's sign, ``%``, or nothing."""

    @property
    def kind(self) -> str:
        return "money" if self.unit in CURRENCIES else self.unit or "number"

    def agrees(self, given: Value) -> bool:
        if not isinstance(given, Amount) or given.number != self.number:
            return False
        if "%" in (self.unit, given.unit):
            return self.unit in ("", given.unit)
        return self.unit == given.unit or not (self.unit and given.unit)


@dataclass(frozen=True)
class Day:
    weekday: int | None = None
    day: int | None = None
    month: int | None = None
    year: int | None = None
    either_order: bool = False
    """Whether it was written like 3/8/2026, which does not say which is the month."""

    kind = "date"

    def agrees(self, given: Value) -> bool:
        """Whether nothing in the two conflicts."""
        if not isinstance(given, Day):
            return False
        return any(
            all(a == b or None in (a, b) for a, b in zip(ours, theirs, strict=True))
            for ours in self._readings()
            for theirs in given._readings()
        )

    def _readings(self) -> list[tuple[int | None, ...]]:
        orders = [(self.day, self.month), (self.month, self.day)][: 1 + self.either_order]
        return [(self._weekday(day, month), day, month, self.year) for day, month in orders]

    def _weekday(self, day: int | None, month: int | None) -> int | None:
        if self.weekday is not None or not (self.year and month and day):
            return self.weekday
        try:
            return date(self.year, month, day).weekday()
        except ValueError:
            return None

    def pinned_by(self, given: Day) -> bool:
        """Whether a date that agrees also says enough to be this one."""
        if self.day and given.day:
            return True
        return self.weekday is not None and given._readings()[0][0] is not None


@dataclass(frozen=True)
class Clock:
    minutes: tuple[int, ...]
    """After midnight. There are two readings of 1:30, and one of 13:30 or 1:30 pm."""

    offset: int | None = None

    kind = "time"

    def agrees(self, given: Value) -> bool:
        if not isinstance(given, Clock):
            return False
        shift = 0 if self.offset is None or given.offset is None else self.offset - given.offset
        return any((each + shift) % DAY in self.minutes for each in given.minutes)


Value = Amount | Day | Clock


class Found(NamedTuple):
    start: int
    end: int
    value: Value


def is_same(wanted: Value, given: Value) -> bool:
    if isinstance(wanted, Day) and isinstance(given, Day) and not wanted.pinned_by(given):
        return False
    return wanted.agrees(given)


def _place(names: tuple[str, ...], word: str) -> int:
    return [name[:3].lower() for name in names].index(word[:3].lower())


_WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)}|mon|tues?|weds?|thu(?:rs?)?|fri|sat|sun)\b\.?,?\s"
_MONTH_NAMES = "|".join(f"{name}|{name[:3]}" for name in MONTHS if name != "May")
_MONTH = rf"(?P<month>{_MONTH_NAMES}|sept|(?-i:May|MAY))\b"
_NTH = r"(?P<day>3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)"
_YEAR = r"(?:(?:\.?,?\s|(?<=[a-z])-)(?P<year>(?:19|20)\d\d)\b)?"
_DATES = (
    rf"\b(?:{_WEEKDAY})?(?P<year>\d{{4}})[-/](?P<month>0?[1-9]|1[0-2])[-/](?P<day>[0-3]?\d)(?!\d)",
    rf"\b(?:{_WEEKDAY}(?:the\s)?)?(?<![:$])(?<!\d[.,]){_NTH}?[\s-](?:of\s)?{_MONTH}{_YEAR}",
    rf"\b(?:{_WEEKDAY})?{_MONTH}\.?\s(?:the\s)?{_NTH}?\b(?![:.,]\d){_YEAR}",
    rf"\b{_WEEKDAY}(?:the\s)?{_NTH}\b",
)
_IN_FIGURES = (
    rf"\b(?:{_WEEKDAY})?(?<![/.$])(?!24/7\b)(?P<day>[0-3]?\d)"
    r"(?:/|\.(?=\d\d?\.\d{4})|-(?=\d\d?-(?:19|20)\d\d\b))"
    r"(?P<month>[0-3]?\d)(?:[-/.](?P<year>\d{4})|/(?P<short_year>\d\d))?\b(?!/)"
)
_LONE_WEEKDAY = rf"\b(?P<weekday>{'|'.join(WEEKDAYS)})\b"


def _day(found: re.Match[str]) -> Day | None:
    parts = found.groupdict()
    weekday = _place(WEEKDAYS, parts["weekday"]) if parts["weekday"] else None
    day, year = (int(parts[key]) if parts.get(key) else None for key in ("day", "year"))
    if not (month := parts.get("month")):
        return Day(weekday, day)
    return Day(weekday, day, int(month) if month.isdigit() else _place(MONTHS, month) + 1, year)


def _day_in_figures(found: re.Match[str]) -> Day | None:
    written = _day(found)
    assert written is not None
    if found["short_year"]:
        written = replace(written, year=2000 + int(found["short_year"]))
    low, high = sorted((written.day or 0, written.month or 0))
    is_fraction = high <= 12 and written.year is None and written.weekday is None
    if not 0 < low <= 12 or high > 31 or is_fraction:
        return None
    return Day(written.weekday, high, low, written.year, either_order=high <= 12)


_HALF = r"\s?[ap]\.?m\b"
_TO = r"\s?(?:-|to|until)\s?"
_ZONE = (
    r"(?P<zone>(?:utc|gmt)(?:\s?[+-]\s?\d\d?(?::?[0-5]\d)?(?![\d:]))?"
    rf"|(?-i:Z|{'|'.join(_ZONES).upper()})|(?:(?<=:\d\d:\d\d)|(?<=T\d\d:\d\d)|(?<=\.\d{{3}})"
    r"|(?<=\.\d{6}))[+-]\d\d:?\d\d(?!:)|(?<=:\d\d)\+\d\d:\d\d)\b"
)
_TIME = (
    rf"(?<![\d:$])(?<!\d\.)(?P<hour>2[0-3]|[01]?\d)"
    rf"(?:(?:[:h]|\.(?=\d\d{_HALF}))(?P<minute>[0-5]\d)(?::[0-5]\d(?:\.\d+)?)?(?!\d)"
    rf"|\so'clock|(?={_HALF}|{_TO}\d\d?(?::\d\d)?{_HALF}))"
    rf"(?P<half>{_HALF})?(?:\s?{_ZONE})?|\b(?:12\s)?(?:noon|midday)\b"
)
# A zone, or "pm", may come after the end of a range, or after words such as "your time".
_AFTER_TIME = re.compile(
    rf"(?:{_TO}(?P<hour>\d\d?)(?::\d\d)?(?P<half>{_HALF})?)?\.?"
    rf"(?:,?\s\(?(?:\w+\s){{1,2}}time)?(?:[\s,(]{{0,3}}{_ZONE})?",
    re.IGNORECASE,
)


def _clock(found: re.Match[str]) -> Clock:
    after = _AFTER_TIME.match(found.string, found.end())
    assert after is not None
    offset = _offset(found["zone"] or after["zone"])
    if (written := found["hour"]) is None:
        return Clock((DAY // 2,), offset)
    hour, minute = int(written), int(found["minute"] or 0)
    half = found["half"]
    if not half and after["half"] and hour % 12 <= int(after["hour"]) % 12:
        half = after["half"]
    if hour > 12 or (written.startswith("0") and not half):
        hours = [hour]
    elif half:
        hours = [hour % 12 + 12 * ("p" in half.lower())]
    else:
        hours = [hour] if hour > 9 else [hour, hour + 12]
    return Clock(tuple(each * 60 + minute for each in hours), offset)


def _offset(zone: str | None) -> int | None:
    if zone is None:
        return None
    if shift := re.search(r"([+-])\s?(\d\d??):?(\d\d)?$", zone):
        return int(f"{shift[1]}1") * (int(shift[2]) * 60 + int(shift[3] or 0))
    return _ZONES.get(zone.lower(), 0) * 60


_DECIMAL_COMMA = (
    r"\d{1,3}(?:\.\d{3}){1,6},\d\d?(?!\d)|\d{1,20},\d\d(?=\s?(?:€|(?i:eur)))"
    r"|(?<=€)\d{1,20},\d\d(?!\d)"
)
"""A sum such as 1.234,56 or 12,50 €, in which the comma cannot be anything else."""
NUMERAL = _DECIMAL_COMMA + r"|\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?"
MINUS = r"(?<![^\s(\[:=])(?<!\d\s)-(?=[$€£]?\d)"
"""A minus sign, and not the hyphen of a range or of a code."""
_HUNDREDTHS = {"cents": "$", "pence": "£"}
_WORD = (
    r"(?:(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand"
    r"|million|billion)\b"
)
_JOIN = r"(?:[\s-]|(?:(?<=hundred)|(?<=thousand))(?:,|\sand)\s)"
_AMOUNT = (
    rf"(?P<minus>{MINUS})?"
    r"(?:(?P<sign>(?:US)?[$€£](?:-(?=\d))?|\b(?:USD|EUR|GBP)\s?\$?)\s?|(?<!\w)(?<![a-z]-))"
    rf"(?:(?!0\d)(?P<digits>{NUMERAL}|(?<![.)])\.\d+)"
    rf"(?:\s?(?P<scale>{'|'.join(SCALES)})\b|(?(sign)(?P<millions>m)\b|(?!)))?"
    rf"|(?P<words>{_WORD}(?:{_JOIN}{_WORD}){{0,12}})(?:\s\(\d+\))?)"
    r"(?:\s?(?P<unit>%|[$€£](?!\s?\d)|(?:(?:US\s)?dollars?|euros?|pounds?|usd|eur|gbp|per\s?cent"
    r"|cents|pence)\b))?"
)


def _amount(found: re.Match[str]) -> Amount | None:
    if found["digits"]:
        scale = SCALES.get("million" if found["millions"] else (found["scale"] or "").lower(), 1)
        digits = found["digits"]
        if re.search(r",\d\d?$", digits):
            digits = digits.replace(".", "").replace(",", ".")
        number = Decimal(digits.replace(",", ""))
        number = number * scale if scale > 1 and number.adjusted() < 20 else number
    else:
        try:
            number = Decimal(text2num(found["words"].lower().replace(",", ""), "en"))
        except ValueError:
            return None
    marks = f"{found['sign'] or ''}{found['unit'] or ''}".lower()
    number = number.copy_negate() if found["minus"] or "-" in marks else number
    if marks in _HUNDREDTHS:
        return Amount(number.scaleb(-2), _HUNDREDTHS[marks])
    signs = (sign for sign, names in CURRENCIES.items() if any(n in marks for n in (sign, *names)))
    return Amount(number, next(signs, "%" if marks else ""))


_Reader = Callable[[re.Match[str]], Value | None]


@lru_cache(maxsize=1)
def _readers() -> list[tuple[re.Pattern[str], _Reader]]:
    readers: list[tuple[str, _Reader]] = [
        *((pattern, _day) for pattern in _DATES),
        (_IN_FIGURES, _day_in_figures),
        (_LONE_WEEKDAY, _day),
        (rf"\b(?:utc|gmt)\s?[+-]\d\d?(?::\d\d)?|{_TIME}", _clock_unless_zone),
        (_AMOUNT, _amount),
    ]
    return [(re.compile(pattern, re.IGNORECASE | re.ASCII), read) for pattern, read in readers]


def _clock_unless_zone(found: re.Match[str]) -> Clock | None:
    return None if found[0][:3].lower() in ("utc", "gmt") else _clock(found)


@lru_cache(maxsize=256)
def values_in(text: str) -> tuple[Found, ...]:
    """Each value in a plain text, in order. The 30 of "30 July" is no number of its own."""
    values: list[Found] = []
    for pattern, read in _readers():

        def take(found: re.Match[str], read: _Reader = read) -> str:
            if (value := read(found)) is not None:
                values.append(Found(*found.span(), value))
            elif read is not _clock_unless_zone:
                return found[0]
            return "\0" * len(found[0])

        text = pattern.sub(take, text)
    return tuple(sorted(values, key=lambda each: each.start))


def rewritten(text: str, write: Callable[[Value, str], str]) -> str:
    """The text with each value as ``write`` gives it, from the value and its present spelling."""
    parts, at = [], 0
    for start, end, value in values_in(text):
        parts += [text[at:start], write(value, text[start:end])]
        at = end
    return "".join([*parts, text[at:]])
