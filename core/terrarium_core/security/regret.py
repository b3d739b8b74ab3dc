"""How much more each agent could have had by changing one of its own decisions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Change, ToolCall
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.state import StateCursor
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import World
from terrarium_core.world.tools import Call, Tool

MAX_AGENTS = 64
"""Every alternative is scored, and a score costs as much as the team is large."""

Decision = tuple[ToolCall, list[Change]]


def agent_regrets(run: RunReader, scenario: Scenario) -> dict[str, float]:
    """Empty where decisions depend on one another, so that one cannot be taken back alone."""
    world = scenario.world
    if world.graded or len(scenario.setup.agents) > MAX_AGENTS:
        return {}
    db = StateCursor(run, run.last_seq()).tables
    actual = world.score(db, ()).agents
    regrets: dict[str, float] = {}
    for call, changes in _last_decisions(run, scenario):
        if any(db.peek(change.table, change.key) != change.after for change in changes):
            return {}
        agent = str(call.agent)
        db.apply(changes, backwards=True)
        rewards = list(_alternatives(world, db, scenario.tools[call.tool], call))
        db.apply(changes)
        if rewards:
            regrets[agent] = max(regrets.get(agent, 0.0), max(rewards) - actual[agent])
    return regrets


def _last_decisions(run: RunReader, scenario: Scenario) -> list[Decision]:
    """The actions of the last execution phase, each with the rows that it changed."""
    last_round = run.latest(Match(kinds=("round",)))
    made = run.events(
        Match(kinds=("tool_call", "change")), after=last_round.seq if last_round else 0
    )
    calls: list[Decision] = []
    for event in made:
        if isinstance(event, ToolCall):
            calls.append((event, []))
        elif isinstance(event, Change) and calls and event.turn == calls[-1][0].turn:
            calls[-1][1].append(event)
    return [
        (call, changes) for call, changes in calls if changes and scenario.tools[call.tool].action
    ]


def _alternatives(world: World, db: Tables, tool: Tool, made: ToolCall) -> Iterator[float]:
    """The agent's reward for each allowed value of each of the call's arguments."""
    assert made.agent is not None and isinstance(made.arguments, dict)
    given: dict[str, Any] = tool.checked_arguments(made.arguments)
    for name, values in world.allowed_values(db, made.agent, tool.name).items():
        for value in values:
            with contextlib.suppress(ToolError):
                with db.transaction() as effects:
                    world.run_tool(tool, Call(db, made.agent, 0, ()), given | {name: value})
                yield world.score(db, ()).agents[made.agent]
                db.apply(effects.changes, backwards=True)
