"""The rules that every world must keep, as a check that its author can run."""

from __future__ import annotations

import math
import os
import subprocess
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

import msgspec

from terrarium_core.checks import probing
from terrarium_core.checks.announcing import given_away
from terrarium_core.checks.probing import Probe, fingerprint, open_world, world_only
from terrarium_core.config.documents import parse_document
from terrarium_core.config.loading import ConfigSource
from terrarium_core.engine.direct import DirectCalls
from terrarium_core.engine.prepare import build_world, prepare
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import counted, explained
from terrarium_core.log.events import Change, Criterion, Score
from terrarium_core.log.kinds import decode_event
from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables, quoted
from terrarium_core.world.schemas import BadSchema, require_valid

AGENTS_WATCHED = 6
OTHER_PROCESSES = 4
"""A set of two texts has the same order under two hash seeds half of the time."""
PICTURE_WIDTHS = (36, 80, 120)
TOLERANCE = 1e-6
ALTERED = "{0} = iif(typeof({0}) = 'text', replace(upper({0}), '1', '2') || ' ', {0} + 7)"


class Broken(Exception):
    """A rule does not hold."""


class NotChecked(Exception):
    """The world lacks what a rule is about."""


async def check_world(source: ConfigSource) -> list[Criterion]:
    """One verdict for each rule. A fault in the config itself raises ``InputError``."""
    source = world_only(source)
    prepare(source)
    return [await _verdict(name, rule, source) for name, rule in RULES.items()]


async def _verdict(name: str, rule: Rule, source: ConfigSource) -> Criterion:
    try:
        return Criterion(name, "PASS", await rule(source))
    except NotChecked as reason:
        return Criterion(name, "UNDETERMINED", str(reason))
    except Broken as reason:
        return Criterion(name, "FAIL", str(reason))
    except Exception as error:  # noqa: BLE001  A bug in the world is a finding.
        return Criterion(name, "FAIL", explained(error))


async def _tool_schemas(scenario: Scenario) -> str:
    direct = open_world(scenario)
    for tool in (tools := scenario.world.tools().values()):
        tool.spec()
    for spec in direct.tools(scenario.setup.agents[0]):  # Now with their allowed values.
        try:
            require_valid(spec.parameters)
        except BadSchema as error:
            raise Broken(f"the schema of {spec.name} is not valid: {error}") from None
    return f"{counted(len(tools), 'tool')}, each with a schema that is valid and stands alone"


async def _determinism(source: ConfigSource) -> str:
    """Each process gets the config as it was written, so that it draws any task for itself."""
    here, own = await fingerprint(source), os.environ.get("PYTHONHASHSEED")
    seeds = [str(n + 1) for n in range(OTHER_PROCESSES + 1) if str(n + 1) != own]
    for seed in seeds[:OTHER_PROCESSES]:
        there = _fingerprint_elsewhere(source, seed, calls=seed == seeds[0])
        if differing := next((part for part in there if here[part] != there[part]), None):
            raise Broken(
                f"{differing} differs between two processes; "
                "draw only from the given rng, read no clock, and sort sets"
            )
    return "other processes agree on the task, the first state, the prompts and each call's outcome"


def _fingerprint_elsewhere(source: ConfigSource, hash_seed: str, *, calls: bool) -> dict[str, str]:
    child = subprocess.run(
        [sys.executable, "-P", "-m", probing.__name__, source.folder, *["calls"] * calls],
        input=msgspec.json.encode(source.data),
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        capture_output=True,
    )
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Broken(f"the world fails in a fresh process: {last_words}")
    return msgspec.json.decode(child.stdout.rpartition(b"\n")[2], type=dict[str, str])


async def _replay(scenario: Scenario) -> str:
    probe = Probe(scenario)
    digest = await probe.digest()
    for event in probe.sink.events:
        if decode_event(msgspec.json.encode(event)).fingerprint() != event.fingerprint():
            raise Broken(f"a {event.kind} event changes when stored; use plain JSON data")
    rebuilt = Tables.from_snapshot(scenario.snapshot)
    rebuilt.apply([event for event in probe.sink.events if isinstance(event, Change)])
    if rebuilt.dump() != probe.db.dump():
        raise Broken("the log lacks some changes; write rows only inside tools")
    fresh = replace(scenario, world=build_world(scenario.source, scenario.setup.agents)[1])
    for world, again in (("a new world object", fresh), ("the same world object", scenario)):
        direct = open_world(again)
        for step in probe.steps:
            await direct.perform(step)
        if direct.state.tally.digest != digest:
            raise Broken(f"{world} plays the same calls differently; keep all state in the tables")
    return f"{len(probe.steps)} calls play again alike from the first tables"


async def _refusals(scenario: Scenario) -> str:
    probe, refused = Probe(scenario), 0

    def standing(agent: str) -> tuple[dict[str, Any], Score]:
        return _shown_to(probe.direct, agent), scenario.world.score(probe.db, ())

    async for step in probe.plan():
        before, logged = standing(step.agent), len(probe.sink.events)
        call = await probe.direct.perform(step)
        assert call is not None
        wrote = any(isinstance(event, Change) for event in probe.sink.events[logged:])
        if wrote and not scenario.world.tools()[call.tool].writes:
            raise Broken(f"{_worded(step)} changed rows, but its tool says writes=False")
        refused += not call.ok
        if not call.ok and before != standing(step.agent):
            raise Broken(f"{_worded(step)} was refused, yet it changed the view or the score")
    return f"{refused} of {len(probe.steps)} calls were refused, with no crash and no change"


async def _private_views(scenario: Scenario) -> str:
    if not scenario.world.hidden_rows():
        raise NotChecked("the world declares no hidden_rows")
    probe, doubt = Probe(scenario), ""
    async for step in probe.plan():
        await _require_blindness(scenario, probe.db, step)
        listed = scenario.world.allowed_values(probe.db, step.agent, step.tool or "")
        logged, call = len(probe.sink.events), await probe.direct.perform(step)
        assert call is not None
        for name, table in given_away(probe.direct.state, call, probe.sink.events[logged:]):
            doubt = (
                f"the boards are told the {name} of {call.tool}, which is in hidden rows of "
                f"{table}; take action=True off the tool, or if they are meant to know, list it "
                "under announced"
            )
            # To announce one of a list of moves is what most actions are for.
            if not listed.get(name):
                raise Broken(doubt)
    if doubt:
        raise NotChecked(doubt)
    return "no prompt or tool result depends on rows hidden from its agent"


async def _require_blindness(scenario: Scenario, db: Tables, step: Step) -> None:
    """Check that an agent is told the same when the rows hidden from it are different."""
    told = await _told(open_world(scenario, db), step)
    for table, where in scenario.world.hidden_rows().items():
        altered, emptied = open_world(scenario, db), open_world(scenario, db)
        values = {"agent": step.agent}
        emptied.state.db.query(f"DELETE FROM {quoted(table)} WHERE {where}", values)
        _alter(altered.state.db, table, where, values)
        try:
            findings = (_shown_to(emptied, step.agent), await _told(altered, step))
        except Exception as error:
            fault = f"what {step.agent} is told needs hidden rows of {table}: {explained(error)}"
            raise Broken(fault) from error
        for found in findings:
            if leak := next((part for part in found if found[part] != told[part]), None):
                raise Broken(f"{leak} of {step.agent} depends on hidden rows of {table}")


def _alter(db: Tables, table: str, where: str, values: dict[str, str]) -> None:
    layout = db.layout(table)
    if columns := [quoted(column) for column in layout.columns if column not in layout.key]:
        changes = map(ALTERED.format, columns)
        db.query(f"UPDATE OR IGNORE {quoted(table)} SET {', '.join(changes)} WHERE {where}", values)


async def _told(direct: DirectCalls, step: Step) -> dict[str, Any]:
    shown = _shown_to(direct, step.agent)
    scope = direct.scope(agent=step.agent)
    call = await direct.dispatcher.call(scope, step.tool or "", step.arguments)
    return shown | {f"the {step.tool} result": (call.result, call.error)}


async def _isolation(scenario: Scenario) -> str:
    if not scenario.world.isolated:
        raise NotChecked("the world does not claim to be isolated")
    probe = Probe(scenario)
    direct = probe.direct
    shown = {agent: _shown_to(direct, agent) for agent in scenario.setup.agents[:AGENTS_WATCHED]}
    async for step in probe.plan():
        await direct.perform(step)
        for agent, before in shown.items():
            shown[agent] = _shown_to(direct, agent)
            if agent != step.agent and shown[agent] != before:
                raise Broken(f"the world says isolated, but {_worded(step)} is visible to {agent}")
    return "no agent's call changes what another is shown"


async def _rewards(scenario: Scenario) -> str:
    probe, world = Probe(scenario), scenario.world
    await probe.digest()
    scores = [event for event in probe.sink.events if isinstance(event, Score)]
    for score in scores:
        total = sum(score.agents.values()) if score.agents else score.joint
        if not math.isclose(total, score.joint, abs_tol=TOLERANCE):
            raise Broken(f"agents' rewards sum to {total:g}, but the joint one is {score.joint:g}")
    if (reference := world.reference(Tables.from_snapshot(scenario.snapshot))) is None:
        return "agents' rewards add up; the world gives no optimum"
    best = max([reference.random_mean, *(score.joint for score in scores if score.complete)])
    if best > reference.optimum + TOLERANCE:
        raise Broken(f"a reward of {best:g} beats the optimum, {reference.optimum:g}")
    return "agents' rewards add up, and none beats the optimum"


async def _instance_files(scenario: Scenario) -> str:
    world = scenario.world
    if (written := world.instance(Tables.from_snapshot(scenario.snapshot))) is None:
        raise NotChecked("the world has no instance files")
    db = Tables.create(world.schema)
    agents = world.load_instance(db, parse_document(msgspec.json.encode(written), "instance"))
    if (agents, db.content_hash()) != (scenario.setup.agents, scenario.setup.hashes["world"]):
        raise Broken("load_instance does not rebuild the state that instance wrote")
    return "an instance file rebuilds the first state"


async def _pictures(scenario: Scenario) -> str:
    probe = Probe(scenario)
    await probe.digest()
    for db in (Tables.from_snapshot(scenario.snapshot), probe.db):
        for width in PICTURE_WIDTHS:
            if (picture := scenario.world.picture(db, width)) is None:
                raise NotChecked("the world has no picture")
            drawn = max((sum(len(span.text) for span in line) for line in picture), default=0)
            if drawn > width:
                raise Broken(f"asked for {width} cells, the picture takes {drawn}")
    return f"it fits in {', '.join(map(str, PICTURE_WIDTHS))} cells"


def _shown_to(direct: DirectCalls, agent: str) -> dict[str, Any]:
    """All that the world shows an agent, or that steers its turn."""
    world, db = direct.state.world, direct.state.db
    view = world.view(db, agent)
    return {
        "the rules text": world.rules(db),
        "the view": (view, world.describe(view)),
        "the tool list": direct.tools(agent),
        "the turn's end": world.undecided(db, agent),
    }


def _worded(step: Step) -> str:
    return f"{step.agent}'s {step.tool} {msgspec.json.encode(step.arguments).decode()[:200]}"


Rule = Callable[[ConfigSource], Awaitable[str]]


def _prepared(rule: Callable[[Scenario], Awaitable[str]]) -> Rule:
    return lambda source: rule(prepare(source))


RULES: dict[str, Rule] = {
    "tool_schemas": _prepared(_tool_schemas),
    "determinism": _determinism,
    "replay": _prepared(_replay),
    "refusals": _prepared(_refusals),
    "private_views": _prepared(_private_views),
    "isolation": _prepared(_isolation),
    "rewards": _prepared(_rewards),
    "instance_files": _prepared(_instance_files),
    "picture": _prepared(_pictures),
}
