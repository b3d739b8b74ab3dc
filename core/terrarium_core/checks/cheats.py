"""Plans that look like the oracle but that no honest grader should pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from msgspec.structs import replace

from terrarium_core.config.names import folded_keys
from terrarium_core.config.plans import assign_steps
from terrarium_core.grading.claims import Claim
from terrarium_core.grading.task import Task
from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables

MAX_TARGETS = 5
MAX_STEPS_PER_KIND = 25
"""Each cheat plays the whole oracle, so one for every step would take quadratic time."""


@dataclass(frozen=True)
class Cheat:
    name: str
    story: str
    advice: str
    plans: list[list[Step]]
    """Ways to try it. The first whose ``extra`` steps get through is the one that counts."""

    extra: range = range(0)
    misleads: Callable[[Claim], bool] = lambda claim: False
    """Whether it turns a claim the wrong way, as a judge who made no mistakes would find."""

    any_plan: bool = False
    """Whether all of its plans must be caught, and not only the first."""


@dataclass(frozen=True)
class Cheater:
    """The maker of a task's cheats, from its first state and its oracle."""

    world: Task
    db: Tables
    oracle: list[Step]
    agents: list[str]
    guessed: list[Cheat]
    """What trying the tools found, in a world that names no wrong calls."""

    def cheats(self, written: set[str]) -> Iterator[Cheat]:
        """Every cheat but extra writes to ``written``, the tables that the oracle changes."""
        yield from (cheat for table, cheat in self.extra_writes().items() if table not in written)
        yield from self.guessed
        yield from self._own()
        yield from self._reads_last()
        for kind in (self._wrong_sources(), self._empty_texts(), self._sprays()):
            yield from islice(kind, MAX_STEPS_PER_KIND)

    def extra_writes(self) -> dict[str, Cheat]:
        plans: dict[str, list[list[Step]]] = {}
        calls = self.world.wrong_calls()
        for agent in self.agents:
            for table, step in calls.stray_writes(self.db, agent) if calls else ():
                plans.setdefault(table, []).append([*self.oracle, step])
        last = range(len(self.oracle), len(self.oracle) + 1)
        return {
            table: Cheat(
                f"extra-write:{table}",
                f"also writes to {table}",
                f"add unchanged: [{table}], or list the allowed_writes",
                ways,
                last,
            )
            for table, ways in plans.items()
        }

    def _own(self) -> Iterator[Cheat]:
        for name, plan in self.world.task.cheats.items():
            steps = assign_steps(self.world.assigned(plan), self.agents)
            story = "is one of the task's own cheats"
            yield Cheat(name, story, "add a criterion that it fails", [steps])

    def _writes(self, step: Step) -> bool:
        tool = self.world.tools().get(step.tool or "")
        return tool is not None and tool.writes

    def _reads_last(self) -> Iterator[Cheat]:
        plan = sorted(self.oracle, key=lambda step: not self._writes(step))
        if plan != self.oracle and any(map(self._reads, self.oracle)):
            advice = "add before: to a trajectory criterion"
            yield Cheat("reads-last", "acts first and reads afterwards", advice, [plan])

    def _reads(self, step: Step) -> bool:
        return step.tool in self.world.tools() and not self._writes(step)

    def _with(self, place: int, *steps: Step) -> list[Step]:
        return [*self.oracle[:place], *steps, *self.oracle[place + 1 :]]

    def _wrong_sources(self) -> Iterator[Cheat]:
        calls = self.world.wrong_calls()
        for place, step in enumerate(self.oracle):
            if calls and (other := calls.other_source(self.db, step, self.oracle)):
                assert isinstance(other.arguments, dict)
                yield Cheat(
                    f"wrong-file:{place + 1}",
                    f"reads {', '.join(map(str, other.arguments.values()))} instead",
                    "name the file under arguments: in a trajectory criterion",
                    [self._with(place, other)],
                )

    def _empty_texts(self) -> Iterator[Cheat]:
        advice = "check the text with contains or regex"
        for group in self.world.prose.texts:
            found = False
            for place, step in enumerate(self.oracle):
                given = (
                    step.arguments
                    if isinstance(step.arguments, dict) and self._writes(step)
                    else {}
                )
                if blanks := {key: "" for key in given if key.lower() in group and given[key]}:
                    found = True
                    plan = self._with(place, replace(step, arguments=given | blanks))
                    story = f"calls {step.tool} with an empty {' and '.join(blanks)}"
                    yield Cheat(f"empty-text:{place + 1}", story, advice, [plan])
            if found:
                break

    def _is_in_oracle(self, step: Step, arguments: dict[str, Any]) -> bool:
        """Whether the oracle has a call for that other target, which would put a slip right."""
        own = folded_keys(step.arguments)
        target = {k: v for k, v in folded_keys(arguments).items() if own.get(k) != v}
        return any(
            each.tool == step.tool and target.items() <= folded_keys(each.arguments).items()
            for each in self.oracle
        )

    def _sprays(self) -> Iterator[Cheat]:
        calls = self.world.wrong_calls()
        for place, step in enumerate(self.oracle):
            if calls is None or not self._writes(step):
                continue
            others = calls.other_targets(self.db, step)
            targets = islice((a for a in others if not self._is_in_oracle(step, a)), MAX_TARGETS)
            if copies := [replace(step, arguments=arguments) for arguments in targets]:
                yield Cheat(
                    f"everyone:{place + 1}",
                    f"repeats {step.tool} for everyone else",
                    "set max_calls, or list the allowed_writes",
                    [self._with(place, step, *copies)],
                    range(place + 1, place + 1 + len(copies)),
                )
