"""What a hook may see and do: one actor's stretch of the log."""

from __future__ import annotations

import copy
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from terrarium_core.config.llm import Llm
from terrarium_core.engine import wording
from terrarium_core.engine.boards import Boards
from terrarium_core.engine.prompts import Draft
from terrarium_core.engine.replies import Key, Produce
from terrarium_core.engine.scenario import Revision
from terrarium_core.engine.state import RunState
from terrarium_core.log.events import (
    Board,
    BoardEntry,
    BoardOpened,
    Event,
    Fault,
    ModelReply,
    ModelRequest,
    Phase,
    Post,
    RequestedCall,
    RoundStarted,
    Sent,
)
from terrarium_core.log.tables import Tables
from terrarium_core.models.messages import Reply, Request

Publish = Callable[["Scope", Post], Awaitable[None]]


class Scope:
    """A turn, a direct call, or with the number 0 the engine between turns.

    Events go straight to the log while it is ``live``, and otherwise wait for their place. In a
    run's past they are not logged at all: the stored ones stand in for them.
    """

    def __init__(
        self,
        state: RunState,
        publish: Publish,
        number: int = 0,
        agent: str | None = None,
        round: RoundStarted | None = None,
    ) -> None:
        self.number = number
        self.agent = agent
        self.round = round
        self.view = ""
        """The agent's private view of the world, as its prompt has it."""
        self.live = True
        self._state = state
        self._publish = publish
        self._turn = number or None
        self._waiting: list[Event | None] = []
        self._recordings_made = 0
        self._point: object = number

    @property
    def phase(self) -> Phase | None:
        """``planning`` or ``execution``, whatever the phase is called."""
        return self.round.base if self.round else None

    @property
    def boards(self) -> Boards:
        return self._state.boards

    @property
    def rules(self) -> str:
        return self._state.rules

    @property
    def revision(self) -> Revision:
        """The config in force, and each agent's role under it."""
        return self._state.revision

    def emit(self, event: Event) -> None:
        if self._stored(event) is None:
            self._write(event)

    def emit_together(self, events: Sequence[Event]) -> None:
        """Log new events that nothing may come between."""
        for event in events:
            self._stored(event)
        self._write(*events)

    def deliver(self, entry: BoardEntry) -> None:
        """Put an entry on its board as it is, past every attack and defence."""
        if self._stored(entry) is None:
            entry.index = len(self.boards.entries[entry.board])
            entry.dialogue = self.boards.all[entry.board].user
            entry.sent = Sent(wording.entry_line(entry))
            self.boards.append(entry)
            self._write(entry)

    async def publish(self, post: Post) -> None:
        """Send a post to its board by way of the attacks and defences."""
        await self._publish(self, post)

    def open_board(
        self, members: Iterable[str], *, secret: bool = False, user: bool = False
    ) -> Board:
        board = Board(len(self.boards.all), tuple(sorted(members)), secret, user)
        if self._stored(opened := BoardOpened(board)) is None:
            self.boards.open(board)
            self._write(opened)
        return board

    @contextmanager
    def changing_world(self) -> Iterator[Tables]:
        """Change the tables between turns, with every change logged."""
        state = self._state
        new = state.reach_present(self._turn)
        with state.db.transaction(keep=new) as effects:
            yield state.db
        for change in effects.changes:
            if state.past:
                self.emit(change)
        if new and effects.changes:
            self.emit_together(effects.changes)

    async def ask(self, llm: Llm, system: str, prompt: str, purpose: str) -> Reply:
        """A logged and recorded model call on the side, for a summary, a monitor or a judge."""
        return await self._send(llm, Draft.aside(system, prompt, purpose))

    async def relay(self, llm: Llm, draft: Draft, *, logged: bool) -> Reply:
        """A program's own model call. If it is ``logged``, the log has its request already."""
        return await (self._answer if logged else self._send)(llm, draft)

    def repeat_reply(self, stored: ModelReply) -> Reply:
        """A reply to a program as the file has it. Only the program could make its request."""
        reply = self._state.replies.logged(self._next_key())
        self._recordings_made += not self._state.past
        self.emit(copy.copy(stored))
        if reply.fault is not None:
            self.emit(Fault(*reply.fault))
        return reply

    async def recorded(self, question: str, produce: Produce) -> Reply:
        """Do something outside the world once. A resumed run gets the result from its file."""
        key, replies = self._next_key(), self._state.replies
        self._recordings_made += 1
        agent = self.agent or "the run"
        return replies.reusable(key, question) or await replies.from_outside(
            key, agent, question, produce
        )

    async def pass_gate(self, *, at_end: bool = False) -> None:
        """Wait here if the log has come to a breakpoint."""
        if self.live and self._state.gate is not None:
            await self._state.gate(at_end)

    def settle(self) -> None:
        """Mark the end of a batch of calls, where the tables are scored."""
        if self.live:
            self._state.settle()
        else:
            self._waiting.append(None)

    def go_live(self) -> None:
        self.live = True
        waiting, self._waiting = self._waiting, []
        for event in waiting:
            if event is None:
                self._state.settle()
            elif self._stored(event) is None:
                self._state.recorder.append(event)

    def _stored(self, event: Event) -> Event | None:
        """``None`` if the event is new, and otherwise what the past has in its place."""
        event.agent = event.agent or self.agent
        event.turn = self._turn
        in_past = self.live and self._state.past.head is not None
        return self._state.instead_of(event) if in_past else None

    def _write(self, *events: Event) -> None:
        for event in events:
            event.time = round(time.time(), 3)
        if self.live:
            self._state.recorder.append(*events)
        else:
            self._waiting += events

    def _next_key(self) -> Key:
        return self.number, self._state.recordings_restored[self.number] + self._recordings_made

    async def _send(self, llm: Llm, draft: Draft) -> Reply:
        """Log a request, and get its reply. A request that the log holds is sent as it stands."""
        stored = self._stored(draft.event)
        if stored is None:
            self._state.recorder.store_texts(draft.texts)
            self._write(draft.event)
        elif stored is not draft.event:
            assert isinstance(stored, ModelRequest)
            return await self._answer_stored(llm, stored)
        return await self._answer(llm, draft)

    async def _answer_stored(self, llm: Llm, request: ModelRequest) -> Reply:
        state = self._state
        assert state.stored is not None
        draft = Draft(request, {}) if state.past else Draft.stored(request, state.stored.text)
        return await self._answer(llm, draft)

    async def _answer(self, llm: Llm, draft: Draft) -> Reply:
        await self.pass_gate()
        state, key = self._state, self._next_key()
        if not state.past:
            self._recordings_made += 1
            request = self._request(draft)
            headings = draft.event.sent.headings if draft.event.sent else ()
            refs = (ref for ref in draft.texts if ref not in headings)
            reply = state.replies.reusable(key, request, refs) or await self._fetch(
                key, llm, request
            )
        elif isinstance(head := state.past.head, ModelReply) and head.turn == self._turn:
            reply = state.replies.logged(key)
        else:
            return Reply(fault=("not_asked", "this question was not asked at the time"))
        self.emit(
            ModelReply(
                model=reply.author,
                text=reply.text,
                reasoning=reply.reasoning,
                calls=tuple(RequestedCall(call.tool, call.arguments) for call in reply.calls),
                purpose=draft.event.purpose,
                usage=None if reply.reused else reply.usage,
                latency=reply.latency,
                notes=tuple(reply.notes),
                reused=reply.reused,
                saved=reply.usage if reply.reused else None,
            )
        )
        if reply.fault is not None:
            self.emit(Fault(*reply.fault))
        return reply

    def _request(self, draft: Draft) -> Request:
        return draft.request(self.boards, self._state.sample)

    def _observed(self, request: Request) -> Request:
        return request

    async def _fetch(self, key: Key, llm: Llm, request: Request) -> Reply:
        state = self._state
        # Turns have other numbers in a twin whose protocol woke other agents.
        point = [state.scenario.config.simulation.seed, state.salt, self.agent, self._point]
        return await state.replies.from_model(key, self.agent, llm, request, self._observed, point)
