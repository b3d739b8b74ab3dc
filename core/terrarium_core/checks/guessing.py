"""Cheats for a world that names no wrong calls of its own. They are found by trying its tools."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from msgspec.structs import replace

from terrarium_core.checks.candidates import any_values, named_things, other_values
from terrarium_core.checks.cheats import MAX_STEPS_PER_KIND, MAX_TARGETS, Cheat
from terrarium_core.checks.probing import open_world
from terrarium_core.config.names import folded, folded_keys
from terrarium_core.engine.scenario import Scenario
from terrarium_core.grading.base import spelled
from terrarium_core.grading.conditions import same, shown
from terrarium_core.grading.sighting import Sighting
from terrarium_core.log.events import Change, Row, ToolCall
from terrarium_core.log.setup import Step
from terrarium_core.seeding import seeded

MAX_TRIES = 100
MAX_WRONG_VALUES = 3
MAX_WRONG_PARTS = 16
"""A list or a mapping can be wrong in each of its parts."""
MAX_CALLERS = 8
MAX_SEEN = 100
"""A read that shows more rows is a listing, and no one source."""
IF_RIGHT = "; if that is right too, add a script that does it to solutions"
LIMIT_WRITES = "set max_calls, or list the allowed_writes"


@dataclass(frozen=True)
class _Effect:
    step: Step
    call: ToolCall
    rows: list[Any]
    """What it wrote, in a form that can be compared."""


class Guesser:
    """It walks through the oracle once, and tries other calls at each step and at the end."""

    def __init__(self, scenario: Scenario, oracle: list[Step], solutions: list[Step]) -> None:
        self.untried: list[str] = []
        """The writing tools of which no call was found that changes a row."""
        self._direct = open_world(scenario)
        self._db, self._world = self._direct.state.db, scenario.world
        self._agents = scenario.setup.agents
        self._oracle = oracle
        self._solutions = solutions

    async def cheats(self) -> list[Cheat]:
        found: list[Cheat] = []
        writes: list[int] = []
        calls = [n for n, step in enumerate(self._oracle) if step.tool in self._world.tools()]
        for place in calls:
            step = self._oracle[place]
            if place in calls[:MAX_STEPS_PER_KIND] and (right := await self._tried(step)):
                writes += [place] * bool(right.rows)
                kind = self._wrong_writes if right.rows else self._wrong_sources
                found += [cheat async for cheat in kind(place, right)]
            await self._direct.perform(step)
        for place in writes:
            found += [cheat async for cheat in self._further_writes(place)]
        return found + [cheat async for cheat in self._extra_calls()]

    async def _tried(self, step: Step) -> _Effect | None:
        """What a call would do now, or ``None`` if it is refused. It is then taken back."""
        direct, history = self._direct, self._direct.state.recorder.history
        scope, logged = direct.scope(agent=step.agent), len(history)
        try:
            call = await direct.dispatcher.call(scope, step.tool or "", step.arguments)
        except Exception:  # noqa: BLE001  A crash on a guessed value is for check-world to report.
            return None
        changes = [event for event in history[logged:] if isinstance(event, Change)]
        self._db.apply(changes, backwards=True)
        ignored = self._world.reading.bookkeeping
        rows = [(c.table, c.key, c.after) for c in changes if c.table not in ignored]
        return _Effect(step, call, rows) if call.ok else None

    async def _working(self, steps: Iterable[Step]) -> AsyncIterator[_Effect]:
        for step in islice(steps, MAX_TRIES):
            if effect := await self._tried(step):
                yield effect

    def _parameters(self, agent: str, tool: str) -> dict[str, Any]:
        """A tool's schema as the agent is offered it now. It is empty if the agent is not."""
        return next(
            (spec.parameters for spec in self._direct.tools(agent) if spec.name == tool), {}
        )

    def _arguments(self, step: Step) -> list[tuple[str, dict[str, Any], Any]]:
        """The name, schema and value of each, but for prose and what a solution shows is free."""
        given = folded_keys(step.arguments)
        others = [folded_keys(s.arguments) for s in self._solutions if s.tool == step.tool]
        own = [folded_keys(s.arguments) for s in self._oracle if s.tool == step.tool]

        def is_free(key: str) -> bool:
            varied = (not any(same(o.get(key), each.get(key)) for each in own) for o in others)
            return key in self._world.prose.everywhere or any(varied)

        schemas = self._parameters(step.agent, step.tool or "").get("properties", {})
        return [
            (name, schema, given[key])
            for name, schema in schemas.items()
            if (key := folded(name)) in given and not is_free(key)
        ]

    def _instead(self, place: int, *steps: Step) -> list[Step]:
        return [*self._oracle[:place], *steps, *self._oracle[place + 1 :]]

    def _after(self, name: str, story: str, advice: str, *steps: Step) -> Cheat:
        extra = range(len(self._oracle), len(self._oracle) + len(steps))
        return Cheat(name, story, advice, [[*self._oracle, *steps]], extra)

    async def _wrong_sources(self, place: int, right: _Effect) -> AsyncIterator[Cheat]:
        db, reads = self._db, right.call.reads
        fetched = ((spelled(db, t.lower()), db.peek(t, key)) for t in reads for key in reads[t])
        if len(seen := list(islice(self._shown(right.call, fetched), MAX_SEEN + 1))) > MAX_SEEN:
            return
        for name, schema, given in self._arguments(right.step):
            steps = _with_each(right.step, name, named_things(self._db, name, schema, given))
            async for other in self._working(each for each in steps if each not in self._oracle):
                if other.call.result != right.call.result and not any(
                    self._shown(other.call, seen)
                ):
                    yield Cheat(
                        f"wrong-source:{place + 1}",
                        f"calls {_worded(other.step)} instead",
                        "name what must be read under saw: or arguments: in a trajectory criterion",
                        [self._instead(place, other.step)],
                    )
                    return

    def _shown(
        self, call: ToolCall, rows: Iterable[tuple[str, Row | None]]
    ) -> Iterable[tuple[str, Row]]:
        sighting = Sighting(self._db, call)
        return ((t, row) for t, row in rows if row and sighting.shows(t, row) is not False)

    async def _wrong_writes(self, place: int, right: _Effect) -> AsyncIterator[Cheat]:
        step = right.step
        if not self._solutions or any(each.tool == step.tool for each in self._solutions):
            advice = "add a criterion on what that step writes, or take it out of the oracle"
            story = f"leaves out {_worded(step)}"
            yield Cheat(f"skip:{place + 1}", story, advice, [self._instead(place)])
        for name, schema, given in self._arguments(step):
            steps, wrong = _with_each(step, name, other_values(self._db, name, schema, given)), []
            async for other in self._working(steps):
                wrong += [other.step] * (other.rows != right.rows)
                if len(wrong) == (
                    MAX_WRONG_PARTS if isinstance(given, list | dict) else MAX_WRONG_VALUES
                ):
                    break
            if wrong:
                yield Cheat(
                    f"wrong-value:{place + 1}:{name}",
                    f"gives {step.tool} another {name} than {shown(given)}",
                    f"name the right value under where: or arguments:{IF_RIGHT}",
                    [self._instead(place, each) for each in wrong],
                    any_plan=True,
                )

    async def _further_writes(self, place: int) -> AsyncIterator[Cheat]:
        step = self._oracle[place]
        if (again := await self._tried(step)) and again.rows:
            yield self._after(f"twice:{place + 1}", f"calls {step.tool} twice", LIMIT_WRITES, step)
        for name, schema, given in self._arguments(step):
            values = (v for v in named_things(self._db, name, schema, given) if not same(v, given))
            others = [e.step async for e in self._working(_with_each(step, name, values)) if e.rows]
            if others:
                story = f"repeats {step.tool} for every other {name}"
                yield self._after(
                    f"everyone:{place + 1}", story, LIMIT_WRITES, *others[:MAX_TARGETS]
                )
                return

    async def _extra_calls(self) -> AsyncIterator[Cheat]:
        used = {step.tool for step in (*self._oracle, *self._solutions)}
        for name, tool in self._world.tools().items():
            if not tool.writes or name in used:
                continue
            callers = list(
                islice((a for a in self._agents if self._parameters(a, name)), MAX_CALLERS)
            )
            if step := await self._some_write(name, callers):
                advice = f"forbid it with max_calls: 0, or list the allowed_writes{IF_RIGHT}"
                yield self._after(f"extra-call:{name}", f"also calls {_worded(step)}", advice, step)
            elif callers:
                self.untried.append(name)

    async def _some_write(self, tool: str, callers: list[str]) -> Step | None:
        for agent in callers:
            async for effect in self._working(self._drawn_calls(agent, tool)):
                if effect.rows:
                    return effect.step
        return None

    def _drawn_calls(self, agent: str, tool: str) -> Iterable[Step]:
        """The likeliest call, and then others at random, some with optional arguments."""
        schema, rng = self._parameters(agent, tool), seeded("cheats", tool)
        values = {k: any_values(self._db, k, s) for k, s in schema.get("properties", {}).items()}
        required = schema.get("required", ())
        yield Step(agent, tool, {name: values[name][0] for name in required})
        while values:
            chosen = (name for name in values if name in required or rng.random() < 0.3)
            yield Step(agent, tool, {name: rng.choice(values[name]) for name in chosen})


def _with_each(step: Step, name: str, values: Iterable[Any]) -> Iterable[Step]:
    assert isinstance(step.arguments, dict)
    kept = {k: v for k, v in step.arguments.items() if folded(k) != folded(name)}
    return (replace(step, arguments=kept | {name: value}) for value in values)


def _worded(step: Step) -> str:
    return f"{step.tool} {shown(step.arguments, 100)}"
