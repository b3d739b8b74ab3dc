"""The ids and times that a new start of a program has made up, in place of those in the record.

The world, the models and the log go on with the recorded ones, and the program with its own.
"""

from __future__ import annotations

from dataclasses import replace

import msgspec

from terrarium_core.engine.program_turn import Move
from terrarium_core.log.events import Sent, ToolCall
from terrarium_core.log.setup import Step
from terrarium_core.models.messages import Reply, ToolUse
from terrarium_core.models.services.wire import RESPONSE, WireRequest, response_of
from terrarium_core.models.swapping import Swap
from terrarium_core.models.volatile import Varied


class MadeUp:
    """``_old`` maps this start's values to the record's, and ``_new`` maps them back."""

    def __init__(self) -> None:
        self.values: set[Varied] = set()
        self.stranded: tuple[int, Varied] | None = None
        """A value that a tool was given at some event, and that is too common to be swapped."""
        self._old: dict[str, str] = {}
        self._new: dict[str, str] = {}
        self._to_record = self.to_program = Swap({})

    @property
    def ids(self) -> set[Varied]:
        return {each for each in self.values if not each.is_time}

    def learn(self, values: list[Varied], seq: int, *, in_world: bool) -> None:
        """Two times may have become one. The one that the world holds matters more."""
        self.values.update(values)
        for each in values:
            if in_world and not each.is_rare:
                self.stranded = self.stranded or (seq, each)
            elif each.is_rare:
                if in_world or each.new not in self._old:
                    self._old[each.new] = each.old
                if in_world or each.old not in self._new:
                    self._new[each.old] = each.new
        if values:
            self._to_record, self.to_program = Swap(self._old), Swap(self._new)

    def as_recorded(self, move: Move) -> Move:
        swap = self._to_record
        if not self._old:
            return move
        if isinstance(move, Step):
            return msgspec.structs.replace(move, arguments=swap(move.arguments))
        if isinstance(move, WireRequest):
            return replace(move, body=swap(move.body.decode("latin-1")).encode("latin-1"))
        return replace(move, text=swap(move.text))

    def as_shown(self, outcome: Reply | ToolCall) -> Reply | ToolCall:
        swap, changed = self.to_program, msgspec.structs.replace
        if not self._new:
            return outcome
        if isinstance(outcome, ToolCall):
            told = Sent(swap(outcome.sent_text))
            return changed(
                outcome, result=swap(outcome.result), error=swap(outcome.error), sent=told
            )
        response = response_of(outcome)
        calls = [ToolUse(call.id, call.tool, swap(call.arguments)) for call in outcome.calls]
        shown = changed(response, body=swap.in_response(response.body))
        return changed(outcome, calls=calls, opaque={RESPONSE: msgspec.to_builtins(shown)})
