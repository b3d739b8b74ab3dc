"""A checked config with its first state: everything needed to play, any number of times."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core import plugins
from terrarium_core.config.documents import MAX_DATA_FILE_BYTES, read_document
from terrarium_core.config.loading import ConfigSource, source_from_data
from terrarium_core.config.plans import cast_plan, read_plan
from terrarium_core.config.schema import MAX_AGENTS, Config
from terrarium_core.config.section import checked
from terrarium_core.engine.boards import post_message
from terrarium_core.engine.interceptors import build_interceptors, inline_files
from terrarium_core.engine.protocols import Protocol
from terrarium_core.engine.roles import Role, agent_names, cast_roles
from terrarium_core.engine.topology import wire
from terrarium_core.errors import SettingError
from terrarium_core.log.events import Board
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Mode, Setup, Step
from terrarium_core.log.state import stored_tables
from terrarium_core.log.tables import Tables
from terrarium_core.models.base import make_model
from terrarium_core.paths import typed_path
from terrarium_core.seeding import content_hash, seeded
from terrarium_core.world.base import Draw, World
from terrarium_core.world.tools import Tool

ORACLE_NOTE = "The config has no llm section, so this run plays the task's oracle."


@dataclass(frozen=True)
class Stage:
    """A config in force. A run has one, and one more for each fork in its lineage."""

    source: ConfigSource
    roles: dict[str, Role]

    @property
    def distinct_roles(self) -> list[Role]:
        """One role for each ``llm`` section. Most agents share the top-level one."""
        return list({id(role.llm): role for role in self.roles.values()}.values())


@dataclass(frozen=True)
class Scenario:
    setup: Setup
    source: ConfigSource
    world: World
    snapshot: bytes

    @property
    def config(self) -> Config:
        return self.source.config

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {post_message.name: post_message} | self.world.tools()

    @cached_property
    def protocol(self) -> Protocol:
        with self.source.locating("simulation", "protocol"):
            return plugins.find("protocol", self.config.simulation.protocol, Protocol)()

    @cached_property
    def stages(self) -> list[Stage]:
        forks = (source_from_data(fork.config, self.setup.name) for fork in self.setup.forks)
        return [
            Stage(source, cast_roles(source, self.setup.agents, list(self.tools)))
            for source in (self.source, *forks)
        ]

    @property
    def model_label(self) -> str:
        """Who plays, as runs show it."""
        if self.setup.mode != "turns":
            return "plan (scripted)" if self.setup.mode == "plan" else "outside agent"
        labels = (make_model(role.llm).label for role in self.stages[-1].distinct_roles)
        return " + ".join(dict.fromkeys(labels))

    @property
    def has_remote_players(self) -> bool:
        models = (make_model(role.llm) for role in self.stages[-1].distinct_roles)
        return self.setup.mode == "turns" and any(model.remote for model in models)

    def with_setup(self, **changes: Any) -> Scenario:
        return replace(self, setup=msgspec.structs.replace(self.setup, **changes))

    def with_plan(self, plan: list[Step]) -> Scenario:
        notes = [note for note in self.setup.notes if note != ORACLE_NOTE]
        return self.with_setup(mode="plan", plan=plan, notes=notes)

    def check(self, *, ready: bool = True) -> None:
        """Find every fault that can be found before a run starts; with ``ready``, missing keys."""
        stage = self.stages[-1]
        _ = self.protocol
        if ready:
            with self.source.locating("environment"):
                self.world.check_ready()
        for section, built in build_interceptors(stage.source, self).items():
            for each in built if ready else ():
                with stage.source.locating(section, each.item):
                    each.check_ready()
        for role in stage.distinct_roles:
            with stage.source.locating(*role.llm_path, "provider"):
                plugins.find("provider", role.llm.provider, object)
            with stage.source.locating(*role.llm_path):
                model = make_model(role.llm)
                if ready and self.setup.mode == "turns":
                    model.check_ready(self.world)
                    if stage.source.config.simulation.budget.cost is not None:
                        model.check_priced()


def prepare(
    source: ConfigSource, plan: str | Path | list[Any] | None = None, *, mode: Mode | None = None
) -> Scenario:
    """Build the world and the boards. With no ``llm`` section, a task plays its oracle."""
    source, world = build_world(inline_files(source))
    db = Tables.create(world.schema)
    agents = _populate(source, world, db)
    edges, boards, notes = _wire(source, agents)
    steps: list[Step] = []
    if plan is not None:
        mode, steps = "plan", read_plan(plan, agents)
    elif mode is None and not _names_a_model(source.config) and (oracle := world.oracle()):
        notes.append(ORACLE_NOTE)
        with source.locating("environment", "oracle"):
            mode, steps = "plan", cast_plan(oracle, agents)
    task, grader = map(content_hash, world.identity())
    hashes = {"task": task, "world": db.content_hash(), "grader": grader}
    setup = Setup(
        source.name,
        world.name,
        source.data,
        agents,
        edges,
        boards,
        hashes,
        mode or "turns",
        steps,
        notes=notes,
    )
    scenario = Scenario(setup, source, world, db.snapshot())
    scenario.check(ready=False)
    return scenario


def restore(run: RunReader, setup: Setup | None = None) -> Scenario:
    """The scenario of a stored run. It loads any plugin files, so settle trust first."""
    setup = setup or run.setup
    source, world = build_world(source_from_data(setup.config, str(run.path)))
    tables = stored_tables(run)
    if tables.content_hash() != setup.hashes.get("world"):
        raise run.damaged("its first state does not match its hash")
    return Scenario(setup, source, world, tables.snapshot())


def build_world(source: ConfigSource) -> tuple[ConfigSource, World]:
    """The world that a config names, and the config with that world's defaults under it."""
    with source.locating("environment", "name"):
        kind = plugins.find("world", source.config.environment.name, World)
    if (data := kind.with_defaults(source)) != source.data:
        source = replace(source, data=data)
    environment = source.config.environment
    settings = checked(kind.Settings, environment.model_extra, source.describe, ("environment",))
    with source.locating("environment"):
        return source, kind(settings, source.config.simulation.seed)


def _populate(source: ConfigSource, world: World, db: Tables) -> list[str]:
    config = source.config
    with source.locating("communication_network"):
        names = agent_names(config.communication_network)
    with source.locating("environment"):
        if config.environment.instance is None:
            declared = [name for name in config.agents if not name.isdecimal()]
            rng = seeded(config.simulation.seed, "world")
            agents = world.populate(db, Draw(rng, names, declared, source.folder))
        else:
            path = source.folder / typed_path(config.environment.instance)
            agents = world.load_instance(db, read_document(path, MAX_DATA_FILE_BYTES))
        if not 0 < len(agents) <= MAX_AGENTS:
            raise SettingError(
                (),
                f"this world has {len(agents)} agents; "
                f"communication_network.num_agents must be from 1 to {MAX_AGENTS}",
            )
    return agents


def _wire(
    source: ConfigSource, agents: list[str]
) -> tuple[list[tuple[str, str]], list[Board], list[str]]:
    if len(agents) == 1:
        return [], [], []
    with source.locating("communication_network"):
        wiring = wire(source.config.communication_network, agents, source.config.simulation.seed)
    note = f"The graph is disconnected: {wiring.groups} groups of agents cannot reach one another."
    return wiring.edges, wiring.boards, [note] if wiring.groups > 1 else []


def _names_a_model(config: Config) -> bool:
    return "llm" in config.model_fields_set or any(a and a.llm for a in config.agents.values())
