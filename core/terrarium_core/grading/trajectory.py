"""Criteria on the calls that agents made."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from terrarium_core.config.names import folded_keys
from terrarium_core.config.schema import names_tool
from terrarium_core.config.section import OneOrMany
from terrarium_core.errors import SettingError, counted
from terrarium_core.grading.base import Check, Players, Ruling, Vocabulary, Watch, ruling
from terrarium_core.grading.conditions import Conditions, all_hold, misses, same
from terrarium_core.grading.state import SqlName
from terrarium_core.log.events import Event, Evidence, ToolCall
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
        names.parameters(tools, self.arguments, ("arguments",))
        later = names.tools_like(self.before, ("before",))
        names.parameters(later, self.before_arguments, ("before_arguments",))
        names.agent(self.agent, ("agent",))
        for table, key in self.saw.items():
            names.table(table, ("saw", table))
            if not isinstance(key, str | int | float | list):
                raise SettingError(("saw", table), "should be the key of a row")

    def watch(self, players: Players, reading: Reading) -> Watch:
        return _Calls(self, players.of(self.agent))


class _Calls(Watch):
    def __init__(self, check: TrajectoryCheck, agent: str | None) -> None:
        self._check = check
        self._agent = agent
        self._counted: list[int] = []
        self._attempts: list[int] = []
        self._last_matched: int | None = None
        self._cutoff: ToolCall | None = None
        self._miss: tuple[int, str] | None = None

    def feed(self, event: Event) -> bool:
        if not isinstance(event, ToolCall):
            return False
        check = self._check
        named = names_tool(check.tool, event.tool) if check.tool else self._saw(event)
        is_later = self._cutoff is None and names_tool(check.before, event.tool)
        is_later = is_later and all_hold(check.before_arguments, folded_keys(event.arguments))
        # A write often reads its own row, and that is no look beforehand.
        named = named and not (is_later and not check.tool)
        # A call that also counts as another tool's comes twice, and is one attempt.
        if named and event.seq != self._last_matched:
            self._weigh(event)
        if is_later:
            self._cutoff = event
        return named

    def _saw(self, call: ToolCall) -> bool:
        return all(
            any(
                same(read, key if isinstance(key, list) else [key])
                for read in folded_keys(call.reads).get(table, ())
            )
            for table, key in self._check.saw.items()
        )

    def _weigh(self, call: ToolCall) -> None:
        # Keys are folded as dispatch folds them, or other letter case would pass a prohibition.
        check, arguments = self._check, folded_keys(call.arguments)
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
