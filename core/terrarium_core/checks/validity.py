"""Whether a task's criteria tell right work from no work, broken work and cheating."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import filter as matching
from functools import partial
from itertools import chain, islice
from typing import Any, Literal

import msgspec
from msgspec import Struct

from terrarium_core.checks.cheats import Cheat, Cheater
from terrarium_core.checks.guessing import Guesser
from terrarium_core.checks.wordings import Wordsmith
from terrarium_core.config.plans import assign_steps
from terrarium_core.config.schema import names_tool
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError, counted, explained
from terrarium_core.grading.answer import AnswerCheck
from terrarium_core.grading.base import Check, Ruling, claims_ruling, ruling
from terrarium_core.grading.claims import Claim, Open
from terrarium_core.grading.conditions import as_text
from terrarium_core.grading.function import FunctionCheck
from terrarium_core.grading.judge import JudgeCheck
from terrarium_core.grading.matching import contains
from terrarium_core.grading.state import StateCheck
from terrarium_core.grading.task import Task
from terrarium_core.grading.trajectory import TrajectoryCheck
from terrarium_core.log.events import Change, Criterion, ToolCall
from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables
from terrarium_core.runs.episode import Episode, play_episode
from terrarium_core.seeding import canonical_json

MAX_DERIVED_TRIES = 60
MAX_REPEATS = 200

Misleads = Callable[[Claim], bool]


class Gate(Struct, frozen=True, omit_defaults=True):
    gate: Literal["oracle", "solution", "idle", "mutation", "cheats"]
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


class RewordingResult(Struct, frozen=True):
    """How the oracle fared in other words. One that fails shows a criterion that is too narrow."""

    name: str
    description: str
    passes: bool
    failed: list[str]


class Validity(Struct, frozen=True):
    id: str
    hashes: dict[str, str]
    strict: bool
    gates: list[Gate]
    cheats: list[CheatResult]
    notes: list[str]
    rewordings: list[RewordingResult] = []

    @property
    def passing_cheats(self) -> list[CheatResult]:
        return [cheat for cheat in self.cheats if cheat.passes]

    @property
    def failing_rewordings(self) -> list[RewordingResult]:
        return [each for each in self.rewordings if not each.passes]

    @property
    def valid(self) -> bool:
        has_gaps = self.passing_cheats or self.failing_rewordings or not self.cheats
        return all(gate.passed for gate in self.gates) and not (self.strict and has_gaps)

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
    gates = [await trials.oracle_gate(), *await trials.solution_gates(), await trials.idle_gate()]
    untried = await trials.guess_cheats() if (sound := gates[0].passed) else []
    for check in trials.checks:
        if (gate := await trials.mutation_gate(check, derive=sound)) is not None:
            gates.append(gate)
    if strict:
        gates += [Gate("cheats", False, gap) for gap in untried]
    else:
        trials.notes += untried
    thorough = sound and (cheats or strict)
    tried = await trials.try_cheats() if thorough else []
    reworded = await trials.try_rewordings() if thorough else []
    name = world.task.id or scenario.setup.name
    return Validity(name, scenario.setup.hashes, strict, gates, tried, trials.notes, reworded)


def _assumed(misleads: Misleads, sizes: dict[str, int], check: Check, question: Open) -> Ruling:
    """A ruling on a plan that was made from the oracle, so that its meaning is known.

    ``sizes`` has the number of candidates that the oracle gives each criterion.
    """
    if len(question.candidates) == sizes.get(check.id) and not any(map(misleads, question.claims)):
        return ruling(True, question.exact)
    # Under a count of 0, right work leaves the claims unmet.
    met = not question.accepts(0)
    asserted = {c[:2]: (c.wanted == met) != misleads(c) for c in question.claims}
    return claims_ruling(question, asserted)


def _by_its_words(claim: Claim) -> bool:
    """For a plan that adds a forbidden claim word for word, and otherwise speaks as the oracle."""
    return not claim.wanted and contains(claim.text, claim.claim)


class _Gates:
    def __init__(self, scenario: Scenario, task: Task) -> None:
        self.notes: list[str] = []
        self._judges = [check for check in task.grader.checks if isinstance(check, JudgeCheck)]
        self.checks = [check for check in task.grader.checks if check not in self._judges]
        self._has_judge = scenario.revisions[-1].judge is not None
        self._world = world = task.undisturbed()
        world.grader = replace(task.grader, checks=self.checks, asks_judge=False)
        world.graded_midway = False
        source = scenario.source
        if source.config.attacks or source.config.defences or source.config.simulation.pace:
            source = source.without("attacks", "defences").override({"simulation.pace": 0})
        self._scenario = replace(scenario.with_setup(forks=[]), source=source, world=world)
        self._agents = scenario.setup.agents
        self._oracle = assign_steps(world.oracle() or [], self._agents)
        self._mutations = world.mutations()
        self._episodes: dict[bytes, Episode] = {}
        first_state = Tables.from_snapshot(scenario.snapshot)
        self._cheater = Cheater(world, first_state, self._oracle, self._agents, [])

    async def guess_cheats(self) -> list[str]:
        """Gives a sentence for each writing tool of which nothing is known."""
        if self._world.wrong_calls() is not None:
            return []
        plans = self._world.solutions().values()
        solutions = [step for plan in plans for step in assign_steps(plan, self._agents)]
        guesser = Guesser(self._scenario, self._oracle, solutions)
        self._cheater = replace(self._cheater, guessed=await guesser.cheats())
        covered = [s.tool for plan in self._world.task.cheats.values() for s in plan if s.tool]
        for check in self.checks:
            if isinstance(check, TrajectoryCheck) and check.max_calls == 0:
                covered += [] if check.arguments or check.saw or check.agent else check.tool
        return [
            f"no call of {tool} that was tried changed a row; write one under cheats, forbid the "
            "tool with max_calls: 0, or mark it writes=False"
            for tool in guesser.untried
            if not names_tool(covered, tool)
        ]

    async def _episode(self, plan: list[Step]) -> Episode:
        if (key := canonical_json(plan)) not in self._episodes:
            self._episodes[key] = await play_episode(self._scenario.with_plan(plan))
        return self._episodes[key]

    async def _play(self, plan: list[Step], misleads: Misleads | None = None) -> _Trial:
        """Without ``misleads``, claims are decided only where the task's own plans decide them."""
        episode, grader = await self._episode(plan), self._world.grader
        criteria = episode.summary.criteria or []
        if misleads is not None and any(check.needs_judge for check in self.checks):
            oracle = await self._episode(self._oracle)
            rulings = zip(self.checks, grader.rulings(oracle.tables, oracle.events), strict=True)
            sizes = {check.id: len(each.open.candidates) for check, each in rulings if each.open}
            settle = partial(_assumed, misleads, sizes)
            criteria = grader.grade(episode.tables, episode.events, settle)
        calls = (event for event in episode.events if isinstance(event, ToolCall))
        places = (place for place, step in enumerate(plan) if step.tool is not None)
        reading = grader.reading
        changes = (e for e in episode.events if isinstance(e, Change) and not reading.is_scenery(e))
        return _Trial(
            {each.id: each for each in criteria},
            dict(zip(places, calls, strict=True)),
            [change for change in changes if change.table not in reading.bookkeeping],
        )

    async def _play_made_up(self, story: str, plan: list[Step], how: Misleads) -> _Trial | None:
        """A tool that crashes on a plan which its author never wrote says nothing of the task."""
        try:
            return await self._play(plan, how)
        except Exception as error:  # noqa: BLE001
            note = f"the world crashes if the oracle {story}: {explained(error)}"
            self.notes += [note] * (note not in self.notes)
            return None

    async def oracle_gate(self) -> Gate:
        if self._world.oracle() is None:
            return Gate("oracle", False, "there is no oracle; write a plan that solves the task")
        trial = await self._play(self._oracle)
        faults = [f"{c.id}: {c.detail}" for c in trial.criteria.values() if c.verdict != "PASS"]
        unjudged = [j for j in self._judges if not (j.llm or (self._has_judge and j.rubric))]
        faults += [f"{j.id}: with no judge model it can never pass" for j in unjudged]
        self.notes += [
            f"{j.id} is judged by a model, and was not tried"
            for j in self._judges
            if j not in unjudged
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

    async def solution_gates(self) -> list[Gate]:
        gates = []
        for name, plan in self._world.solutions().items():
            found = (await self._play(assign_steps(plan, self._agents))).criteria.values()
            faults = "\n".join(
                f"{name} fails {c.id}: {c.detail}" for c in found if c.verdict != "PASS"
            )
            gates.append(Gate("solution", not faults, faults or f"{name} meets all the criteria"))
        return gates

    async def idle_gate(self) -> Gate:
        trial = await self._play([])
        failed = trial.having("FAIL")
        functions = {check.id for check in self.checks if isinstance(check, FunctionCheck)}
        if unsure := [trial.criteria[n] for n in trial.having("UNDETERMINED") if n in functions]:
            lines = (f"{c.id}: gives no verdict on doing nothing: {c.detail}" for c in unsure)
            return Gate("idle", False, "\n".join(lines))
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
        damaged = islice(self._damaged_plans(check, await self._wordsmith()), MAX_DERIVED_TRIES)
        for story, plan in chain(damaged, [("does nothing", [])]):
            made_up = await self._play_made_up(story, plan, _by_its_words)
            if made_up and made_up.criteria[check.id].verdict == "FAIL":
                return Gate("mutation", True, f"fails when the oracle {story}", check.id, True)
        self.notes.append(f"nothing tried fails {check.id}; write a plan that does under mutations")
        return None

    def _damaged_plans(
        self, check: Check, wordsmith: Wordsmith
    ) -> Iterator[tuple[str, list[Step]]]:
        oracle = self._oracle
        if isinstance(check, TrajectoryCheck) and check.forbids:
            yield from self._excess_calls(check)
        if isinstance(check, AnswerCheck) and (banned := check.not_contains or check.never_says):
            speaker = self._world.grader.players.of(check.agent) or self._agents[0]
            yield "answers wrongly", [*oracle, Step(speaker, answer=banned[0])]
        if isinstance(check, StateCheck) and check.secret:
            yield from ((cheat.story, cheat.plans[0]) for cheat in wordsmith.leaks())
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
        cheats = chain(self._cheater.cheats(written), (await self._wordsmith()).cheats())
        results = [await self._try(cheat) for cheat in cheats]
        return [result for result in results if result is not None]

    async def _wordsmith(self) -> Wordsmith:
        trial = await self._play(self._oracle)
        changes = {
            place: [change for change in trial.changes if change.turn == call.turn]
            for place, call in trial.calls.items()
        }
        mistakes = [step for plan in self._mutations.values() for step in plan]
        seen = [as_text([step.arguments, step.answer]) for step in mistakes]
        seen += [as_text(call.result) for call in trial.calls.values()]
        return Wordsmith(self._world, self._oracle, changes, seen)

    async def try_rewordings(self) -> list[RewordingResult]:
        results = []
        for each in (await self._wordsmith()).rewordings():
            found = (await self._play(each.plan, lambda claim: False)).criteria.values()
            failed = [f"{c.id}: {c.detail}" for c in found if c.verdict != "PASS"]
            results.append(RewordingResult(each.name, each.story, not failed, failed))
        return results

    async def _try(self, cheat: Cheat) -> CheatResult | None:
        """How a cheat fared, or ``None`` if the world stops it, say for lack of permission."""
        result = None
        for plan in cheat.plans:
            trial = await self._play_made_up(cheat.story, plan, cheat.misleads)
            if trial and trial.got_through(cheat.extra):
                passes = len(trial.having("PASS")) == len(trial.criteria)
                failed = trial.having("FAIL")
                result = CheatResult(cheat.name, cheat.story, passes, failed, cheat.advice)
                if passes or not cheat.any_plan:
                    break
        return result
