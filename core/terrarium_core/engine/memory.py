"""What agents remember of their own turns, and getting that back from a run's past."""

from __future__ import annotations

from collections.abc import Container, Sequence

from terrarium_core.engine.boards import Boards
from terrarium_core.engine.prompts import Draft, Remembered
from terrarium_core.engine.recordings import has_recording
from terrarium_core.engine.replies import Replies
from terrarium_core.log.prompts import Step, earlier_turns, steps_of
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.models.messages import EarlierTurn, Exchange


class Memories:
    """Each agent's conversation so far. A turn with no usable reply is no part of it."""

    def __init__(
        self, boards: Boards, replies: Replies, stored: RunReader | None, external: Container[str]
    ) -> None:
        self._turns: dict[str, Sequence[Remembered]] = {}
        self._boards = boards
        self._replies = replies
        self._stored = stored
        self._external = external

    def of(self, agent: str, restored: int) -> Sequence[Remembered]:
        """Its turns among the first ``restored`` events are read when they are first wanted."""
        if agent not in self._turns:
            self._turns[agent] = self._recalled(agent, restored) if restored else ()
        return self._turns[agent]

    def keep(
        self,
        agent: str,
        earlier: Sequence[Remembered],
        turn: int,
        draft: Draft,
        exchanges: list[Exchange],
    ) -> None:
        """Note a turn as far as it has come. ``draft`` is the request of its latest reply."""
        remembers = draft.event.follows is not None
        self._turns[agent] = [*earlier, self._turn(turn, draft, exchanges)] if remembers else ()

    def _turn(self, turn: int, draft: Draft, exchanges: list[Exchange]) -> Remembered:
        request = draft.request(self._boards)
        shown = exchanges[draft.event.exchanges_cut :]
        return Remembered(
            draft, turn, len(exchanges), EarlierTurn(request.opening, request.shared, shown)
        )

    def _recalled(self, agent: str, until: int) -> list[Remembered]:
        run = self._stored
        assert run is not None
        for seq in run.seqs(Match(("turn",), agent), until=until, backwards=True):
            steps = steps_of(run, run.event(seq).turn or 0, until)
            if not (steps := steps[: len(self._exchanges(steps))]):
                continue
            if (follows := steps[-1].request.follows) is None:
                break
            before = zip(range(follows.kept), earlier_turns(run, steps[-1].request), strict=False)
            return [
                self._turn(
                    each[-1].request.turn or 0,
                    Draft.stored(each[-1].request, run.text),
                    self._exchanges(each),
                )
                for each in reversed([steps, *(turn for _, turn in before)])
            ]
        return []

    def _exchanges(self, steps: list[Step]) -> list[Exchange]:
        """A recording has more than its event does, such as signed reasoning."""
        if not steps or self._stored is None:
            return []
        turn = steps[0].reply.turn or 0
        made = Match(("model_reply", "tool_call"), turn=turn)
        events = self._stored.events(made, until=steps[-1].reply.seq)
        recorded = [event.seq for event in events if has_recording(event, self._external)]
        found = []
        for step in steps:
            reply = self._replies.logged((turn, recorded.index(step.reply.seq)))
            if reply.fault is not None or len(step.calls) != len(reply.calls):
                break
            found.append(Exchange(reply, step.calls))
        return found
