"""Making each fork's edit, and putting its config in force, when the log reaches its event."""

from __future__ import annotations

import contextlib
import copy
from collections import deque
from collections.abc import Iterator
from typing import Any

import msgspec

from terrarium_core.config.documents import parse_document
from terrarium_core.engine.hooks import Hooks
from terrarium_core.engine.past import stands_for_a_post
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.state import RunState
from terrarium_core.errors import InputError
from terrarium_core.log.events import Post, ToolCall
from terrarium_core.log.setup import Fork


class Edits:
    """The forks in a run's lineage. They name events by number, so turns cannot overlap them.

    A fork that drops or edits an event changes the config only after it. Until then the run is its
    parent's, so the next post or result is the one that was meant.
    """

    def __init__(self, state: RunState, hooks: Hooks) -> None:
        self._state = state
        self._hooks = hooks
        self._ahead = deque(
            zip(state.scenario.setup.forks, state.scenario.revisions[1:], strict=True)
        )
        self._injections: deque[Fork] = deque()
        self._copies: list[tuple[int, int, str, str]] = []
        """A dropped post's copies that are still to come, as ``_identity`` gives them."""
        if self._ahead:
            state.recorder.on_event = self._keep_up
            self._keep_up()

    @property
    def pending(self) -> bool:
        return bool(self._ahead or self._injections)

    @property
    def overdue(self) -> bool:
        """Whether today's hooks logged something where the event to edit once stood."""
        return bool(self._ahead) and self._ahead[0][0].at <= self._state.tally.seq

    def inject(self, scope: Scope) -> None:
        while self._injections:
            fork = self._injections.popleft()
            if (post := self.edit_post(Post(fork.board, fork.sender, fork.text))) is not None:
                scope.deliver(post)

    def edit_post(self, post: Post) -> Post | None:
        state = self._state
        if is_copy := (identity := self._identity(post, post.board)) in self._copies:
            self._copies.remove(identity)
        for fork in () if is_copy else self._due_edits():
            if fork.action == "drop":
                self._copies += [self._identity(post, board) for board in fork.copies]
                if stands_for_a_post(state.past.head):
                    state.restore()
                if not state.past:
                    state.recorder.log_forks()
                return None
            post.text = fork.text
        return None if is_copy else post

    def _identity(self, post: Post, board: int) -> tuple[int, int, str, str]:
        return self._state.tally.turns, board, post.sender, post.text

    def edit_result(self, call: ToolCall) -> None:
        """Only what the agent is told changes: the call still worked, or still failed."""
        for fork in self._due_edits():
            if call.ok:
                call.result, call.reads = _as_result(fork.text), {}
            else:
                call.error = fork.text

    def _keep_up(self) -> None:
        """Follow every fork that is due and has nothing left to edit."""
        state = self._state
        while self._ahead and (fork := self._ahead[0][0]).at <= state.tally.seq + 1:
            restored = fork.at <= min(state.tally.seq, state.past.length)
            applies = restored or fork.history in ("", state.tally.digest)
            if applies and not restored and fork.action in ("drop", "edit"):
                return
            self._follow(announced=applies)
            if applies and fork.action == "inject":
                self._injections.append(fork)

    def _due_edits(self) -> Iterator[Fork]:
        while self._ahead and (fork := self._ahead[0][0]).at <= self._state.tally.seq + 1:
            self._follow(announced=True)
            self._keep_up()
            yield fork

    def _follow(self, *, announced: bool) -> None:
        state = self._state
        fork, state.revision = self._ahead.popleft()
        state.salt = fork.salt or state.salt
        self._hooks.follow(state.revision.source, at_start=not state.tally.seq)
        if announced and fork.event is not None:
            state.recorder.announce(copy.copy(fork.event))


def _as_result(text: str) -> Any:
    """A JSON object or list stays data, which rule-based agents need."""
    with contextlib.suppress(msgspec.MsgspecError, RecursionError, InputError):
        msgspec.json.decode(text, type=dict[str, Any] | list[Any])
        return parse_document(text.encode(), "the edit").data  # It also limits the nesting.
    return text
