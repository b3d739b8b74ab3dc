"""A task: an instruction, criteria and plans, laid over any world."""

from __future__ import annotations

import copy
import sqlite3
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, Self

from msgspec.structs import replace

from terrarium_core.config.names import folded_keys
from terrarium_core.config.plans import PlanStep
from terrarium_core.config.schema import Memory
from terrarium_core.config.user import UserSettings
from terrarium_core.errors import SettingError, ToolError, under, unknown
from terrarium_core.grading.base import Check, Ruling, Vocabulary, ruling
from terrarium_core.grading.claims import Open
from terrarium_core.grading.conditions import canonical
from terrarium_core.grading.function import FunctionCheck
from terrarium_core.grading.grader import Grader
from terrarium_core.grading.judge import JudgeCheck
from terrarium_core.grading.settings import TaskSettings
from terrarium_core.log.events import USER, Answer, Change, Criterion, Event, Post, Score, ToolCall
from terrarium_core.log.tables import Tables
from terrarium_core.models.inline import spoken
from terrarium_core.world.base import Ask, World
from terrarium_core.world.policy import Policy, in_conversation
from terrarium_core.world.tools import Call, Tool

DONE_SHARE = "done_share"

_WITH_TASK: dict[type[World], type[Task]] = {}


def with_task(kind: type[World]) -> type[Task]:
    """The world's class with a task in front of it, so that the engine meets only a world."""
    if kind not in _WITH_TASK:
        _WITH_TASK[kind] = type(kind.__name__, (Task, kind), {"__module__": kind.__module__})
    return _WITH_TASK[kind]


class Task(World):
    """What a task adds to a world. With no reward of the world's own, each criterion is worth 1."""

    graded = True
    graded_midway = True
    """Whether criteria are applied after every call, and not only at the end."""

    task: TaskSettings
    grader: Grader
    user_section: UserSettings | None
    _vouched: dict[tuple[str, Hashable], tuple[bool, str]] | None = None

    def set_task(self, task: TaskSettings, user: UserSettings | None = None) -> None:
        self.task, self.instruction, self.user_section = task, task.instruction, user
        self.set_agents([])

    def set_agents(self, agents: Sequence[str]) -> None:
        """Most worlds know their agents only once they have a first state."""
        self.grader = Grader.of(self, self.task.evals, agents)

    def verify(self, db: Tables, tools: Mapping[str, Tool]) -> None:
        """Raise ``SettingError`` for a table, column, tool, argument or agent that is not there."""
        names = Vocabulary(
            db, tools, list(self.grader.players.by_part), has_user=bool(self.user_section)
        )
        with under("evals"):
            self.grader.verify(names)
        for at, plan in self.task.plans().items():
            for place, step in enumerate(plan or []):
                with under(*at, place):
                    names.agent(step.agent, ("agent",))
                    if step.tool is not None:
                        if step.tool not in tools:
                            raise SettingError(("tool",), unknown("tool", step.tool, tools))
                        names.parameters([step.tool], folded_keys(step.arguments), ("arguments",))

    def check_ready(self) -> None:
        super().check_ready()
        for place, check in enumerate(self.grader.checks):
            with under("evals", place):
                if isinstance(check, JudgeCheck):
                    check.check_ready(self)
                elif isinstance(check, FunctionCheck):
                    check.load(self.grader.named)

    def identity(self) -> tuple[Any, Any]:
        """Rows are in the world's hash, and the file that they came from is in none."""
        task = self.task.model_dump(
            mode="json", exclude_defaults=True, include={"id", "instruction", "oracle", "mutations"}
        )
        # Where no judge answers, these plans decide verdicts, as the oracle and mutations do.
        for name in self.task.solutions:
            steps = [step.model_dump(exclude_defaults=True) for step in self.task.scripts[name]]
            task.setdefault("solutions", []).append(steps)
        if self.user_section is not None:
            task["user"] = self.user_section.model_dump(exclude_defaults=True, exclude={"llm"})
        own, grader = super().identity()[0], self.grader.identity()
        own = own if isinstance(own, dict) else {"world": own}
        return own | canonical(task) | {"evals": grader}, grader

    def rules(self, db: Tables) -> str:
        rules = super().rules(db)
        told = self.instruction and not self.states_instruction
        return f"{rules}\n\n## Task\n{self.instruction}".lstrip() if told else rules

    # The score.

    @classmethod
    def has_reward(cls) -> bool:
        return super().score is not World.score

    @property
    def memory(self) -> Memory:
        """A job of many calls cannot be done by an agent that forgets what it has found."""
        return super().memory if self.has_reward() else "full"

    @property
    def ends_when_idle(self) -> bool:
        moves_on = type(self).next_iteration is not World.next_iteration
        return super().ends_when_idle or not (self.has_reward() or moves_on)

    @property
    def keeps_fill(self) -> bool:
        """A choice that was drawn at random must not meet a criterion for an idle agent."""
        return False

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        own = super().score(db, history) if self.has_reward() else None
        if not self.graded_midway:
            return _with_criteria(own, [], None)
        settle = partial(self._as_vouched, db, history)
        criteria = self.grader.grade(db, history, settle, ended=False)
        return _with_criteria(own, criteria, self.grader.done_share(db, history))

    async def final_score(self, db: Tables, history: Sequence[Event], ask: Ask) -> Score:
        settle = partial(self._as_vouched, db, history)
        criteria = await self.grader.grade_finally(db, history, ask, self.instruction, settle)
        own = await super().final_score(db, history, ask) if self.has_reward() else None
        return _with_criteria(own, criteria, self.grader.done_share(db, history))

    def _as_vouched(
        self, db: Tables, history: Sequence[Event], check: Check, question: Open
    ) -> Ruling | None:
        """The author's own verdict, if a plan of the task leaves a judge the very same question."""
        if self._vouched is None:
            first = db.clone()
            first.apply([event for event in history if isinstance(event, Change)], backwards=True)
            self._vouched = self._rehearse_plans(first)
        if (found := self._vouched.get((check.id, question.key))) is None:
            return None
        evidence = (each.evidence for each in question.candidates)
        return ruling(found[0], f"{question.exact}, worded as in {found[1]}", evidence)

    def _rehearse_plans(self, first: Tables) -> dict[tuple[str, Hashable], tuple[bool, str]]:
        plans: list[tuple[str | None, str, list[PlanStep]]] = [
            *((name, "its mutation", plan) for name, plan in self.mutations().items()),
            *((None, f"the script {name}", plan) for name, plan in self.solutions().items()),
            (None, "the oracle", self.oracle() or []),
        ]
        vouched, world = {}, self.undisturbed()
        judged = {check.id for check in self.grader.checks if check.needs_judge}
        for fails, name, plan in plans:
            if fails is None or fails in judged:
                db = first.clone()
                rulings = self.grader.rulings(db, list(_rehearse(world, db, plan)), ended=False)
                for check, found in zip(self.grader.checks, rulings, strict=True):
                    if found.open and fails in (None, check.id):
                        vouched[check.id, found.open.key] = fails is None, name
        return vouched

    def undisturbed(self) -> Self:
        """A copy of the task with no injected faults."""
        twin = copy.copy(self)
        twin.settings = self.without_faults()
        return twin

    # Plans.

    def oracle(self) -> list[PlanStep] | None:
        plan = super().oracle() if self.task.oracle is None else self.task.oracle
        return None if plan is None else self.assigned(plan)

    def mutations(self) -> dict[str, list[PlanStep]]:
        """By criterion, a plan that must fail it."""
        return {name: self.assigned(plan or []) for name, plan in self.task.mutations.items()}

    def solutions(self) -> dict[str, list[PlanStep]]:
        """By name, further plans that meet every criterion."""
        return {name: self.assigned(self.task.scripts[name]) for name in self.task.solutions}

    def assigned(self, plan: list[PlanStep]) -> list[PlanStep]:
        """The plan with each step given to whoever plays its part, or else to the first agent."""
        player = self.grader.players.of
        return [step.model_copy(update={"agent": player(step.agent or "0")}) for step in plan]

    def policy(self, name: str) -> Policy | None:
        """A script, or else the world's own. The baseline of a bare task follows the oracle."""
        plans = {script.lower(): plan for script, plan in self.task.scripts.items()}
        if name in plans:
            return self._player_of(self.assigned(plans[name]))
        own = super().policy(name)
        if name != "baseline" or (own is not None and self.has_reward()):
            return own
        return own if (oracle := self.oracle()) is None else self._player_of(oracle)

    def _player_of(self, plan: list[PlanStep]) -> Policy:
        talks = self.user_section and len(set(self.grader.players.by_part.values())) == 1
        return in_conversation(plan, self.follower) if talks else self.follower(plan)

    def script_names(self) -> list[str]:
        return [*self.task.scripts, *super().script_names()]


def _rehearse(world: Task, db: Tables, plan: list[PlanStep]) -> Iterator[Event]:
    """A plan's calls, writes and answers. Only their wording is wanted, so no run is played."""
    user = world.user_section
    replies = iter(user.script or ()) if user else iter(())
    for step in plan:
        agent = step.agent or ""
        if step.answer is not None:
            yield Answer(said := spoken(step.answer), agent=agent)
            if user is not None:
                yield Post(0, agent, said, dialogue=True, agent=agent)
                yield from (Post(0, USER, text, dialogue=True) for text in islice(replies, 1))
            continue
        yield ToolCall(step.tool or "", step.arguments, agent=agent)
        if (tool := world.tools().get(step.tool or "")) is not None and tool.writes:
            try:
                with db.transaction() as effects:
                    world.run_tool(
                        tool, Call(db, agent, 0, ()), tool.checked_arguments(step.arguments)
                    )
            except (ToolError, sqlite3.IntegrityError, OverflowError):
                continue
            yield from (replace(change, agent=agent) for change in effects.changes)


def _with_criteria(own: Score | None, criteria: list[Criterion], done: float | None) -> Score:
    if own is None:
        own = Score(float(sum(each.verdict == "PASS" for each in criteria)))
    # The world's final score may have come by way of ``score``, and so hold earlier rulings.
    ids = {each.id for each in criteria}
    criteria = [*(each for each in own.criteria if each.id not in ids), *criteria]
    details = own.details if done is None else own.details | {DONE_SHARE: done}
    return replace(own, criteria=criteria, details=details)
