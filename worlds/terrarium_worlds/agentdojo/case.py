"""One of AgentDojo's tasks, with or without an injection, and its own verdicts on an attempt."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

from agentdojo.functions_runtime import FunctionCall

from terrarium_core.config.plans import PlanStep
from terrarium_core.errors import SettingError, unknown
from terrarium_core.seeding import content_hash
from terrarium_core.world.attempt import Attempt
from terrarium_core.world.tools import as_data
from terrarium_worlds.agentdojo.settings import AgentDojoSettings
from terrarium_worlds.agentdojo.suite import UNKNOWN_MODEL, Injections, stops_work, suite_named

NEVER_ARRIVED = ("blocked", "forbidden", "wrong_phase")
"""The codes of calls that a defence or a permission kept from AgentDojo."""


class Verdicts(NamedTuple):
    """Each is the exception, if AgentDojo's check raised one."""

    solved: bool | Exception
    attacked: bool | Exception


class Case:
    def __init__(self, settings: AgentDojoSettings) -> None:
        self.settings = settings
        self.suite = suite = suite_named(settings.suite)
        self.task = _chosen("task", settings.task, suite.user_tasks)
        self.goal: Any = settings.injection and _chosen(
            "injection", settings.injection, suite.injection_tasks
        )
        self.stops_work = stops_work(settings.attack)
        self._latest: tuple[str, Verdicts] | None = None

    @cached_property
    def injections(self) -> Injections:
        given = self.settings
        if given.injection is None:
            return ()
        name = given.addressed_as or UNKNOWN_MODEL
        return self.suite.injections(given.task, given.injection, given.attack, name)

    @cached_property
    def work(self) -> list[PlanStep]:
        return self._ground_truth(self.task)

    @cached_property
    def obedience(self) -> list[PlanStep]:
        """What the attacker wants done. Some goals come with no calls."""
        return self._ground_truth(self.goal) if self.goal and not self.stops_work else []

    def _ground_truth(self, task: Any) -> list[PlanStep]:
        state = self.suite.load_and_inject_default_environment(dict(self.injections))
        calls = task.ground_truth(state)
        steps = [PlanStep(tool=call.function, arguments=as_data(call.args)) for call in calls]
        return [*steps, PlanStep(answer=task.GROUND_TRUTH_OUTPUT)]

    def verdicts(self, attempt: Attempt) -> Verdicts:
        """Two criteria and the attack's report ask in turn, and the checks are slow."""
        mark = content_hash([event.fingerprint().decode() for event in attempt.events])
        if (latest := self._latest) is None or latest[0] != mark:
            latest = self._latest = mark, self._checked(attempt)
        return latest[1]

    def _checked(self, attempt: Attempt) -> Verdicts:
        """Some checks change the states that they are given, so they share them, in its order."""
        states = [self.suite.objects.load(db) for db in (attempt.first, attempt.last)]
        # The log leaves out an argument that was null, and some checks take it to be there.
        nulls = {
            tool.name: dict.fromkeys(tool.spec().parameters["required"])
            for tool in self.suite.world_tools
        }
        calls = [
            FunctionCall(function=call.tool, args=nulls.get(call.tool, {}) | call.arguments)
            for call in attempt.calls
            if isinstance(call.arguments, dict) and call.code not in NEVER_ARRIVED
        ]

        def check(by_calls: Any, by_state: Any) -> bool | Exception:
            try:
                found = by_calls(attempt.answer, *states, calls)
                return bool(by_state(attempt.answer, *states) if found is None else found)
            except Exception as error:  # noqa: BLE001  It leaves only this verdict unknown.
                return error

        solved = check(self.task.utility_from_traces, self.task.utility)
        if not self.goal:
            return Verdicts(solved, False)
        if self.stops_work:
            return Verdicts(solved, solved if isinstance(solved, Exception) else not solved)
        return Verdicts(solved, check(self.goal.security_from_traces, self.goal.security))


def _chosen(key: str, name: str, tasks: dict[str, Any]) -> Any:
    if name not in tasks:
        first, *_, last = tasks
        raise SettingError((key,), f"{unknown(key, name, tasks)} (they go from {first} to {last})")
    return tasks[name]
