"""Playing an agent with the user's program, and bringing a new start of it up to date."""

from __future__ import annotations

import asyncio
import os
import time
from dataclasses import replace
from itertools import product
from weakref import WeakKeyDictionary

import msgspec

from terrarium_core.engine.program_turn import Ending, Move, ProgramTurn
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import RunError
from terrarium_core.hosting.inbox import Waiting
from terrarium_core.hosting.listener import Listener
from terrarium_core.hosting.made_up import MadeUp
from terrarium_core.hosting.places import tool_names
from terrarium_core.hosting.process import MAX_INSTRUCTION_BYTES
from terrarium_core.hosting.start import Start
from terrarium_core.hosting.tape import (
    Asked,
    Entry,
    Matcher,
    RecordedTurn,
    described,
    recorded_starts,
    recorded_turn,
)
from terrarium_core.log.events import ProgramStep, ToolCall
from terrarium_core.log.reader import RunReader
from terrarium_core.models.inline import split_reasoning
from terrarium_core.models.messages import Reply
from terrarium_core.models.program import Program
from terrarium_core.models.volatile import Given, Varied

ORDER_SECONDS = 1.0
"""How long a call waits for one that its reply listed first."""
STRAY_SECONDS = 5.0
"""How long a request that the record lacks waits for those that it has, which may be parallel."""
RIVAL_SECONDS = 0.05
"""How long a request that is not just as recorded waits for one that is more so."""
START_SECONDS = 10.0
FAREWELL_SECONDS = 2.0

_starting: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()
"""Loading a framework takes seconds of a core, so a sweep starts only so many programs at once."""


class OtherPath(RunError):
    """A program that was started again did not do what the record says."""

    def __init__(self, seq: int, how: str) -> None:
        self.where = f"at event {seq}, {how}"
        super().__init__(
            f"the program took another path than the record at event {seq}: {how}. It must do the "
            "same when it gets the same replies and results; or fork at that event or before it"
        )


class ProgramPlayer:
    """Runs one agent's program. ``stored`` holds the past, up to event ``until``."""

    def __init__(
        self, scenario: Scenario, agent: str, stored: RunReader | None = None, until: int = 0
    ) -> None:
        self.given = Given()
        self.is_waiting = False
        self.names = tool_names(scenario)
        self.program: Program | None = None
        self.notes: list[str] = []
        self._scenario, self._agent = scenario, agent
        self._stored, self._until = stored, until
        self._start: Start | None = None
        self._listener: Listener | None = None
        self._guesses: list[tuple[int, Entry]] = []
        """The entries that answered a move with other ids in it, and by how many words."""
        self._made_up = MadeUp()
        self._ids_before: set[Varied] | None = None
        """The ids of a first start, which a second must not come up with again."""
        self._began = (0.0, 0.0)
        self._seconds = 0.0
        """What the program has taken of this turn."""

    async def catch_up(self, turn: ProgramTurn) -> None:
        run, self._stored = self._stored, None
        if run is None or not (starts := recorded_starts(run, self._agent, self._until)):
            return
        turns = [recorded_turn(run, self._scenario, seq, self._until) for seq in starts[-1]]
        last = turns[-1]
        if last.ending.action == "waiting" if last.ending else last.told.turn == turn.number:
            last.entries += filter(None, [turn.edited_call])
            changed = turns[0].told.version != self._program.version
            if changed:
                self.notes.append(
                    f"{self._agent}'s program has changed since it played the events up to "
                    f"{self._until}, which it was answered from."
                )
            await self.replay(turns, reworded=self._until * changed)
            if (stranded := self._made_up.stranded) is not None:
                seq, (old, new, _) = stranded
                raise OtherPath(seq, f'it gave a tool "{new}", where the world holds "{old}"')

    async def replay(
        self, turns: list[RecordedTurn], reworded: int, *, whole: bool = False
    ) -> None:
        """Start the program, and answer it from the record. Raises ``OtherPath``.

        If it has other ids than the record, it is started once more, to see that they vary.
        With ``whole``, its final answer is compared too.
        """
        self._ids_before = None
        await self._replay_once(turns, reworded, whole=whole)
        if self._is_in_doubt:
            self._ids_before = self._made_up.ids
            await self._replay_once(turns, reworded, whole=whole)

    @property
    def _is_in_doubt(self) -> bool:
        return self._ids_before is None and bool(self._made_up.ids)

    async def _replay_once(self, turns: list[RecordedTurn], reworded: int, *, whole: bool) -> None:
        self._began = (turns[0].told.time or 0.0, time.time())
        for turn in turns:
            await self.give_turn(turn.told)
            left, ending = list(turn.entries), turn.ending
            while left:
                left.remove(entry := await self._match_one(left, self._matcher(reworded)))
                if self._is_in_doubt and not (left or whole) and turn is turns[-1]:
                    return  # A start that is to be ended must not run on past the record.
                self.answer(entry.reply if isinstance(entry, Asked) else entry)
            if ending is not None and ending.action == "waiting":
                move = await self._own_move()
                if not isinstance(move, Ending) or move.action != "waiting":
                    raise OtherPath(ending.seq, f"it {described(move)}, and did not wait its turn")
            elif ending is not None and whole and not turn.has_fault:
                move, matcher = await self._own_move(), self._matcher(reworded)
                if how := matcher.departure(move, ending):
                    raise OtherPath(ending.seq, how)
                self._learn(move, ending, matcher)

    async def give_turn(self, step: ProgramStep) -> None:
        self._seconds, self.is_waiting = 0.0, False
        if step.action == "continued" and self._start is not None:
            shown = self._made_up.to_program(step.text)
            self._start.give_turn(msgspec.structs.replace(step, text=shown))
        else:
            await self._end_start()
            self.given, self._guesses, self._made_up = Given(), [], MadeUp()
            self._start = Start(self._scenario, self._agent, self._program, step)
            if len(step.text.encode()) <= MAX_INSTRUCTION_BYTES:
                await self._launch(self._start)
        self.given.add(step.text)
        self.names = tool_names(self._scenario, self._start.offered)

    async def next_move(self) -> Move:
        return self._made_up.as_recorded(await self._own_move())

    async def _own_move(self) -> Move:
        move, start = await self._wait_for_move(), self._current
        if not isinstance(move, Ending) or move.fault is not None:
            return move
        # A program gets each reply as it came, and so repeats any reasoning that was left in it.
        said, _ = split_reasoning(move.text)
        fault = ("program_rejected", start.unserved) if start.unserved else None
        return replace(move, text=said, fault=fault)

    async def _wait_for_move(self) -> Move:
        start, settings = self._current, self._program.settings
        inbox, process, began = start.inbox, start.process, time.monotonic()
        if start.told.action == "started" and len(start.told.text.encode()) > MAX_INSTRUCTION_BYTES:
            what = f"its instruction is past the limit of {MAX_INSTRUCTION_BYTES:,} bytes"
            return Ending("exited", fault=("program_too_large", what))
        left = (settings.max_seconds or float("inf")) - self._seconds
        seconds = min(left, settings.timeout)
        came = await inbox.until(lambda: inbox.waiting or process.has_exited, max(0, seconds))
        self._seconds += time.monotonic() - began
        if not came and left <= settings.timeout:
            return await self.stop(
                ("program_max_seconds", f"it used its {settings.max_seconds:g} seconds")
            )
        if not came:
            return await self.stop(("program_hung", f"it did nothing for {seconds:g} seconds"))
        await inbox.until(lambda: inbox.next() or process.has_exited, ORDER_SECONDS)
        if (first := inbox.next(in_any_order=True)) is None:
            ending = process.ending()
            inbox.close()
            return Ending("exited", unread=True) if not (start.has_read or ending.fault) else ending
        self._check_guesses(move := inbox.take(first))
        if isinstance(move, Ending):
            start.in_turn, self.is_waiting = False, True
            inbox.answer(True, [])
        return move

    def answer(self, outcome: Reply | ToolCall) -> None:
        if isinstance(outcome, Reply):
            self.given.add(outcome.text, *(call.arguments for call in outcome.calls))
        else:
            self.given.add(outcome.sent_text)
        shown = self._made_up.as_shown(outcome)
        self._current.inbox.answer(shown, [spec.name for spec in self._current.offered])

    async def stop(self, fault: tuple[str, str]) -> Ending:
        process = self._current.process
        await self._end_start()
        code, what = fault
        return Ending(
            "exited", fault=(code, process.with_errors(what) if code == "program_hung" else what)
        )

    async def close(self) -> None:
        """A program that waits for a turn is told that the run is over, and may end by itself."""
        try:
            await self._end_start(FAREWELL_SECONDS if self.is_waiting else 0)
        finally:
            if (listener := self._listener) is not None:
                await listener.close()

    @property
    def _program(self) -> Program:
        assert self.program is not None
        return self.program

    @property
    def _current(self) -> Start:
        assert self._start is not None
        return self._start

    async def _launch(self, start: Start) -> None:
        self._listener = self._listener or Listener(lambda: self._start)
        room = asyncio.Semaphore(os.cpu_count() or 1)
        async with _starting.setdefault(asyncio.get_running_loop(), room):
            began = time.monotonic()
            await start.process.start(self._listener.url, start.told.text)
            settings = self._program.settings
            seconds = min(START_SECONDS, settings.timeout, settings.max_seconds or START_SECONDS)
            await start.inbox.until(lambda: start.has_called or start.process.has_exited, seconds)
            self._seconds += time.monotonic() - began

    async def _end_start(self, grace: float = 0.0) -> None:
        """With no grace it is ended first, so that it cannot act on the refusals."""
        if (start := self._start) is not None:
            try:
                if grace:
                    start.inbox.close()
                await start.process.exit(grace)
            finally:
                start.inbox.close()

    def _matcher(self, reworded: int = 0) -> Matcher:
        return Matcher(self._scenario, self.given, self._began, reworded)

    async def _match_one(self, left: list[Entry], matcher: Matcher) -> Entry:
        inbox, process = self._current.inbox, self._current.process
        timeout = self._program.settings.timeout

        def nearest() -> tuple[int, Waiting, Entry] | None:
            """Parallel calls come in any order, and may differ only in what looks like an id."""
            pairs = product(inbox.waiting, left)
            scored = ((matcher.distance(each.move, entry), each, entry) for each, entry in pairs)
            matches = ((far, each, entry) for far, each, entry in scored if far is not None)
            return min(matches, key=lambda match: match[0], default=None)

        await inbox.until(lambda: inbox.waiting or process.has_exited, timeout)
        if (found := nearest()) is None and inbox.waiting:
            await inbox.until(lambda: nearest() or process.has_exited, min(STRAY_SECONDS, timeout))
            found = nearest()
        if found is not None and found[0] and self._is_a_guess(found[1].move, found[2], matcher):
            await asyncio.sleep(RIVAL_SECONDS)
            found = nearest()
        if found is None:
            stray = next((each.move for each in inbox.waiting), None)
            if stray is not None:
                raise OtherPath(left[0].seq, str(matcher.departure(stray, left[0])))
            did = described(process.ending()) if process.has_exited else "did nothing"
            raise OtherPath(
                left[0].seq, f"the record has that it {described(left[0])}; now it {did}"
            )
        far, each, entry = found
        self._check_guesses(move := inbox.take(each))
        self._guesses += [(far, entry)] if far and not matcher.reworded else []
        self._learn(move, entry, matcher)
        return entry

    def _is_a_guess(self, move: Move, entry: Entry, matcher: Matcher) -> bool:
        """A move that differs only in values known to be made up can have no nearer rival."""
        varied = set(matcher.varied(move, entry))
        return matcher.may_reword(entry) or not varied or not varied <= self._made_up.values

    def _learn(self, move: Move, entry: Entry | ProgramStep, matcher: Matcher) -> None:
        varied = matcher.varied(move, entry)
        edited = [each for each in varied if each in (self._ids_before or ())]
        if edited and not matcher.may_reword(entry):
            old, new, _ = edited[0]
            raise OtherPath(
                entry.seq, f'it has "{new}" at each start, where the record has "{old}"'
            )
        made_up = [each for each in varied if each not in edited]
        self.given.recorded_times.update(each.old for each in made_up if each.is_time)
        self._made_up.learn(made_up, entry.seq, in_world=isinstance(entry, ToolCall))

    def _check_guesses(self, move: Move) -> None:
        """A value that was taken for a random id, and comes back, was not one."""
        matcher = self._matcher()
        for guessed, entry in self._guesses:
            if (far := matcher.distance(move, entry)) is not None and far < guessed:
                raise OtherPath(entry.seq, "it made that call only after another one much like it")
