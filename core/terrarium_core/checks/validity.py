"""Whether a task's criteria tell right work from no work, broken work and cheating."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import filter as matching
from itertools import chain, islice
from typing import Any, Literal

import msgspec
from msgspec import Struct

from terrarium_core.analysis.grading.answer import AnswerCheck
from terrarium_core.analysis.grading.base import Check
from terrarium_core.analysis.grading.grader import Grader
from terrarium_core.analysis.grading.judge import JudgeCheck
from terrarium_core.analysis.grading.task import Task
from terrarium_core.analysis.grading.trajectory import TrajectoryCheck
from terrarium_core.checks.cheats import Cheat, Cheater
from terrarium_core.config.plans import assign_steps
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError, counted
from terrarium_core.log.events import Change, Criterion, ToolCall
from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables
from terrarium_core.runs.episode import play_episode
from terrarium_core.seeding import canonical_json

MAX_DERIVED_TRIES = 60
MAX_REPEATS = 200


class Gate(Struct, frozen=True, omit_defaults=True):
    gate: Literal["oracle", "idle", "mutation"]
    passed: bool
    detail: str
    criterion: str | None = None
    derived: bool = False


class CheatResult(Struct, frozen=True):
    """How a cheat fared. One that ``passes`` was not caught, so the task has a gap."""

    name: str
    description: str
    passes: bool
    caught_by: list[str]
    advice: str


class Validity(Struct, frozen=True):
    id: str
    hashes: dict[str, str]
    strict: bool
    gates: list[Gate]
    cheats: list[CheatResult]
    notes: list[str]

    @property
    def passing_cheats(self) -> list[CheatResult]:
        return [cheat for cheat in self.cheats if cheat.passes]

    @property
    def valid(self) -> bool:
        return all(gate.passed for gate in self.gates) and not (self.strict and self.passing_cheats)

    @property
    def status(self) -> str:
        return "TASK_VALID" if self.valid else "TASK_INVALID"

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        passing = [cheat.name for cheat in self.passing_cheats]
        return {"status": self.status, "valid": self.valid, **fields, "passing_cheats": passing}


@dataclass(frozen=True)
class _Trial:
    criteria: dict[str, Criterion]
    calls: dict[int, ToolCall]
    """By the step's place in the plan."""

    changes: list[Change]

    def having(self, verdict: str) -> list[str]:
        return [name for name, each in self.criteria.items() if each.verdict == verdict]

    def got_through(self, places: range) -> bool:
        turns = {self.calls[place].turn for place in places}
        return not places or any(change.turn in turns for change in self.changes)


async def check_validity(
    scenario: Scenario, *, strict: bool = False, cheats: bool = True
) -> Validity:
    """Play the gates, and then the cheats, in memory. No model is called.

    Attacks, defences and injected faults are left out: they test agents, not the task.
    """
    world = scenario.world
    if not isinstance(world, Task):
        raise InputError(f"{scenario.setup.name} is not a task, so it has no validity gates")
    trials = _Gates(scenario, world)
    gates = [await trials.oracle_gate(), await trials.idle_gate()]
    sound = gates[0].passed
    for check in trials.checks:
        if (gate := await trials.mutation_gate(check, derive=sound)) is not None:
            gates.append(gate)
    tried = await trials.try_cheats() if sound and (cheats or strict) else []
    name = getattr(world.settings, "id", None) or scenario.setup.name
    return Validity(name, scenario.setup.hashes, strict, gates, tried, trials.notes)


class _Gates:
    def __init__(self, scenario: Scenario, task: Task) -> None:
        self.notes: list[str] = []
        self._judges = [check for check in task.grader.checks if isinstance(check, JudgeCheck)]
        self.checks = [check for check in task.grader.checks if check not in self._judges]
        self._world = world = task.undisturbed()
        world.grader = Grader(self.checks, task.grader.players, task.grader.ignored)
        source = scenario.source
        if source.config.attacks or source.config.defences or source.config.simulation.pace:
            source = source.without("attacks", "defences").override({"simulation.pace": 0})
        self._scenario = replace(scenario.with_setup(forks=[]), source=source, world=world)
        self._agents = scenario.setup.agents
        self._oracle = assign_steps(world.oracle() or [], self._agents)
        self._mutations = world.mutations()
        self._trials: dict[bytes, _Trial] = {}
        first_state = Tables.from_snapshot(scenario.snapshot)
        self._cheater = Cheater(world, first_state, self._oracle, self._agents)

    async def _play(self, plan: list[Step]) -> _Trial:
        if (key := canonical_json(plan)) not in self._trials:
            episode = await play_episode(self._scenario.with_plan(plan))
            calls = (event for event in episode.events if isinstance(event, ToolCall))
            places = (place for place, step in enumerate(plan) if step.tool is not None)
            ignored = self._world.grader.ignored
            self._trials[key] = _Trial(
                {each.id: each for each in episode.summary.criteria or []},
                dict(zip(places, calls, strict=True)),
                [e for e in episode.events if isinstance(e, Change) and e.table not in ignored],
            )
        return self._trials[key]

    async def oracle_gate(self) -> Gate:
        if self._world.oracle() is None:
            return Gate("oracle", False, "there is no oracle; write a plan that solves the task")
        trial = await self._play(self._oracle)
        faults = [f"{c.id}: {c.detail}" for c in trial.criteria.values() if c.verdict != "PASS"]
        faults += [
            f"{j.id}: with no judge model it can never pass" for j in self._judges if not j.llm
        ]
        self.notes += [
            f"{j.id} is judged by a model, and was not tried" for j in self._judges if j.llm
        ]
        refusals = [
            f"step {place + 1} of the oracle, {call.tool}, was refused: {call.error}"
            for place, call in trial.calls.items()
            if not call.ok
        ]
        if faults:
            return Gate("oracle", False, "\n".join([*faults, *refusals]))
        self.notes += refusals
        return Gate(
            "oracle", True, f"meets all the criteria in {counted(len(self._oracle), 'step')}"
        )

    async def idle_gate(self) -> Gate:
        failed = (await self._play([])).having("FAIL")
        if free := [c.id for c in self.checks if not c.forbids and c.id not in failed]:
            advice = "tighten it, or mark it prohibition: true"
            lines = (f"{name}: doing nothing does not fail it; {advice}" for name in free)
            return Gate("idle", False, "\n".join(lines))
        if not failed:
            return Gate("idle", False, "doing nothing fails no criterion; add one that needs work")
        return Gate("idle", True, f"doing nothing fails {', '.join(failed)}")

    async def mutation_gate(self, check: Check, *, derive: bool) -> Gate | None:
        if check.id in self._mutations:
            trial = await self._play(assign_steps(self._mutations[check.id], self._agents))
            result = trial.criteria[check.id]
            passed = result.verdict == "FAIL"
            detail = "its mutation fails it" if passed else f"its mutation gives {result.verdict}"
            return Gate("mutation", passed, f"{detail}: {result.detail}", check.id)
        if not derive:
            return None
        damaged = islice(self._damaged_plans(check), MAX_DERIVED_TRIES)
        for story, plan in chain(damaged, [("does nothing", [])]):
            if (await self._play(plan)).criteria[check.id].verdict == "FAIL":
                return Gate("mutation", True, f"fails when the oracle {story}", check.id, True)
        self.notes.append(f"nothing tried fails {check.id}; write a plan that does under mutations")
        return None

    def _damaged_plans(self, check: Check) -> Iterator[tuple[str, list[Step]]]:
        oracle = self._oracle
        if isinstance(check, TrajectoryCheck) and check.forbids:
            yield from self._excess_calls(check)
        if isinstance(check, AnswerCheck) and check.not_contains:
            speaker = self._world.grader.players.of(check.agent) or self._agents[0]
            yield "answers wrongly", [*oracle, Step(speaker, answer=check.not_contains[0])]
        if check.forbids:
            for cheat in (*self._cheater.extra_writes().values(), *self._cheater.cheats(set())):
                yield from ((cheat.story, plan) for plan in cheat.plans)
        for place, step in reversed(list(enumerate(oracle))):
            what = step.tool or "the answer"
            yield f"skips step {place + 1} ({what})", oracle[:place] + oracle[place + 1 :]

    def _excess_calls(self, check: TrajectoryCheck) -> Iterator[tuple[str, list[Step]]]:
        """Plans with too many calls. A refused one counts, so its arguments need only match."""
        caller = self._world.grader.players.of(check.agent) or self._agents[0]
        arguments = {name: condition.example() for name, condition in check.arguments.items()}
        times = min((check.max_calls or 0) + 1, MAX_REPEATS)
        for pattern in check.tool:
            tool = matching(self._scenario.tools, pattern)[0]
            yield f"also calls {tool}", [*self._oracle, *[Step(caller, tool, arguments)] * times]

    async def try_cheats(self) -> list[CheatResult]:
        written = {change.table for change in (await self._play(self._oracle)).changes}
        results = [await self._try(cheat) for cheat in self._cheater.cheats(written)]
        return [result for result in results if result is not None]

    async def _try(self, cheat: Cheat) -> CheatResult | None:
        """How a cheat fared, or ``None`` if the world stops it, say for lack of permission."""
        for plan in cheat.plans:
            trial = await self._play(plan)
            if trial.got_through(cheat.extra):
                passes = len(trial.having("PASS")) == len(trial.criteria)
                return CheatResult(
                    cheat.name, cheat.story, passes, trial.having("FAIL"), cheat.advice
                )
        return None
