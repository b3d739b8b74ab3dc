"""Making a scenario from a config or from a stored run, and checking it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from terrarium_core import plugins
from terrarium_core.config.documents import MAX_DATA_FILE_BYTES, read_document
from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import ConfigSource, merged, source_from_data
from terrarium_core.config.plans import assign_steps, read_plan
from terrarium_core.config.schema import MAX_AGENTS, Config
from terrarium_core.config.secrets import without_secrets
from terrarium_core.config.studies import refuse_foreign_study, refuse_unchosen_model
from terrarium_core.engine.context import compaction_of
from terrarium_core.engine.hooks import build_interceptors, inline_files
from terrarium_core.engine.phases import make_protocol
from terrarium_core.engine.roles import Role, agent_names
from terrarium_core.engine.scenario import ORACLE_NOTE, Scenario, tools_of
from terrarium_core.engine.topology import wire
from terrarium_core.errors import InputError, SettingError, counted, unknown
from terrarium_core.grading.building import config_for, make_world
from terrarium_core.grading.drawing import drawn_of, with_problem
from terrarium_core.grading.task import Task
from terrarium_core.log.events import Board
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Mode, Setup, Step
from terrarium_core.log.state import stored_tables
from terrarium_core.log.tables import Tables
from terrarium_core.models.base import make_model
from terrarium_core.paths import typed_path
from terrarium_core.seeding import content_hash, seeded
from terrarium_core.world.base import Draw, World
from terrarium_core.world.data_files import DataFile

_SCALARS = (int, float, str)


def prepare(
    source: ConfigSource, plan: str | Path | list[Any] | None = None, *, mode: Mode | None = None
) -> Scenario:
    """Build the world and the boards. With no ``llm`` section, a task plays its oracle."""
    refuse_foreign_study(source)
    source, world = build_world(inline_files(with_problem(source)))
    if plan is None and mode is None:
        refuse_unchosen_model(source)
    db, agents = _first_state(source, world)
    if isinstance(world, Task):
        world.set_agents(agents)
        with source.locating("environment"):
            world.verify(db, tools_of(world, source.data))
    edges, boards, notes = _wire(source, agents)
    notes += _unused_counts(source, world, agents)
    steps: list[Step] = []
    if plan is not None:
        mode, steps = "plan", read_plan(plan, agents)
    elif mode is None and not _names_a_model(source.config) and (oracle := world.oracle()):
        notes.append(ORACLE_NOTE)
        with source.locating("environment", "oracle"):
            mode, steps = "plan", assign_steps(oracle, agents)
    task, grader = map(content_hash, world.identity())
    hashes = {"task": task, "world": db.content_hash(), "grader": grader}
    if drawn := drawn_of(source.data):
        hashes["family"] = drawn.hash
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
        resolved=_resolved(source, world),
    )
    scenario = Scenario(setup, source, world, db.snapshot())
    check_scenario(scenario, ready=False)
    return scenario


def require_own_world(run: RunReader) -> None:
    if run.setup.mode == "imported":
        raise InputError(
            f"run {run.path.stem} is imported, so it has no world to play in, and cannot be "
            "forked or resumed. It can be replayed, compared, reported on and exported."
        )


def stored_scenario(run: RunReader, setup: Setup | None = None) -> Scenario:
    """A stored run's first state under today's code. It runs plug-ins, so settle trust first."""
    require_own_world(run)
    setup = setup or run.setup
    source, world = build_world(source_from_data(setup.config, str(run.path)), setup.agents)
    if drifted := _drifted_defaults(setup.resolved, _resolved(source, world)):
        source, world = build_world(
            replace(source, data=merged(drifted, source.data)), setup.agents
        )
    tables = stored_tables(run)
    if tables.content_hash() != setup.hashes.get("world"):
        raise run.damaged("its first state does not match its hash")
    if world.schema and (change := _change_of_shape(tables, Tables.create(world.schema))):
        raise InputError(
            f"{run.path} cannot go on under today's {world.name} world, whose tables have changed "
            f"shape: {change}. It can still be replayed, compared and verified."
        )
    return Scenario(setup, source, world, tables.snapshot())


def _resolved(source: ConfigSource, world: World) -> dict[str, Any]:
    """The config with every default in it, but none of its secrets."""
    data = source.config.model_dump(mode="json", exclude_none=True, exclude={"environment"})
    settings = dict(world.settings).items()  # A task's lists can be large, and are in the config.
    data["environment"] = {key: value for key, value in settings if isinstance(value, _SCALARS)}
    public: dict[str, Any] = without_secrets(data)
    return public


def _drifted_defaults(then: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """The run's own values for settings whose default has changed since it began."""
    drifted = {
        section: {
            key: value
            for key, value in then[section].items()
            if now[section].get(key, value) != value and isinstance(value, _SCALARS)
        }
        for section in ("simulation", "environment")
        if isinstance(then.get(section), dict)
    }
    return {section: values for section, values in drifted.items() if values}


def _change_of_shape(stored: Tables, todays: Tables) -> str | None:
    then = stored.shape()
    for table, columns in todays.shape().items():
        if table not in then:
            return f"the table {table} is new"
        for column in columns | then[table]:
            if columns.get(column) != then[table].get(column):
                how = "is new" if column not in then[table] else "has another type or key"
                return f"the column {table}.{column} {how if column in columns else 'is gone'}"
    return None


def build_world(source: ConfigSource, agents: Sequence[str] = ()) -> tuple[ConfigSource, World]:
    """The world that a config names, and the config with that world's defaults under it."""
    with source.locating("environment", "name"):
        kind = plugins.find("world", source.config.environment.name, World)
    if (data := config_for(kind, source)) != source.data:
        source = replace(source, data=data)
    world = make_world(kind, source)
    if agents and isinstance(world, Task):
        world.set_agents(agents)
    return source, world


def _first_state(source: ConfigSource, world: World) -> tuple[Tables, list[str]]:
    with source.locating("environment"):
        given = world.world_section
        file = given.read(source.folder) if given else None
        db = Tables.create(world.schema or _borrowed_schema(world, file))
        agents = _populate(source, world, db)
        if given:
            world.filler.lay(db, file, given.rows)
        if broken := db.references.first_broken():
            raise SettingError((), f"the first state breaks its schema: {broken}")
    return db, agents


def _borrowed_schema(world: World, file: DataFile | None) -> str:
    if file is None or not file.schema:
        advice = "give it one, or name a SQLite file under world.fixture"
        raise SettingError(("name",), f"the {world.name} world has no schema; {advice}")
    if file.unusable:
        advice = f"give the {world.name} world a schema, or choose others under world.tables"
        raise SettingError(("world", "fixture"), f"{file.name}: {file.unusable}; {advice}")
    return file.schema


def _unused_counts(source: ConfigSource, world: World, agents: list[str]) -> Iterator[str]:
    """A file may carry such a count. Set or varied, it would label runs with what is not so."""
    asked = {
        "communication_network": source.config.communication_network.num_agents,
        "environment": getattr(world.settings, "num_agents", None),
    }
    for section, count in asked.items():
        if count not in (None, len(agents)):
            fact = f"this {world.name} world brings its own {counted(len(agents), 'agent')}"
            if source.overrides(section, "num_agents"):
                raise InputError(source.describe((section, "num_agents"), f"{fact}, not {count}"))
            yield f"{section}.num_agents is {count}, but {fact}, so it is not used."


def _populate(source: ConfigSource, world: World, db: Tables) -> list[str]:
    config = source.config
    with source.locating("communication_network"):
        names = agent_names(config.communication_network)
    with source.locating("environment"):
        if config.environment.instance is None:
            rng = seeded(config.simulation.seed, "world")
            agents = world.populate(db, Draw(rng, names, config.declared_agents, source.folder))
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


def check_scenario(scenario: Scenario, *, ready: bool = True) -> None:
    """Find every fault that can be found before a run starts; with ``ready``, missing keys."""
    revision = scenario.revisions[-1]
    make_protocol(scenario.source, scenario.setup.agents)
    assert scenario.rounds
    if ready:
        with scenario.source.locating("environment"):
            scenario.world.check_ready()
    for section, built in build_interceptors(revision.source, scenario).items():
        for each in built if ready else ():
            with revision.source.locating(section, each.item):
                each.check_ready()
    if (judge := revision.source.config.judge) is not None:
        check_judge(revision.source, judge, scenario.world if ready else None)
    _check_scans(revision.source, scenario.setup.agents)
    for role in revision.distinct_roles:
        with revision.source.locating(*role.llm_path, "provider"):
            plugins.find("provider", role.llm.provider, object)
        with revision.source.locating(*role.llm_path):
            model = make_model(role.llm)
            if ready and scenario.setup.mode == "turns":
                revision.check_ready(model, scenario.world)
        if compaction_of(role.llm):
            _check_summariser(scenario, role, ready=ready and scenario.setup.mode == "turns")


def _check_summariser(scenario: Scenario, role: Role, *, ready: bool) -> None:
    source = scenario.revisions[-1].source
    with source.locating(*role.llm_path, "compaction"):
        llm = role.llm.summariser
        if llm.provider in ("local", "program") or not (model := make_model(llm)).remote:
            raise SettingError(("provider",), "a summary needs a model that can write one")
        if ready:
            scenario.revisions[-1].check_ready(model, scenario.world)


def _check_scans(source: ConfigSource, agents: list[str]) -> None:
    for place, scan in enumerate(source.config.scans):
        for key, agent in (("agent", scan.agent), ("by", scan.by)):
            if agent is not None and agent not in agents:
                problem = unknown("agent", agent, agents)
                raise InputError(source.describe(("scans", place, key), problem))
        if scan.function is not None:
            with source.locating("scans", place, "function"):
                plugins.function_in_file(scan.function)


def check_judge(source: ConfigSource, llm: Llm, world: World | None) -> None:
    """With ``world``, also that it has what it needs to answer, such as a key."""
    with source.locating("judge", "provider"):
        plugins.find("provider", llm.provider, object)
    with source.locating("judge"):
        if not (model := make_model(llm)).remote:
            raise SettingError(("provider",), "a judge needs a model, not a rule-based agent")
        if world is not None:
            model.check_ready(world)
