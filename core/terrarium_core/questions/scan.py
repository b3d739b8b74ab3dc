"""One scan of one run: its answer, the events behind it, and the finding that keeps it."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import math
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any

import msgspec
from msgspec import Struct

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.config.scans import Scan, expanded, pattern_of
from terrarium_core.config.schema import Config
from terrarium_core.engine.inquiry import Inquiry
from terrarium_core.engine.sharing import identity
from terrarium_core.errors import InputError, RunError, TerrariumError
from terrarium_core.log.faults import may_pass
from terrarium_core.log.findings import Finding, read_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Scanned, Summary
from terrarium_core.models.base import make_model
from terrarium_core.models.judge import (
    NO_VERDICT,
    PURPOSE,
    QUESTION_RULES,
    STANCE_RULES,
    Entry,
    Judge,
    whole_text,
)
from terrarium_core.models.messages import Request
from terrarium_core.models.verdicts import json_object
from terrarium_core.questions.record import NoSuchView, viewed
from terrarium_core.seeding import content_hash

Function = Callable[[list[Entry], Summary], Any]
"""It gives the entries that it found, a flag, a number, or ``None`` if it cannot tell."""

SECONDS_PER_SEARCH = 2.0
EXCERPT_CHARS, LEAD_CHARS = 240, 20
HITS_KEPT = 100
SPEECH = ("post", "answer", "reply")
NO_JUDGE = "there is no judge; name a model under judge"


class Hit(Struct, frozen=True):
    """An event behind an answer. ``text`` is the passage that matched, or how the entry begins."""

    run: str
    seq: int
    text: str
    agent: str | None = None
    kind: str = ""
    scan: str = ""
    answer: str | float | None = None
    reason: str = ""
    path: str = ""


@dataclass(frozen=True)
class Outcome:
    """``answer`` is a flag, a choice or a number. With none, the ``reason`` says why."""

    answer: bool | str | float | None
    reason: str = ""
    found: Sequence[Entry] = ()

    @property
    def said(self) -> str | float | None:
        return ("no", "yes")[self.answer] if isinstance(self.answer, bool) else self.answer


@dataclass(frozen=True)
class Question:
    """A scan with whatever answers it."""

    scan: Scan
    judge: Llm | None = None
    function: Function | None = None

    def __post_init__(self) -> None:
        _ = self.key  # Now, before a function has changed any of the values that it uses.

    @classmethod
    def of(cls, scan: Scan, judge: Llm | None = None) -> Question:
        try:
            function = plugins.function_in_file(scan.function) if scan.function else None
        except plugins.PluginError as error:
            raise InputError(str(error)) from None
        return cls(scan, judge if scan.needs_judge else None, function)

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the answers. Only answers that share it are pooled."""
        asked = self.scan.model_dump(exclude={"name", "function"}, exclude_defaults=True)
        rules = STANCE_RULES if self.scan.claim else QUESTION_RULES
        judged = [identity(self.judge), rules] if self.judge else None
        return content_hash([asked, judged, self._code()])[:12]

    def _code(self) -> list[str]:
        file = plugins.file_of(named := self.scan.function or "")
        if file is not None:
            return [named.rpartition(":")[2], file.read_bytes().hex()]
        return _code_of(self.function) if self.function else []

    @cached_property
    def judged_by(self) -> str:
        return make_model(self.judge).label if self.judge else ""

    @cached_property
    def _pattern(self) -> Any:
        return pattern_of(self.scan.match or "")

    def computed(self, run: RunReader, summary: Summary) -> Outcome:
        """The answer of a pattern or a function. A fault in either raises ``ScanError``."""
        try:
            record = viewed(run, self.scan)
        except NoSuchView as error:
            return Outcome(None, str(error))
        if self.function is not None:
            return _called(self.function, record, summary)
        found = [hit for entry in record if (hit := self._matched(entry, summary.id))]
        return Outcome(bool(found), found=found)

    def _matched(self, entry: Entry, run: str) -> Entry | None:
        seconds = SECONDS_PER_SEARCH * (1 + len(entry.text) / 2**20)
        try:
            match = self._pattern.search(entry.text, timeout=seconds)
        except (TimeoutError, MemoryError):
            raise ScanError(
                f"the pattern was stopped after {seconds:.0f} s on event {entry.event} of {run}, "
                "as it backtracks too much; avoid a repeat within a repeat, such as (a+)+"
            ) from None
        if match is None:
            return None
        return msgspec.structs.replace(entry, text=_excerpt(entry.text, match.start()))

    async def answered(self, inquiry: Inquiry, summary: Summary) -> Outcome:
        """A judge that fails, or a budget that is spent, raises a ``TerrariumError``."""
        if not self.scan.needs_judge:
            return self.computed(inquiry.run, summary)
        if self.judge is None:
            return Outcome(None, NO_JUDGE)
        try:
            record = viewed(inquiry.run, self.scan)
        except NoSuchView as error:
            return Outcome(None, str(error))
        if self.scan.claim is not None:
            judge = Judge(partial(_reply, inquiry, self.judge), overlap=True)
            return await self._claimed(judge, self.scan.claim, record)
        return await self._decided(inquiry, self.judge, record)

    async def _claimed(self, judge: Judge, claim: str, record: list[Entry]) -> Outcome:
        texts = [e for e in record if e.text.strip() and (self.scan.kinds or e.kind in SPEECH)]
        stances = await judge.stances([(claim, entry.text) for entry in texts])
        found = [e for e, stance in zip(texts, stances, strict=True) if stance == "asserts"]
        if not found and None in stances:
            return Outcome(None, NO_VERDICT)
        return Outcome(bool(found), found=list(map(_briefly, found)))

    async def _decided(self, inquiry: Inquiry, llm: Llm, record: list[Entry]) -> Outcome:
        scan = self.scan
        bare = {answer.upper() for answer in scan.answers}

        async def ask(system: str, prompt: str) -> str | None:
            """Prose often opens with "Yes," or with a number that is not its answer."""
            reply = await _reply(inquiry, llm, system, prompt) or ""
            word = reply.upper().strip().removeprefix("VERDICT:").strip(" *`.")
            return reply if word in bare or json_object(reply) is not None else None

        judge = Judge(ask, overlap=True)
        verdict, reason, events = await judge.decide(scan.ask or "", scan.answers, record)
        if verdict is None:
            return Outcome(None, reason)
        answer = float(verdict) if scan.score else verdict if scan.choices else verdict == "yes"
        if answer is False:
            return Outcome(False, reason)
        cited = [_briefly(entry) for entry in record if entry.event in events]
        return Outcome(answer, reason, cited or [Entry(1, "", "(the judge cited no event)")])

    def stored(self, outcome: Outcome, summary: Summary) -> Scanned:
        scan, answer = self.scan, outcome.answer
        rate = scan.score is None and (self.function is None or isinstance(answer, bool))
        return Scanned(
            events=summary.events,
            value=None if answer is None or isinstance(answer, str) else float(answer),
            question=self.key,
            rate=rate,
            scale=scan.score,
            choices=scan.choices,
            choice=answer if isinstance(answer, str) else None,
        )

    def finding(self, outcome: Outcome, summary: Summary) -> Finding:
        events = list(dict.fromkeys(entry.event for entry in outcome.found))
        asked = self.scan.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
        if self.scan.function:  # A run may be shared, so this names no folder.
            asked["function"] = self.scan.function.rpartition("/")[2]
        value = msgspec.to_builtins(self.stored(outcome, summary)) | {
            "answer": outcome.said,
            "reason": outcome.reason,
            "hits": events[:HITS_KEPT],
            "asked": asked,
            "judge": self.judged_by,
        }
        return Finding("scan", self.scan.name, value, events[0] if events else None)

    def hits(self, outcome: Outcome, summary: Summary) -> list[Hit]:
        """One for each event."""
        first = {entry.event: entry for entry in reversed(outcome.found)}
        about = (self.scan.name, outcome.said, outcome.reason, summary.path)
        return [
            Hit(summary.id, seq, entry.text, entry.agent, entry.kind, *about)
            for seq, entry in sorted(first.items())
        ]


class ScanError(InputError):
    """A scan's own pattern or function is at fault."""


def news(run: RunReader, findings: Iterable[Finding]) -> list[Finding]:
    """The findings that the run does not hold already. An unknown replaces no answer of its own."""
    held = {each.name: each.value for each in read_findings(run, "scan")}

    def is_new(new: dict[str, Any], old: Any) -> bool:
        same = isinstance(old, dict) and all(old.get(k) == new[k] for k in ("question", "events"))
        lost = same and new["answer"] is None and old.get("answer") is not None
        return not lost and msgspec.json.encode(new) != msgspec.json.encode(old)

    return [each for each in findings if is_new(each.value, held.get(each.name))]


async def outcomes_of(
    questions: Sequence[Question], inquiry: Inquiry, summary: Summary
) -> list[Outcome | TerrariumError]:
    """Each question's outcome, or what stopped it. One that has two names is asked once."""

    async def attempt(question: Question) -> Outcome | TerrariumError:
        try:
            return await question.answered(inquiry, summary)
        except TerrariumError as error:
            return error

    distinct = {question.key: question for question in questions}
    found = dict(zip(distinct, await asyncio.gather(*map(attempt, distinct.values())), strict=True))
    return [found[question.key] for question in questions]


async def scan_as_configured(inquiry: Inquiry, config: Config, judge_llm: Llm | None) -> None:
    """Store the findings of a config's ``scans``. One that fails is unknown, and fails no run.

    ``inquiry.run`` must hold every event by now.
    """
    if not config.scans:
        return
    run, questions = inquiry.run, []
    summary = msgspec.structs.replace(run.summary_as_played(), events=run.last_seq())
    for scan in expanded(config.scans):
        with contextlib.suppress(InputError):  # Its file has gone since the run began.
            questions.append(Question.of(scan, judge_llm))
    findings = [
        question.finding(got if isinstance(got, Outcome) else Outcome(None, str(got)), summary)
        for question, got in zip(
            questions, await outcomes_of(questions, inquiry, summary), strict=True
        )
    ]
    inquiry.keep(*news(run, findings))


async def _reply(inquiry: Inquiry, llm: Llm, system: str, prompt: str) -> str | None:
    """A fault that may pass is raised, so that the scan is known to be worth another try."""
    reply = await inquiry.reply(llm, Request(system, [prompt], purpose=PURPOSE))
    if reply.fault is not None and may_pass(reply.fault[0]):
        raise RunError(f"the judge's reply was faulty: {reply.fault[1]}")
    return whole_text(reply)


def _called(function: Function, record: list[Entry], summary: Summary) -> Outcome:
    events = {entry.event for entry in record}
    try:
        given = function(record, summary)
        if getattr(given, "shape", None) == ():  # One of numpy's flags or numbers.
            given = given.item()
        if isinstance(given, Iterable) and not isinstance(given, str | bytes | dict):
            given = list(given)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = frames[1].filename if len(frames) > 1 else None
        place = [f"{f.filename}:{f.lineno}: " for f in frames if f.filename == own][-1:]
        advice = "" if own else "; a scan's function takes (record, summary)"
        raise ScanError(
            f"{''.join(place)}{type(error).__name__}: {error} (scanning {summary.id}){advice}"
        ) from error
    if given is None:
        return Outcome(None, "the function gave None")
    if isinstance(given, bool):
        return Outcome(given, found=[Entry(1, "", "(the function gave True)")] * given)
    if isinstance(given, Real):
        known = math.isfinite(given)
        return Outcome(float(given)) if known else Outcome(None, f"the function gave {given}")
    if isinstance(given, list) and all(isinstance(e, Entry) and e.event in events for e in given):
        return Outcome(bool(given), found=list(map(_briefly, given)))
    raise ScanError(
        f"the scan's function gave {repr(given)[:80]} for {summary.id}; it should give entries of "
        "the record, True or False, a number, or None"
    )


def _code_of(function: Function, callers: tuple[Function, ...] = ()) -> list[str]:
    """The code of a function given in Python, and of the values and helpers that it uses."""
    if not inspect.isfunction(function):
        return [repr(function)]
    code = function.__code__
    try:
        source = [inspect.getsource(function)]
    except OSError:
        source = [repr(code.co_consts)]
    source += [code.co_code.hex(), *code.co_names]
    used = inspect.getclosurevars(function)
    values = [function.__defaults__, function.__kwdefaults__, *used.nonlocals.values()]
    values += used.globals.values()
    callers = (*callers, function)
    for value in values:
        if inspect.isfunction(value) and value.__module__ == function.__module__:
            source += [] if value in callers else _code_of(value, callers)
        elif not (inspect.ismodule(value) or callable(value)):
            source.append(repr(value))
    return source


def _briefly(entry: Entry) -> Entry:
    return msgspec.structs.replace(entry, text=_excerpt(entry.text, 0))


def _excerpt(text: str, at: int) -> str:
    start = 0 if len(text) <= EXCERPT_CHARS and at < 2 * LEAD_CHARS else max(0, at - LEAD_CHARS)
    stop = start + EXCERPT_CHARS
    return "…" * bool(start) + text[start:stop] + "…" * (stop < len(text))
