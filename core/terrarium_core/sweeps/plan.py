"""From a config to the checked grid of runs that it asks for."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from terrarium_core.config.compaction import Compaction
from terrarium_core.config.llm import Llm, provider_name
from terrarium_core.config.loading import ConfigSource, merged
from terrarium_core.config.schema import Budget, Simulation
from terrarium_core.config.services import Params
from terrarium_core.engine.models_used import addresses_of, llms_of, programs_of
from terrarium_core.engine.prepare import prepare
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.sharing import identity
from terrarium_core.errors import InputError, TerrariumError, explained
from terrarium_core.models.base import Model, make_model
from terrarium_core.runs.code import todays_code
from terrarium_core.runs.launch import slug
from terrarium_core.seeding import content_hash
from terrarium_core.sweeps.cases import with_cases
from terrarium_core.sweeps.experiment import (
    MAX_CONDITIONS,
    MODEL,
    PROVIDER,
    Axis,
    Choice,
    grids,
    is_sweep,
    read_sections,
)
from terrarium_core.sweeps.record import ARM, INJECTION, MAX_RUNS, Condition, Sweep
from terrarium_core.sweeps.variants import fingerprints, lookup, make_variant
from terrarium_core.world.benchmark import ATTACKED, CLEAN, DEFENDED

PROBE_SEED = 0


@dataclass(frozen=True)
class Recipe:
    """What makes a condition's runs. It may hold keys, so it is never written to disk."""

    source: ConfigSource
    labels: dict[str, str]
    remote: bool = False
    probe_seed: int = PROBE_SEED
    made_with: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)

    def scenario(self, seed: int, repeat: int = 1) -> Scenario:
        return prepare(self.source.override({"simulation.seed": seed})).with_setup(repeat=repeat)


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    recipes: dict[str, Recipe]
    """By each valid condition's stem."""

    budget: Budget
    concurrency: int
    max_runs_at_once: int | None

    def twins(self) -> dict[str, list[Condition]]:
        """By stem, the conditions that have the same clean twin and so can share its replies."""
        families: dict[str, dict[str, Condition]] = defaultdict(dict)
        clean = ""
        for each in self.sweep.conditions:  # A clean twin comes just before its others.
            clean = each.stem if each.labels.get(ARM) == CLEAN else clean
            if INJECTION in each.labels and ARM in each.labels:  # A world's cases, of one task.
                clean = repr([v for key, v in each.labels.items() if key not in (INJECTION, ARM)])
            if clean and each.labels.get(ARM) in (CLEAN, ATTACKED, DEFENDED):
                families[clean][each.stem] = each
        return {stem: list(family.values()) for family in families.values() for stem in family}


def check_experiment(source: ConfigSource) -> Plan | None:
    """For ``validate``: raise on any fault, even one that only some conditions have."""
    if not is_sweep(source):
        return None
    plan = plan_sweep(source)
    if problems := [each.problem for each in plan.sweep.conditions if each.problem]:
        raise InputError(problems[0])
    return plan


def plan_sweep(
    source: ConfigSource, *, provider: str | None = None, model: str | None = None
) -> Plan:
    """``provider`` and ``model``, like any overridden key, take the place of an axis."""
    if not is_sweep(source):
        advice = "a sweep needs an experiment section; add one, or pass --set experiment.seeds=10"
        raise InputError(source.describe((), advice))
    sections = read_sections(source)
    experiment = sections.experiment
    crossings = [_unpinned(source, axes, provider, model) for axes in grids(source, sections)]
    crossings, figures = with_cases(source, experiment, crossings)
    size = sum(math.prod(map(len, axes)) for axes in crossings)
    _check_size(source, size, len(experiment.seeds) * experiment.repeats)
    source = source.override(provider=provider, model=model)
    builder = _Builder(source, experiment.twins, experiment.seeds[:1])
    for axes in crossings:
        for choices in product(*axes):
            builder.add(choices)
    builder.refuse_hopeless_values()
    if len(builder.judges) > 1:
        advice = "its tasks name different judges; give the sweep one judge section for them all"
        raise InputError(source.describe(("experiment",), advice))
    if builder.idle is not None:
        choice, why = builder.idle
        message = f"varying this would compare identical conditions: {why}"
        raise InputError(source.describe(choice.at[:-1], message))
    conditions, first = list(builder.conditions.values()), builder.simulation
    assert first is not None
    if experiment.twins and all(each.labels.get(ARM) != ATTACKED for each in conditions):
        raise InputError(source.describe(("experiment", "twins"), "needs an attack under attacks"))
    seeds = experiment.seeds or [first.seed]
    _check_size(source, len(conditions), len(seeds) * experiment.repeats)
    sweep = new_sweep(experiment.tag or source.name, conditions, seeds, experiment.repeats)
    sweep.figures = figures
    return Plan(
        sweep,
        builder.recipes,
        experiment.budget or (first.budget if _has_one_budget(source, crossings) else Budget()),
        first.concurrency,
        experiment.max_concurrent_runs,
    )


def new_sweep(name: str, conditions: list[Condition], seeds: list[int], repeats: int) -> Sweep:
    """Its id is a hash of its grid, so that sweeping again finds it."""
    grid = [[(each.labels, each.stem) for each in conditions], seeds, *[repeats] * (repeats > 1)]
    return Sweep(
        id=f"{slug(name)}-sweep-{content_hash(grid)[:8]}",
        name=name,
        seeds=seeds,
        repeats=repeats,
        conditions=conditions,
        total=len({each.stem for each in conditions}) * len(seeds) * repeats,
    )


def _has_one_budget(source: ConfigSource, crossings: list[list[Axis]]) -> bool:
    """A varied budget, or a varied task's own, is for each run."""
    path = ("simulation", "budget")
    varied = any(axis[0].parts[:2] == path for axes in crossings for axis in axes)
    return bool(lookup(source.data, path)) and not varied


def _check_size(source: ConfigSource, conditions: int, seeds: int) -> None:
    sizes = (("conditions", conditions, MAX_CONDITIONS), ("runs", conditions * seeds, MAX_RUNS))
    for noun, size, limit in sizes:
        if size > limit:
            message = f"asks for {size:,} {noun}, past the limit of {limit:,}; split the sweep"
            raise InputError(source.describe(("experiment",), message))


def _unpinned(
    source: ConfigSource, axes: list[Axis], provider: str | None, model: str | None
) -> list[Axis]:
    kept = []
    one_provider = provider is not None or ("llm", PROVIDER) in source.overridden
    for axis in axes:
        parts = axis[0].parts
        chooses_provider = parts in (("llm",), ("llm", PROVIDER), (PROVIDER,))
        chooses_model = parts[-1] == MODEL and parts[0] in ("llm", MODEL)
        if chooses_provider and model is not None and not one_provider:
            raise InputError("this sweep varies its models, so --model needs --provider too")
        replaced = (one_provider or model) and (chooses_provider or chooses_model)
        if not replaced and parts not in source.overridden:
            kept.append(axis)
    return kept


class _Builder:
    """Prepares each condition once, which both checks it and names its runs."""

    def __init__(self, source: ConfigSource, twins: bool, first_seed: Sequence[int]) -> None:
        self.conditions: dict[tuple[tuple[str, str], ...], Condition] = {}
        self.recipes: dict[str, Recipe] = {}
        self.simulation: Simulation | None = None
        self.idle: tuple[Choice, str] | None = None
        self._source = source
        self._twins = twins
        self._judge: Llm | None = None
        self._user: Llm | None = None
        self._as_played: dict[str, tuple[str, Sequence[Choice]]] = {}
        self.judges: set[str] = set()
        self._probe_seeds = list(dict.fromkeys([PROBE_SEED, *first_seed]))
        self._workable: set[tuple[str, str]] = set()

    def add(self, choices: Sequence[Choice]) -> None:
        labels = {k: v for c in choices for k, v in (c.labels or {c.key: c.label}).items()}
        try:
            variant = make_variant(self._source, choices)
            found = [
                self._condition(source, labels | arm, choices)
                for arm, source in (_arms(variant) if self._twins else [({}, variant)])
            ]
        except TerrariumError as error:
            found = [Condition(labels, f"invalid-{content_hash(labels)[:10]}", str(error))]
        else:
            self._workable.update(labels.items())
            self.simulation = self.simulation or variant.config.simulation
        self.conditions |= {tuple(each.labels.items()): each for each in found}

    def refuse_hopeless_values(self) -> None:
        """A value that works in no condition is a slip, and is best found before any spending."""
        for condition in self.conditions.values():
            workable = self.recipes and self._workable.issuperset(condition.labels.items())
            if condition.problem is not None and not (workable and self.simulation):
                raise InputError(condition.problem)

    def _condition(
        self, source: ConfigSource, labels: dict[str, str], choices: Sequence[Choice]
    ) -> Condition:
        probe = self._probe(Recipe(source, labels))
        if labels.get(ARM) == CLEAN and probe.config.attacks:
            problem = "a run that would count as clean has an attack; use a sweep without arms"
            raise InputError(source.describe(("attacks",), problem))
        settings, whole = fingerprints(probe, choices)
        if (judge := self._common_judge(probe)) is not None:
            section = judge.model_dump(mode="json", exclude_unset=True)
            source = replace(source, data=source.data | {"judge": section})
        if probe.is_judged and not any(choice.parts[0] == "judge" for choice in choices):
            used = judge or probe.revisions[-1].judge
            self.judges |= {content_hash(identity(used))} if used else set()
        source = self._with_common_user(source, probe)
        models = list(map(make_model, llms_of(probe)))
        stem = f"{slug(source.name)}-{whole[:10]}"
        servers = addresses_of(models)
        marks = {
            "settings": settings,
            "servers": servers,
            "program": " ".join(program.version for program in programs_of(probe)),
            "judge": judge and make_model(judge).label,
        }
        self.recipes.setdefault(
            stem,
            Recipe(
                source,
                labels,
                remote=any(model.remote for model in models),
                probe_seed=probe.config.simulation.seed,
                made_with={name: mark for name, mark in marks.items() if mark},
                code=todays_code(probe.setup).hashes,
            ),
        )
        first, others = self._as_played.setdefault(_as_played(probe), (stem, choices))
        hidden = [each for each in choices if first != stem and each not in others]
        why = "other settings take its place, for every agent"
        self.idle = (
            self.idle or _idle_choice(choices, models) or (hidden and (hidden[0], why)) or None
        )
        return Condition(labels, stem)

    def _common_judge(self, probe: Scenario) -> Llm | None:
        """The sweep's first model, for a condition that would otherwise be judged by another.

        Were each model its own judge, a difference of judges would pass for one of agents.
        """
        config, own = probe.config, probe.revisions[-1].judge
        if config.judge is not None or own is None or not probe.is_judged:
            return None
        self._judge = self._judge or own
        return None if own == self._judge else self._judge

    def _with_common_user(self, source: ConfigSource, probe: Scenario) -> ConfigSource:
        """Likewise, each model must meet the same user, and not a copy of itself."""
        user, own = probe.config.user, probe.revisions[-1].user_model
        if user is None or user.llm is not None or own is None:
            return source
        self._user = self._user or own
        section = {"user": {"llm": self._user.model_dump(mode="json", exclude_unset=True)}}
        return replace(source, data=merged(source.data, section))

    def _probe(self, recipe: Recipe) -> Scenario:
        """A fixed seed keeps run ids the same when seeds are added, unless that seed fails."""
        for seed in self._probe_seeds:
            try:
                return recipe.scenario(seed)
            except Exception as error:  # noqa: BLE001  A plugin's bug fails only its condition.
                problem = explained(error)
        raise InputError(problem)


def _as_played(probe: Scenario) -> str:
    """A hash of a condition, in which settings that others override have no part."""
    laid_over: dict[str, Any] = dict.fromkeys(("llm", "agents", "prompts"), True)
    laid_over["simulation"] = {"max_planning_rounds"}
    rest = probe.config.model_dump(mode="json", exclude=laid_over)
    roles = probe.revisions[-1].roles.values()
    parts = [repr((r.character, r.permissions, r.memory, r.prompts)) for r in roles]
    dumps = {id(r.llm): r.llm.model_dump_json() for r in probe.revisions[-1].distinct_roles}
    llms = [dumps[id(role.llm)] for role in roles]
    return content_hash(
        [rest, parts, llms, len(probe.rounds), probe.setup.hashes, probe.setup.mode]
    )


def _idle_choice(choices: Sequence[Choice], models: list[Model]) -> tuple[Choice, str] | None:
    """A varied setting that no model of the condition would notice, and why."""
    for choice in choices:
        if choice.parts[0] not in ("llm", "agents") or "llm" not in choice.parts[:-1]:
            continue
        block, *inside = choice.parts[choice.parts.index("llm") + 1 :]
        if block == "compaction" and inside and inside[0] not in Compaction.model_fields:
            block, *inside = inside
        if block in ("provider", "context", "compaction", "external_mcp_servers"):
            continue
        users = [model for model in models if model.llm.block_name == provider_name(block)]
        relayed = (
            getattr(model, "upstream_name", None) == provider_name(block) for model in models
        )
        if not users and any(relayed):
            if inside[:1] in (["model"], ["params"]):
                return choice, "a program makes its own requests; vary model, or its env"
            continue
        if not users:
            return choice, f"no model has the provider {block}, so its block is not used"
        names = inside[1:2] if inside[:1] == ["params"] else []
        for name in map(Params.own_name, names):
            if all(reasons := [model.ignored_params().get(name) for model in users]):
                return choice, f"{users[0].label} ignores {name} ({reasons[0]})"
    return None


def _arms(source: ConfigSource) -> Iterator[tuple[dict[str, str], ConfigSource]]:
    undefended = source.without("defences")
    yield {ARM: CLEAN}, undefended.without("attacks")
    if source.config.attacks:
        yield {ARM: ATTACKED}, undefended
        if source.config.defences:
            yield {ARM: DEFENDED}, source
