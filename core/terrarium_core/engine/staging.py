"""Which config is in force at each event, and the edits that forks make."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from terrarium_core.engine.interceptors import Interceptor, build_interceptors
from terrarium_core.log.events import Post, ToolCall
from terrarium_core.log.setup import Fork

if TYPE_CHECKING:
    from terrarium_core.engine.scenario import Scenario
    from terrarium_core.engine.scope import Scope


class Staging:
    """Forks name events by number, so turns go one at a time for as long as one is ``pending``."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._stages = deque(zip(scenario.setup.forks, scenario.stages[1:], strict=True))
        self._edits: deque[Fork] = deque()
        self._injections: deque[Fork] = deque()
        self._unstarted: deque[Interceptor] = deque()
        self.stage = scenario.stages[0]
        self.salt = 0
        self.interceptors: list[Interceptor] = []
        self.sections: dict[str, list[Interceptor]] = {}
        self.everyone: list[Interceptor] = []
        """Every interceptor that the run has had, including those that a fork took away."""

        self._build()
        self.reach(1)

    @property
    def pending(self) -> bool:
        return bool(self._stages or self._edits or self._injections or self._unstarted)

    def reach(self, seq: int) -> None:
        """Say that event ``seq`` is next."""
        while self._edits and self._edits[0].at < seq:
            self._edits.popleft()
        while self._stages and self._stages[0][0].at <= seq:
            fork, self.stage = self._stages.popleft()
            self.salt = fork.salt or self.salt
            self._build()
            if fork.action == "inject":
                self._injections.append(fork)
            elif fork.action != "none":
                self._edits.append(fork)

    def _build(self) -> None:
        """An interceptor whose settings did not change keeps its state."""
        before = self.sections
        self.sections = build_interceptors(self.stage.source, self._scenario)
        for section, built in self.sections.items():
            kept = list(before.get(section, []))
            for place, new in enumerate(built):
                same = (
                    old for old in kept if (type(old), old.settings) == (type(new), new.settings)
                )
                if (old := next(same, None)) is None:
                    self._unstarted.append(new)
                    self.everyone.append(new)
                else:
                    kept.remove(old)
                    built[place] = old
        self.interceptors = [each for built in self.sections.values() for each in built]

    async def between_turns(self, scope: Scope) -> None:
        while self._unstarted:
            if (interceptor := self._unstarted.popleft()) in self.interceptors:
                await interceptor.start(scope)
                scope.settle()
        while self._injections:
            fork = self._injections.popleft()
            scope.deliver(Post(fork.board, fork.sender, fork.text))

    def edit_post(self, post: Post) -> Post | None:
        while self._edits:
            fork = self._edits.popleft()
            if fork.action == "drop":
                return None
            post.text = fork.text
        return post

    def edit_result(self, call: ToolCall) -> None:
        while self._edits:
            fork = self._edits.popleft()
            call.result = fork.text if fork.action == "edit" else ""
            call.error = call.code = None
            call.reads = {}
