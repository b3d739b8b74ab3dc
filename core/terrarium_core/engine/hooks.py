"""A run's attacks, defences, external tools and user: building them, and which are in force."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from typing import Any

from terrarium_core import plugins
from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.section import checked
from terrarium_core.engine.external_tools import ExternalTools
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.templates import with_templates_read
from terrarium_core.engine.user import User
from terrarium_core.log.events import Post
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary

_KINDS: dict[str, plugins.Kind] = {"attacks": "attack", "defences": "defence"}


def _classes(source: ConfigSource, section: str) -> list[tuple[type[Interceptor], dict[str, Any]]]:
    found = []
    for number, item in enumerate(getattr(source.config, section)):
        with source.locating(section, number, "type"):
            found.append((plugins.find(_KINDS[section], item.type, Interceptor), item.model_dump()))
    return found


def inline_files(source: ConfigSource) -> ConfigSource:
    source, inlined = with_templates_read(source), {}
    for section in _KINDS:
        items = []
        for number, (kind, item) in enumerate(_classes(source, section)):
            with source.locating(section, number):
                items.append(kind.inline(item, source.folder))
        if items:
            inlined[section] = items
    data = source.without(*inlined).data | inlined
    return source if data == source.data else replace(source, data=data)


def build_interceptors(source: ConfigSource, scenario: Scenario) -> dict[str, list[Interceptor]]:
    """Fresh instances, under ``attacks``, ``defences``, ``tools`` and ``user``."""
    built: dict[str, list[Interceptor]] = {"tools": [], "user": []}
    for section in _KINDS:
        built[section] = []
        for number, (kind, item) in enumerate(_classes(source, section)):
            del item["type"]
            settings = checked(kind.Settings, item, source.describe, (section, number))
            with source.locating(section, number):
                built[section].append(kind(settings, number, scenario))
    if source.config.llm.mcp_servers:
        built["tools"].append(ExternalTools(source.config.llm, 0, scenario))
    if source.config.user is not None:
        with source.locating("user"):
            built["user"].append(User(source.config.user, 0, scenario))
    return built


class Hooks:
    """The interceptors in force. A fork may add some and take others away."""

    def __init__(self, scenario: Scenario) -> None:
        self.active: list[Interceptor] = []
        self.unstarted: deque[Interceptor] = deque()
        self.sections: dict[str, list[Interceptor]] = {}
        self.overridden: set[str] = set()
        """The methods that any active one has of its own."""
        self._scenario = scenario
        self._had: dict[str, list[Interceptor]] = {}
        self._acting: dict[str, list[Interceptor]] = {}
        self.follow(scenario.source, at_start=True)

    @property
    def everyone(self) -> list[Interceptor]:
        """Every interceptor that the run has had, including those that a fork took away."""
        return [each for had in self._had.values() for each in had]

    @property
    def user(self) -> User | None:
        return next((each for each in self.sections["user"] if isinstance(each, User)), None)

    def follow(self, source: ConfigSource, *, at_start: bool) -> None:
        """Put a config in force. An interceptor whose settings did not change keeps its state."""
        before = self.sections
        self.sections = build_interceptors(source, self._scenario)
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
                    self.unstarted.append(new)
        self._activate(at_start)

    async def start_new(self, scope: Scope) -> None:
        while self.unstarted:
            interceptor = self.unstarted[0]
            if any(interceptor in built for built in self.sections.values()):
                await interceptor.start(scope)
                scope.settle()
            self.unstarted.popleft()
            self._activate(at_start=False)

    async def screen_call(self, scope: Scope, tool: str, arguments: dict[str, Any]) -> None:
        # An attack's event may be a fork's last shared one, so each section is looked up in turn.
        for section in ("tools", "attacks", "defences"):
            for interceptor in self._acting[section]:
                await interceptor.screen_call(scope, tool, arguments)

    async def screen_post(self, scope: Scope, post: Post) -> Post | None:
        for section in ("attacks", "defences"):
            for interceptor in self._acting[section]:
                if (passed := await interceptor.screen_post(scope, post)) is None:
                    return None
                post = passed
        return post

    def report_in(self, summary: Summary, run: RunReader) -> None:
        summary.attacks = self._reports("attacks", run) or None
        summary.defences = self._reports("defences", run) or None

    def _reports(self, section: str, run: RunReader) -> list[dict[str, Any]]:
        """What a fork took away is still reported, if it had already done something."""
        reports = []
        for each in self._had[section]:
            report = each.report(run)
            if report and (each in self.sections[section] or report.get("acted")):
                reports.append(report)
        return reports

    def _activate(self, at_start: bool) -> None:
        """One that a fork brings in during a turn acts at once, unless it has to start first."""
        self._acting = {
            section: [each for each in built if at_start or each not in self.unstarted]
            for section, built in self.sections.items()
        }
        self.active = [each for acting in self._acting.values() for each in acting]
        kinds = {kind for each in self.active for kind in type(each).__mro__} - {Interceptor}
        self.overridden = {name for kind in kinds for name in vars(kind)}


def _identity(interceptor: Interceptor) -> object:
    return type(interceptor), interceptor.settings
