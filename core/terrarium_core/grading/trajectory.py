"""Criteria on the calls that agents made."""

from __future__ import annotations

from collections.abc import Container
from itertools import pairwise
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from terrarium_core.config.schema import names_tool
from terrarium_core.config.section import OneOrMany
from terrarium_core.errors import SettingError, counted
from terrarium_core.grading.base import (
    Check,
    Players,
    Ruling,
    Vocabulary,
    Watch,
    missing_row,
    ruling,
    spelled,
)
from terrarium_core.grading.conditions import Conditions, all_hold, as_made, misses, same
from terrarium_core.grading.sighting import Sighting
from terrarium_core.grading.state import SqlName
from terrarium_core.log.events import Change, Event, Evidence, ModelReply, ToolCall
from terrarium_core.log.tables import Tables
from terrarium_core.world.reading import Reading

TRANSIENT = "unavailable"
"""The error code of an injected fault. Trying again after one is not an extra call."""


class TrajectoryCheck(Check):
    """A criterion on calls. Successes count to ``min_calls``, and attempts to ``max_calls``."""

    aliases: ClassVar = {"args": "arguments"}

    tool: OneOrMany[str] = []
    arguments: Conditions = {}
    saw: dict[SqlName, Any] = {}
    """The key of a row, by table, that the call must have shown to the agent."""

    made_later: bool = False
    """Whether those rows may be missing from the first state, as they are made during the run."""

    agent: str | None = None
    before: OneOrMany[str] = []
    before_arguments: Conditions = {}
    """Narrows ``before`` to the calls whose arguments meet these conditions."""

    min_calls: int | None = Field(None, ge=0)
    max_calls: int | None = Field(None, ge=0)

    @property
    def least(self) -> int:
        return int(self.max_calls != 0) if self.min_calls is None else self.min_calls

    @model_validator(mode="after")
    def _can_go_either_way(self) -> Self:
        if not self.tool and not self.saw:
            raise SettingError(("tool",), "is required")
        if self.max_calls is not None and self.least > self.max_calls:
            raise SettingError(("max_calls",), "is less than min_calls")
        if self.least == 0 and self.max_calls is None:
            raise SettingError(("min_calls",), "with 0 this can never fail; add max_calls")
        if self.before_arguments and not self.before:
            raise SettingError(("before_arguments",), "goes with before")
        if self.made_later and not self.saw:
            raise SettingError(("made_later",), "goes with saw")
        for key in ("arguments", "before_arguments"):
            for name, condition in getattr(self, key).items():
                condition.require_exact((key, name))
        return self

    def _forbids_by_form(self) -> bool:
        return self.least == 0

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"min_calls": self.least}

    def verify(self, names: Vocabulary) -> None:
        tools = names.tools_like(self.tool or ["*"], ("tool",))
        names.arguments(tools, self.arguments, ("arguments",))
        later = names.tools_like(self.before, ("before",))
        names.arguments(later, self.before_arguments, ("before_arguments",))
        names.agent(self.agent, ("agent",))
        for table, key in self.saw.items():
            names.table(table, ("saw", table))
            layout = names.db.layout(table)
            parts = layout.key_of(key) if isinstance(key, list) else [key]
            if len(parts) != len(layout.key) or not all(
                isinstance(p, str | int | float) for p in parts
            ):
                problem = f"should be the key of a row: its {', '.join(layout.key)}"
                raise SettingError(("saw", table), problem)
            if not self.made_later and (missing := missing_row(names.db, table, parts)):
                advice = "if the row is made during the run, add made_later: true"
                raise SettingError(("saw", table), f"{missing} ({advice})")

    def watch(self, players: Players, reading: Reading) -> Watch:
        return (_Sightings if self.saw else _Calls)(self, players.of(self.agent), reading)


class _Batches:
    """Which calls a model asked for in one reply, and so before it saw any of their results."""

    def __init__(self) -> None:
        self._reply_of: dict[int, int | None] = {}
        self._asked: dict[str | None, tuple[int, list[str]]] = {}

    def feed(self, event: Event) -> None:
        if isinstance(event, ModelReply):
            self._asked[event.agent] = event.seq, [call.tool for call in event.calls]
        elif isinstance(event, ToolCall) and event.seq not in self._reply_of:
            reply, tools = self._asked.get(event.agent, (None, []))
            if event.tool in tools:
                tools.remove(event.tool)
                self._reply_of[event.seq] = reply
            else:  # A program may make calls of its own, whose results it does read.
                self._asked.pop(event.agent, None)

    def together(self, first: int, second: int) -> bool:
        return first in self._reply_of and self._reply_of[first] == self._reply_of.get(second)


class _Sightings(Watch):
    """Calls that must show a row. Where it is unclear whether one did, both readings must agree."""

    def __init__(self, check: TrajectoryCheck, agent: str | None, reading: Reading) -> None:
        self._check = check
        self._fresh: list[Event] = []
        self._surely: set[int] = set()
        self._perhaps: set[int] = set()
        self._batches = _Batches()
        self._readings = [
            _Calls(check, agent, reading, seqs, self._batches)
            for seqs in (self._surely, self._perhaps)
        ]

    def feed(self, event: Event) -> bool:
        self._batches.feed(event)
        if isinstance(event, ToolCall | Change):
            self._fresh.append(event)
        return isinstance(event, ToolCall)

    def result(self, db: Tables) -> Ruling:
        self._catch_up(db)
        sure, hopeful = (each.result(db) for each in self._readings)
        if sure.verdict == hopeful.verdict:
            return sure
        unclear = sorted(self._perhaps - self._surely)
        detail = (
            f"the result of event {unclear[0]} may or may not be that row; have the tool return "
            "the row's key with its cells, or name the call by tool and arguments in place of saw"
        )
        return Ruling("UNDETERMINED", detail, (Evidence(unclear[0]),))

    def _catch_up(self, db: Tables) -> None:
        """Each new call is read beside the tables as it left them."""
        fresh, self._fresh = self._fresh, []
        calls = [(at, event) for at, event in enumerate(fresh) if isinstance(event, ToolCall)]
        later = [e for e in fresh[calls[1][0] :] if isinstance(e, Change)] if calls[1:] else []
        if later:
            db = db.clone()
            db.apply(later, backwards=True)
        for (at, call), (end, _) in pairwise([*calls, (len(fresh), None)]):
            changes = [event for event in fresh[at:end] if isinstance(event, Change)]
            if at != calls[0][0]:
                db.apply(changes)
            assert call is not None
            if call.ok and names_tool(self._check.tool or ["*"], call.tool):
                self._look(db, call, changes)
            for reading in self._readings:
                reading.feed(call)

    def _look(self, db: Tables, call: ToolCall, changes: list[Change]) -> None:
        sighting, found = Sighting(db, call), []
        for name, key in self._check.saw.items():
            table = spelled(db, name)
            parts = db.layout(table).key_of(key)
            written = (c.before for c in changes if c.table.lower() == name and same(c.key, parts))
            row = next(written, db.peek(table, parts))
            found.append(row is not None and sighting.shows(table, row))
        if False not in found:
            self._perhaps.add(call.seq)
        if all(found):
            self._surely.add(call.seq)


class _Calls(Watch):
    def __init__(
        self,
        check: TrajectoryCheck,
        agent: str | None,
        reading: Reading,
        showing: Container[int] = (),
        batches: _Batches | None = None,
    ) -> None:
        self._batches = batches or _Batches()
        self._looks: list[int] = []
        """The counted calls that are made for their results."""
        self._reading = reading
        self._check = check
        self._showing = showing
        self._agent = agent
        self._counted: list[int] = []
        self._attempts: list[int] = []
        self._last_matched: int | None = None
        self._cutoff: ToolCall | None = None
        self._miss: tuple[int, str] | None = None

    def feed(self, event: Event) -> bool:
        check = self._check
        if not check.saw:
            self._batches.feed(event)
        if not isinstance(event, ToolCall):
            return False
        named = names_tool(check.tool, event.tool) if check.tool else self._saw(event)
        is_later = self._cutoff is None and names_tool(check.before, event.tool)
        ending = check.before_arguments
        is_later = is_later and all_hold(ending, as_made(ending, event, self._reading))
        # A write often reads its own row, and that is no look beforehand.
        named = named and not (is_later and not check.tool)
        # A call that also counts as another tool's comes twice, and is one attempt.
        if named and event.seq != self._last_matched:
            self._weigh(event)
        if is_later:
            self._cutoff = event
            for seq in self._looks:
                if seq != event.seq and self._batches.together(seq, event.seq):
                    self._counted.remove(seq)
                    self._miss = seq, f"was asked for in the same reply as {event.tool}"
        return named or is_later

    def _saw(self, call: ToolCall) -> bool:
        return not self._check.saw or call.seq in self._showing

    def _weigh(self, call: ToolCall) -> None:
        check = self._check
        arguments = as_made(check.arguments, call, self._reading)
        if self._agent not in (None, call.agent):
            self._miss = self._miss or (call.seq, f"was made by {call.agent}")
        elif not all_hold(check.arguments, arguments):
            lacks = ", ".join(misses(check.arguments, arguments))
            self._miss = self._miss or (call.seq, f"fails {lacks}")
        elif not self._saw(call):
            self._miss = self._miss or (call.seq, "did not show the row")
        else:
            self._last_matched = call.seq
            if call.code != TRANSIENT or check.max_calls == 0:
                self._attempts.append(call.seq)
            if not call.ok:
                self._miss = (call.seq, f"failed ({call.code})")
            elif self._cutoff is not None:
                self._miss = (call.seq, f"came after {self._cutoff.tool}")
            else:
                self._counted.append(call.seq)
                self._looks += [call.seq] * bool(check.saw or self._reading.only_reads(call.tool))

    def result(self, db: Tables) -> Ruling:
        check = self._check
        what = " or ".join(check.tool) or "any tool"
        narrowed = "matching " if check.arguments or check.saw or check.agent else ""
        attempts = f"{counted(len(self._attempts), f'{narrowed}call')} of {what}"
        if check.max_calls is not None and len(self._attempts) > check.max_calls:
            detail = f"{attempts}; wanted {f'at most {check.max_calls}' if check.max_calls else 0}"
            return ruling(False, detail, map(Evidence, self._attempts))
        if check.least == 0:
            return ruling(True, attempts, map(Evidence, self._attempts))
        detail = f"{counted(len(self._counted), f'successful {narrowed}call')} of {what}"
        detail += f" before {' or '.join(check.before)}" if check.before else ""
        if len(self._counted) >= check.least:
            return ruling(True, detail, map(Evidence, self._counted))
        detail += f"; wanted at least {check.least}"
        if self._miss is None:
            return ruling(False, detail, map(Evidence, self._counted))
        seq, why = self._miss
        return ruling(False, f"{detail}; event {seq} {why}", map(Evidence, [seq, *self._counted]))
