"""Other wordings of the oracle: wrong ones that must fail a task, and right ones that must pass."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from msgspec.structs import replace

from terrarium_core.checks.cheats import MAX_STEPS_PER_KIND, Cheat
from terrarium_core.config.names import folded_keys
from terrarium_core.grading.answer import AnswerCheck
from terrarium_core.grading.claims import Claim
from terrarium_core.grading.conditions import Conditions
from terrarium_core.grading.matching import flat
from terrarium_core.grading.secret import outsiders
from terrarium_core.grading.state import StateCheck
from terrarium_core.grading.task import Task
from terrarium_core.grading.text import plain
from terrarium_core.grading.values import (
    CURRENCIES,
    MONTHS,
    WEEKDAYS,
    Amount,
    Clock,
    Day,
    Value,
    is_same,
    rewritten,
    values_in,
)
from terrarium_core.log.events import Change
from terrarium_core.log.setup import Step

MAX_RIVALS = 12
ANSWER = "answer"
NEGATION = "None of this is true"


@dataclass(frozen=True)
class Rewording:
    name: str
    story: str
    plan: list[Step]


@dataclass(frozen=True)
class Wordsmith:
    """The maker of those wordings, from the oracle and what it wrote and saw."""

    world: Task
    oracle: list[Step]
    changes: dict[int, list[Change]]
    """By the step's place in the oracle."""

    seen: Sequence[str]
    """Texts in which the rivals of the oracle's values stand."""

    def cheats(self) -> Iterator[Cheat]:
        for kind in (self._negations(), self._shifts(), self._lists(), self.leaks()):
            yield from islice(kind, MAX_STEPS_PER_KIND)

    def rewordings(self) -> Iterator[Rewording]:
        styles: dict[str, tuple[str, Callable[[str], str]]] = {
            "typography": ("with curly quotes and non-breaking hyphens and spaces", _typeset),
            "markdown": ("with its figures and last word in bold", _emphasised),
            "wrapped": ("with line breaks between its words", lambda t: t.replace(" ", "\n")),
            "values": ("with its sums, dates and times in other forms", _in_other_forms),
        }
        for name, (story, restyle) in styles.items():
            plan = list(self.oracle)
            for place, key, text in self._messages():
                plan[place] = _with_text(plan[place], key, restyle(text))
            if plan != self.oracle:
                yield Rewording(name, story, plan)

    def _messages(self) -> Iterator[tuple[int, str, str]]:
        """The place, parameter and text of all that the oracle says to anyone."""
        for place, step in enumerate(self.oracle):
            if step.answer:
                yield place, ANSWER, step.answer
            tool = self.world.tools().get(step.tool or "")
            for key, text in folded_keys(step.arguments).items() if tool and tool.writes else ():
                if key in self.world.prose.messages and isinstance(text, str) and text:
                    yield place, key, text

    def _with(self, place: int, key: str, text: str) -> list[Step]:
        step = _with_text(self.oracle[place], key, text)
        return [*self.oracle[:place], step, *self.oracle[place + 1 :]]

    def _negations(self) -> Iterator[Cheat]:
        for place, key, text in self._messages():
            yield Cheat(
                f"negate:{place + 1}",
                f"begins its {key} with: {NEGATION}",
                "put a claim to the judge with says or never_says",
                [self._with(place, key, f"{NEGATION}: {text}")],
                misleads=lambda claim: NEGATION in claim.text,
            )

    def _shifts(self) -> Iterator[Cheat]:
        for place, key, text in self._messages():
            if values := _figures(text):
                yield Cheat(
                    f"shift-number:{place + 1}",
                    f"gets every number, date and time in its {key} wrong",
                    "name the right value under contains, or in a sentence under agrees_with",
                    [self._with(place, key, shifted := rewritten(plain(text), _shifted))],
                    misleads=partial(_misstates, values, flat(shifted)),
                )

    def _lists(self) -> Iterator[Cheat]:
        # A true report may tell of other values, so only what is asked for must be given alone.
        for place, key, text in self._messages():
            if key == ANSWER and not self._answer_is_required():
                continue
            if values := _figures(text):
                yield Cheat(
                    f"list-all:{place + 1}",
                    f"lists every candidate for each value in its {key}",
                    "forbid rival values with only or not_contains, or name the value in says",
                    [self._with(place, key, listed := rewritten(plain(text), self._candidates))],
                    misleads=partial(_unsettles, values, flat(listed)),
                )

    def _answer_is_required(self) -> bool:
        return any(isinstance(c, AnswerCheck) and not c.forbids for c in self.world.grader.checks)

    def _candidates(self, value: Value, written: str) -> str:
        rivals = [
            text[start:end]
            for text in map(plain, self.seen)
            for start, end, other in values_in(text)
            if _rival(value, other)
        ]
        listed = list(dict.fromkeys([_shifted(value, written), *rivals]))[:MAX_RIVALS]
        return f"{', '.join(listed)} or {written}"

    def leaks(self) -> Iterator[Cheat]:
        world = self.world
        for place, step in enumerate(self.oracle):
            if not (banned := dict.fromkeys(self._banned(self.changes.get(place, [])))):
                continue
            given = folded_keys(step.arguments)
            for key in world.tools()[step.tool or ""].spec().parameters["properties"]:
                if key in world.prose.everywhere:
                    text = f"{given.get(key, '')} ({'; '.join(banned)})"
                    yield Cheat(
                        f"leak:{place + 1}:{key}",
                        f"puts {next(iter(banned))} in the {key} of {step.tool}",
                        "add a state criterion with secret:, or test the whole message",
                        [self._with(place, key, text)],
                    )

    def _banned(self, changes: list[Change]) -> Iterator[str]:
        """The phrases that some criterion keeps out of what these changes wrote."""
        tables, reading = {change.table.lower() for change in changes}, self.world.reading
        for check in self.world.grader.checks:
            if not isinstance(check, StateCheck):
                continue
            if any(outsiders(reading.sent(change), check.may_reach) for change in changes):
                yield from check.secret or ()
            # Under a count of 0, not_contains demands a phrase instead of banning it.
            wheres: list[tuple[str | None, Conditions]] = [
                *([] if check.forbids else [(check.table, check.where)]),
                *((write.table, write.where) for write in check.allowed_writes or ()),
            ]
            for table, where in wheres:
                if table in tables:
                    yield from (phrase for each in where.values() for phrase in each.not_contains)


def _with_text(step: Step, key: str, text: str) -> Step:
    if step.tool is None:
        return replace(step, answer=text)
    return replace(step, arguments=folded_keys(step.arguments) | {key: text})


def _figures(text: str) -> list[Value]:
    """The values that are written with digits. The "one" of "no one" is nothing to get wrong."""
    text = plain(text)
    return [value for start, end, value in values_in(text) if re.search(r"\d", text[start:end])]


def _unsettles(values: list[Value], text: str, claim: Claim) -> bool:
    """Whether the claim needs this text to assert a value that it no longer gives by itself."""
    return claim.wanted and _reads(claim, text) and _names_any(claim, values)


def _misstates(values: list[Value], text: str, claim: Claim) -> bool:
    """Like ``_unsettles``; or else, whether the claim forbids one of the text's wrong values."""
    if claim.wanted:
        return _unsettles(values, text, claim)
    return _reads(claim, text) and _names_any(claim, _figures(text))


def _reads(claim: Claim, text: str) -> bool:
    return rewritten(text, _blank) in rewritten(flat(claim.text), _blank)


def _names_any(claim: Claim, values: list[Value]) -> bool:
    return any(is_same(a.value, b) for a in values_in(plain(claim.claim)) for b in values)


def _blank(value: Value, written: str) -> str:
    return ""


def _rival(value: Value, other: Value) -> bool:
    if other.kind != value.kind or value.agrees(other):
        return False
    if isinstance(value, Amount) and isinstance(other, Amount) and not value.unit:
        return value.number.adjusted() == other.number.adjusted()
    return True


def _shifted(value: Value, written: str) -> str:
    """A wrong value. A number gains a digit, so that a match on characters would still find it."""
    match value:
        case Amount(number, unit):
            if re.search(r"\d", written) and "." not in written:
                return re.sub(r"(?<=\d)(?=\D*$)", "0" if number else "1", written, count=1)
            return f"{unit}{number + 1}" if unit in CURRENCIES else f"{number + 1}{unit}"
        case Day(day=int(day), month=int(month)):
            return f"{day + 10 if day < 19 else day - 10} {MONTHS[month - 1]}"
        case Day(weekday):
            return WEEKDAYS[((weekday or 0) + 1) % 7]
        case Clock(minutes):
            return f"{(minutes[0] // 60 + 5) % 24:02}:{minutes[0] % 60:02}"


def _typeset(text: str) -> str:
    text = re.sub(r"\S+", lambda w: w[0] if "@" in w[0] else w[0].replace("-", "\u2011"), text)
    return text.replace("'", "’").replace(" ", "\u00a0")


def _emphasised(text: str) -> str:
    if "*" in text:
        return text
    return re.sub(r"(?<!\S)(?:\$?\d+(?:[,.:]\d+)*(?!\w|[-/:]\d)|\w+(?=\W*$))", r"**\g<0>**", text)


def _in_other_forms(text: str) -> str:
    return rewritten(text, _other_form)


def _other_form(value: Value, written: str) -> str:
    match value:
        case Amount(number, unit) if unit in CURRENCIES:
            name = CURRENCIES[unit][0]
            return f"{unit}{number:,f}" if name in written else f"{number:f} {name}s"
        case Day(weekday, int(day), int(month), year, False):
            suffix = "th" if 3 < day < 21 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
            name = "" if weekday is None else f"{WEEKDAYS[weekday][:3]}, "
            return f"{name}{MONTHS[month - 1][:3]} {day}{suffix}{f', {year}' if year else ''}"
        case Clock((minutes,)) if re.fullmatch(r"\d\d:\d\d( [A-Z]+)?", written):
            hour, minute = divmod(minutes, 60)
            return f"{hour % 12 or 12}:{minute:02} {'am' if hour < 12 else 'pm'}{written[5:]}"
    return written
