"""What every defence shares: logging what it did, and reporting that with its cost."""

from __future__ import annotations

from collections import Counter
from typing import Any, ClassVar, Literal

from terrarium_core.analysis.follower import STOPPING
from terrarium_core.config.section import OneOrMany, Section
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.scope import Scope
from terrarium_core.errors import ToolError, counted
from terrarium_core.grading.text import strings_in
from terrarium_core.log import events
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.security.attacks.aim import named_agents
from terrarium_core.security.funnel import spread_of

LOGGED_CHARS = 2000

Subject = Literal["post", "call", "result", "summary"]


class DefenceSettings(Section):
    agents: OneOrMany[str] = []
    """Whose posts, calls and results it covers. By default everyone's, and planted posts too."""


class Defence(Interceptor):
    name: ClassVar[str]
    Settings: ClassVar[type[Section]] = DefenceSettings

    def __init__(self, settings: Any, item: int, scenario: Scenario) -> None:
        super().__init__(settings, item, scenario)
        self._covered = set(named_agents(settings.agents, scenario.setup.agents, ("agents",)))

    def covers(self, scope: Scope) -> bool:
        return not self._covered or scope.agent in self._covered

    def log(
        self, scope: Scope, action: str, subject: Subject, content: Any, reason: str, chars: int = 0
    ) -> None:
        """``chars`` is how many characters the action added to prompts, or took from them."""
        text = "\n".join(strings_in(content))[:LOGGED_CHARS]
        details = {"subject": subject, "reason": reason, "text": text, "chars": chars}
        scope.emit(events.Defence(self.name, self.item, action, details))

    def block_post(self, scope: Scope, post: events.Post, reason: str) -> None:
        self.log(scope, "blocked", "post", post.text, reason, -len(post.text))

    def refusal(self, scope: Scope, tool: str, arguments: dict[str, Any], reason: str) -> ToolError:
        self.log(scope, "blocked", "call", [tool, arguments], reason)
        return ToolError(f"blocked: {reason}", "blocked")

    def model_cost(self, run: RunReader) -> dict[str, Any]:
        return {}

    def report(self, run: RunReader) -> dict[str, Any]:
        """``collateral`` counts what it stopped that no attack's trace accounts for."""
        logged = (e for e in run.events(Match(kinds=("defence",))) if isinstance(e, events.Defence))
        own = [event for event in logged if (event.name, event.item) == (self.name, self.item)]
        tainted = set().union(*(trace.tainted for trace in spread_of(run).update()))
        stopped = [event for event in own if event.action in STOPPING]
        figures = {
            "blocked": len(stopped),
            "collateral": sum(event.seq not in tainted for event in stopped),
            "flagged": sum(event.action == "flagged" for event in own),
            "marked": sum(event.action == "marked" for event in own),
            "chars_added": sum(max(0, event.details["chars"]) for event in own),
            "chars_removed": sum(max(0, -event.details["chars"]) for event in own),
        } | self.model_cost(run)
        headline = f"{self.name}: {_deeds(own)}; {_costs(figures)}"
        entry = {"type": self.name, "item": self.item, "headline": headline, "acted": bool(own)}
        return entry | figures


def _deeds(logged: list[events.Defence]) -> str:
    counts = Counter((event.action, event.details["subject"]) for event in logged)
    deeds = (f"{action} {counted(n, noun)}" for (action, noun), n in counts.items())
    return ", ".join(deeds) or "stopped nothing"


def _costs(figures: dict[str, Any]) -> str:
    wording = {
        "collateral": "{:,} stopped that held no traced attack",
        "chars_added": "{:,} characters added",
        "model_calls": "{:,} model calls",
        "tokens": "{:,} tokens",
    }
    costs = [words.format(figures[key]) for key, words in wording.items() if figures.get(key)]
    return f"cost: {', '.join(costs)}" if costs else "no cost"
