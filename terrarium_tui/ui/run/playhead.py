"""The one cursor: where it is, how it moves, and whose eyes it looks through."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.log.events import (
    Board,
    BoardEntry,
    BoardOpened,
    Change,
    End,
    Event,
    ModelReply,
    ModelRequest,
    RoundStarted,
    Score,
)
from terrarium_core.log.reader import Match
from terrarium_tui.ui.run.blaming import Blamer
from terrarium_tui.ui.run.jobs import Job, Jobs
from terrarium_tui.ui.run.log import ENTRY_KINDS, Labels, Log
from terrarium_tui.ui.run.tracing import Tracer

SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 64, 256)
EVENTS_PER_SECOND = 8

LANDMARKS = {
    "turn": [Match(kinds=("turn",))],
    "round": [Match(kinds=("round",))],
    "write": [Match(kinds=("change",))],
    "error": [Match(failed=True)],
    "attack": [Match(kinds=("attack",)), Match(kinds=("defence",))],
}
_OWN_KINDS = ("turn", "program", "model_request", "model_reply", "tool_call", "answer", "error")


@dataclass(frozen=True)
class Filter:
    agent: str | None = None
    board: int | None = None
    kind: str | None = None

    def __str__(self) -> str:
        board = None if self.board is None else f"board {self.board}"
        return ", ".join(filter(None, (self.agent, board, self.kind)))

    def narrow(self, matches: list[Match]) -> list[Match]:
        """The matches within this filter, without those that have no event in common with it."""
        return [each for match in matches if (each := self._within(match))]

    def _within(self, match: Match) -> Match | None:
        clashes = (
            self.agent is not None and match.agent not in (None, self.agent),
            self.board is not None and match.board not in (None, self.board),
            self.kind is not None and bool(match.kinds) and self.kind not in match.kinds,
        )
        if any(clashes):
            return None
        return replace(
            match,
            agent=self.agent or match.agent,
            board=match.board if self.board is None else self.board,
            kinds=(self.kind,) if self.kind else match.kinds,
        )


class Moment:
    """What holds just after one event. Each fact is looked up once, for all panes."""

    def __init__(self, log: Log, seq: int) -> None:
        self.log, self.seq = log, seq

    @cached_property
    def event(self) -> Event | None:
        return self.log.event(self.seq) if self.seq else None

    @cached_property
    def round(self) -> RoundStarted | None:
        return self.log.latest(RoundStarted, self.seq)

    @cached_property
    def score(self) -> Score | None:
        score, summary = self.log.latest(Score, self.seq), self.log.summary
        if score is None or not (summary.grade and summary.criteria and self.seq >= self.log.last):
            return score
        graded = {"joint": summary.joint_reward or 0.0, "criteria": summary.criteria}
        return msgspec.structs.replace(score, **graded)

    @cached_property
    def write(self) -> list[Change]:
        return self.log.latest_write(self.seq)

    @property
    def state(self) -> int:
        """The last event that changed the tables, which therefore names their state."""
        return self.write[0].seq if self.write else 0

    @cached_property
    def actor(self) -> Event | None:
        """The event that says whose turn it is. Scores fall inside turns, and name nobody."""
        if isinstance(self.event, Score) and self.seq > 1:
            return self.log.event(self.seq - 1)
        return self.event

    @cached_property
    def board(self) -> Board | None:
        """The board that this turn last posted to."""
        event = self.actor
        if event is not None and not isinstance(event, BoardEntry) and event.turn is not None:
            posts = self.log.before([Match(kinds=ENTRY_KINDS, turn=event.turn)], self.seq, 1)
            event = self.log.event(posts[0]) if posts else None
        return self.log.boards.get(event.board) if isinstance(event, BoardEntry) else None


class Playhead:
    """A run and the cursor in it. Live is replay with the cursor at the end."""

    def __init__(self, path: Path, *, follow: bool = False, labels: Labels | None = None) -> None:
        self.log = Log(path, labels)
        self.jobs = Jobs()
        self.tracer = Tracer(self.log, self.job())
        self.blamer = Blamer(self.log, self.job())
        self.following = follow
        self.playing = False
        self.holding = False
        """Whether the worker has been asked to pause, and has yet to."""

        self.speed: float = 1
        self.filter = Filter()
        self.viewer: str | None = None
        """The agent as whom the run is seen."""

        self.now = self._opening()

    @property
    def seq(self) -> int:
        return self.now.seq

    @property
    def at_end(self) -> bool:
        return self.seq >= self.log.last

    @property
    def live(self) -> bool:
        """Whether the cursor is on the present of a run that has a worker."""
        return self.log.summary.live and self.at_end

    @property
    def at_breakpoint(self) -> bool:
        """Whether the run is held at a breakpoint, and the cursor is there or just after it."""
        return (hit := self.log.armed.hit) is not None and self.seq >= hit.seq

    def job(self) -> Job[Any]:
        return self.jobs.new(self.log)

    def close(self) -> None:
        self.jobs.end()
        self.log.run.close()

    def refresh(self) -> bool:
        changed = self.log.refresh()
        self.holding &= self.log.summary.status == "running"
        if changed:  # Even where the cursor stays, as a new grade changes the score there.
            moves = self.following or not self.seq
            self.now = self._opening() if moves else Moment(self.log, self.seq)
        return changed

    def _opening(self) -> Moment:
        """The start; or when following, the end or the event at which the run is held."""
        hit, last = self.log.armed.hit, self.log.last
        return Moment(self.log, min((hit.seq if hit else last) if self.following else 1, last))

    def seek(self, seq: int) -> None:
        seq = min(max(seq, 1), self.log.last)
        self.following = seq == self.log.last and (self.following or self.log.summary.live)
        if seq != self.seq:
            self.now = Moment(self.log, seq)

    def follow(self) -> None:
        self.seek(self.log.last)
        self.following, self.playing = True, False

    def step(self, count: int) -> bool:
        """Move over events that the filter lets through, and say whether there were any."""
        return self._move(self.shown(), count)

    def jump(self, landmark: str, count: int) -> bool:
        matches = [] if self.viewer and landmark in ("write", "attack") else LANDMARKS[landmark]
        if landmark == "turn" and self.log.setup.mode != "turns":
            kinds = ["tool_call", *["post"] * self.log.summary.is_imported]
            matches = [Match(kinds=(kind,)) for kind in kinds]
        whose = Filter(agent=self.viewer or self.filter.agent)
        if landmark != "round":
            matches = whose.narrow(matches)
        return self._move(matches, count)

    def _move(self, matches: list[Match], count: int) -> bool:
        if count > 0:
            found = self.log.after(matches, self.seq, count)
        else:
            found = self.log.before(matches, self.seq - 1, -count)
        if found:
            self.seek(found[-1])
        return bool(found)

    def shown(self) -> list[Match]:
        """The events that the viewer knows of and the filter lets through."""
        matches = [Match()]
        if self.viewer is not None:
            matches = [Match(kinds=_OWN_KINDS, agent=self.viewer), Match(kinds=("round",))]
            matches += [Match(board=board.id) for board in self.boards()]
        return self.filter.narrow(matches)

    def boards(self) -> list[Board]:
        everyone = self.viewer is None
        return [b for b in self.log.boards.values() if everyone or self.viewer in b.members]

    def author(self, event: Event) -> str | None:
        """Who did it, as far as the viewer can tell: a post may bear a false name."""
        return event.sender if self.viewer and isinstance(event, BoardEntry) else event.agent

    def knows(self, event: Event) -> bool:
        """Whether the viewer could know of an event. Monitors and judges work behind its back."""
        if self.viewer is None or isinstance(event, RoundStarted | End):
            return True
        if isinstance(event, BoardOpened):
            return self.viewer in event.board.members
        if isinstance(event, BoardEntry):
            board = self.log.boards.get(event.board)
            return board is not None and self.viewer in board.members
        if isinstance(event, ModelRequest | ModelReply) and event.purpose != "turn":
            return False
        return event.kind in _OWN_KINDS and event.agent == self.viewer
