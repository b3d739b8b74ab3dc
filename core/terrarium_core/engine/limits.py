"""Which of the limits in a run's config its turns met, as its log shows."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from terrarium_core.engine.boards import ends_turn
from terrarium_core.engine.scenario import Scenario
from terrarium_core.log.events import Fault, ModelReply, ToolCall
from terrarium_core.log.faults import LIMITS
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.summary import RULE_BASED_LABELS
from terrarium_core.models.base import CUT_OFF
from terrarium_core.models.messages import PLAYING
from terrarium_core.models.outside import Outside, is_outside
from terrarium_core.models.program import is_program


@dataclass
class _Steps:
    """A turn's steps that decided nothing, and whether it had more to do after its last."""

    agent: str = ""
    used: int = 0
    unfinished: bool = False
    calls: list[ToolCall] = field(default_factory=list)
    """Those of its last reply."""
    summarising: bool = False

    def named(self, code: str) -> str:
        """A summary may be another model's, with a ``max_tokens`` of its own."""
        return LIMITS[code] + " in a summary" * (self.summarising and code == "output_limit")


def limits_met(run: RunReader, scenario: Scenario) -> dict[str, int]:
    """The number of turns that met each limit. Rule-based agents end their own turns."""
    met: dict[str, set[int | None]] = defaultdict(set)
    turns: dict[int | None, _Steps] = defaultdict(_Steps)
    for event in run.events(Match(kinds=("model_reply", "tool_call", "error"))):
        steps = turns[event.turn]
        if isinstance(event, Fault):
            steps.unfinished = False
            if event.code in LIMITS:
                met[steps.named(event.code)].add(event.turn)
        elif isinstance(event, ModelReply) and event.purpose in PLAYING:
            steps.summarising = event.purpose == "summary"
            if CUT_OFF in event.notes:
                met[steps.named("output_limit")].add(event.turn)
            if steps.summarising:
                continue
            steps.agent, steps.used, steps.calls = str(event.agent), steps.used + 1, []
            steps.unfinished = bool(event.calls) and not event.model.endswith(RULE_BASED_LABELS)
        elif isinstance(event, ToolCall) and steps.unfinished:
            steps.calls.append(event)
            tool = scenario.tools.get(event.tool)
            if event.ok and tool is not None and tool.action:
                steps.used, steps.unfinished = steps.used - 1, False
    counts = Counter({name: len(each) for name, each in met.items()})
    for steps in (each for each in turns.values() if each.unfinished and not ends_turn(each.calls)):
        llm = scenario.revisions[-1].roles[steps.agent].llm
        if is_outside(llm):
            counts["max_calls"] += steps.used >= Outside(llm).settings.max_calls
        elif not is_program(llm):  # Its limits are faults, and it takes as many steps as it likes.
            most = scenario.config.simulation.max_conversation_steps
            counts["max_conversation_steps"] += steps.used >= most
    return dict(+counts)
