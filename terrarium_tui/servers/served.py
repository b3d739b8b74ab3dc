"""The served config, and the workers that its sessions have open."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from terrarium_core.checks.validity import check_validity
from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.plans import find_agent
from terrarium_core.config.secrets import without_secrets
from terrarium_core.engine.direct import DirectCalls
from terrarium_core.engine.prepare import check_scenario, prepare
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.seats import outside_agents
from terrarium_core.engine.state import RunState
from terrarium_core.errors import InputError, unknown
from terrarium_core.grading.task import Task
from terrarium_core.hosting.refusals import conflict
from terrarium_core.log.sink import Sink
from terrarium_core.models.outside import OUTSIDE, OUTSIDE_LABEL
from terrarium_core.models.program import PROGRAM, Program, is_program
from terrarium_core.models.services.access import VENDORS
from terrarium_core.runs.launch import OwnedRun, create_run
from terrarium_core.runs.library import Library
from terrarium_core.runs.scheduler import Scheduler
from terrarium_core.seeding import content_hash
from terrarium_core.world.tools import ToolSpec
from terrarium_tui.servers.limits import Limits
from terrarium_tui.servers.register import Register

TURNS_TICK_SECONDS = 0.04
TICK_SECONDS = 0.25
"""A session saves after every call, so its worker's tick only has commands to hear."""


def served_scenario(source: ConfigSource, outside: Sequence[str] = ()) -> Scenario:
    """Outside agents take turns if they have teammates. Otherwise they make direct calls."""
    scenario = prepare(source, mode="session")
    agents = scenario.setup.agents
    marks: dict[str, str] = {}
    for reference in outside:
        if (agent := find_agent(reference, agents)) is None:
            raise InputError(f"--agent: {unknown('agent', reference, agents)}")
        spellings = [key for key in scenario.config.agents if find_agent(key, agents) == agent]
        key = spellings[-1] if spellings else agents.index(agent)
        marks[f"agents.{key}.llm.provider"] = OUTSIDE
    if len(agents) == 1 or not (marks or outside_agents(scenario)):
        return scenario
    scenario = prepare(source.override(marks), mode="turns")
    check_scenario(scenario)
    return scenario


class ServedConfig:
    """What one server offers: a scenario, who plays it from outside, and its runs."""

    def __init__(self, scenario: Scenario, library: Library, limits: Limits) -> None:
        self.scenario = scenario
        self.library = library
        self.limits = limits
        setup = scenario.setup
        self.takes_turns = setup.mode == "turns"
        self.players = outside_agents(scenario) if self.takes_turns else setup.agents
        """The agents that clients play."""

        # Servers of different configs may share a folder of runs, and never see one another.
        identity = content_hash([without_secrets(setup.config), setup.hashes, setup.mode])
        self.register = Register(library.folder / ".sessions" / identity[:16])
        tick = TURNS_TICK_SECONDS if self.takes_turns else TICK_SECONDS
        self.scheduler = Scheduler(scenario.config.simulation.concurrency, tick=tick)

    def with_scenario(self, scenario: Scenario) -> ServedConfig:
        """Another task or seed of the same server."""
        other = ServedConfig(scenario, self.library, self.limits)
        other.register, other.scheduler = self.register, self.scheduler
        return other

    @cached_property
    def upstream(self) -> Program | None:
        """What answers the clients' own model calls: the service in the ``llm`` section."""
        llm = self.scenario.config.llm
        if llm.provider in VENDORS:
            llm = llm.model_copy(update={"provider": PROGRAM, PROGRAM: {"upstream": llm.provider}})
        program = Program(llm) if is_program(llm) and not self.takes_turns else None
        return program if program and program.upstream_name else None

    @cached_property
    def untouched(self) -> DirectCalls:
        """The first state, for questions that belong to no session."""
        return DirectCalls(RunState(self.scenario, Sink()))

    @property
    def task_id(self) -> str:
        world = self.scenario.world
        return (world.task.id if isinstance(world, Task) else "") or self.scenario.setup.name

    @cached_property
    def instruction(self) -> str:
        """What every agent may be told: a task's instruction, or else the world's rules."""
        world = self.scenario.world
        return (world.instruction if isinstance(world, Task) else "") or self.untouched.state.rules

    async def validity(self) -> dict[str, Any]:
        """The result of the validity gates. A world that is not a task has none to fail."""
        return await asyncio.shield(self._validating)

    @cached_property
    def _validating(self) -> asyncio.Task[dict[str, Any]]:
        def validate() -> dict[str, Any]:
            if not isinstance(self.scenario.world, Task):
                return {"valid": True, "gates": []}
            # On a world of its own, since this thread runs beside the sessions.
            return asyncio.run(check_validity(prepare(self.scenario.source))).as_json()

        return asyncio.create_task(asyncio.to_thread(validate))

    def in_general(self, specs: Iterable[ToolSpec]) -> list[ToolSpec]:
        """Each tool once, without the allowed values of any one agent or moment."""
        known = self.scenario.tools
        return list(
            {s.name: known[s.name].spec() if s.name in known else s for s in specs}.values()
        )

    def require_room(self) -> None:
        if len(self.scheduler.running) >= self.limits.sessions:
            raise conflict(
                "session_limit",
                f"{self.limits.sessions} sessions are open, which is the limit; grade one first",
            )

    def new_run(self, name: str, run_id: str | None = None, **facts: Any) -> OwnedRun:
        model = self.scenario.model_label
        if name:
            model = f"{model}, named {name}" if self.takes_turns else f"{name} ({OUTSIDE_LABEL})"
        return create_run(self.scenario, self.library, run_id=run_id, model=model, **facts)
