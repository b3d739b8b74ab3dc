"""What a list of runs shows of each, and filtering and sorting by any of it.

``ls``, ``--where`` and the lab's Home all go by these fields.
"""

from __future__ import annotations

import contextlib
import operator
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from terrarium_core.errors import InputError, unknown
from terrarium_core.log.annotations import ARCHIVED
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.record import key_names
from terrarium_tui.text.display import answer_text, duration, money, roughly, scans_text, score_text
from terrarium_tui.text.names import run_title

_TERM = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_TEST = re.compile(r"([^\s<>=!:]+)(<=|>=|!=|[<>=:])(.*)", re.DOTALL)
_NUMBER = re.compile(r"\$?(-?[\d,]*\.?\d+)([%smhdk]?)")
_UNITS = {"": 1, "%": 0.01, "k": 1000, "s": 1, "m": 60, "h": 3600, "d": 86400}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Value(NamedTuple):
    """A field as it is shown, and the number by which it is compared, if it has one."""

    text: str
    number: float | None = None


NOTHING = Value("")


def started_text(created: float) -> str:
    """The time of day, or an earlier day's date. Unlike an age, it lets a list stay still."""
    with contextlib.suppress(OverflowError, OSError, ValueError):  # A file may say anything.
        then, now = time.localtime(created), time.localtime()
        form = "%H:%M" if then[:3] == now[:3] else "%d %b" if then[0] == now[0] else "%Y"
        return time.strftime(form, then)
    return ""


def _count(number: int | None, estimated: int = 0) -> Value:
    return Value("–") if number is None else Value(roughly(f"{number:,}", estimated), number)


def _score(run: Summary) -> Value:
    """A verdict counts as 1 or 0, so that it sorts among normalised scores."""
    if run.verdict is not None:
        return Value(score_text(run), {"PASS": 1.0, "FAIL": 0.0}.get(run.verdict))
    share = run.normalized_score
    return Value(score_text(run), run.joint_reward if share is None else share)


def _given(value: Any) -> Value:
    return Value(text := answer_text(value), value if type(value) is float else _number(text))


def _number(text: str) -> float | None:
    match = _NUMBER.fullmatch(text)
    return float(match[1].replace(",", "")) * _UNITS[match[2]] if match else None


def labels_text(labels: Mapping[str, Any] | None) -> str:
    return ", ".join(f"{name} {answer_text(label)}" for name, label in (labels or {}).items())


FIELDS: dict[str, Callable[[Summary], Value]] = {
    "started": lambda run: Value(started_text(run.created), run.created),
    "score": _score,
    "status": lambda run: Value(run.status),
    "model": lambda run: Value(run.model),
    "world": lambda run: Value(run.world),
    "seed": lambda run: Value(str(run.seed), run.seed),
    "events": lambda run: _count(run.events),
    "tokens": lambda run: _count(run.use.tokens, run.estimated),
    "cost": lambda run: Value(
        "–" if run.use.cost is None else money(run.use.cost, run.estimated), run.use.cost
    ),
    "tag": lambda run: Value(" ".join(run.tags or ())),
    "labels": lambda run: Value(labels_text(run.labelled)),
    "scans": lambda run: Value(scans_text(run)),
    "attack": lambda run: Value(" ".join(str(each.get("outcome")) for each in run.attacks or ())),
    "config": lambda run: Value(run.name),
    "id": lambda run: Value(run.id),
    "parent": lambda run: Value(run.parent or ""),
    "age": lambda run: Value(duration(age := time.time() - run.created), age),
}
TITLE = "run"
_SEARCHED = ("score", "status", "model", "world", "tag", "labels", "scans", "attack", "id")
_OTHER_NAMES = {"tags": "tag", "played_by": "model", "condition": TITLE}


class Listed:
    """A run in a list. In a sweep, ``labels`` are those of its condition there."""

    def __init__(self, run: Summary, labels: Mapping[str, str] | None = None) -> None:
        self.run, self.labels = run, labels

    @cached_property
    def title(self) -> str:
        return run_title(self.run, self.labels)

    @property
    def is_archived(self) -> bool:
        return ARCHIVED in (self.run.tags or ())

    @cached_property
    def searched(self) -> str:
        """What a plain word is looked for in."""
        sweep = str((self.run.labels or {}).get("sweep", ""))
        return "\n".join([self.title, sweep, *(self[name].text for name in _SEARCHED)]).lower()

    @cached_property
    def own(self) -> dict[str, Value]:
        """The fields that only some runs have: varied keys, labels and scans."""
        run = self.run
        varied = {**(run.labels or {}), **(self.labels or {})}
        found = {name: varied[key] for key, name in key_names(list(varied)).items()}
        found |= {f"label.{name}": label for name, label in (run.labelled or {}).items()}
        found |= {f"scan.{name}": scan.answer for name, scan in (run.scans or {}).items()}
        return {name.lower(): _given(value) for name, value in found.items()}

    def __getitem__(self, name: str) -> Value:
        if name == TITLE:
            return Value(self.title)
        return FIELDS[name](self.run) if name in FIELDS else self.own.get(name, NOTHING)


def field_names(runs: Iterable[Listed]) -> list[str]:
    return list(dict.fromkeys([TITLE, *FIELDS, *(name for each in runs for name in each.own)]))


def _field(typed: str) -> str:
    name = typed.strip().lower().replace(" ", "_")
    return _OTHER_NAMES.get(name, name)


def _test(term: str, names: Callable[[], list[str]]) -> Callable[[Listed], bool]:
    """A word to find, or a field, a sign and a value. A word like ``llama3:8b`` names no field."""
    match = _TEST.fullmatch(term)
    if match is None or not ((name := _field(match[1])) in FIELDS or name in names()):
        return lambda each: term in each.searched
    sign, wanted = match[2], match[3]
    number = _number(wanted)

    def holds(each: Listed) -> bool:
        if (value := each[name]) is NOTHING:
            return False
        if sign in _ORDERS:
            own = value.number
            return own is not None and number is not None and _ORDERS[sign](own, number)
        if sign == ":":
            return bool(value.text) and wanted in value.text.lower()
        text = value.text.lower()
        same = wanted in (text, *text.split()) or (number is not None and value.number == number)
        return same == (sign == "=")

    return holds


def asks_for_archived(where: str) -> bool:
    return ARCHIVED in where.lower()


def run_filter(
    where: str, among: Sequence[Listed], *, archived: bool = False
) -> Callable[[Listed], bool]:
    """Whether a run fits every term. An archived one fits only if it is asked for."""
    terms = [term.replace('"', "") for term in _TERM.findall(where.lower())]
    tests = [_test(term, lambda: field_names(among)) for term in terms]
    archived = archived or asks_for_archived(where)
    return lambda each: (archived or not each.is_archived) and all(test(each) for test in tests)


def chosen_runs(runs: Sequence[Listed], where: str, *, archived: bool = False) -> list[Listed]:
    return list(filter(run_filter(where, runs, archived=archived), runs))


def sorted_runs(runs: Sequence[Listed], by: str) -> list[Listed]:
    """Lowest first, or after a ``-`` highest first. Runs that lack the field come last."""
    name, descending = _field(by.removeprefix("-")), by.startswith("-")
    if name not in FIELDS and name not in (names := field_names(runs)):
        raise InputError(f"--sort: {unknown('field', name, names)}")
    values = [(each[name], each) for each in runs]
    by_number = all(v.number is not None or not _has_digits(v.text) for v, _ in values)
    by_number &= any(value.number is not None for value, _ in values)
    keys = [(v.number if by_number else _in_reading_order(v.text), each) for v, each in values]
    known = sorted(((k, e) for k, e in keys if k is not None), key=_first, reverse=descending)
    return [*(each for _, each in known), *(each for key, each in keys if key is None)]


def listed_runs(
    runs: Iterable[Summary], where: str, by: str | None, *, archived: bool
) -> list[Listed]:
    listed = list(map(Listed, runs))
    return chosen_runs(sorted_runs(listed, by) if by else listed, where, archived=archived)


_first: Callable[[tuple[Any, Listed]], Any] = operator.itemgetter(0)


def _has_digits(text: str) -> bool:
    return any(map(str.isdecimal, text))


def _in_reading_order(text: str) -> str | None:
    """``seed 9`` comes before ``seed 10``."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.lower()) or None
