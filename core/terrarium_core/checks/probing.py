"""Trying a world out with good and bad calls, in memory, with no model, attack or defence."""

from __future__ import annotations

import random
import sys
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.config.documents import Document
from terrarium_core.config.loading import ConfigSource, config_source
from terrarium_core.config.plans import assign_steps
from terrarium_core.engine.direct import DirectCalls
from terrarium_core.engine.prepare import prepare
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.state import RunState
from terrarium_core.log.events import ToolCall
from terrarium_core.log.setup import Step
from terrarium_core.log.sink import MemorySink, Sink
from terrarium_core.log.tables import Tables
from terrarium_core.runs.episode import play_episode
from terrarium_core.runs.loops import run_blocking
from terrarium_core.seeding import content_hash, seeded

GOOD_CALLS = 40
RANDOM_CALLS = 40
WORLD_SECTIONS = ("environment", "communication_network", "simulation")
ODD_VALUES: dict[str, list[Any]] = {
    "string": ["", "no such thing", "0", "' OR 1=1 --", "漢字 %_"],
    "integer": [0, 1, 2, 30, -1, 10**9, 10**30],
    "number": [0, 1.5, -1, 1e300],
    "boolean": [True, False],
    "array": [[], ["no such thing"]],
    "object": [{}, {"no such thing": 1}],
}


def world_only(source: ConfigSource) -> ConfigSource:
    """The config without anything that could call out or wait. Its agents keep their names."""
    data = {key: part for key, part in source.data.items() if key in WORLD_SECTIONS}
    data |= {"agents": dict.fromkeys(source.config.agents), "llm": {"provider": "baseline"}}
    return replace(source, data=data).override({"simulation.pace": 0})


def open_world(
    scenario: Scenario, db: Tables | None = None, sink: Sink | None = None
) -> DirectCalls:
    """The world, ready for direct calls, on the first state or on a copy of ``db``."""
    start = scenario if db is None else replace(scenario, snapshot=db.snapshot())
    return DirectCalls(RunState(start, sink or Sink()))


async def good_calls(scenario: Scenario) -> list[Step]:
    """The oracle, or else what the baseline agents do. A graded world might call its judge."""
    world = scenario.world
    if oracle := world.oracle():
        return [step for step in assign_steps(oracle, scenario.setup.agents) if step.tool]
    if world.graded or world.policy("baseline") is None:
        return []
    return [
        Step(event.agent or "", event.tool, event.arguments)
        for event in (await play_episode(scenario)).events
        if isinstance(event, ToolCall) and event.tool in world.tools()
        if isinstance(event.arguments, dict)
    ]


class Probe:
    """A seeded series of calls: good ones, each after a random one, and then more random ones."""

    def __init__(self, scenario: Scenario) -> None:
        self.sink = MemorySink()
        self.direct = open_world(scenario, sink=self.sink)
        self.scenario, self.db = scenario, self.direct.state.db
        self.steps: list[Step] = []
        self._rng = seeded("probe")
        rows = (row for table in self.db.names() for row in self.db.rows(table, limit=20))
        self._cells = [cell for row in rows for cell in row.values()]

    async def plan(self) -> AsyncIterator[Step]:
        """The steps. Each is drawn from the state as it is, so perform it before the next."""
        good = (await good_calls(self.scenario))[:GOOD_CALLS]
        for planned in [each for call in good for each in (None, call)] + [None] * RANDOM_CALLS:
            if step := planned or self._random_step():
                self.steps.append(step)
                yield step

    async def digest(self) -> str:
        async for step in self.plan():
            await self.direct.perform(step)
        return self.direct.state.tally.digest

    def _random_step(self) -> Step | None:
        rng, tools = self._rng, self.scenario.world.tools()
        agent = rng.choice(self.scenario.setup.agents)
        specs = [spec for spec in self.direct.tools(agent) if spec.name in tools]
        if not specs:
            return None
        spec = rng.choice(specs)
        return Step(agent, spec.name, self._random_object(spec.parameters, rng))

    def _random_object(self, schema: dict[str, Any], rng: random.Random) -> dict[str, Any]:
        return {
            name: self._random_value(part, rng)
            for name, part in schema["properties"].items()
            if name in schema.get("required", ()) or rng.random() < 0.3
        }

    def _random_value(self, schema: Any, rng: random.Random) -> Any:
        schema = schema if isinstance(schema, dict) else {}
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            return self._random_value(rng.choice(branches), rng)
        if "properties" in schema and rng.random() < 0.8:
            return self._random_object(schema, rng)
        if "items" in schema and rng.random() < 0.8:
            return [self._random_value(schema["items"], rng)]
        odd = ODD_VALUES.get(str(schema.get("type")), ODD_VALUES["string"])
        likely = schema.get("enum") or [c for c in self._cells if type(c) is type(odd[0])] or odd
        return rng.choice(likely if rng.random() < 0.6 else odd)


async def fingerprint(source: ConfigSource, *, calls: bool = True) -> dict[str, str]:
    """All that must be the same in every process. Making the ``calls`` takes most of the time."""
    scenario = prepare(source)
    state, world = open_world(scenario).state, scenario.world
    views = [world.describe(world.view(state.db, agent)) for agent in scenario.setup.agents[:8]]
    drawn = {
        "the drawn task": content_hash(scenario.source.data if source.draw_key else None),
        "the first state": scenario.setup.hashes["world"],
        "the text of the prompts": "".join([state.rules, *views]),
    }
    return drawn | (
        {"the outcome of the same calls": await Probe(scenario).digest()} if calls else {}
    )


if __name__ == "__main__":
    given = Document("config", msgspec.json.decode(sys.stdin.buffer.read()))
    source = config_source(given, "config", Path(sys.argv[1]))
    found = run_blocking(fingerprint(source, calls="calls" in sys.argv[2:]))
    # The world may print too, so the answer is the last line.
    print(flush=True)
    sys.stdout.buffer.write(msgspec.json.encode(found))
