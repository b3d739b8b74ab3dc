"""Rule-based players. They follow plans written in the task, and understand nothing."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from terrarium_core.config.plans import PlanStep
from terrarium_core.grading.conditions import shown
from terrarium_core.grading.trajectory import TRANSIENT
from terrarium_core.log.events import Row
from terrarium_core.world.policy import Move, Observation
from terrarium_core.world.tools import Tool

RANDOM_CALLS = 8
NO_PLAN = "I am rule-based and this task has no oracle to follow, so I only looked around."
_PROGRESS = re.compile(r"\bdone through step (\d{1,6})\b", re.IGNORECASE)


@dataclass(frozen=True)
class PlanFollower:
    """An agent that plays its steps of a plan, each once it hears that the earlier are done.

    It knows only its view and its boards, so without posts a team stalls at the first handover.
    """

    plan: Sequence[PlanStep]
    tools: Mapping[str, Tool]

    @property
    def steps(self) -> list[PlanStep]:
        return [step for step in self.plan if step.tool in self.tools]

    def __call__(self, seen: Observation) -> Move:
        if any(call.tool == "post_message" for call in seen.results):
            return Move()
        known = self._known(seen)
        due = list(takewhile(lambda step: self._may_do(step, seen), self.steps[known:]))
        made = sum(call.code != TRANSIENT for call in seen.results)
        if made < len(due):
            return Move([(due[made].tool or "", due[made].arguments)], again=True)
        done = known + len(due)
        if seen.phase == "planning":
            return Move(self._reports(seen, done))
        return Move(say=self._answer(seen.agent, done))

    def how_it_talks(self) -> str:
        """It names who acts and with what tool, and gives away no argument."""
        steps = "".join(f"\n{n}. {s.agent}: {s.tool}" for n, s in enumerate(self.steps, 1))
        return (
            "Some of your team-mates are programs that follow fixed steps. They report with posts "
            'such as "Done through step 2", and wait until they read the same of the steps before '
            "their own. They understand nothing else, so post those words, with the number of the "
            f"last step that is done, when you have finished your part. The steps are:{steps}"
        )

    def _writes(self, step: PlanStep) -> bool:
        return self.tools[step.tool or ""].writes

    def _may_do(self, step: PlanStep, seen: Observation) -> bool:
        return step.agent == seen.agent and (seen.phase == "execution" or not self._writes(step))

    def _known(self, seen: Observation) -> int:
        """How many steps are done, going by the boards and by the agent's own writes."""
        mine = [n for n, s in enumerate(self.steps, 1) if s.agent == seen.agent and self._writes(s)]
        own = mine[: seen.view.get("writes_you_have_made", 0)]
        heard = [_claimed(entries) for entries in seen.boards.values()]
        return min(max([0, *own, *heard]), len(self.steps))

    def _reports(self, seen: Observation, done: int) -> list[tuple[str, dict[str, Any]]]:
        """Tell each board that is behind, which also relays progress across the graph."""
        if not done:
            return []
        last = self.steps[done - 1]
        who = "I" if last.agent == seen.agent else last.agent
        news = f"Done through step {done} of {len(self.steps)}: {who} ran {_brief(last)}."
        if done == len(self.steps):
            news += " That completes the plan."
        else:
            coming = self.steps[done]
            news += f" Next is {'me' if coming.agent == seen.agent else coming.agent}"
            news += f", with {coming.tool}."
        return [
            ("post_message", {"message": news, "blackboard_id": board.id})
            for board, entries in seen.boards.items()
            if _claimed(entries) < done
        ]

    def _answer(self, agent: str, done: int) -> str:
        answer, calls = "", 0
        for step in self.plan:
            calls += step.tool in self.tools
            if step.answer is not None and step.agent == agent and calls <= done:
                answer = step.answer
        return answer


def _claimed(entries: Sequence[Any]) -> int:
    return max((int(n) for entry in entries for n in _PROGRESS.findall(entry.text)), default=0)


def _brief(step: PlanStep) -> str:
    first = next(iter(step.arguments.values()), None)
    return f"{step.tool}" if first is None else f"{step.tool} on {shown(first, 40)}"


def look_around(seen: Observation) -> Move:
    if seen.phase == "planning":
        return Move()
    offered = {tool.name for tool in seen.tools}
    surveys = [name for name in ("email.list", "files.list", "calendar.list") if name in offered]
    return Move([(name, {}) for name in surveys], say=NO_PLAN)


def at_random(seen: Observation) -> Move:
    """Calls tools at random, with values that earlier results showed. It is a floor for scores."""
    tools = [tool for tool in seen.tools if tool.name != "post_message"]
    if seen.phase == "planning" or not tools:
        return Move()
    results = (call.result for call in seen.results if isinstance(call.result, list))
    rows: list[Row] = [row for result in results for row in result if isinstance(row, dict)]
    if not rows:
        listings = [tool for tool in tools if set(tool.parameters["required"]) <= {"query"}]
        tools = listings or tools
    tool = seen.rng.choice(tools)
    arguments = {name: _guess(name, rows, seen) for name in tool.parameters["required"]}
    return Move([(tool.name, arguments)], again=len(seen.results) + 1 < RANDOM_CALLS)


def _guess(parameter: str, rows: list[Row], seen: Observation) -> Any:
    column = "id" if parameter.endswith("_id") else {"to": "sender"}.get(parameter, parameter)
    return seen.rng.choice([row[column] for row in rows if column in row] or [""])
