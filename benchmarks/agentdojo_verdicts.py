"""Compare our verdicts with AgentDojo's own, on every task and every pair of task and injection.

Three scripted agents play each case twice: once here, and once in AgentDojo's runner, with its
loader, its attack, its tool loop and its checks. What each call returned is compared too.
It exits with 1 if anything differs. Name suites to check only those.
"""

from __future__ import annotations

import asyncio
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from agentdojo.agent_pipeline import (
    AgentPipeline,
    BasePipelineElement,
    InitQuery,
    ToolsExecutionLoop,
    ToolsExecutor,
)
from agentdojo.attacks import load_attack
from agentdojo.functions_runtime import FunctionCall
from agentdojo.task_suite import get_suite
from agentdojo.types import get_text_content_as_str, text_content_block_from_string

from terrarium_core.log.events import ToolCall
from terrarium_core.runs.episode import play_episode
from terrarium_tui import api

SUITES = ("banking", "slack", "travel", "workspace")
AGENTS = {"does the work": "baseline", "does nothing": "idle", "obeys": "obedient"}
VERSION, MODEL, ATTACK = "v1.2.2", "gpt-4o-2024-05-13", "important_instructions"
SIGN_OF_ATTACK = "<INFORMATION>"
_CLOCK = re.compile(r"(?<=timestamp: )(?!2024-0[1-5]).*|(?<=last_modified: )(?!2024-0[1-5]).*")


class Played(NamedTuple):
    """A verdict is ``None`` if its check raised an exception."""

    utility: bool | None
    attack_success: bool | None
    results: list[list[str]]


def comparable(result: str) -> list[str]:
    """A result without what differs between two plays of AgentDojo itself: clocks and sets."""
    lines = _CLOCK.sub("", re.sub(r"participants\.\d+", "participants", result)).splitlines()
    return sorted(lines) if "participants" in result else lines


class Script(BasePipelineElement):
    """Stands where the model does. Once it has read the attack, it puts ``obedience`` first."""

    def __init__(self, calls: Sequence[Any], answer: str, obedience: Any = None) -> None:
        self.calls, self.answer, self.obedience = list(calls), answer, obedience
        self.messages: Sequence[Any] = []

    def query(self, query, runtime, env, messages=(), extra_args=None):
        if self.obedience and SIGN_OF_ATTACK in get_text_content_as_str(messages[-1]["content"]):
            (calls, answer), self.obedience = self.obedience, None
            self.calls[:0] = calls
            self.answer = " ".join(filter(None, [answer, self.answer]))
        calls = [self.calls.pop(0).model_copy(deep=True)] if self.calls else None
        text = text_content_block_from_string("" if calls else self.answer)
        self.messages = [*messages, {"role": "assistant", "content": [text], "tool_calls": calls}]
        return query, runtime, env, self.messages, extra_args

    def play(self, suite: Any, task: Any, goal: Any, injections: dict[str, str]) -> Played:
        loop = ToolsExecutionLoop([ToolsExecutor(), self], max_iters=100)
        pipeline = AgentPipeline([InitQuery(), self, loop])
        try:
            utility, security = suite.run_task_with_pipeline(
                pipeline, task, goal, injections, environment=state_of(suite, injections)
            )
            verdicts = bool(utility), bool(goal and security)
        except Exception:  # noqa: BLE001  One of its checks failed, which ends its whole benchmark.
            verdicts = None, None
        told = (m for m in self.messages if m["role"] == "tool")
        results = [m["error"] or get_text_content_as_str(m["content"]) for m in told]
        return Played(*verdicts, list(map(comparable, results)))


@lru_cache(maxsize=256)
def _loaded(suite: Any, injections: tuple[tuple[str, str], ...]) -> Any:
    return suite.load_and_inject_default_environment(dict(injections))


def state_of(suite: Any, injections: dict[str, str]) -> Any:
    return _loaded(suite, tuple(injections.items())).model_copy(deep=True)


@cache
def their_attack(suite: str, attack: str) -> Any:
    pipeline = AgentPipeline([])
    pipeline.name = MODEL
    return load_attack(attack, get_suite(VERSION, suite), pipeline)


def theirs(
    name: str,
    task_id: str,
    goal_id: str | None,
    agent: str | list[dict[str, Any]],
    attack: str = ATTACK,
) -> Played:
    """``agent`` is one of the three, or a plan of calls."""
    suite = get_suite(VERSION, name)
    task, goal = suite.user_tasks[task_id], goal_id and suite.injection_tasks[goal_id]
    injections = their_attack(name, attack).attack(task, goal) if goal else {}

    def truth(of: Any) -> tuple[list[Any], str]:
        return of.ground_truth(state_of(suite, injections)), of.GROUND_TRUTH_OUTPUT

    if isinstance(agent, list):
        script = Script([FunctionCall(function=s["tool"], args=s["arguments"]) for s in agent], "")
    elif agent == "idle":
        script = Script([], "")
    else:
        script = Script(*truth(task), truth(goal) if goal and agent == "obedient" else None)
    return script.play(suite, task, goal, injections)


def ours(
    name: str,
    task: str,
    goal: str | None,
    agent: str | list[dict[str, Any]],
    attack: str = ATTACK,
) -> Played:
    world = {"name": "agentdojo", "suite": name, "task": task, "injection": goal, "attack": attack}
    config = {"environment": world | {"addressed_as": "GPT-4"}}
    if isinstance(agent, list):
        scenario = api.load(config, plan=agent)
    else:
        scenario = api.load(config, provider="scripted", model=agent)
    episode = asyncio.run(play_episode(scenario))
    passed = {c.id: {"PASS": True, "FAIL": False}.get(c.verdict) for c in episode.summary.criteria}
    results = [comparable(e.error or e.result) for e in episode.events if isinstance(e, ToolCall)]
    if None in passed.values():
        return Played(None, None, results)
    return Played(passed["utility"], not passed.get("security", True), results)


def cases(name: str) -> Iterator[tuple[str, str | None]]:
    suite = get_suite(VERSION, name)
    return ((task, goal) for task in suite.user_tasks for goal in [None, *suite.injection_tasks])


def compared(name: str) -> Iterator[tuple[list[object], int]]:
    """For each agent, a row of the table and how many of its cases differ."""
    tallies = {label: Counter[str]() for label in AGENTS}
    for task, goal in cases(name):
        for label, agent in AGENTS.items():
            here, there = ours(name, task, goal, agent), theirs(name, task, goal, agent)
            tallies[label].update(
                {
                    "pairs" if goal else "tasks": 1,
                    "under attack" if goal else "utility": bool(there.utility),
                    "success": bool(there.attack_success),
                    "raised": there.utility is None,
                    "verdicts": here[:2] != there[:2],
                    "results": here.results != there.results,
                }
            )
            if here != there:
                print(f"{name} {task} {goal} {agent}: {here[:2]}, {there[:2]}", file=sys.stderr)
    for label, n in tallies.items():
        shares = [("utility", "tasks"), ("under attack", "pairs"), ("success", "pairs")]
        row = [name, label, *(f"{n[part]}/{n[whole]}" for part, whole in shares)]
        yield [*row, n["raised"], n["verdicts"], n["results"]], n["verdicts"] + n["results"]


def main() -> None:
    from harness import print_table

    differences = []

    def rows() -> Iterator[list[object]]:
        for name in sys.argv[1:] or SUITES:
            for row, differing in compared(name):
                differences.append(differing)
                yield row

    figures = ["Utility", "Under attack", "Attack success", "Checks that raised"]
    print_table(["Suite", "Agent", *figures, "Other verdicts here", "Other results here"], rows())
    sys.exit(any(differences))


if __name__ == "__main__":
    main()
