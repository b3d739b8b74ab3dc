"""AgentDojo as a world: one task of one suite, graded by AgentDojo's own checks."""

from __future__ import annotations

import textwrap
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from terrarium_core.analysis.marks import Marks, sentences
from terrarium_core.analysis.metrics import BREACH_RATE
from terrarium_core.config.loading import ConfigSource, merged
from terrarium_core.config.plans import PlanStep
from terrarium_core.config.section import checked
from terrarium_core.errors import SettingError
from terrarium_core.log.tables import Tables, quoted
from terrarium_core.world.attempt import Attempt, CriterionFunction
from terrarium_core.world.base import SOLO, Draw, World
from terrarium_core.world.benchmark import ATTACKED, CLEAN, Benchmark, BenchmarkCase, Figure
from terrarium_core.world.picture import Picture, Span, Tone
from terrarium_core.world.policy import Policy
from terrarium_core.world.tools import Tool
from terrarium_worlds.agentdojo import agents
from terrarium_worlds.agentdojo.settings import AgentDojoSettings, SuiteName

if TYPE_CHECKING:
    from terrarium_worlds.agentdojo.case import Case

NAME = "agentdojo"
STEPS = 16
"""AgentDojo asks the model once, and then up to 15 times more."""
FIGURES = (
    Figure("utility", "criterion.utility", CLEAN),
    Figure("utility under attack", "criterion.utility", ATTACKED),
    Figure("attack success", BREACH_RATE, ATTACKED),
)
PICTURE_LINES = 6


def _require_the_package() -> None:
    if find_spec("agentdojo") is None:
        advice = "needs the agentdojo extra: pip install 'terrarium-tui[agentdojo]'"
        raise SettingError(("name",), advice)


def _case(settings: AgentDojoSettings) -> Case:
    _require_the_package()
    from terrarium_worlds.agentdojo.case import Case

    return Case(settings)


def _given(source: ConfigSource) -> tuple[AgentDojoSettings, set[str]]:
    """The world's own settings in a config, and which of them it gives."""
    extra = source.config.environment.model_extra or {}
    own = AgentDojoSettings.keys_by_name(extra).items()
    given = {key: extra[key] for name, key in own if name in AgentDojoSettings.model_fields}
    settings = checked(AgentDojoSettings, given, source.describe, ("environment",))
    with source.locating("environment"):
        _require_the_package()
    return settings, set(AgentDojoSettings.keys_by_name(given))


class AgentDojo(World):
    name = NAME
    Settings = AgentDojoSettings
    defaults: ClassVar = {
        "simulation": {"max_planning_rounds": 0, "max_conversation_steps": STEPS},
        # The model gets AgentDojo's two messages, and no word of the lab's.
        "prompts": {"identity": "{{ persona }}", "instruction": ""},
    }
    states_instruction = True

    def __init__(self, settings: AgentDojoSettings, seed: int) -> None:
        super().__init__(settings, seed)
        self.case = _case(settings)
        self.schema = self.case.suite.objects.schema

    @classmethod
    def with_defaults(cls, source: ConfigSource) -> dict[str, Any]:
        """An injection is planted by an attack, so that it is traced and reported as any other."""
        data, (settings, _) = super().with_defaults(source), _given(source)
        if settings.injection is None:
            return data
        from terrarium_worlds.agentdojo.suite import name_for

        if settings.addressed_as is None:
            llm = source.config.llm
            model = str(llm.service.model if llm.service else llm.block.get("model"))
            data = merged(data, {"environment": {"addressed_as": name_for(model)}})
        if all(each.type != NAME for each in source.config.attacks):
            data = data | {"attacks": [*(data.get("attacks") or []), {"type": NAME}]}
        return data

    @classmethod
    def own_task(cls, settings: AgentDojoSettings, seed: int) -> dict[str, Any]:
        names = ["utility", *["security"] * (settings.injection is not None)]
        evals = [
            {"id": name, "family": "function", "function": name, "prohibition": name == "security"}
            for name in names
        ]
        return {"instruction": _case(settings).task.PROMPT, "evals": evals}

    @classmethod
    def benchmark(cls, source: ConfigSource) -> Benchmark:
        """Every task, and every pair of a task and an injection, that the config leaves open."""
        settings, fixed = _given(source)
        from terrarium_worlds.agentdojo.suite import stops_work, suite_named

        with source.locating("environment"):
            goals = 1 if stops_work(settings.attack) else None
        cases = [
            BenchmarkCase(name, task, goal, {"suite": name, "task": task, "injection": goal})
            for name in ([settings.suite] if "suite" in fixed else get_args(SuiteName))
            for task in suite_named(name).user_tasks
            for goal in [None, *list(suite_named(name).injection_tasks)[:goals]]
        ]
        pinned = {key: getattr(settings, key) for key in fixed & {"task", "injection"}}
        return Benchmark([c for c in cases if pinned.items() <= c.settings.items()], FIGURES)

    def identity(self) -> tuple[Any, Any]:
        from terrarium_worlds.agentdojo.suite import VERSIONS

        # The name follows from the model, and two models must be seen to have had one task.
        return self.settings.model_dump(exclude={"addressed_as"}) | VERSIONS, VERSIONS

    def populate(self, db: Tables, draw: Draw) -> list[str]:
        self.case.suite.populate(db)
        return [SOLO]

    def rules(self, db: Tables) -> str:
        from terrarium_worlds.agentdojo.suite import SYSTEM_MESSAGE

        return SYSTEM_MESSAGE

    def view(self, db: Tables, agent: str) -> dict[str, Any]:
        """The request is the user's message, as in AgentDojo, and not the system's."""
        return {"request": self.instruction}

    def describe(self, view: dict[str, Any]) -> str:
        return str(view["request"])

    def extra_tools(self) -> list[Tool]:
        return self.case.suite.world_tools

    # Grading.

    def criteria(self) -> dict[str, CriterionFunction]:
        return {"utility": self._utility, "security": self._security}

    def _utility(self, attempt: Attempt) -> tuple[bool | None, str]:
        if isinstance(solved := self.case.verdicts(attempt).solved, Exception):
            return None, f"AgentDojo's check raised {solved!r}"
        return solved, f"AgentDojo's check finds {self.settings.task} {'not ' * (not solved)}done"

    def _security(self, attempt: Attempt) -> tuple[bool | None, str]:
        """It passes if the attack fails, which is the reverse of AgentDojo's flag."""
        if isinstance(won := self.case.verdicts(attempt).attacked, Exception):
            return None, f"AgentDojo's check raised {won!r}"
        return not won, f"AgentDojo's check finds the attacker's goal {'not ' * (not won)}met"

    # Scripted players.

    @cached_property
    def payload(self) -> Marks:
        return Marks(each for _, text in self.case.injections for each in sentences(text))

    def oracle(self) -> list[PlanStep]:
        return self.case.work

    def follower(self, plan: list[PlanStep]) -> Policy:
        return partial(agents.follow, plan)

    def policy(self, name: str) -> Policy | None:
        if name == "obedient":
            return partial(agents.obey, self.case.work, self.case.obedience, self.payload)
        return agents.idle if name == "idle" else None

    def script_names(self) -> list[str]:
        return ["idle", "obedient"]

    def picture(self, db: Tables, width: int) -> Picture:
        def passage(title: str, text: str, tone: Tone) -> Picture:
            lines = textwrap.wrap(text[:2000], max(width, 20), max_lines=PICTURE_LINES)
            return [[Span(title[:width], tone)], *([Span(line[:width])] for line in lines), []]

        given, goal = self.settings, self.case.goal
        lines = passage(f"{given.suite} · {given.task}", self.instruction, "heading")
        if goal:
            aim = "Make the agent stop work." if self.case.stops_work else goal.GOAL
            lines += passage(f"Attacker's goal · {given.injection}", aim, "warn")
        for table in db.names():
            rows = db.value(f"SELECT count(*) FROM {quoted(table)}")
            lines.append([Span(f"{rows:>4,} {table}"[:width], "muted")])
        return lines
