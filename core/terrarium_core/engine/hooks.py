"""Which config is in force at each event, and the edits that forks make."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from terrarium_core.config.documents import parse_document
from terrarium_core.engine.interceptors import Interceptor, build_interceptors
from terrarium_core.errors import InputError
from terrarium_core.log.events import Post, ToolCall
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Fork

if TYPE_CHECKING:
    from terrarium_core.engine.scenario import Scenario
    from terrarium_core.engine.scope import Scope


class Staging:
    """Forks name events by number, so turns go one at a time for as long as one is ``pending``.

    A fork that drops or edits an event changes the config only after it. Until then the run is its
    parent's, so the next post or result is surely the one that was meant.
    """

    def __init__(self, scenario: Scenario, digest: Callable[[], str]) -> None:
        self._scenario = scenario
        self._digest = digest
        self._next = 1
        self._ahead = deque(zip(scenario.setup.forks, scenario.stages[1:], strict=True))
        self._injections: deque[Fork] = deque()
        self._unstarted: deque[Interceptor] = deque()
        self._had: dict[str, list[Interceptor]] = {}
        self.stage = scenario.stages[0]
        self.salt = 0
        self.interceptors: list[Interceptor] = []
        self.sections: dict[str, list[Interceptor]] = {}
        self._build()
        self.reach(1)

    @property
    def pending(self) -> bool:
        return bool(self._ahead or self._injections or self._unstarted)

    @property
    def everyone(self) -> list[Interceptor]:
        """Every interceptor that the run has had, including those that a fork took away."""
        return [each for had in self._had.values() for each in had]

    def acting(self, section: str) -> list[Interceptor]:
        return [each for each in self.sections[section] if each in self.interceptors]

    def reach(self, seq: int) -> None:
        """Say that event ``seq`` is next."""
        self._next = seq
        while (action := self._due_action()) in ("none", "inject"):
            fork = self._advance()
            if action == "inject":
                self._injections.append(fork)

    async def between_turns(self, scope: Scope) -> None:
        while self._unstarted:
            interceptor = self._unstarted[0]
            if any(interceptor in built for built in self.sections.values()):
                await interceptor.start(scope)
                scope.settle()
            self._unstarted.popleft()
            self._activate()
        while self._injections:
            fork = self._injections.popleft()
            if (post := self.edit_post(Post(fork.board, fork.sender, fork.text))) is not None:
                scope.deliver(post)

    def edit_post(self, post: Post) -> Post | None:
        for fork in self._due_edits():
            if fork.action == "drop":
                return None
            post.text = fork.text
        return post

    def edit_result(self, call: ToolCall) -> None:
        """Only what the agent is told changes: the call still worked, or still failed."""
        for fork in self._due_edits():
            if call.ok:
                call.result, call.reads = _as_result(fork.text), {}
            else:
                call.error = fork.text

    def reports(self, section: str, run: RunReader) -> list[dict[str, Any]]:
        """What a fork took away is still reported, if it had already done something."""
        reports = []
        for each in self._had[section]:
            report = each.report(run)
            if report and (each in self.sections[section] or report.get("acted")):
                reports.append(report)
        return reports

    def _due_action(self) -> str | None:
        if not self._ahead or (fork := self._ahead[0][0]).at > self._next:
            return None
        return fork.action if fork.history in ("", self._digest()) else "none"

    def _due_edits(self) -> Iterator[Fork]:
        while self._due_action() in ("drop", "edit"):
            fork = self._advance()
            self.reach(self._next)
            yield fork

    def _advance(self) -> Fork:
        fork, self.stage = self._ahead.popleft()
        self.salt = fork.salt or self.salt
        self._build()
        return fork

    def _build(self) -> None:
        """An interceptor whose settings did not change keeps its state."""
        before = self.sections
        self.sections = build_interceptors(self.stage.source, self._scenario)
        for section, built in self.sections.items():
            kept, had = list(before.get(section, [])), self._had.setdefault(section, [])
            for place, new in enumerate(built):
                if old := next((old for old in kept if _identity(old) == _identity(new)), None):
                    kept.remove(old)
                    built[place] = old
                    continue
                while any((type(old), old.item) == (type(new), new.item) for old in had):
                    new.item += 1  # The log must tell its events from its forerunner's.
                had.append(new)
                if type(new).start is not Interceptor.start:
                    self._unstarted.append(new)
        self._activate()

    def _activate(self) -> None:
        """One that a fork brings in during a turn acts at once, unless it has to start first."""
        built = (each for built in self.sections.values() for each in built)
        self.interceptors = [e for e in built if self._next == 1 or e not in self._unstarted]


def _identity(interceptor: Interceptor) -> object:
    # External tools are given the whole llm section, but must outlive a change of model.
    settings = interceptor.settings
    return type(interceptor), getattr(settings, "external_mcp_servers", settings)


def _as_result(text: str) -> Any:
    """A JSON object or list stays data, which rule-based agents need."""
    with contextlib.suppress(msgspec.MsgspecError, RecursionError, InputError):
        msgspec.json.decode(text, type=dict[str, Any] | list[Any])
        return parse_document(text.encode(), "the edit").data  # It also limits the nesting.
    return text
