"""What the log holds of one start of a program, from which a new start is answered."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from typing import Any

import msgspec

from terrarium_core.engine.program_turn import Ending, Move
from terrarium_core.engine.recordings import external_tool_names, has_recording
from terrarium_core.engine.relaying import is_relayed
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Fault, ModelReply, ModelRequest, ProgramStep, ToolCall
from terrarium_core.log.parts import MessagePart
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.setup import Step
from terrarium_core.models.clocks import Span
from terrarium_core.models.json_values import as_text
from terrarium_core.models.messages import Reply
from terrarium_core.models.services.wire import SETTINGS, Said, WireRequest
from terrarium_core.models.volatile import Given, Likeness, Varied, distance
from terrarium_core.world.tools import ToolSpec, as_data


@dataclass(frozen=True, eq=False)
class Asked:
    """A model call: the prompt of event ``seq``, and its recorded reply."""

    seq: int
    time: float | None
    said: list[Said]
    tools: list[ToolSpec]
    reply: Reply


Entry = Asked | ToolCall


@dataclass
class RecordedTurn:
    told: ProgramStep
    entries: list[Entry] = field(default_factory=list)
    ending: ProgramStep | None = None
    has_fault: bool = False


def recorded_starts(run: RunReader, agent: str, until: int) -> list[list[int]]:
    """For each start of the agent's program, the events that gave it a turn."""
    starts: list[list[int]] = []
    for step in run.events(Match(("program",), agent), until=until):
        if isinstance(step, ProgramStep) and step.action == "started":
            starts.append([step.seq])
        elif isinstance(step, ProgramStep) and step.begins and starts:
            starts[-1].append(step.seq)
    return starts


def recorded_turn(run: RunReader, scenario: Scenario, seq: int, until: int) -> RecordedTurn:
    """The turn that event ``seq`` gave a program, as far as event ``until``."""
    told = run.event(seq)
    assert isinstance(told, ProgramStep)
    turn, external = RecordedTurn(told), external_tool_names(run, scenario.tools)
    request, recordings = None, 0
    text = cache(run.text)  # Each prompt repeats the texts of the one before.
    for event in run.events(Match(turn=told.turn), until=until, sent=True):
        recordings += has_recording(event, external)
        if event.seq <= seq:
            continue
        if isinstance(event, ProgramStep):
            turn.ending = None if event.begins else event
            break
        turn.has_fault |= isinstance(event, Fault)
        if isinstance(event, ToolCall):
            turn.entries.append(event)
        elif isinstance(event, ModelRequest) and is_relayed(event):
            request = event
        elif isinstance(event, ModelReply) and is_relayed(event) and request is not None:
            if (reply := run.recording(told.turn or 0, recordings - 1, Reply)) is None:
                raise run.damaged(f"event {event.seq} has no recording")
            turn.entries.append(_asked(run, text, request, reply))
    return turn


def _asked(
    run: RunReader, text: Callable[[str], str], request: ModelRequest, reply: Reply
) -> Asked:
    parts = (part for part in request.parts if isinstance(part, MessagePart))
    said = [Said("system", text(request.system))]
    said += (Said(part.role, text(part.ref)) for part in parts)
    tools = run.decode(run.text(request.tools), list[ToolSpec]) if request.tools else []
    return Asked(request.seq, request.time, said, tools, reply)


@dataclass(frozen=True)
class Matcher:
    """Tells whether a move is one that was recorded. ``given`` is all that the program was told.

    A program that was changed on purpose may ask anew up to event ``reworded``, if it asks at the
    same points. ``began`` is when the recorded start did, and when this one did.
    """

    scenario: Scenario
    given: Given
    began: tuple[float, float]
    reworded: int = 0

    def distance(self, move: Move, entry: Entry) -> int | None:
        """In how many words a move differs from an entry. Null if it is another move."""
        if self.departure(move, entry) is not None:
            return None
        pairs = zip_longest(self._texts(entry), self._texts(move), fillvalue="")
        return sum(distance(then, now) for then, now in pairs if then != now)

    def _texts(self, move: Move | Entry) -> list[str]:
        if isinstance(move, Step | ToolCall):
            return [as_text(checked(self.scenario, str(move.tool), move.arguments))]
        return [text for _, text in move.said] if isinstance(move, WireRequest | Asked) else []

    def departure(self, move: Move, entry: Entry | ProgramStep) -> str | None:
        """How a move differs from an entry, if it does."""
        return self._compare(move, entry, self._likeness(entry))

    def varied(self, move: Move, entry: Entry | ProgramStep) -> list[Varied]:
        """The times and ids in which a move differs from the entry that it is."""
        self._compare(move, entry, likeness := self._likeness(entry))
        return likeness.varied

    def may_reword(self, entry: Entry | ProgramStep) -> bool:
        return not isinstance(entry, ToolCall) and entry.seq <= self.reworded

    def _likeness(self, entry: Entry | ProgramStep) -> Likeness:
        then, now = self.began
        return Likeness(self.given, Span(then, entry.time or then), Span(now, time.time()))

    def _compare(self, move: Move, entry: Entry | ProgramStep, likeness: Likeness) -> str | None:
        if isinstance(move, Step) and isinstance(entry, ToolCall) and move.tool == entry.tool:
            then, now = (checked(self.scenario, entry.tool, e.arguments) for e in (entry, move))
            if likeness.alike(then, now):
                likeness.alike(entry.arguments, move.arguments)  # A tool may respell a time.
                return None
        elif isinstance(move, WireRequest) and isinstance(entry, Asked):
            return self._other_request(move, entry, likeness)
        elif isinstance(move, Ending) and isinstance(entry, ProgramStep) and not move.fault:
            words = likeness.difference(entry.text, move.text)
            return _quoted("its answer", words) if words and not self.may_reword(entry) else None
        return f"it {described(move)}, where the record has that it {described(entry)}"

    def _other_request(self, move: WireRequest, entry: Asked, likeness: Likeness) -> str | None:
        then, now, may_reword = entry.said, move.said, self.may_reword(entry)
        if (len(then) != len(now) and not may_reword) or _speakers(then) != _speakers(now):
            return f"its prompt has {len(now)} messages, which are not the record's {len(then)}"
        for (role, was), (_, text) in zip(then, now, strict=False):
            if (words := likeness.difference(was, text)) and not may_reword:
                return _quoted(f"a {role} message", words)
        if may_reword:
            return None
        if entry.reply.opaque.get(SETTINGS, move.settings) != move.settings:
            return f"it asked {move.model} with another model name or other parameters"
        tools = ({t.name: msgspec.to_builtins(t) for t in each.tools} for each in (entry, move))
        return None if likeness.alike(*tools) else "it offered its model other tools"


def _speakers(said: list[Said]) -> list[str]:
    return [role for role, _ in said if role != "system"]


def _quoted(what: str, words: tuple[str, str]) -> str:
    return f'{what} has "{words[1]}", where the record has "{words[0]}"'


def checked(scenario: Scenario, tool: str, arguments: dict[str, Any] | str) -> Any:
    """Arguments as the tool would get them, so that ``3`` and ``"3"`` are one value."""
    if tool in scenario.tools and isinstance(arguments, dict):
        with contextlib.suppress(ToolError):
            return as_data(scenario.tools[tool].checked_arguments(arguments))
    return arguments


def described(move: Move | Entry | ProgramStep) -> str:
    if isinstance(move, Ending) and move.fault:
        return f"failed ({move.fault[1]})"
    if isinstance(move, Step | ToolCall):
        return f"called {move.tool} {as_text(move.arguments)[:200]}"
    return "asked a model" if isinstance(move, WireRequest | Asked) else "ended its turn"
