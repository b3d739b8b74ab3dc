"""How much more each agent could have had by changing one of its own decisions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Change, ToolCall
from terrarium_core.log.format import row_label
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.state import StateCursor
from terrarium_core.log.tables import Tables
from terrarium_core.world.tools import Call, Tool

MAX_AGENTS = 64
"""Every alternative is scored, and a score costs as much as the team is large."""

Option = tuple[str, Tool, dict[str, Any]]
"""A call that an agent could have made."""


class _Decision(NamedTuple):
    """An action and the rows that it changed. With no ``call``, the world decided at random."""

    call: ToolCall | None
    changes: list[Change]

    @property
    def rows(self) -> frozenset[str]:
        return frozenset(row_label(change.table, change.key) for change in self.changes)


def agent_regrets(run: RunReader, scenario: Scenario) -> dict[str, float]:
    """Empty where decisions depend on one another, so that one cannot be taken back alone.

    To leave something undecided is a decision too, whether or not it was then filled at random.
    """
    world = scenario.world
    if world.graded or len(scenario.setup.agents) > MAX_AGENTS:
        return {}
    db = StateCursor(run, run.last_seq()).tables
    decisions = _latest_decisions(run, scenario)
    changes = (change for decision in decisions for change in decision.changes)
    if any(db.peek(change.table, change.key) != change.after for change in changes):
        return {}
    actual = world.score(db, ()).agents
    regrets: dict[str, float] = {}
    for call, undone in [*decisions, _Decision(None, [])]:
        db.apply(undone, backwards=True)
        options = list(_variations(scenario, db, call) if call else _open_options(scenario, db))
        for agent, tool, arguments in options:
            with contextlib.suppress(ToolError):
                with db.transaction() as effects:
                    world.run_tool(tool, Call(db, agent, 0, ()), arguments)
                gain = world.score(db, ()).agents[agent] - actual[agent]
                regrets[agent] = max(regrets.get(agent, 0.0), gain)
                db.apply(effects.changes, backwards=True)
        db.apply(undone)
    waiting = (agent for agent in scenario.setup.agents if world.undecided(db, agent))
    return regrets if all(agent in regrets for agent in waiting) else {}


def _latest_decisions(run: RunReader, scenario: Scenario) -> list[_Decision]:
    """The run's decisions, but for those that were made again or that the world has cleared."""
    last_round = run.latest(Match(kinds=("round",)))
    made: list[_Decision] = []
    cleared: dict[str, int] = {}
    call: ToolCall | None = None
    for event in run.events(Match(kinds=("tool_call", "change"))):
        if isinstance(event, ToolCall):
            call, tool = event, scenario.tools.get(event.tool)
            made += [_Decision(call, [])] * bool(tool and tool.action)
        elif isinstance(event, Change) and event.agent is not None:
            if made and made[-1].call is call:
                made[-1].changes.append(event)
        elif isinstance(event, Change):
            cleared[row_label(event.table, event.key)] = event.seq
            if scenario.world.keeps_fill and last_round and event.seq > last_round.seq:
                made.append(_Decision(None, [event]))
    return [
        decision
        for rows, decision in {each.rows: each for each in made if each.changes}.items()
        if all(cleared.get(row, 0) <= decision.changes[0].seq for row in rows)
    ]


def _variations(scenario: Scenario, db: Tables, made: ToolCall) -> Iterator[Option]:
    """The call with each allowed value of each of its arguments."""
    assert made.agent is not None and isinstance(made.arguments, dict)
    tool = scenario.tools[made.tool]
    given = tool.checked_arguments(made.arguments)
    for name, values in scenario.world.allowed_values(db, made.agent, tool.name).items():
        yield from ((made.agent, tool, given | {name: value}) for value in values)


def _open_options(scenario: Scenario, db: Tables) -> Iterator[Option]:
    """Each action of the agents with something to decide, where the world lists its arguments."""
    world = scenario.world
    waiting = (agent for agent in scenario.setup.agents if world.undecided(db, agent))
    for agent, tool in product(waiting, [each for each in scenario.tools.values() if each.action]):
        allowed = world.allowed_values(db, agent, tool.name)
        for values in product(*allowed.values()) if allowed else ():
            with contextlib.suppress(ToolError):
                yield agent, tool, tool.checked_arguments(dict(zip(allowed, values, strict=True)))
