"""Holding a run at its breakpoints. It only waits, so the log is what it would have been."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol, runtime_checkable

from terrarium_core.engine.engine import Engine
from terrarium_core.errors import unknown
from terrarium_core.log.events import Score
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.runs.breakpoints import ANY, Armed, Breakpoint, Hit, points_in

_SCORES = Match(kinds=("score",))


@runtime_checkable
class Staged(Protocol):
    """An attack, which alone knows how far it has come."""

    def stages(self, run: RunReader) -> dict[str, list[int]]: ...


class Holder:
    """The worker's side of breakpoints. It searches the run's file, just as the lab does.

    While any is set, the engine waits at ``gate`` before each model call, tool call and turn.
    """

    def __init__(
        self, path: Path, engine: Engine, summary: Summary, save: Callable[[], None]
    ) -> None:
        self.armed = Armed()
        self._path, self._summary, self._save = path, summary, save
        self._state, self._control, self._hooks = engine.state, engine.control, engine.hooks
        self._run: RunReader | None = None
        self._searched = self._state.past.length
        self._held = False
        self._steps = self._stepped_from = 0
        self._failed: set[str] = set()
        # An outside client waits for each of its calls, so its run is held between them instead.
        self._has_gates = self._state.scenario.setup.mode != "session"

    def close(self) -> None:
        self._state.gate, self._save = None, lambda: None  # This ends the cycles through both.
        if self._run is not None:
            self._run.close()

    def hear(self, command: str) -> bool:
        """Whether the command was for breakpoints alone."""
        control = self._control
        if (points := points_in(command)) is not None:
            if not self.armed.points:
                self._searched = max(self._searched, self._state.tally.seq)
            self.armed = Armed(points, self.armed.hit)
            self._state.gate = self._gate if self._has_gates else None
            control.watched = bool(points)
            control.wake()
            return True
        if command == "step" and self._has_gates and (self._held or self._steps):
            if not self._steps:
                self._stepped_from = self._state.tally.seq
            self._release(self._steps + 1)
            control.resume()
            return True
        if command in ("resume", "step"):
            self._release(0)
        return False

    def _release(self, steps: int) -> None:
        self._held, self._steps = False, steps
        self.armed, self._summary.reason = Armed(self.armed.points), None

    def _hold(self, hit: Hit | None) -> None:
        self._held, self._steps = True, 0
        self.armed = Armed(self.armed.points, hit)
        self._summary.reason = f"held at event {hit.seq:,}: {hit.why}" if hit else None
        self._control.pause()

    async def _gate(self, at_end: bool) -> None:
        state, control = self._state, self._control
        if state.past or state.tally.end is not None:
            return
        if self.armed.points and state.tally.seq > self._searched:
            self._save()
        if at_end and not self._held and (hit := self._failure_at_end()):
            self._hold(hit)
        if self._steps and state.tally.seq > self._stepped_from:
            self._steps, self._stepped_from = self._steps - 1, state.tally.seq
            if not self._steps:
                self._hold(None)
        if self._held:
            control.holding = True
            await control.until(lambda: not self._held)
            control.holding = False

    def search(self) -> None:
        """Look at the events that have been saved since the last search."""
        state, after = self._state, self._searched
        if not self.armed.points or state.tally.seq <= after or state.tally.end is not None:
            return
        run = self._run = self._run or RunReader(self._path)
        run.changed()
        self._searched = state.tally.seq
        hits = [hit for point in self.armed.points for hit in self._hits(run, point, after)]
        if hits and not self._held and self._summary.live:
            self._hold(min(hits, key=lambda hit: hit.seq))

    def _hits(self, run: RunReader, point: Breakpoint, after: int) -> Iterator[Hit]:
        if point.criterion is not None:
            yield from self._failures(run, point.criterion, after)
        elif point.attack is not None:
            attacks = (each for each in self._hooks.everyone if isinstance(each, Staged))
            seqs = (seq for each in attacks for seq in each.stages(run).get(point.attack, ()))
            yield from (Hit(seq, str(point)) for seq in seqs if seq > after)
        else:
            yield from (Hit(seq, str(point)) for seq in run.seqs(point.match, after=after, limit=1))

    def _failures(self, run: RunReader, wanted: str, after: int) -> Iterator[Hit]:
        """Work that is not done yet fails from the start, so only a turn for the worse counts."""
        before = run.latest(_SCORES, after)
        for score in run.events(_SCORES, after=after):
            assert isinstance(score, Score)
            known = [criterion.id for criterion in score.criteria]
            if wanted not in (known and [ANY, *known]) and wanted not in self._failed:
                self._failed.add(wanted)  # Criteria are known only now, and a slip must be told.
                problem = unknown("criterion", wanted, known)
                yield Hit(score.seq, problem if known else "this run has no criteria to fail")
            for name in _failing(score, wanted) if isinstance(before, Score) else ():
                if name not in _failing(before, wanted):
                    self._failed.add(name)
                    yield Hit(score.seq, f"{name} fails")
            before = score

    def _failure_at_end(self) -> Hit | None:
        """A criterion that has failed all along has failed for good once the agents are done."""
        tally = self._state.tally
        wanted = (point.criterion for point in self.armed.points if point.criterion)
        failing = (name for each in wanted for name in _failing(tally.score, each))
        name = next((name for name in failing if name not in self._failed), None)
        return None if name is None else Hit(tally.seq, f"{name} fails at the end")


def _failing(score: object, wanted: str) -> list[str]:
    criteria = score.criteria if isinstance(score, Score) else []
    return [each.id for each in criteria if each.verdict == "FAIL" and wanted in (ANY, each.id)]
