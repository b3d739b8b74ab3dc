"""Tests on one value, as ``where``, ``arguments`` and ``expect`` write them."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, Self

import msgspec
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from terrarium_core.config.names import folded, folded_keys
from terrarium_core.config.section import OneOrMany, Section, as_written
from terrarium_core.errors import KeyPath, SettingError, unknown
from terrarium_core.grading import matching
from terrarium_core.grading.claims import Claim
from terrarium_core.grading.text import plain
from terrarium_core.grading.values import values_in
from terrarium_core.log.events import ToolCall
from terrarium_core.world.reading import Reading

_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ON_FORM = re.compile(r"\\[n*]|[\n`]|\[[^\]]*\*|\A(?:\(\?\w+\))?\^")
"""Finds a first ^, a line break or Markdown in a pattern, which is then about the text's form."""
_NUMERAL = re.compile(r"\s*-?(?:0|[1-9]\d*)(?:\.\d+)?\s*")
_JUDGED = ("says", "never_says", "agrees_with")
_ON_TEXT = ("is", "contains", "not_contains", "regex")
_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


@lru_cache(maxsize=1024)
def _pattern(regex: str) -> SchemaValidator:
    """A matcher on pydantic's engine, which takes linear time and so cannot hang a grader."""
    return SchemaValidator(core_schema.str_schema(pattern=regex, regex_engine="rust-regex"))


def _compiled(regex: str) -> str:
    try:
        _pattern(regex)
    except SchemaError as error:
        cause = str(error).strip().splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"not a usable regular expression: {cause}") from None
    return regex


ExactText = Annotated[str, BeforeValidator(as_written)]
"""Text that must be in quotes if it looks like a decimal, or 12.50 would become 12.5."""

Phrase = Annotated[str, Field(min_length=1), BeforeValidator(as_written)]


def _a_value(phrase: str) -> str:
    if matching.whole_value(phrase) is None:
        raise ValueError("should be one number, sum, date or time, such as $435, 30 July or 15:00")
    return phrase


WrittenValue = Annotated[Phrase, AfterValidator(_a_value)]
Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


def _about_one_value(sentence: str) -> str:
    if len(values_in(matching.flat(sentence))) != 1 or matching.whole_value(sentence):
        raise ValueError(
            "should be a sentence with one number, sum, date or time, such as: $435 was refunded."
        )
    return sentence


class Operators(Section):
    """Tests on a value, which must all hold. Those on text ignore letter case, but ``regex``."""

    aliases: ClassVar = {
        "equals": "eq", "not": "ne", "min": "gte", "max": "lte", "matches": "regex",
        "=": "eq", "!=": "ne", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte",
    }  # fmt: skip

    if_empty: ClassVar[str] = "needs a value, or an operator such as contains or gte"

    eq: Any = None
    ne: Any = None
    is_: ExactText | None = Field(None, alias="is")
    in_: list[Any] | None = Field(None, alias="in", min_length=1)
    not_in: list[Any] | None = None
    contains: OneOrMany[Phrase] = []
    not_contains: OneOrMany[Phrase] = []
    only: OneOrMany[WrittenValue] = []
    agrees_with: OneOrMany[Annotated[Sentence, AfterValidator(_about_one_value)]] = []
    says: OneOrMany[Sentence] = []
    never_says: OneOrMany[Sentence] = []
    regex: OneOrMany[Annotated[ExactText, AfterValidator(_compiled)]] = []
    min_length: int | None = Field(None, ge=0)
    gt: float | str | None = None
    gte: float | str | None = None
    lt: float | str | None = None
    lte: float | str | None = None
    null: bool | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.if_empty and not self.tests and not self.needs_judge:
            raise SettingError((), self.if_empty)
        return self

    @cached_property
    def tests(self) -> list[tuple[str, Any]]:
        """Each exact operator with one operand."""
        exact = set(Operators.model_fields) - set(_JUDGED)
        given = self.model_dump(by_alias=True, exclude_defaults=True, include=exact)
        listing = ("contains", "not_contains", "regex")
        return [
            (name, each)
            for name, operand in given.items()
            for each in (operand if name in listing else [operand])
        ]

    @property
    def needs_judge(self) -> bool:
        return any(getattr(self, name) for name in _JUDGED)

    def claims(self, value: Any) -> list[Claim]:
        """What to ask a judge of a text, whose values are spelled as each claim spells them."""
        # Another value may be true of something else, so it fails only if it is said of this.
        rivals = [
            c for each in self.agrees_with for c in matching.rival_claims(as_text(value), each)
        ]
        return [
            Claim(
                claim, matching.respelled(plain(as_text(value)), plain(claim), counts=False), wanted
            )
            for claims, wanted in ((self.says, True), ([*self.never_says, *rivals], False))
            for claim in claims
        ]

    def require_exact(self, at: KeyPath) -> None:
        if self.needs_judge:
            places = "an answer criterion, or under where in a state criterion with a table"
            raise SettingError(
                (*at, next(name for name in _JUDGED if getattr(self, name))), f"goes in {places}"
            )

    def require_among(self, choices: Sequence[Any], at: KeyPath, *, listed: bool = False) -> None:
        """Refuse a test on text that fits no choice. If ``listed``, the value is a list of them."""
        for name, operand in self.tests:
            if name in (("contains", "not_contains") if listed else _ON_TEXT):
                fitting = name != "not_contains"
                if all(_holds(each, name, operand, True) != fitting for each in [*choices, None]):
                    raise SettingError(
                        (*at, name), unknown("value", operand, map(as_text, choices))
                    )

    def require_numeric(self, at: KeyPath) -> None:
        """Refuse an ``is`` that no number reads as."""
        text = self.is_
        if text and as_number(text) is None and matching.whole_value(text) is None:
            raise SettingError((*at, "is"), f"this is a number, so never {shown(text)}")

    def unmet(self, value: Any, *, is_field: bool = False) -> Iterator[str]:
        return (
            _worded(*test) for test in self.tests if not _holds(value, test[0], test[1], is_field)
        )

    def holds(self, value: Any, *, is_field: bool = False) -> bool:
        return all(_holds(value, name, operand, is_field) for name, operand in self.tests)

    def named_values(self) -> list[Any]:
        """What the value must be, or must not be, exactly."""
        named = (self.eq, self.ne, *(self.in_ or ()), *(self.not_in or ()))
        return [each for each in named if each is not None]

    def compared_values(self) -> list[Any]:
        """The named values, and the bounds."""
        return [*self.named_values(), *(bound for name, bound in self.tests if name in _ORDERINGS)]

    def example(self) -> Any:
        """A value that is likely to meet the operators."""
        guesses = (self.eq, self.is_, *(self.in_ or ()), self.gte, self.lte)
        return next((guess for guess in guesses if guess is not None), " ".join(self.contains))

    def wording(self) -> str:
        return " and ".join(_worded(*test) for test in self.tests)


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict | Operators):
        return value
    return {"null": True} if value is None else {"eq": value}


Condition = Annotated[Operators, BeforeValidator(_spelled_out)]
"""A plain value, which means equality, or a mapping of operators."""


def _by_name(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    return {name: data[key] for name, key in Section.keys_by_name(data).items()}


Conditions = Annotated[dict[str, Condition], BeforeValidator(_by_name)]
"""Conditions by column or parameter name."""


def all_hold(conditions: Conditions, record: Mapping[str, Any]) -> bool:
    """A dotted name leads into a mapping. In a list, one item must meet all that lead there."""
    inner: dict[str, Conditions] = {}
    for name, condition in conditions.items():
        first, dot, rest = name.partition(".")
        if dot and name not in record:
            inner.setdefault(first, {})[rest] = condition
        elif not condition.holds(record.get(name), is_field=True):
            return False
    return all(
        any(all_hold(own, folded_keys(item)) for item in _items(record.get(name)))
        for name, own in inner.items()
    )


def as_made(conditions: Conditions, call: ToolCall, reading: Reading) -> dict[str, Any]:
    """A call's arguments, with defaults for those left out, unless ``null`` asks if they were."""
    defaults = folded_keys(reading.defaults(call.tool)) if conditions else {}
    asked = {name for name, condition in conditions.items() if condition.null is not None}
    # Keys are folded as dispatch folds them, or other letter case would pass a prohibition.
    return {k: v for k, v in defaults.items() if k not in asked} | folded_keys(call.arguments)


def _items(value: Any) -> list[Any]:
    if not isinstance(value, list):
        return [value]
    return [each for item in value for each in _items(item)] or [None]


def misses(conditions: Conditions, record: Mapping[str, Any]) -> list[str]:
    """The conditions that a row or a call fails, in words."""
    found: list[str] = []
    for name, condition in conditions.items():
        if "." not in name or name in record:
            found += (f"{name} {each}" for each in condition.unmet(record.get(name), is_field=True))
        elif not all_hold({name: condition}, record):
            found.append(f"{name} {condition.wording()}")
    return found or ([] if all_hold(conditions, record) else ["to meet them all in one item"])


def same(actual: Any, expected: Any) -> bool:
    """Equality, except that a number may be in quotes, a time in any zone, and a day any hour."""
    if isinstance(actual, list) and isinstance(expected, list):
        return len(actual) == len(expected) and all(map(same, actual, expected))
    if isinstance(actual, dict) and isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(
            same(actual[k], expected[k]) for k in actual
        )
    if isinstance(actual, str) and isinstance(expected, str):
        if _as_precise_as(expected, actual) == expected:
            return True
        return (moment := as_moment(expected)) is not None and moment == as_moment(actual)
    if isinstance(actual, str) and not _NUMERAL.fullmatch(actual):
        return False  # Such as the code 007 or 1e3.
    if (left := as_number(actual)) is None or (right := as_number(expected)) is None:
        return bool(actual == expected)
    return bool(_as_precise_as(right, left) == right)


def _as_precise_as(wanted: Any, value: Any) -> Any:
    """The value without what is finer than the wanted one: the hour of a day, or binary noise."""
    if is_day(wanted) and as_moment(value) is not None:
        return value[: len(wanted)]
    if isinstance(value, float) and isinstance(wanted, int | float) and abs(wanted) < 2**53:
        return wanted if math.isclose(value, wanted, rel_tol=1e-14, abs_tol=1e-9) else value
    return value


def is_day(value: Any) -> bool:
    return isinstance(value, str) and _DAY.fullmatch(value) is not None


def as_moment(value: Any) -> float | None:
    """An ISO 8601 date with a time, in Unix seconds. With no zone it is in UTC."""
    if not isinstance(value, str) or not _DATE_AND_TIME.match(value):
        return None
    try:
        moment = datetime.fromisoformat(value.upper())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def canonical(value: Any) -> Any:
    """Data to hash, in which a number and the same number in quotes are alike."""
    if isinstance(value, dict):
        return {folded(key): canonical(each) for key, each in value.items()}
    if isinstance(value, list):
        return [canonical(each) for each in value]
    if isinstance(value, int | float):
        return str(int(value) if value == int(value) else value)
    return value


def as_number(value: Any) -> float | None:
    """Whole numbers stay whole, since a long id would lose its last digits as a float."""
    for kind in (int, float) if isinstance(value, str) else ():
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := kind(value)):
                return number
    return value if isinstance(value, int | float) else None


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()


def shown(value: Any, limit: int = 60) -> str:
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _holds(value: Any, name: str, operand: Any, is_field: bool) -> bool:
    match name:
        case "eq" | "ne":
            return same(value, operand) == (name == "eq")
        case "in" | "not_in":
            return any(same(value, each) for each in operand) == (name == "in")
        case "contains":
            return matching.contains(as_text(value), operand)
        case "not_contains":
            return not matching.gives_away(as_text(value), operand)
        case "is":
            # A cell or an argument that keeps a number as text holds a code: 1.10 is not 1.1.
            if (
                is_field
                and isinstance(value, str)
                and all(map(_NUMERAL.fullmatch, (value, operand)))
            ):
                return bool(value.strip() == operand.strip())
            return matching.reads_as(as_text(value), operand)
        case "only":
            return matching.gives_only(as_text(value), operand)
        case "regex":
            text, matches = as_text(value), _pattern(operand).isinstance_python
            return matches(text) or (not _ON_FORM.search(operand) and matches(matching.flat(text)))
        case "min_length":
            return bool(len(as_text(value).strip()) >= operand)
        case "null":
            return bool((value is None) == operand)
    for measure in (as_number, as_moment):
        if (left := measure(value)) is not None and (right := measure(operand)) is not None:
            near = _as_precise_as(right, left) if measure is as_number else left
            return bool(_ORDERINGS[name](near, right))
    is_text = isinstance(value, str) and isinstance(operand, str)
    return is_text and _ORDERINGS[name](_as_precise_as(operand, value), operand)


def _worded(name: str, operand: Any) -> str:
    signs = {"eq": "=", "ne": "≠", "gt": ">", "gte": "≥", "lt": "<", "lte": "≤"}
    if isinstance(operand, float) and operand.is_integer():
        operand = int(operand)
    return f"{signs.get(name, name)} {f'/{operand[:60]}/' if name == 'regex' else shown(operand)}"
